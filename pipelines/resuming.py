"""Taking up IR from any point of a pipeline.

`stair-opt` notes on the module how far it has come, with a digest of the ops:

    builtin.module attributes {stair.after = "tile", stair.digest = "5c1e...", ...}

While the digest fits, the text is what the passes made of a checked model, and just the later
passes remain. Any other text may have been written or edited by hand. It gets all the passes:
`check-accesses` guards its accesses, and the others leave alone what is already lowered.
"""

from __future__ import annotations

from xdsl.dialects.builtin import ModuleOp, StringAttr
from xdsl.ir import SSAValue
from xdsl.passes import ModulePass

from ..dialects import simt
from ..dialects.core.errors import InputError
from ..dialects.loop import NestOp
from ..passes.check_accesses import CheckAccesses
from ..targets.descriptions.attribute import has_target, target_of
from ..targets.descriptions.catalogue import family_of
from ..targets.descriptions.detection import find_target
from ..targets.descriptions.record import CPU, WASM, WEBGL, Target
from ..targets.runtime.cpu import refusal
from ..targets.runtime.native import Processor
from ..targets.runtime.vendors import CUDA, ROCM
from .cache.fingerprints import digest
from .named import pipeline
from .order import OPTIMIZATIONS, passes_for
from .pipeline import Pipeline, is_own

_AFTER, _DIGEST = "stair.after", "stair.digest"


def remaining_passes(module: ModuleOp, target: str | None) -> Pipeline:
    """The passes for `target`, which defaults to the module's own if that can run here."""
    if not has_target(module):
        return pipeline(target or CPU)
    written = target_of(module)
    has_threads = any(isinstance(op, simt.KernelOp) for op in module.ops)
    if target is None:
        needs_other_hardware = written.family in (CUDA, ROCM, WEBGL)
        target = CPU if needs_other_hardware and not has_threads else written.family
    if _describes(target, written):
        passes, last = Pipeline(passes_for(written.family)), last_pass(module)
        names = [each.name for each in passes]
        if last in names:
            return passes[names.index(last) + 1 :]
    elif has_threads and family_of(target) in (CPU, WASM):
        raise InputError(
            f"the IR has kernels for the threads of {written.family}, so it can't be compiled for "
            f"{target!r}: leave the target out, or start again from the model"
        )
    else:
        passes = pipeline(target)
    if not any(isinstance(op, NestOp) for op in module.walk()):
        return passes
    # A nest can't hold a run-time check, and the proofs behind the passes' own nests are gone.
    deferring = passes.before(CheckAccesses.name, CheckAccesses(defer_nests=True))
    first = [each for each in deferring if each != CheckAccesses()]
    # A check in the run needs a flag, and on a device only a launch can clear that.
    outlining = [each for each in passes if each.name == "outline-launches"]
    return Pipeline(first).after("lower-to-loops", CheckAccesses(), *outlining)


def _describes(name: str, written: Target) -> bool:
    """A family's name fits each of its members, but `cpu` only those that this machine can run."""
    if name == CPU and written.family == CPU:
        return refusal(Processor(written.triple, written.cpu, written.features)) is None
    if name == written.family or family_of(name) != written.family:
        return name == written.family
    given = find_target(name)
    return (given.triple, given.cpu, given.is_gpu) == (written.triple, written.cpu, written.is_gpu)


def last_pass(module: ModuleOp) -> str | None:
    """The pass that the module says it comes from, unless it has changed since."""
    last, noted = module.attributes.get(_AFTER), module.attributes.get(_DIGEST)
    if isinstance(last, StringAttr) and has_target(module) and noted == _digest(module, last.data):
        return last.data
    return None


def note_last_pass(module: ModuleOp, name: str | None) -> None:
    for attribute in (_AFTER, _DIGEST):
        module.attributes.pop(attribute, None)
    if name is not None and has_target(module):
        module.attributes |= {_AFTER: StringAttr(name), _DIGEST: _digest(module, name)}


def advanced(last: str | None, following: ModulePass, module: ModuleOp) -> str | None:
    """What `last_pass` becomes once another has run. The module must have kept to its target's
    pipeline, though it may skip optimisations, and other packages' passes may come in between."""
    if not is_own(following):
        return last
    if isinstance(following, CheckAccesses) and following.defer_nests:
        return None
    passes = passes_for(target_of(module).family) if has_target(module) else []
    names = [each.name for each in passes]
    for name in names[names.index(last) + 1 :] if last in names else names:
        if name == following.name:
            return name
        if name not in OPTIMIZATIONS:
            break
    return None


def _digest(module: ModuleOp, last: str) -> StringAttr:
    """Of what the ops do. So it survives the generic form, new names for values, locations and
    discardable attributes."""
    numbers: dict[SSAValue, int] = {}
    rows = [last, repr(target_of(module))]
    for op in module.walk():
        blocks = [block for region in op.regions for block in region.blocks]
        defined = [*op.results, *(argument for block in blocks for argument in block.args)]
        properties = sorted(f"{name} = {value}" for name, value in op.properties.items())
        operands = [numbers.get(value) for value in op.operands]
        types, lengths = [str(value.type) for value in defined], [len(b.ops) for b in blocks]
        rows.append(repr((op.name, properties, operands, types, lengths)))
        numbers |= {value: len(numbers) + i for i, value in enumerate(defined)}
    return StringAttr(digest(["\n".join(rows).encode()])[:16])
