"""`stair generate`: text from a language model."""
