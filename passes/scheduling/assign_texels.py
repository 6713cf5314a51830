from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.core.attributes import IndicesAttr
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import about, derive_from, require
from ...dialects.core.rewriting import erase, insert_after, insert_before, substitute
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.graph.outlining import outline
from ...dialects.index import ZERO, Expr, delinearize
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.program import CallOp, Kernel, MainOp, kernels_of
from ...dialects.program.schedule import Directive, Schedule, Unroll, Vectorize
from ...targets.descriptions.attribute import TEXELS, target_of
from ...targets.descriptions.record import Target
from ..analysis.names import fresh
from ..analysis.strides import linearized_axes
from ..base import MainPass
from ..graph.computes import axis_names, compute, space
from ..loop.nests import index_names
from .builder import ScheduleBuilder
from .rules.general import unroll_windows


@dataclass(frozen=True)
class AssignTexels(MainPass):
    """Choose how tensors lie in textures, and make each thread compute one texel of its result.

    A texel is RGBA, four neighbouring words, and its thread runs a vector. Where a row does not
    divide into texels the lanes would share nothing, so a reduction then writes R, one element a
    texel, and a second kernel packs those. A kernel that writes where it likes is refused.

        %y = graph.compute over [g: 2, k: 4] at [g * 4 + k] : f32[8]

    becomes, with `schedule [tile(i0, i, 4), parallel(i0), vectorize(i, 4)]`,

        %y = graph.compute over [i: 8] at [i] : f32[8]      with g = i floordiv 4 and k = i mod 4
    """

    name = "assign-texels"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, kernels = target_of(module), kernels_of(module)
        require(target.texel_lanes, f"the target {target.cpu} has no texels")
        module.attributes[TEXELS] = UnitAttr()
        is_red: dict[Kernel, bool] = {}
        packers: dict[Attribute, SymbolRefAttr] = {}
        for call in [op for op in main.walk() if isinstance(op, CallOp)]:
            if (kernel := kernels[call.callee_name]) not in is_red:
                try:
                    is_red[kernel] = _schedule(kernel, target)
                except Error as error:
                    raise UnsupportedError(
                        about(call, f"{target.cpu} can't express it: {error}")
                    ) from None
            if is_red[kernel]:
                red = call.results[0]
                if red.type not in packers:
                    packers[red.type] = _packer(red, main, module)
                uses = list(red.uses)
                insert_after(call, packed := CallOp([red], [red.type], callee=packers[red.type]))
                derive_from(packed, call)
                for use in uses:
                    use.operation.operands[use.index] = packed.results[0]


def _schedule(kernel: Kernel, target: Target) -> bool:
    """Gives whether the kernel writes R."""
    op = kernel.block.first_op
    if not isinstance(op, ComputeOp) or op.next_op is not kernel.terminator:
        raise Error("each element must be computed on its own, as in no scatter, sort or scan")
    _run_over_result(op)
    plan, names = ScheduleBuilder([op]), [name for name, _ in op.axes]
    lanes = target.texel_lanes * target.word_bytes // target.stored_bytes(op.type.dtype)
    divides = bool(names) and op.axes[-1][1] % lanes == 0
    red = bool(op.reductions()) and not divides and lanes == target.texel_lanes
    red = red and (op.type.size.constant or lanes + 1) > lanes
    names = names if divides or red or not names else [plan.fuse(names)]
    for name in names:
        plan.tile(name, lanes if name == names[-1] and not red else 1)
    plan.parallelize_all()
    directives: list[Directive] = [Vectorize(names[-1], lanes)] if names and not red else []
    # A texel of the operand then serves several steps of a sum.
    summed = [each.axes[-1] for each in op.reductions() if each.axes]
    directives += [Unroll(name, lanes) for name, extent in summed if extent % lanes == 0]
    directives += unroll_windows(op, None) if len(directives) < 2 else []
    kernel.schedule = Schedule.of([*plan.directives, *directives])
    return red


def _run_over_result(op: ComputeOp) -> None:
    """Make the op's axes the dimensions of its result, in order."""
    taken = index_names(op) - dict(op.axes).keys()
    axes, at = space([fresh(n, taken) for n in axis_names(len(op.type.shape))], op.type.shape)
    point: dict[str, Expr] = {name: ZERO for name, extent in op.axes if extent in (0, 1)}
    for index, position in zip(op.at.data, at, strict=True):
        order = linearized_axes(index, tuple(axis for axis in op.axes if axis[0] in index.names))
        if order is not None:
            point |= zip(dict(order), delinearize(position, [n for _, n in order]), strict=True)
    require(len(point) == len(op.axes), "its result is written out of order")
    for inner in op.block.ops:
        substitute(inner, point)
    op.axes, op.at = axes, IndicesAttr(at)
    simplify_indices(op)


def _packer(red: SSAValue, main: MainOp, module: ModuleOp) -> SymbolRefAttr:
    """A kernel that copies. What it is given decides how it reads, and its vectors write RGBA."""
    assert isinstance(red.owner, Operation) and red.owner.next_op is not None
    type, anchor = shaped(red), red.owner.next_op
    copy = compute(anchor, type.dtype, type.shape, lambda body, at: body.load(red, at)).owner
    assert isinstance(copy, ComputeOp)
    insert_before(main, kernel := outline([copy], fresh("pack", set(kernels_of(module)))))
    assert anchor.prev_op is not None
    erase(anchor.prev_op)
    _schedule(kernel, target_of(module))
    return SymbolRefAttr(kernel.sym_name)
