"""Short texts that differ whenever a compilation's result might: the parts of the cache's key."""

from __future__ import annotations

import functools
import hashlib
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
import xxhash

from ...dialects.core.dtypes import Array
from ...dialects.core.interface.forks import no_fork
from ...targets.descriptions.detection import find_target
from ...targets.runtime.drivers import raw_bytes
from ...targets.runtime.files import Chunk

if TYPE_CHECKING:
    from xdsl.dialects.builtin import ModuleOp

    from ...frontends.onnx.importer import OnnxModel
    from ...frontends.shapes import Shapes
    from ..pipeline import Pipeline

_ROOT = __name__.partition(".")[0]
_LIBRARIES = ("llvmlite", "ml-dtypes", "numpy", "onnx", "xdsl")
_SOURCE_FOLDERS = ("dialects", "frontends", "passes", "pipelines", "targets")


def digest(parts: Iterable[Chunk]) -> str:
    return xxhash.xxh3_128_hexdigest(b"".join(map(xxhash.xxh3_128_digest, parts)))


def of_file(path: Path) -> str | None:
    """It is None if the file can't be read. The compiler reports that later."""
    try:
        if not path.is_file():  # a pipe can be read only once
            return None
        # Read and not mapped, since mapped pages would count in the peak of memory.
        with path.open("rb") as file:
            return hashlib.file_digest(file, cast(Any, xxhash.xxh3_128)).hexdigest()
    except (OSError, ValueError):
        return None


def of_source(source: ModuleOp | OnnxModel) -> str | None:
    with no_fork():
        from google.protobuf.message import EncodeError
        from xdsl.dialects.builtin import ModuleOp

        from ...dialects.core.ops import Op
        from ...dialects.modules import verify
        from ...dialects.program import ConstantOp

    if not isinstance(source, ModuleOp):
        held = (data for _, data in sorted(source.data.held.items()))
        try:
            return digest([source.proto.SerializeToString(), *map(_of_array, held)])
        except EncodeError:  # it is past 2 GB
            return None
    verify(source)
    if any(isinstance(op, Op) and not _is_own(op) for op in source.walk()):
        return None  # the definition of a plugin's op may have changed
    arrays = (op.array() for op in source.walk() if isinstance(op, ConstantOp))
    return digest([str(source).encode(), *map(_of_array, arrays)])


def _of_array(array: Array) -> bytes:
    """It covers the type, shape and bytes. NumPy keeps integers of over 64 bits as objects."""
    is_plain = not array.dtype.hasobject
    data = (
        raw_bytes(np.ascontiguousarray(array)).data if is_plain else repr(array.tolist()).encode()
    )
    return digest([f"{array.dtype.name} {array.dtype.str} {array.shape}".encode(), data]).encode()


def _is_own(thing: Any) -> bool:
    return thing.__module__.partition(".")[0] == _ROOT


def of_passes(passes: Pipeline) -> str | None:
    """It is None if a pass is not Stair's own: its code may have changed, or have side effects."""
    targets = (getattr(each, "target", None) for each in passes if each.name == "set-target")
    own = all(_is_own(type(each)) for each in passes)
    return f"{passes} {[find_target(name) for name in targets if name]}" if own else None


def has_foreign_operators() -> bool:
    table = getattr(sys.modules.get(f"{_ROOT}.frontends.onnx.node"), "OPERATORS", dict[str, Any]())
    definitions = (each for versions in table.values() for each in versions.values())
    # A wrapper may copy the `__module__` of Stair's own definition, but it keeps its globals.
    homes = (getattr(each, "__globals__", {}).get("__name__", "") for each in definitions)
    return any(home.partition(".")[0] != _ROOT for home in homes)


@functools.cache
def _compiler() -> str:
    """It covers Stair's source, and not its version, so a clone under development is safe too."""
    root = Path(__file__).parents[2]
    found = (path for folder in _SOURCE_FOLDERS for path in (root / folder).rglob("*.*"))
    files = sorted(path for path in found if path.suffix in (".py", ".ll"))
    with no_fork():  # reading a version imports a parser
        versions = [version(name).encode() for name in _LIBRARIES]
    return digest([*versions, *(path.read_bytes() for path in files)])


def of_kernels(setting: str, texts: Iterable[str]) -> list[str]:
    """The key of each kernel."""
    common = digest([_compiler().encode(), setting.encode()]).encode()
    return [digest([common, text.encode()]) for text in texts]


def key(identity: tuple[str, ...], shapes: Shapes, values: Mapping[str, Array]) -> str:
    pinned = sorted((name, _of_array(array)) for name, array in values.items())
    return digest([repr((_compiler(), identity, sorted(shapes.items()), pinned)).encode()])
