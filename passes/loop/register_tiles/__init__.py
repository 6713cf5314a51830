"""What `vectorize` and `lower-to-loops` share: from a nest to loops around straight-line code."""
