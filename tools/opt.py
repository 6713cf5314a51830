"""`stair-opt`: ONNX or IR in, any pipeline, IR or emitted code out."""

from __future__ import annotations

import argparse
import functools
import sys
from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp
from xdsl.targets.mlir import MLIRTarget
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException
from xdsl.xdsl_opt_main import xDSLOptMain

from ..dialects.core.diagnostics import diagnostics, fill_in_locations
from ..dialects.core.errors import Error
from ..dialects.core.ops import require
from ..dialects.modules import verify
from ..frontends.text import parse_text
from ..frontends.weights import weight_files
from ..pipelines.building import module_of
from ..pipelines.linalg import linalg_text
from ..pipelines.linalg_to_graph import LinalgToGraph
from ..pipelines.pipeline import Pipeline, is_own
from ..pipelines.resuming import advanced, last_pass, note_last_pass
from ..targets.emitters.backends import EMITTERS
from ..targets.runtime.files import write_together
from .arguments import add_pin_options, exit_on_error
from .instrumentation import Instrumentation, add_instrumentation_options
from .listing import listing

if TYPE_CHECKING:
    from ..frontends.onnx.importer import OnnxModel


class _ListPasses(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        print(listing(details=True))
        parser.exit()


class StairOpt(xDSLOptMain):
    version_format = f"stair-opt {version('stair')}, on xDSL {{xdsl_version}}"

    def __init__(self, args: Sequence[str] | None = None) -> None:
        super().__init__("Run passes on an ONNX model or on IR, and print the result.", args)

    @property
    def _folder(self) -> Path:
        return Path(self.args.input_file or "stdin").parent

    def register_all_arguments(self, arg_parser: argparse.ArgumentParser) -> None:
        super().register_all_arguments(arg_parser)
        # xDSL's help for these lists its own hundreds of passes.
        helps = {
            "passes": "passes and pipelines, separated by commas",
            "target": f"what to print: mlir, linalg, {', '.join(EMITTERS)}",
        }
        for action in arg_parser._actions:
            action.help = helps.get(action.dest, action.help)
        add_pin_options(arg_parser)
        add_instrumentation_options(arg_parser)
        arg_parser.add_argument(
            "--list-passes", action=_ListPasses, nargs=0, help="list the passes with their options"
        )
        arg_parser.formatter_class = argparse.RawDescriptionHelpFormatter
        arg_parser.epilog = listing(details=False)

    def register_all_frontends(self) -> None:
        def model(reader: Callable[[Path], ModuleOp | OnnxModel]) -> ModuleOp:
            require(self.args.input_file, "a model must be a file, not standard input")
            given = self.args.shape, self.args.value, self.args.typical, self.args.state
            return module_of(reader(Path(self.args.input_file)), *map(dict, given))

        def onnx(_: IO[bytes]) -> ModuleOp:
            from ..frontends.onnx.importer import OnnxModel

            return model(OnnxModel.of)

        def pt2(_: IO[bytes]) -> ModuleOp:
            from ..frontends.torch.importer import read_exported

            return model(read_exported)

        def mlir(stream: IO[bytes]) -> ModuleOp:
            require(not self.args.value, "only the inputs of an ONNX model can be pinned to values")
            shapes, typical, state = map(
                dict, (self.args.shape, self.args.typical, self.args.state)
            )
            module = self._parse(stream.read(), is_model=bool(shapes or typical or state))
            self._last_pass = last_pass(module)
            if shapes or typical or state:
                return module_of(module, shapes, {}, typical, state)
            return module

        self.available_frontends |= {"onnx": onnx, "pt2": pt2, "mlir": mlir}

    def _parse(self, text: bytes, is_model: bool) -> ModuleOp:
        """Upstream dialects stay as they are for xDSL's passes, and to be printed if xDSL can."""
        place = self.get_input_name(), self._folder, not self.args.no_implicit_module
        parse = functools.partial(parse_text, self.ctx, text, *place, self._lines_before)
        if len(self._passes):
            return parse(convert=is_model or is_own(self._passes[0]))
        if not is_model and self.args.target == "mlir":
            with suppress(Error):
                return parse(convert=False)
        return parse(convert=True)

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        if self.args.input_file == "-":
            self.args.input_file = None
        stream, extension = super().get_input_stream()
        extension = self.args.frontend or extension.lower()
        require(
            extension in self.available_frontends, "the input must be an .onnx, .pt2 or .mlir file"
        )
        return stream, extension

    def register_all_targets(self) -> None:
        def writer(emit: Callable[[ModuleOp], str]) -> Callable[[ModuleOp, IO[str]], None]:
            return lambda module, output: output.writelines([emit(module)])

        super().register_all_targets()
        self.available_targets = {"mlir": self.available_targets["mlir"]}
        emitters = {"linalg": linalg_text, **EMITTERS}
        self.available_targets |= {name: writer(emit) for name, emit in emitters.items()}

    def setup_pipeline(self) -> None:
        self._passes = Pipeline.parse(self.args.passes, self.available_passes)
        self._instrumentation = Instrumentation(self.args, self._passes, self._ir_text)

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        self._lines_before, self._last_pass = start_offset, None
        try:
            with _reporting(self.args.verify_diagnostics):
                return super().parse_chunk(chunk, file_extension, start_offset)
        except Error as error:
            if not self.args.parsing_diagnostics:
                raise
            print(error)
            return None

    def apply_passes(self, prog: ModuleOp) -> None:
        """As `Pipeline.apply`, but the IR is verified after every pass."""
        with _reporting(self.args.verify_diagnostics):
            self._verify(prog)
            for number, each in enumerate(self._passes, 1):
                if is_own(each):  # xDSL's passes may have left upstream dialects
                    LinalgToGraph().apply(self.ctx, prog)
                with self._instrumentation.around(each, prog, number == len(self._passes)):
                    each.apply(self.ctx, prog)
                    self._last_pass = advanced(self._last_pass, each, prog)
                self._verify(prog, f"after the pass {each.name}: ")
            if self.args.target != "mlir":
                LinalgToGraph().apply(self.ctx, prog)
        if self.args.output_file is not None and self.args.target == "mlir":
            self._files |= weight_files(prog, Path(self.args.output_file), self._folder)

    def _verify(self, module: ModuleOp, prefix: str = "") -> None:
        if not self.args.disable_verify:
            verify(module, prefix)

    def output_resulting_program(self, prog: ModuleOp) -> str:
        if self.args.target == "mlir":
            return self._ir_text(prog)
        with _reporting(self.args.verify_diagnostics):
            return super().output_resulting_program(prog)

    def _ir_text(self, module: ModuleOp) -> str:
        args, output = self.args, StringIO()
        note_last_pass(module, self._last_pass)
        if args.print_debuginfo:
            fill_in_locations(module)
        MLIRTarget(
            print_generic_format=args.print_op_generic,
            print_properties_as_attributes=args.print_no_properties,
            print_debuginfo=args.print_debuginfo,
            syntax_highlight=args.syntax_highlight,
        ).emit(self.ctx, module, output)
        return output.getvalue()

    def prepare_output(self) -> IO[str]:
        """The file is written only once all went well, so a failure leaves it as it was."""
        return sys.stdout if self.args.output_file is None else self._output

    def run(self) -> None:
        self._output, self._files = _KeptText(), dict[Path, list[bytes]]()
        super().run()
        if self.args.output_file is not None:
            text = self._output.getvalue().encode()
            write_together({**self._files, Path(self.args.output_file): [text]})


@contextmanager
def _reporting(is_expected: bool) -> Generator[None]:
    """With `--verify-diagnostics`, xDSL prints a `DiagnosticException` and goes on."""
    try:
        with diagnostics():
            yield
    except Error as error:
        if is_expected:
            raise DiagnosticException(str(error)) from None
        raise


class _KeptText(StringIO):
    def close(self) -> None:
        """xDSL closes its output when it is done."""


def main(args: Sequence[str] | None = None) -> None:
    def command() -> None:
        try:
            StairOpt(args).run()
        except ArgSpecParseError as error:
            raise Error(str(error).rstrip()) from None

    exit_on_error("stair-opt", command)
