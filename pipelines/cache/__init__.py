"""The compile cache, and the fingerprints that make up its keys."""
