"""What the passes share that decide how weights are stored."""
