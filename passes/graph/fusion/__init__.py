"""The patterns of `fuse`. Legality comes from index maps, and profit is decided apart from it."""
