"""The parts of `check-accesses`: what it refuses, and what it checks at run time."""
