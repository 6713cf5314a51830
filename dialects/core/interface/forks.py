"""What keeps a `fork` safe while other threads compile or run models. No xDSL here.

A child has only the thread that forked. A lock that another thread held stays locked there, and
what that thread was building stays half built.
"""

from __future__ import annotations

import concurrent.futures.thread
import logging
import os
import sys
import threading
import weakref
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from importlib import import_module
from typing import Any, Generic, TypeVar

T = TypeVar("T")

# These take locks of their own before a fork. Hooks run last first, so they must be there already.
_ = concurrent.futures.thread, logging

_MOST_SECONDS = 30
"""How long a fork waits at most, since the other thread may be waiting for the one that forks."""

_changed = threading.Condition()
_busy_threads: list[int] = []


@contextmanager
def no_fork() -> Generator[None]:
    """Another thread's `fork` waits for this, as it must for an import or a call of LLVM."""
    with _changed:
        _busy_threads.append(threading.get_ident())
    try:
        yield
    finally:
        with _changed:
            _busy_threads.remove(threading.get_ident())
            _changed.notify_all()


def import_whole(name: str, package: str | None = None) -> Any:
    """A lazy import that a fork can't interrupt halfway."""
    with no_fork():
        return import_module(name, package)


class Lock:
    """A lock that is free again in a forked child."""

    def __init__(self) -> None:
        self.renew()
        _locks.add(self)

    def renew(self) -> None:
        self._lock = threading.RLock()

    def held(self) -> AbstractContextManager[object]:
        return self._lock


_locks = weakref.WeakSet[Lock]()


class cached_property(Generic[T]):  # noqa: N801
    """As in `functools`, but without the lock that all instances share until Python 3.12."""

    def __init__(self, function: Callable[[Any], T]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: Any = None) -> T:
        if instance is None:
            return self  # pyright: ignore[reportReturnType]
        known: dict[str, T] = instance.__dict__
        return known.setdefault(self._function.__name__, self._function(instance))


def after_fork(function: Callable[[], object]) -> None:
    """Have each forked child call it first."""
    if sys.platform != "win32":
        os.register_at_fork(after_in_child=function)


def _before_fork() -> None:
    _changed.acquire()
    _changed.wait_for(lambda: set(_busy_threads) <= {threading.get_ident()}, _MOST_SECONDS)


def _in_parent() -> None:
    _changed.release()


def _in_child() -> None:
    global _changed
    _changed = threading.Condition()
    _busy_threads[:] = [each for each in _busy_threads if each == threading.get_ident()]
    for lock in _locks:
        lock.renew()


if sys.platform != "win32":  # it has no fork
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
