"""The pipeline of a target. order.py lists its passes."""

from __future__ import annotations

from ..dialects.core.interface.calls import public
from ..passes.set_target import SetTarget
from ..targets.descriptions.catalogue import family_of
from .order import passes_for
from .pipeline import Pipeline


@public()
def pipeline(target: str = "cpu") -> Pipeline:
    """The passes that `stair.compile` runs for a target."""
    return Pipeline([SetTarget(target), *passes_for(family_of(target))])
