"""What all dialects are made of: types, attributes, the syntax of ops, and errors."""
