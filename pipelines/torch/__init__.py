"""Stair as a back end of `torch.compile`."""
