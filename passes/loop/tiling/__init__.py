"""The parts of `tile`, one for each thing that its directives can ask for."""
