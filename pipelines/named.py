"""The pipeline of a target. order.py lists its passes."""

from __future__ import annotations

from dataclasses import replace

from ..dialects.core.interface.calls import public
from ..passes.set_target import SetTarget
from ..targets.descriptions.catalogue import family_of
from .order import passes_for
from .pipeline import Pipeline


@public()
def pipeline(target: str = "cpu") -> Pipeline:
    """The passes that `stair.compile` runs for a target."""
    return Pipeline([SetTarget(target), *passes_for(family_of(target))])


def for_device(passes: Pipeline, device: int | None) -> Pipeline:
    """The passes, with the record read from the device of this number, if there is a number."""
    if device is None:
        return passes
    return Pipeline(replace(x, device=device) if isinstance(x, SetTarget) else x for x in passes)
