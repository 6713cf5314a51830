"""Feeding tokens to a decoder, by the names that exporters give its inputs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.errors import Error
from ...frontends.onnx.importer import OnnxModel
from ...pipelines.building import opened
from ...pipelines.compiler import compile
from ...targets.runtime.model import Model
from ...targets.runtime.session import Session

_PAST, _PRESENT = "past_key_values", "present"

_INPUTS: dict[str, Callable[[Sequence[int], int], Any]] = {
    "input_ids": lambda tokens, seen: [tokens],
    "attention_mask": lambda tokens, seen: np.ones((1, seen + len(tokens)), bool),
    "position_ids": lambda tokens, seen: [range(seen, seen + len(tokens))],
    "use_cache_branch": lambda tokens, seen: [seen > 0],
}
"""The value of each input, from the new tokens and the number of earlier ones."""


def compile_decoder(path: Path, target: str | None, threads: int) -> Model:
    """For one text at a time, with its key-value cache as its state."""
    source = opened(path)
    if not isinstance(source, OnnxModel):
        raise Error(f"{path} is no ONNX model")
    graph = source.proto.graph
    ranks = {each.name: len(each.type.tensor_type.shape.dim) for each in graph.input}
    names = ranks.keys() - source.inputs_with_initializers
    state = {name: name.replace(_PAST, _PRESENT) for name in sorted(names) if _PAST in name}
    if others := sorted(names - state.keys() - _INPUTS.keys()):
        raise Error(f"{path} takes the input {others[0]!r}, which no decoder of text has")
    if not state or "input_ids" not in names or "logits" not in {x.name for x in graph.output}:
        raise Error(f"{path} needs the inputs input_ids and {_PAST}.*, and the output logits")
    del source, graph  # the file may be large, and `compile` reads it only if it is not cached
    shapes = {name: (1, *[None] * (ranks[name] - 1)) for name in names if ranks[name] > 1}
    return compile(path, target, threads=threads, shapes=shapes, state=state, progress=None)


def feeds_for(session: Session, tokens: Sequence[int], seen: int) -> dict[str, Array]:
    return {x.name: np.array(_INPUTS[x.name](tokens, seen), x.dtype) for x in session.inputs}


def generate(model: Model, prompt: Sequence[int], choose: Callable[[Array], int]) -> Iterator[int]:
    """The tokens that follow the prompt, without end."""
    session, tokens, seen = model.session(), prompt, 0
    while True:
        feeds = feeds_for(session, tokens, seen)
        seen, tokens = seen + len(tokens), [choose(session.run(feeds)["logits"][0, -1])]
        yield tokens[0]
