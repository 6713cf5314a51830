"""The numbers of the passes that tile, vectorise and unroll loops."""

from dataclasses import dataclass


@dataclass(frozen=True)
class LoopCosts:
    pass
