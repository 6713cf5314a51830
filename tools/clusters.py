"""The executor that `stair tune --scheduler` names."""

from __future__ import annotations

from collections.abc import Generator
from concurrent.futures import Executor
from contextlib import contextmanager

from ..dialects.core.errors import Error
from ..targets.runtime.extras import import_extra

_CONNECT_SECONDS = 10


@contextmanager
def executor_at(address: str | None) -> Generator[tuple[Executor | None, int | None]]:
    """The executor of a Dask cluster, and how many tasks it runs at a time."""
    if address is None:
        yield None, None
        return
    distributed = import_extra("distributed", "dask")
    try:
        client = distributed.Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError) as error:
        raise Error(f"the scheduler {address} can't be reached: {error}") from None
    with client:
        if not (threads := sum(client.nthreads().values())):
            raise Error(f"the scheduler {address} has no workers")
        yield client.get_executor(pure=False), threads
