"""What `stair-opt` reports while passes run: the IR between them, their remarks and their times."""

from __future__ import annotations

import argparse
import sys
import time
from collections.abc import Callable, Generator
from contextlib import contextmanager, nullcontext

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation
from xdsl.passes import ModulePass

from ..dialects.core.diagnostics import diagnostic_text, origin_of
from ..dialects.core.errors import InputError
from ..dialects.core.ops import require
from ..dialects.core.remarks import listening
from ..pipelines.pipeline import Pipeline


def add_instrumentation_options(parser: argparse.ArgumentParser) -> None:
    for when in ("before", "after"):
        parser.add_argument(
            f"--print-ir-{when}",
            type=lambda text: text.split(","),
            action="extend",
            default=[],
            metavar="PASS",
            help=f"print the IR {when} this pass, to standard error; may be repeated",
        )
    parser.add_argument(
        "--print-ir-after-change",
        action="store_true",
        help="print the IR after each pass that changed it, or each such pass of --print-ir-after",
    )
    parser.add_argument(
        "--remarks",
        action="store_true",
        help="print why the passes did, or did not, fuse, vectorise and so on, to standard error",
    )


class Instrumentation:
    def __init__(
        self, args: argparse.Namespace, passes: Pipeline, text_of: Callable[[ModuleOp], str]
    ) -> None:
        self._args, self._text_of = args, text_of
        names = [each.name for each in passes]
        for name in (*args.print_ir_before, *args.print_ir_after):
            fault = f"the IR can't be printed at {name!r}: the passes are {', '.join(names)}"
            require(name in names, fault if names else "there are no passes: give -p", InputError)

    @contextmanager
    def around(self, current: ModulePass, module: ModuleOp, is_last: bool) -> Generator[None]:
        """The block runs the pass."""
        args, name = self._args, current.name
        if name in args.print_ir_before:
            self._dump(f"Before {name}", module)
        only_changes = args.print_ir_after_change
        is_chosen = name in args.print_ir_after if args.print_ir_after else only_changes
        before = str(module) if is_chosen and only_changes else None

        said: set[str] = set()

        def report(op: Operation, message: str) -> None:
            text = diagnostic_text(origin_of(op), "remark", f"{name}: {message}")
            if text not in said:  # a node may have become several ops
                said.add(text)
                print(text, file=sys.stderr)

        start = time.perf_counter()
        with listening(report) if args.remarks else nullcontext():
            yield
        if args.time_passes:
            print(f"Pass {name} took {time.perf_counter() - start} seconds")
        if is_chosen and (before is None or before != str(module)):
            self._dump(f"After {name}", module)
        if args.print_between_passes and not is_last:
            print(f"IR after {name}:\n{self._text_of(module)}")

    def _dump(self, title: str, module: ModuleOp) -> None:
        text = f"// -----// IR Dump {title} //----- //\n{self._text_of(module)}"
        print(text, end="", file=sys.stderr)
