"""The files of an export for the web."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from dataclasses import asdict, fields, is_dataclass
from pathlib import Path
from string import Template
from typing import Any

import numpy as np

from ....dialects.core.dtypes import Array, DType
from ....dialects.core.interface.forms import Boundary, Form
from ....dialects.core.interface.signature import Signature, TensorSpec
from ....dialects.core.interface.state import (
    COPYING_RUNS,
    LEAST_ROWS,
    cut_refusal,
    first_sizes,
    state_tensors,
    without_state,
)
from ....dialects.index import Expr
from ...descriptions.record import WASM, WEBGL, WEBGPU
from ...runtime.drivers import raw_bytes
from ...runtime.encoding import spelled
from ...runtime.files import Chunk
from ...runtime.frame import Slot
from ...runtime.programs import CpuProgram, Program
from ...runtime.watch import Watch
from ..checksum import fletcher_sums

_CODE_FILES = {WASM: "model.wasm", WEBGPU: "model.wgsl", WEBGL: "model.glsl"}
_MIN_HALVED_ELEMENTS = 1024
"""Biases and scales save little as halves, and their errors add up."""


def web_files(programs: Sequence[Program], halve: bool) -> dict[str, list[Chunk]]:
    """Each target has weights of its own, laid out for its code, and `load` fetches only those."""
    files: dict[str, bytes] = {}
    described: dict[str, Any] = {}
    for program in programs:
        own = (
            _CODE_FILES[program.family],
            f"model.{program.family}.weights" if files else "model.weights",
        )
        if isinstance(program, CpuProgram):
            code, weights = program.objects[0], program.weights
            slots = {slot.name: slot.value for slot in Slot}
            facts = {
                "slots": slots,
                "heapBlocks": program.heap_blocks,
                "watchWords": Watch.WORDS.value,
                "failures": program.failures,
            }
            facts |= {"arena": program.arena, "scratch": program.scratch}
        else:
            code, weights = program.code, program.plan.weights
            facts = {"steps": program.plan.steps}
        data, places = _packed(weights, halve)
        files |= zip(own, (code, data), strict=True)
        listed = [{"name": n, "size": len(files[n]), "checksum": _checksum(files[n])} for n in own]
        signature = _signature(program.signature)
        described[program.family] = facts | {
            "files": listed,
            "weights": places,
            "signature": signature,
        }
    files["model.mjs"] = _module(described).encode()
    files["model.d.mts"] = _declarations(programs[0].signature, list(described)).encode()
    files["index.html"] = _source("index.html").encode()
    return {name: [data] for name, data in files.items()}


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _packed(weights: Sequence[Array], halve: bool) -> tuple[bytes, list[dict[str, Any]]]:
    data, places = bytearray(), list[dict[str, Any]]()
    for array in weights:
        stored = _halved(array) if halve else array
        kind = {"element": DType.of(array.dtype).name, "halved": stored is not array}
        places.append({"start": len(data), "length": array.size, **kind})
        data += raw_bytes(np.ascontiguousarray(stored)).data
        data += bytes(-len(data) % 8)
    return bytes(data), places


def _halved(array: Array) -> Array:
    """The array as f16, unless its largest element is outside f16's range of full precision."""
    if array.dtype != np.float32 or array.size < _MIN_HALVED_ELEMENTS:
        return array
    limits = np.finfo(np.float16)
    fits = 16 * limits.smallest_normal <= np.abs(array).max() <= limits.max
    return array.astype(np.float16) if fits else array


def _checksum(data: bytes) -> str:
    """files.mjs works out the same."""
    return "{}-{}".format(*fletcher_sums([data], 32))


def _signature(signature: Signature) -> dict[str, Any]:
    own = {field.name: getattr(signature, field.name) for field in fields(signature)}
    boundary = Boundary(signature)
    own["edge"] = {
        "inputs": _ports(boundary.inputs),
        "outputs": _ports(boundary.outputs),
        "strings": signature.edge.strings,
    }
    own["session"] = _session(signature) if signature.state else None
    return own | {"symbols": signature.symbols, "lateOutputs": signature.late_outputs}


def _session(signature: Signature) -> dict[str, Any]:
    states = state_tensors(signature)
    tensors = [
        {
            "input": signature.inputs.index(each.input),
            "output": signature.outputs.index(each.output),
            "axis": each.axis,
            "growing": each.growing_axes,
            "append": each.append,
        }
        for each in states
    ]
    return {
        "tensors": tensors,
        "firstSizes": first_sizes(signature, states, without_state(signature).input_symbols),
        "cutRefusal": cut_refusal(states),
        "leastRows": LEAST_ROWS,
        "copyingRuns": COPYING_RUNS,
    }


def _ports(specs: Sequence[TensorSpec]) -> list[dict[str, Any]]:
    return [asdict(x.port) | {"layout": x.layout()} for x in specs if isinstance(x, Form)]


def _plain(value: Any) -> Any:
    """What `json` can't write by itself. A record says which `kind` it is."""
    if isinstance(value, Expr):
        return spelled(value)
    if not is_dataclass(value):
        return value.name if isinstance(value, DType) else sorted(value)
    more = {"shape": value.shape} if isinstance(value, TensorSpec) else {}
    own = {f.name: getattr(value, f.name) for f in fields(value) if f.name != "element_bytes"}
    return {"kind": type(value).__name__, **own, **more}


def _module(described: dict[str, Any]) -> str:
    """The parts that these targets need, in one file. Their names don't clash."""
    parts = ["tensors", "files", *["plan"] * (described.keys() != {WASM}), *described]
    parts += ["session"] * any(each["signature"]["session"] for each in described.values())
    text = "\n".join(_source(f"{part}.mjs") for part in parts)
    model = json.dumps(described, default=_plain, separators=(",", ":")).replace("<", "\\u003c")
    data = f"const RUNTIMES = {{ {', '.join(described)} }};\nconst MODEL = {model};\n"
    whole = "\n".join([re.sub(r"(?m)^export ", "", text), data, _source("model.mjs")])
    return re.sub(r"(?m)^import .*\n", "", whole)


def _declarations(signature: Signature, targets: Sequence[str]) -> str:
    def array(dtype: DType) -> str:
        name = dtype.value if dtype.is_float or dtype.is_integer else f"uint{8 * dtype.size}"
        return f"{'Big' * (dtype.is_integer and dtype.size == 8)}{name.capitalize()}Array"

    def members(specs: Sequence[TensorSpec]) -> str:
        lines = (f"  {json.dumps(spec.name)}: Tensor<{array(spec.element)}>;\n" for spec in specs)
        return f"{{\n{''.join(lines)}}}"

    own = without_state(signature)
    return Template(_source("model.d.mts")).substitute(
        inputs=members(signature.inputs),
        outputs=members(signature.outputs),
        session_inputs=members(own.inputs),
        session_outputs=members(own.outputs),
        state=members([each.input for each in state_tensors(signature)]),
        targets=" | ".join(map(json.dumps, targets)),
    )
