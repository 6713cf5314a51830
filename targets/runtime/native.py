"""All that Stair asks of llvmlite: the host's processor, code generation, and loading code."""

from __future__ import annotations

import weakref
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import import_whole, no_fork
from .system.loading import LoadedCode
from .system.processors import reported_features
from .system.systems import architecture_in, system_in

_GPUS = ("nvptx64", "amdgcn")


@cache
@no_fork()
def _llvm() -> Any:
    llvm: Any = import_whole("llvmlite.binding")  # it has no type annotations
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    return llvm


@dataclass(frozen=True)
class Processor:
    """What LLVM generates code for. Saved models hold the names of these fields."""

    triple: str
    cpu: str
    feature_text: str

    @property
    def features(self) -> frozenset[str]:
        return frozenset(name[1:] for name in self.feature_text.split(",") if name[:1] == "+")

    @property
    def architecture(self) -> str:
        return architecture_in(self.triple)

    @property
    def system(self) -> str:
        return system_in(self.triple)


@cache
def _machine(processor: Processor) -> Any:
    """It is kept, since making one takes as long as compiling a small kernel."""
    try:
        target = _llvm().Target.from_triple(processor.triple)
    except RuntimeError:
        raise Error(f"LLVM has no target {processor.triple!r}") from None
    reloc = "static" if processor.architecture == "wasm32" else "pic"
    return target.create_target_machine(
        processor.cpu, processor.feature_text, opt=2, reloc=reloc, codemodel="small"
    )


@cache
@no_fork()
def host_processor() -> Processor:
    llvm = _llvm()
    features = llvm.get_host_cpu_features()
    features.update(dict.fromkeys(reported_features(), True))
    # What the processor lacks is listed too: a hypervisor may hide what the model's name implies.
    return Processor(llvm.get_process_triple(), llvm.get_host_cpu_name(), features.flatten())


@no_fork()
def generate(text: str, processor: Processor, form: Literal["object", "asm"]) -> bytes:
    """Optimise LLVM IR and generate code. Stair has already vectorised and unrolled it."""
    llvm, machine = _llvm(), _machine(processor)
    header = f'target datalayout = "{machine.target_data}"\ntarget triple = "{processor.triple}"\n'
    # After an exception the garbage collector would free the context before its module.
    with llvm.create_context() as context, llvm.parse_assembly(header + text, context) as module:
        module.verify()
        _optimise(module, machine, is_gpu=processor.architecture in _GPUS)
        if form == "object":
            return machine.emit_object(module)
        return machine.emit_assembly(module).encode()


def _optimise(module: Any, machine: Any, *, is_gpu: bool) -> None:
    """A CPU's code needs only its constants and peepholes folded, since the emitter has numbered
    its values and moved them out of loops. A GPU's also needs inlining and its address spaces."""
    llvm = _llvm()
    options = llvm.create_pipeline_tuning_options(speed_level=1)
    options.loop_vectorization = options.slp_vectorization = False
    options.loop_unrolling = options.loop_interleaving = False
    builder = llvm.create_pass_builder(machine, options)
    manager = builder.getModulePassManager() if is_gpu else llvm.create_new_module_pass_manager()
    if not is_gpu:
        manager.add_global_dead_code_eliminate_pass()  # the system's functions that are not called
        manager.add_instruction_combine_pass()
    manager.run(module, builder)
    # llvmlite never frees one: the `_dispose` of its first base class hides this one.
    llvm.newpassmanagers.NewPassManager._dispose(manager)
    manager.detach()


class Library:
    """Object code in this process. It is unloaded when the last reference to it goes."""

    def __init__(
        self, objects: Sequence[bytes], exports: Sequence[str], imports: Mapping[str, int] = {}
    ) -> None:
        with no_fork():
            self._code = LoadedCode(objects, exports, imports)
        self.addresses = self._code.addresses
        self._unload = weakref.finalize(self, no_fork()(self._code.unload))
        self._unload.atexit = False

    def keep_forever(self) -> None:
        """For code that native threads still run while Python shuts down."""
        self._unload.detach()
        self._code.keep_forever()
