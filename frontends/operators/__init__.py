"""Layers as compositions of the graph's few ops, for the builder and for every importer.

Each is a function from tensors to tensors that knows no file format. Images are laid out as
[batch, channels, ...], and a choice among a few behaviours is a `Mode`.
"""
