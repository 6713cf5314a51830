"""Passes that give each kernel its schedule, and the rules that they follow."""
