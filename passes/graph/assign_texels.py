from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.attributes import IndicesAttr, WordAttr
from ...dialects.base import about, nodes_of, require, set_nodes
from ...dialects.errors import Error, UnsupportedError
from ...dialects.graph import ComputeOp
from ...dialects.index import ZERO, Expr, delinearize
from ...dialects.outlining import outline
from ...dialects.program import CallOp, Kernel, MainOp, kernels_of
from ...dialects.rewriting import erase, insert_after, insert_before, simplify_indices, substitute
from ...dialects.schedule import Entry, Schedule, Unroll, Vectorize
from ...dialects.types import shaped
from ...targets.description import TEXELS, target_of
from ...targets.processors import Target
from ..accesses import digits, fresh, sliding_axes
from ..base import MainPass
from ..loop.nests import index_names
from .computes import axis_names, compute, space
from .rules.general import unroll_windows
from .rules.plan import Plan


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
        packers: dict[Attribute, WordAttr] = {}
        for call in [op for op in main.walk() if isinstance(op, CallOp)]:
            if (kernel := kernels[call.callee.data]) not in is_red:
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
                set_nodes(packed, nodes_of(call))
                for use in uses:
                    use.operation.operands[use.index] = packed.results[0]


def _schedule(kernel: Kernel, target: Target) -> bool:
    """Gives whether the kernel writes R."""
    op = kernel.block.first_op
    if not isinstance(op, ComputeOp) or op.next_op is not kernel.terminator:
        raise Error("each element must be computed on its own, as in no scatter, sort or scan")
    _run_over_result(op)
    plan, names = Plan([op]), [name for name, _ in op.axes]
    lanes = target.texel_lanes * target.word_bytes // target.stored_bytes(op.type.dtype)
    divides = bool(names) and op.axes[-1][1] % lanes == 0
    red = bool(op.reductions()) and not divides and lanes == target.texel_lanes
    red = red and (op.type.size.constant or lanes + 1) > lanes
    names = names if divides or red or not names else [plan.fuse(names)]
    for name in names:
        plan.tile(name, lanes if name == names[-1] and not red else 1)
    plan.parallelize_all()
    entries: list[Entry] = [Vectorize(names[-1], lanes)] if names and not red else []
    # A texel of the operand then serves several steps of a sum.
    summed = [each.axes[-1] for each in op.reductions() if each.axes]
    entries += [Unroll(name, lanes) for name, extent in summed if extent % lanes == 0]
    entries += unroll_windows(op, None) if sliding_axes(op) and len(entries) < 2 else []
    kernel.schedule = Schedule.of([*plan.entries, *entries])
    return red


def _run_over_result(op: ComputeOp) -> None:
    """Make the op's axes the dimensions of its result, in order."""
    taken = index_names(op) - dict(op.axes).keys()
    axes, at = space([fresh(n, taken) for n in axis_names(len(op.type.shape))], op.type.shape)
    point: dict[str, Expr] = {name: ZERO for name, extent in op.axes if extent in (0, 1)}
    for index, position in zip(op.at.data, at, strict=True):
        order = digits(index, tuple(axis for axis in op.axes if axis[0] in index.names))
        if order is not None:
            point |= zip(dict(order), delinearize(position, [n for _, n in order]), strict=True)
    require(len(point) == len(op.axes), "its result is written out of order")
    for inner in op.block.ops:
        substitute(inner, point)
    op.axes, op.at = axes, IndicesAttr(at)
    simplify_indices(op)


def _packer(red: SSAValue, main: MainOp, module: ModuleOp) -> WordAttr:
    """A kernel that copies. What it is given decides how it reads, and its vectors write RGBA."""
    assert isinstance(red.owner, Operation) and red.owner.next_op is not None
    type, anchor = shaped(red), red.owner.next_op
    copy = compute(anchor, type.dtype, type.shape, lambda body, at: body.load(red, at)).owner
    assert isinstance(copy, ComputeOp)
    insert_before(main, kernel := outline([copy], fresh("pack", set(kernels_of(module)))))
    assert anchor.prev_op is not None
    erase(anchor.prev_op)
    _schedule(kernel, target_of(module))
    return kernel.symbol
