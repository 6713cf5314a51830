"""`stair-opt`: ONNX or IR in, any pipeline, IR or emitted code out."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from io import StringIO
from pathlib import Path
from typing import IO

from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import PassPipeline
from xdsl.utils.exceptions import ArgSpecParseError, DiagnosticException, ParseError
from xdsl.xdsl_opt_main import xDSLOptMain

from ..dialects.core.errors import Error
from ..dialects.core.ops import require
from ..dialects.modules import short_diagnostics
from ..frontends.shapes import pin_shapes
from ..frontends.text import parse_text, weight_files
from ..pipelines.order import NAMED_PIPELINES
from ..pipelines.pipeline import Pipeline
from ..pipelines.registry import UNIVERSE
from ..targets.emitters.backends import EMITTERS
from ..targets.runtime.files import write_together
from .arguments import add_pin_options, exit_on_error


def _summaries(title: str, docs: dict[str, str | None]) -> str:
    lines = (f"  {name:<23}{(doc or '').strip().splitlines()[0]}" for name, doc in docs.items())
    return "\n".join([title, *lines])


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
            "target": f"what to print: mlir, {', '.join(EMITTERS)}",
        }
        for action in arg_parser._actions:
            action.help = helps.get(action.dest, action.help)
        add_pin_options(arg_parser)
        passes = {name: load().__doc__ for name, load in UNIVERSE.all_passes.items()}
        arg_parser.formatter_class = argparse.RawDescriptionHelpFormatter
        arg_parser.epilog = "\n\n".join(
            [
                _summaries("pipelines:", dict(NAMED_PIPELINES)),
                _summaries("passes:", passes),
                "xDSL's own passes, such as cse, and those of installed plugins work too.",
            ]
        )

    def register_all_frontends(self) -> None:
        def onnx(_: IO[bytes]) -> ModuleOp:
            from ..frontends.onnx.importer import OnnxModel

            require(self.args.input_file, "an ONNX model must be a file, not standard input")
            return OnnxModel.of(Path(self.args.input_file)).to_module(
                dict(self.args.shape), dict(self.args.value)
            )

        def mlir(stream: IO[bytes]) -> ModuleOp:
            require(not self.args.value, "only the inputs of an ONNX model can be pinned to values")
            implicit = not self.args.no_implicit_module
            module = parse_text(
                self.ctx, stream.read(), self.get_input_name(), self._folder, implicit
            )
            if self.args.shape:
                module.verify()
                pin_shapes(module, dict(self.args.shape))
            return module

        self.available_frontends |= {"onnx": onnx, "mlir": mlir}

    def get_input_stream(self) -> tuple[IO[bytes], str]:
        if self.args.input_file == "-":
            self.args.input_file = None
        stream, extension = super().get_input_stream()
        extension = self.args.frontend or extension.lower()
        require(extension in self.available_frontends, "the input must be an .onnx or .mlir file")
        return stream, extension

    def register_all_targets(self) -> None:
        def writer(emit: Callable[[ModuleOp], str]) -> Callable[[ModuleOp, IO[str]], None]:
            return lambda module, output: output.writelines([emit(module)])

        super().register_all_targets()
        self.available_targets = {"mlir": self.available_targets["mlir"]}
        self.available_targets |= {name: writer(emit) for name, emit in EMITTERS.items()}

    def setup_pipeline(self) -> None:
        passes = Pipeline.parse(self.args.passes, self.available_passes)
        self.args.passes = ""
        super().setup_pipeline()
        self.pipeline = PassPipeline(tuple(passes), self.pipeline.callback)

    def parse_chunk(
        self, chunk: IO[bytes], file_extension: str, start_offset: int = 0
    ) -> ModuleOp | None:
        try:
            return super().parse_chunk(chunk, file_extension, start_offset)
        except Error as error:
            raise DiagnosticException(str(error)) from None

    def apply_passes(self, prog: ModuleOp) -> None:
        try:
            with short_diagnostics():
                super().apply_passes(prog)
        except Error as error:  # this is the kind that --verify-diagnostics prints
            raise DiagnosticException(str(error)) from None
        if self.args.output_file is not None and self.args.target == "mlir":
            self._files |= weight_files(prog, Path(self.args.output_file), self._folder)

    def prepare_output(self) -> IO[str]:
        """The file is written only once all went well, so a failure leaves it as it was."""
        return sys.stdout if self.args.output_file is None else self._output

    def run(self) -> None:
        self._output, self._files = _KeptText(), dict[Path, list[bytes]]()
        try:
            super().run()
        except (ParseError, DiagnosticException) as error:
            raise Error(str(error).rstrip()) from None
        if self.args.output_file is not None:
            text = self._output.getvalue().encode()
            write_together({**self._files, Path(self.args.output_file): [text]})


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
