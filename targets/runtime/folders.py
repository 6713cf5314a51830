"""A device's program as a folder, whose code and launch plan can be read and replaced."""

from __future__ import annotations

import json
from dataclasses import replace
from pathlib import Path

from ...dialects.core.errors import Error, os_errors
from .encoding import Encoder, decode
from .files import (
    FORMAT_VERSION,
    PREAMBLE,
    Chunk,
    container,
    contents,
    lasting_bytes,
    require_version,
    understanding,
)
from .programs import DeviceProgram, compressed, expanded

_CODE_FILES = {"opencl": "model.cl", "cuda": "model.ptx", "rocm": "model.hsaco"}
_PLAN, _WEIGHTS, _LLVM = "model.json", "model.weights", "model.ll"


def folder_files(program: DeviceProgram) -> dict[str, list[Chunk]]:
    encoder = Encoder()
    encoded = encoder.encode(replace(program, code=b"", llvm=b""))
    weights = container(b"", encoder.arrays)
    plan = {"version": FORMAT_VERSION, "weights": bytes(weights[0]).hex(), "program": encoded}
    return {
        _WEIGHTS: weights,
        _CODE_FILES[program.family]: [program.code],
        **({_LLVM: [expanded(program.llvm).encode()]} if program.llvm else {}),
        _PLAN: [json.dumps(plan, indent=1).encode()],
    }


def read_folder(folder: Path) -> DeviceProgram:
    def read(name: str) -> bytes:
        with os_errors(folder / name):
            return (folder / name).read_bytes()

    if not (folder / _PLAN).exists():
        raise Error(f"{folder} holds no {_PLAN}: only what was exported for a device can be loaded")
    with understanding(str(folder / _PLAN)):
        plan = json.loads(read(_PLAN))
        require_version(plan["version"], str(folder / _PLAN))
        _, data = contents(weights := lasting_bytes(folder / _WEIGHTS), str(folder / _WEIGHTS))
        if bytes(weights[: PREAMBLE.size]).hex() != plan["weights"]:
            raise Error(f"{folder / _WEIGHTS} holds the weights of another model")
        program: DeviceProgram = decode(plan["program"], data)
        name = _CODE_FILES[program.family]
    with understanding(str(folder / name)):
        code = read(name) if program.family == "rocm" else read(name).decode("utf-8-sig").encode()
        llvm = compressed(read(_LLVM).decode("utf-8-sig")) if (folder / _LLVM).exists() else b""
    return replace(program, code=code, llvm=llvm)
