"""An LLVM module while it is being written: its globals and its functions."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from ....dialects.core.dtypes import DType
from ....dialects.index import Expr
from ...descriptions.record import Target
from .spelling import literal, memory_type


@dataclass(frozen=True)
class Definition:
    """One function, as in `define {linkage} {result} @{name}({parameters}) {attributes} {body}`."""

    name: str
    result: str
    parameters: str
    attributes: str
    body: str
    linkage: str = "internal"

    def text(self) -> str:
        prototype = f"{self.result} @{self.name}({self.parameters})"
        header = ("define", self.linkage, prototype, self.attributes)
        return f"{' '.join(filter(None, header))} {{\n{self.body}\n}}\n"


class Unit:
    """It holds no declarations of intrinsics, since LLVM's parser adds those by itself.

    `prefix` starts the names that it makes up, so that the texts of several units can be joined.
    """

    def __init__(self, target: Target, prefix: str = "") -> None:
        self.prefix = prefix
        self.index_type, self.is_gpu = f"i{target.index_bits}", target.is_gpu
        self.dot_intrinsics, self.may_have_avx512 = target.dot_intrinsics, target.may_have_avx512
        self.is_x86 = target.architecture == "x86_64"
        self.saturates_conversions = target.saturates_conversions
        self.prelude = ""
        self.globals: dict[str, str] = {}
        """The definition of each global, by its name."""
        self.functions: list[Definition] = []
        self.sums: dict[Expr, str] = {}
        """The function that works out each long sum of sizes."""
        self._rows: dict[Hashable, str] = {}

    def filled(self, dtype: DType, fill: float, count: int) -> str:
        """The name of a constant row of at least `count` elements, each `fill`."""
        element, value = memory_type(dtype), literal(fill, dtype)
        size = 1 << max(count - 1, 15).bit_length()
        if (key := (element, value, size)) not in self._rows:
            name = self._rows[key] = f"@{self.prefix}fill.{len(self.globals)}"
            is_zero = value == literal(0, dtype)
            items = f"[{', '.join([f'{element} {value}'] * size)}]"
            # Not `constant`: LLVM would turn a choice of address back into a branch around a load.
            self.globals[name] = (
                f"internal externally_initialized global [{size} x {element}] "
                f"{'zeroinitializer' if is_zero else items}, align 64"
            )
        return self._rows[key]

    def text(self) -> str:
        lines = [f"{name} = {definition}" for name, definition in self.globals.items()]
        return self.prelude + "\n".join([*lines, "", *(each.text() for each in self.functions)])
