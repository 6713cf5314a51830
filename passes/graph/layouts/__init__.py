"""The steps of `assign-layouts`."""
