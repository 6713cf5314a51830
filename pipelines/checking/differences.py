"""Whether two arrays agree."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from ...dialects.core.dtypes import Array, DType

_LAST_PLACE = {DType.f16: 2.0**-10, DType.bf16: 2.0**-7}
_HUGE = 1000
"""A value is huge if it is this many times the median."""


def difference(got: Array, want: Array, tolerance: float, strict: bool = False) -> str | None:
    """Floats may differ by `tolerance` of the largest finite value, or by a few roundings. With
    `strict`, a few huge values do not excuse errors in the ordinary ones."""
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        return f"it is {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}"
    with np.errstate(all="ignore"):
        wrong = np.asarray(got != want)
        if DType.of(want.dtype).is_real:
            a, b = (x.astype(np.float32) if x.itemsize < 4 else x for x in (got, want))
            share = max(tolerance, 4 * _LAST_PLACE.get(DType.of(want.dtype), 0))
            largest = np.abs(b).max(initial=0, where=np.isfinite(b))
            if strict and largest:
                usual = np.median(np.abs(b[np.isfinite(b) & (b != 0)]))
                largest = min(largest, _HUGE * usual)
            wrong = np.asarray(~np.isclose(a, b, share * strict, share * largest, equal_nan=True))
    if not wrong.any():
        return None
    at = tuple(map(int, np.unravel_index(wrong.argmax(), wrong.shape)))
    first = f"at {list(at)} is {got[at]!s}, not {want[at]!s}"
    return f"{wrong.sum():,} of {wrong.size:,} elements differ; {first}"


def differences(
    got: Mapping[str, Array], want: Mapping[str, Array], tolerance: float, strict: bool = False
) -> dict[str, str]:
    """For each output that differs."""
    found = {
        name: difference(got[name], array, tolerance, strict) if name in got else "it is missing"
        for name, array in want.items()
    }
    return {name: text for name, text in found.items() if text is not None}
