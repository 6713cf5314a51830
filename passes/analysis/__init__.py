"""The questions that several passes ask of the IR."""
