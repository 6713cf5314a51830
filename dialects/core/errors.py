"""The errors that Stair raises on purpose. Any other exception is a bug in Stair."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager
from typing import NamedTuple


class TextPosition(NamedTuple):
    file: str
    line: int
    column: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


class Origin(NamedTuple):
    """Where an op came from: a place in IR text, a node of a model, or both."""

    position: TextPosition | None
    node: str | None


class Error(Exception):
    """A model, an input or an option that Stair refuses, with the cause in its message."""

    origin: Origin | None = None
    """Where it arose, until `diagnostics()` moves that into the message."""
    starts_with_position = False

    def reworded(self, message: str) -> "Error":
        """An error of the same public kind, for a caller that knows more of where it arose."""
        kinds = (each for each in (InputError, UnsupportedError) if isinstance(self, each))
        error = next(kinds, Error)(message)
        error.origin = self.origin
        return error


class InputError(Error):
    """A wrong call, or inputs that the model does not accept."""


class UnsupportedError(Error):
    """A model that may well be valid, but that Stair, or this target, can't compile."""


class NeedsInputsError(Error):
    """The model can be compiled once the values, or the shapes, of these inputs are pinned."""

    def __init__(
        self, message: str, values: Iterable[str] = (), shapes: Iterable[str] = ()
    ) -> None:
        self.values, self.shapes = sorted(values), sorted(shapes)
        pins = {"values": self.values, "shapes": self.shapes}
        hints = [
            f"the {what} of {', '.join(map(repr, names))}" for what, names in pins.items() if names
        ]
        super().__init__(f"{message}: pin {' and '.join(hints)}")


@contextmanager
def os_errors(path: object) -> Generator[None]:
    try:
        yield
    except OSError as error:
        raise Error(f"{path}: {error.strerror or error}") from None
    except ValueError as error:
        if "null byte" not in str(error):
            raise
        raise InputError(f"{str(path)!r} is no path: {error}") from None


@contextmanager
def memory_errors(what: str) -> Generator[None]:
    try:
        yield
    except MemoryError:
        raise Error(f"there is not enough memory to {what}") from None
