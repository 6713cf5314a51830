"""The errors that Stair raises on purpose. Any other exception is a bug in Stair."""

from collections.abc import Generator, Iterable
from contextlib import contextmanager


class Error(Exception):
    """A model, an input or an option that Stair refuses, with the cause in its message."""

    def reworded(self, message: str) -> "Error":
        """An error of the same public kind, for a caller that knows more of where it arose."""
        kinds = (each for each in (InputError, UnsupportedError) if isinstance(self, each))
        return next(kinds, Error)(message)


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
