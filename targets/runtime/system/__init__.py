"""What differs between Linux, macOS and Windows.

No other code asks which one it runs on, except for the hooks of `fork`, which the dialects need.
"""
