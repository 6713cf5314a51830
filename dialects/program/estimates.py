"""The module's attribute with an estimate for each symbol, as in
`stair.estimates = {batch = 1 : i64, samples = 48000 : i64}`."""

from __future__ import annotations

from collections.abc import Mapping

from xdsl.dialects.builtin import DictionaryAttr, IntegerAttr, ModuleOp
from xdsl.utils.hints import isa

from ..core.errors import Error
from ..core.interface.signature import MAX_SIZE

_ESTIMATES = "stair.estimates"


def read_estimates(module: ModuleOp) -> dict[str, int]:
    written = module.attributes.get(_ESTIMATES, DictionaryAttr({}))
    if not isinstance(written, DictionaryAttr):
        raise Error(f"{_ESTIMATES} must be a dictionary from symbols to sizes")
    estimates: dict[str, int] = {}
    for name, size in written.data.items():
        if not (isa(size, IntegerAttr) and 0 <= size.value.data <= MAX_SIZE):
            raise Error(f"the estimate of {name} must be a size from 0 to {MAX_SIZE}")
        estimates[f"?{name}"] = size.value.data
    return estimates


def add_estimates(module: ModuleOp, estimates: Mapping[str, int]) -> None:
    if merged := read_estimates(module) | dict(estimates):
        entries = {name[1:]: IntegerAttr(min(n, MAX_SIZE), 64) for name, n in merged.items()}
        module.attributes[_ESTIMATES] = DictionaryAttr(dict(sorted(entries.items())))
