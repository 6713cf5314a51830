"""Remarks: what a pass has to say about a decision, for those who ask with `--remarks`."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from contextvars import ContextVar

from xdsl.ir import Operation

Listener = Callable[[Operation, str], None]

_listener = ContextVar[Listener | None]("remarks", default=None)


def remark(op: Operation, message: str) -> None:
    """Say why `op` was, or was not, rewritten. It does nothing unless someone listens."""
    if listener := _listener.get():
        listener(op, message)


def is_heard() -> bool:
    """Whether someone listens. A pass can then skip work that only its remarks need."""
    return _listener.get() is not None


@contextmanager
def listening(listener: Listener) -> Generator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
