"""The numbers of the passes on tensors: algorithms, fusion and layouts."""

from dataclasses import dataclass


@dataclass(frozen=True)
class GraphCosts:
    pass
