"""Reading a source and lowering it to a program."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from xdsl.dialects.builtin import ModuleOp

from ..dialects.core.diagnostics import diagnostics
from ..dialects.core.errors import InputError, memory_errors
from ..dialects.core.interface.calls import public, wrong_call
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.interface.state import state_tensors
from ..dialects.core.ops import require
from ..dialects.modules import context, verify
from ..dialects.program import MainOp, main_of, mains_of
from ..dialects.program.state import StateAttr
from ..frontends.shapes import Shapes, Values, note_typical, pin_shapes
from ..frontends.text import from_upstream, read_text
from ..targets.emitters.backends import build_program
from ..targets.runtime.programs import Program
from .collector import collector_paused
from .kernels import can_compile_apart, compile_apart, prepare_worker, split_passes, worker_count
from .named import pipeline
from .pins import own_shapes, own_values
from .pipeline import Pipeline
from .progress import Progress
from .resuming import remaining_passes
from .workers import Workers

if TYPE_CHECKING:
    from onnx import ModelProto
    from torch.export import ExportedProgram

    from ..frontends.onnx.importer import OnnxModel

    Source = str | os.PathLike[str] | ModelProto | ModuleOp | ExportedProgram

_NODES_FOR_A_KERNEL = 5
"""Fusion and the merging of equal kernels leave about one kernel for so many nodes."""

_WAYS_IN = {
    "bytes": "stair.compile(onnx.load_from_string(data))",
    "GraphProto": "stair.compile(onnx.helper.make_model(graph))",
    **dict.fromkeys(("GraphBuilder", "Tensor"), "stair.compile(builder.build(output))"),
    **dict.fromkeys(("KernelBuilder", "Result"), "stair.compile(builder.build(result))"),
    "LoopBuilder": "stair.compile(builder.build())",
}
"""The right call, by the name of a type that is often given by mistake in place of a model."""


@public('stair.read("model.onnx", shapes={"input_ids": (1, 128)})')
def read(
    source: Source,
    shapes: Shapes | None = None,
    values: Values | None = None,
    *,
    typical: Shapes | None = None,
) -> ModuleOp:
    """The IR of a path (.onnx, .pt2 or .mlir), an ONNX ModelProto or an exported PyTorch program,
    or a copy of a module."""
    pins = own_shapes(shapes), own_values(values), own_shapes(typical, "typical")
    with memory_errors("read the model"):
        if not isinstance(model := opened(source), ModuleOp):
            model.detach()  # the module reads its weights only when it needs them
        return module_of(model, *pins)


def opened(source: Source) -> ModuleOp | OnnxModel:
    """IR that the caller may change, or an ONNX model that is still to be imported."""
    given: Any = Path(source) if isinstance(source, str | os.PathLike) else source
    if isinstance(given, ModuleOp):
        return from_upstream(given.clone())
    if isinstance(given, Path) and given.suffix.lower() == ".mlir":
        return read_text(context(), given)
    is_pt2 = isinstance(given, Path) and given.suffix.lower() == ".pt2"
    if is_pt2 or _is_exported(given):
        with no_fork():
            from ..frontends.torch.importer import import_exported, read_exported

        return read_exported(given) if is_pt2 else import_exported(given)
    if isinstance(given, Path) or _is_onnx(given):
        with no_fork():
            from ..frontends.onnx.importer import OnnxModel

        return OnnxModel.of(given)
    example = _WAYS_IN.get(type(given).__name__, 'stair.compile("model.onnx")')
    if "torch" in sys.modules and isinstance(given, sys.modules["torch"].nn.Module):
        example = "stair.compile(torch.export.export(module, inputs))"
    fault = f"a model is a path, an ONNX ModelProto or a module, not {type(given).__name__}"
    raise wrong_call(fault, example)


def module_of(
    source: ModuleOp | OnnxModel,
    shapes: Shapes,
    values: Values,
    typical: Shapes | None = None,
    state: Mapping[str, str] = {},
) -> ModuleOp:
    """Verified IR, with the shapes and the values of these inputs pinned."""
    if isinstance(source, ModuleOp):
        require(not values, "only the inputs of an ONNX model can be pinned to values", InputError)
        verify(module := source)
        main_of(module)
        if shapes:
            pin_shapes(module, shapes)
    else:
        module = source.to_module(shapes, values)
    note_typical(module, typical or {}, is_pinned=bool(shapes or values))
    if state:
        _declare_state(main_of(module), state)
    return module


def default_passes(source: ModuleOp | OnnxModel, target: str | None) -> Pipeline:
    """The passes that a source needs. Call it before pinning shapes, which counts as an edit."""
    if isinstance(source, ModuleOp):
        return remaining_passes(source, target)
    return pipeline(target or "cpu")


def _is_exported(source: object) -> bool:
    export = sys.modules.get("torch.export")
    return export is not None and isinstance(source, export.ExportedProgram)


def _is_onnx(source: object) -> bool:
    return "onnx" in sys.modules and isinstance(source, sys.modules["onnx"].ModelProto)


def build(
    source: ModuleOp | OnnxModel,
    shapes: Shapes,
    values: Values,
    passes: Pipeline,
    typical: Shapes | None = None,
    progress: Progress | None = None,
    state: Mapping[str, str] = {},
) -> Program:
    progress = progress or Progress()
    whole, last = split_passes(passes)
    with (
        memory_errors("compile the model"),
        collector_paused(),
        diagnostics(),
        Workers(prepare_worker) as workers,
    ):
        if any(each.name == "insert-polls" for each in last):
            # They start up while the first passes run.
            workers.start(worker_count(_node_count(source) // _NODES_FOR_A_KERNEL))
        with progress.stage("import"):
            module = module_of(source, shapes, values, typical, state)
        _apply(whole, module, "graph passes", progress)
        if can_compile_apart(module, last):
            return compile_apart(module, last, workers, progress)
        _apply(last, module, "kernel passes", progress)
        with progress.stage("code"):
            return build_program(module)


def _declare_state(main: MainOp, state: Mapping[str, str]) -> None:
    if main.state is None:
        main.state = StateAttr(tuple((old, new, None) for old, new in state.items()))
    declared = dict(main.state.pairs)
    require(declared == state, f"the IR already has the state {declared}", InputError)
    state_tensors(main.signature())  # it refuses a wrong pair


def _node_count(source: ModuleOp | OnnxModel) -> int:
    if isinstance(source, ModuleOp):
        return sum(len(main.block.ops) for main in mains_of(source))
    return len(source.proto.graph.node)


def _apply(passes: Pipeline, module: ModuleOp, name: str, progress: Progress) -> None:
    with progress.stage(name, len(passes)) as stage:
        for number, each in enumerate(passes):
            stage.show(number, each.name)
            Pipeline([each]).apply(context(), module)
        stage.note = ""
