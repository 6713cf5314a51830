"""Stopping a run: when a signal's handler raises, as for Ctrl-C, or a call back to Python does.

Python runs a handler in the next Python code of its main thread. That may be the first instruction
of a callback, before any `try`, so each callback goes through a guard in native code.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from string import Template
from typing import Any

from .native import Library, generate, host_processor
from .system.loading import function_address
from .system.systems import system_of

PERIOD_NANOSECONDS = 200_000_000
"""How often a long run lets Python look for signals."""


class Watch(IntEnum):
    """The words at the end of a run's frame. With zeros in all, nothing interrupts the run."""

    STOP = 0
    """Once it is not 0, the run ends at its next poll."""
    CHECK = 1
    """A function that the calling thread's polls give the address of these words, or null."""
    SINCE = 2
    CALLBACK = 3
    """For that function: when it last called Python, and what it calls."""
    WORK = 11
    """Counts operations since the last check. It changes often, so it has a cache line apart."""
    WORDS = 19


_PYTHON_FUNCTIONS = (
    *("PyObject_CallFunctionObjArgs", "PyErr_Fetch", "PyErr_NormalizeException"),
    *("PyException_SetTraceback", "PyList_Append", "Py_DecRef"),
)
_OBJECT = ctypes.py_object
_GUARD = ctypes.PYFUNCTYPE(ctypes.c_int32, _OBJECT, _OBJECT, ctypes.c_void_p, *[_OBJECT] * 3)


@functools.cache
def _library() -> Library:
    text = Template(Path(__file__).with_suffix(".ll").read_text("utf-8")).substitute(
        {word.name: word.value for word in Watch}, period=PERIOD_NANOSECONDS
    )
    imports = {name: function_address(ctypes.pythonapi[name]) for name in _PYTHON_FUNCTIONS}
    host = host_processor()
    code = generate(text + system_of(host.triple).llvm_text(), host, "object")
    (library := Library([code], ["stair_guard", "stair_check"], imports)).keep_forever()
    return library


class Watcher:
    """It collects what the callbacks of a frame's runs raise."""

    def __init__(self, words: int) -> None:
        """`words` is the address of the frame's `Watch`."""
        self.errors: list[BaseException] = []
        self._stop = words + 8 * Watch.STOP
        self.check = _library().addresses["stair_check"]
        self.signal_callback = self.guarded(lambda: None)

    def guarded(self, function: Callable[..., object], *argument_types: Any) -> Any:
        """A function for native code, of up to three arguments. It gives 0 if `function` raises."""
        padding = 3 - len(argument_types)

        def call(*arguments: Any) -> None:
            function(*arguments[padding:])

        guard: Any = _GUARD(_library().addresses["stair_guard"])
        # No Python code runs on the way to the guard: ctypes and `partial` are written in C.
        bound = functools.partial(guard, call, self.errors, self._stop, *[0] * padding)
        return ctypes.CFUNCTYPE(ctypes.c_int32, *argument_types)(bound)

    def raise_errors(self) -> None:
        """If there are several, each is the context of the next, as it would be in Python."""
        if self.errors:
            try:
                raise self.errors.pop(0)
            finally:
                self.raise_errors()
