"""Noticing that a parameter has changed, without reading it in each call."""

from __future__ import annotations

import weakref
from collections.abc import Hashable, Sequence
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np
import xxhash

from ...frontends.torch.values import torch

_known = weakref.WeakKeyDictionary[Any, tuple[Hashable, bytes]]()
"""For each storage, the digest of its bytes, and its mark when that was taken."""

_digests = SimpleNamespace(taken=0)


def _identity(tensor: Any) -> Hashable:
    """It is the same for as long as the tensor's elements are. Dynamo checks its shape and strides.

    A tensor counts the writes to it, but not those by way of `.data`. So its storage is also made
    copy-on-write, which any write undoes. That costs no copy, since nothing else shares it.
    """
    storage = tensor.untyped_storage()
    mark, digest = _known.get(storage, (None, b""))
    if mark is None or mark != _mark(tensor):
        whole = torch.empty(0, dtype=torch.uint8).set_(storage)
        digest = xxhash.xxh3_128_digest(np.from_dlpack(whole).data)
        _digests.taken += 1
        with suppress(RuntimeError):  # memory that PyTorch does not own can't be marked
            torch._lazy_clone(whole)
        _known[storage] = _mark(tensor), digest
    return digest, tensor.storage_offset()


def _mark(tensor: Any) -> Hashable:
    return torch._C._is_cow_tensor(tensor), tensor.is_inference() or tensor._version


class Watcher:
    """Gives the identities of a graph's parameters, quickly if they are those of the last call."""

    def __init__(self) -> None:
        self._last: tuple[object, Hashable] = None, None

    def identities(self, tensors: Sequence[Any]) -> Hashable:
        places = [*map(torch._C._data_address, tensors), *map(torch.Tensor.storage_offset, tensors)]
        seen, found = self._last
        # A storage that was written has lost its mark, unless a later digest has renewed it.
        if seen != (_digests.taken, places) or not all(map(torch._C._is_cow_tensor, tensors)):
            found = tuple(map(_identity, tensors))
            self._last = (_digests.taken, places), found
        return found
