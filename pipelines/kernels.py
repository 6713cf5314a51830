"""Taking each kernel through the last passes and LLVM on its own.

Once it is outlined and bufferised, a kernel's code depends only on its text and on a `Setting`. So
the two are a key for the cache, and they are all that a worker process needs to compile it.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import Block
from xdsl.parser import Parser

from ..dialects.core.errors import Error
from ..dialects.core.ops import NODES
from ..dialects.core.tags import TAGS
from ..dialects.modules import context
from ..dialects.program import Kernel, KernelOp, kernels_of, main_of
from ..passes.base import KernelPass, SummaryPass
from ..targets.descriptions.attribute import has_target, target_of
from ..targets.emitters.backends import cpu_program, processor_of, require_python_for_packed_calls
from ..targets.emitters.llvm.emitter import emit_entry, emit_kernel, frame_layout, invocations_of
from ..targets.emitters.llvm.functions import FrameLayout
from ..targets.emitters.llvm.separate import calling_objects, kernel_object, with_symbol
from ..targets.runtime import files
from ..targets.runtime.native import Processor, host_processor
from ..targets.runtime.pool import usable_cores
from ..targets.runtime.programs import Program, compressed, expanded
from .cache import fingerprints
from .cache import store as cache
from .collector import free_recent_garbage
from .order import TO_CPU_LOOPS
from .pipeline import Pipeline, is_own
from .progress import Progress
from .workers import Workers

_KERNELS_FOR_A_WORKER = 8
"""So many take about as long to compile as a worker takes to start."""

_MAX_WORKERS = 15
"""Each takes 100 MB, and the passes before the kernels are not shared anyway."""


class KernelCode(NamedTuple):
    llvm: bytes
    """Compressed."""
    code: bytes
    summaries: Sequence[Any]
    """One from each pass. They are what `files.dump` can store."""


@dataclass(frozen=True)
class Setting:
    """What is the same for all kernels of a model."""

    header: str
    """The text of the module without its ops, which holds the target and the size estimates."""
    passes: Pipeline
    frame: FrameLayout
    processor: Processor

    def compile(self, kernel: Kernel, module: ModuleOp, key: str) -> KernelCode:
        """The kernel is left with its name and its arguments, and no body."""
        passes: Any = self.passes
        summaries = [each.apply_to(kernel, module) for each in passes]
        text = emit_kernel(kernel, key, target_of(module), self.frame)
        kernel.body.add_block(Block(arg_types=kernel.body.detach_block(0).arg_types))
        free_recent_garbage()
        return KernelCode(compressed(text), kernel_object(text, key, self.processor), summaries)

    def compile_text(self, text: str, key: str) -> bytes:
        """A worker's task."""
        kernel = Parser(context(), text).parse_op()
        assert isinstance(kernel, Kernel)
        return b"".join(files.dump(tuple(self.compile(kernel, _parsed(self.header), key))))


@functools.cache
def _parsed(header: str) -> ModuleOp:
    return Parser(context(), header).parse_module()


def prepare_worker() -> None:
    for each in TO_CPU_LOOPS:
        each.load()
    host_processor()


def worker_count(kernels: int) -> int:
    """How many to start for so many kernels. The process that starts them compiles too."""
    if not (text := os.environ.get("STAIR_WORKERS")):
        return min(kernels // _KERNELS_FOR_A_WORKER, usable_cores() - 1, _MAX_WORKERS)
    if not text.isdecimal():
        raise Error(f"STAIR_WORKERS must be a whole number, not {text!r}")
    return min(int(text), kernels)


def split_passes(passes: Pipeline) -> tuple[Pipeline, Pipeline]:
    """The passes that need the whole module, and the last ones, which take a kernel at a time."""
    count = len(passes)
    while count and is_own(last := passes[count - 1]):
        if not isinstance(last, KernelPass | SummaryPass):
            break
        count -= 1
    return passes[:count], passes[count:]


def can_compile_apart(module: ModuleOp, passes: Pipeline) -> bool:
    """A packed call has a number that is given across all kernels, so those that have one can't."""
    return (
        any(each.name == "plan-memory" for each in passes)
        and has_target(module)
        and target_of(module).runs_on_host
        and main_of(module).is_bufferized
        and all(
            isinstance(k, KernelOp) and not invocations_of(k) for k in kernels_of(module).values()
        )
    )


def compile_apart(
    module: ModuleOp, passes: Pipeline, workers: Workers, progress: Progress
) -> Program:
    """The result does not depend on which kernels came from workers or from the cache."""
    require_python_for_packed_calls(module)
    main, kernels = main_of(module), kernels_of(module).values()
    header = str(ModuleOp([], module.attributes))
    setting = Setting(header, passes, frame_layout(main), processor_of(module))
    keys, codes = _compile_kernels(list(kernels), module, setting, workers, progress)
    with progress.stage("entry point"):
        for number, each in enumerate(passes):
            if isinstance(each, SummaryPass):
                summaries = {k.symbol: codes[keys[k]].summaries[number] for k in kernels}
                each.apply_to_main(main, module, summaries)  # pyright: ignore[reportUnknownMemberType]
        entry = emit_entry(main, target_of(module), calls := invocations_of(main))
        texts = [with_symbol(expanded(codes[key].llvm), key, k.symbol) for k, key in keys.items()]
        objects = [codes[key].code for key in dict.fromkeys(keys.values())]
        whole = "".join([*texts, entry])
        return cpu_program(
            main, setting.processor, whole, calling_objects(entry, keys), objects, calls
        )


def _compile_kernels(
    kernels: Sequence[Kernel],
    module: ModuleOp,
    setting: Setting,
    workers: Workers,
    progress: Progress,
) -> tuple[dict[Kernel, str], dict[str, KernelCode]]:
    """Each kernel's key, and the code for each key."""
    with progress.stage("kernels", len(kernels)) as stage:
        texts = {kernel: _anonymous_text(kernel) for kernel in kernels}
        keys = dict(
            zip(kernels, fingerprints.of_kernels(repr(setting), texts.values()), strict=True)
        )
        codes = {key: KernelCode(*code) for key, code in cache.fetch_kernels(keys.values()).items()}
        missing = {key: kernel for kernel, key in keys.items() if key not in codes}
        # The longest go first, so that no process is left with a long one at the end.
        order = sorted(missing, key=lambda key: -len(texts[missing[key]]))
        workers.start(worker_count(len(order)))
        stage.show(note=f"{len(codes)} of {len(kernels)} from the cache")
        tasks = [functools.partial(setting.compile_text, texts[missing[key]], key) for key in order]
        for number, answer in workers.share(tasks):
            key = order[number]
            if answer is None:
                codes[key] = setting.compile(missing[key], module, key)
            else:
                codes[key] = KernelCode(*files.parse(np.frombuffer(answer, np.uint8), "a result"))
            stage.show(len(codes))
        cache.store_kernels({key: tuple(codes[key]) for key in order})
    return keys, codes


def _anonymous_text(kernel: Kernel) -> str:
    """Its text without the names of itself, of its values and of the nodes that it came from."""
    copy = kernel.clone()
    copy.sym_name = StringAttr("kernel")
    for op in copy.walk():
        for name in (NODES, TAGS):
            op.attributes.pop(name, None)
        for value in (*op.results, *(a for region in op.regions for a in region.block.args)):
            value.name_hint = None
    return str(copy)
