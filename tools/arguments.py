"""What the commands share: their options, and how they report files and errors."""

from __future__ import annotations

import argparse
import io
import json
import re
import sys
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..dialects.core.errors import Error, memory_errors


def _shape(text: str) -> tuple[str, tuple[int | None, ...]]:
    name, equals, sizes = text.rpartition("=")
    if not equals or not re.fullmatch(r"((\d+|_)(x(\d+|_))*)?", sizes, re.ASCII):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=1x128")
    return name, tuple(None if size == "_" else int(size) for size in sizes.split("x") if size)


def _value(text: str) -> tuple[str, Any]:
    name, _, value = text.rpartition("=")
    try:
        return name, json.loads(value)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=[0,2]") from None


def _state(text: str) -> tuple[str, str]:
    old, _, new = text.partition("=")
    if not (old and new):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form INPUT=OUTPUT")
    return old, new


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number above 0")
    return int(text)


def add_pin_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shape",
        type=_shape,
        action="append",
        default=[],
        metavar="NAME=1x128",
        help="pin an input's shape, where _ leaves a dimension open, or a dimension's size, "
        "as in batch=2; may be repeated",
    )
    parser.add_argument(
        "--typical",
        type=_shape,
        action="append",
        default=[],
        metavar="NAME=1x128",
        help="as --shape, but only a hint: every size still works",
    )
    parser.add_argument(
        "--value",
        type=_value,
        action="append",
        default=[],
        metavar="NAME=[0,2]",
        help="make a constant of an input, from JSON; may be repeated",
    )
    parser.add_argument(
        "--state",
        type=_state,
        action="append",
        default=[],
        metavar="INPUT=OUTPUT",
        help="let sessions feed an input from the last run's output; may be repeated",
    )


def is_saved(args: argparse.Namespace) -> bool:
    saved = args.model.is_dir() or args.model.suffix.lower() == ".stair"
    if saved and (
        any((args.target, args.shape, args.typical, args.value, args.state, args.records))
        or args.passes is not None
    ):
        raise Error(
            f"{args.model} is already compiled: "
            "its target, shapes, state, passes and records are fixed"
        )
    return saved


def require_other(output: Path, model: Path) -> None:
    if output.exists() and output.samefile(model):
        raise Error(f"{output} is the model itself")


def report_written(paths: Sequence[Path]) -> None:
    for path in paths:
        print(f"wrote {path} ({path.stat().st_size:,} bytes)")


def _print_any_text() -> None:
    """Names and paths may be in any script. A file or a pipe gets them as UTF-8, whatever the code
    page, and a terminal gets escapes for those that it can't show."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def exit_on_error(program: str, command: Callable[[], None]) -> None:
    def short(message: Warning | str, *_: Any, **__: Any) -> str:
        return f"{program}: {message}\n"

    warnings.formatwarning = short
    _print_any_text()
    try:
        with memory_errors("go on"):
            command()
    except BrokenPipeError:  # as when the output goes to `head`
        sys.stdout = None  # or Python would try to flush it again
        sys.exit(1)
    except (Error, OSError) as error:
        is_placed = isinstance(error, Error) and error.starts_with_position
        sys.exit(str(error) if is_placed else f"{program}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
