"""Reductions that feed reductions, computed in one pass by carrying several values."""
