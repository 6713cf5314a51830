from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr, UnitAttr
from xdsl.ir import Attribute, Operation, SSAValue

from ...dialects.core.attributes import IndicesAttr
from ...dialects.core.diagnostics import blamed
from ...dialects.core.errors import Error, UnsupportedError
from ...dialects.core.ops import about, derive_from, require
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import erase, insert_after, insert_before, substitute
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.graph.outlining import outline
from ...dialects.index import ZERO, Expr, delinearize
from ...dialects.loop.cleanup import simplify_indices
from ...dialects.program import CallOp, Kernel, MainOp, kernels_of
from ...dialects.program.schedule import Directive, Unroll, Vectorize
from ...targets.descriptions.attribute import TEXELS, target_of
from ...targets.descriptions.costs import costs_of
from ..analysis.names import fresh
from ..analysis.strides import linearized_axes
from ..base import MainPass
from ..graph.computes import axis_names, compute, space
from ..loop.nests import index_names
from .builder import ScheduleBuilder
from .description import KernelDescription
from .knobs import Knobs
from .rules.taps import unroll_taps


@dataclass(frozen=True)
class AssignTexels(MainPass):
    """Choose how tensors lie in textures, and make each thread compute one texel of its result.

    An RGBA texel holds four neighbouring words, which its thread computes as one vector. If a row
    does not divide into texels, the lanes of a reduction would share no loads. It then writes an R
    texture, with one element in each texel, and a second kernel copies that to RGBA. A kernel that
    chooses where it writes, such as a scatter, is refused.

        %y = graph.compute over [g: 2, k: 4] at [g * 4 + k] : f32[8]

    becomes, with `schedule [tile(i0, i, 4), parallel(i0), vectorize(i, 4)]`,

        %y = graph.compute over [i: 8] at [i] : f32[8]      with g = i floordiv 4 and k = i mod 4
    """

    name = "assign-texels"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        target, kernels = target_of(module), kernels_of(module)
        require(target.texel_lanes, f"the target {target.cpu} has no texels")
        if TEXELS in module.attributes and main.is_bufferized:  # it is past this pass
            return
        module.attributes[TEXELS] = UnitAttr()
        has_single_texels: dict[Kernel, bool] = {}
        repackers: dict[Attribute, SymbolRefAttr] = {}
        for call in [op for op in main.walk() if isinstance(op, CallOp)]:
            if (kernel := kernels[call.callee_name]) not in has_single_texels:
                try:
                    has_single_texels[kernel] = _schedule(kernel, module)
                    remark(kernel, f"@{kernel.symbol} gets one thread for each texel of its result")
                except Error as error:
                    message = about(call, f"{target.cpu} can't express it: {error}")
                    raise blamed(UnsupportedError(message), call) from None
            if has_single_texels[kernel]:
                result = call.results[0]
                if result.type not in repackers:
                    repackers[result.type] = _repacking_kernel(result, main, module)
                uses = list(result.uses)
                repack = CallOp([result], [result.type], callee=repackers[result.type])
                insert_after(call, repack)
                derive_from(repack, call)
                for use in uses:
                    use.operation.operands[use.index] = repack.results[0]


def _schedule(kernel: Kernel, module: ModuleOp) -> bool:
    """Give each thread one texel. The result says whether a texel holds a single element."""
    op, target = kernel.block.first_op, target_of(module)
    if not isinstance(op, ComputeOp) or op.next_op is not kernel.terminator:
        raise Error(
            "a fragment shader writes only its own element, so it can't scatter, sort or scan"
        )
    _run_over_result(op)
    description = KernelDescription([op], target, costs_of(module))
    builder, axes = ScheduleBuilder(description), [name for name, _ in op.axes]

    lanes = target.texel_lanes * target.word_bytes // target.stored_bytes(op.type.dtype)
    rows_divide = bool(axes) and op.axes[-1][1] % lanes == 0
    fits_one_texel = 0 < (op.type.size.constant or 0) <= lanes
    has_word_elements = lanes == target.texel_lanes
    is_single = bool(op.reductions()) and has_word_elements and not (rows_divide or fits_one_texel)
    if axes and not (rows_divide or is_single):
        axes = [builder.collapse(axes)]  # a texel may then hold the ends of two rows
    vector = axes[-1] if axes and not is_single else None
    for name in axes:
        builder.tile(name, lanes if name == vector else 1)
    builder.parallelize_all()

    in_thread: list[Directive] = [Vectorize(vector, lanes)] if vector else []
    # Unrolled by the size of a texel, a sum reads each texel of its operand once.
    summed = [each.axes[-1] for each in op.reductions() if each.axes]
    in_thread += [Unroll(name, lanes) for name, extent in summed if extent % lanes == 0]
    # A vector of unrolled sums is enough code already.
    builder.add(*in_thread, *(unroll_taps(description, Knobs()) if len(in_thread) < 2 else ()))
    kernel.schedule = builder.schedule()
    return is_single


def _run_over_result(op: ComputeOp) -> None:
    """Make the op's axes the dimensions of its result, in order."""
    taken = index_names(op) - dict(op.axes).keys()
    axes, at = space([fresh(n, taken) for n in axis_names(len(op.type.shape))], op.type.shape)
    point: dict[str, Expr] = {name: ZERO for name, extent in op.axes if extent in (0, 1)}
    for index, offset in zip(op.at.data, at, strict=True):
        order = linearized_axes(index, tuple(axis for axis in op.axes if axis[0] in index.names))
        if order is not None:
            point |= zip(dict(order), delinearize(offset, [n for _, n in order]), strict=True)
    require(len(point) == len(op.axes), "its result is written out of order")
    for inner in op.block.ops:
        substitute(inner, point)
    op.axes, op.at = axes, IndicesAttr(at)
    simplify_indices(op)


def _repacking_kernel(result: SSAValue, main: MainOp, module: ModuleOp) -> SymbolRefAttr:
    """A kernel that turns an R texture into an RGBA one. A plain copy does that: a kernel reads
    whichever kind of texture it is given, and its vectors write RGBA."""
    assert isinstance(result.owner, Operation) and result.owner.next_op is not None
    type, anchor = shaped(result), result.owner.next_op
    copy = compute(anchor, type.dtype, type.shape, lambda body, at: body.load(result, at)).owner
    assert isinstance(copy, ComputeOp)
    insert_before(main, kernel := outline([copy], fresh("pack", set(kernels_of(module)))))
    assert anchor.prev_op is not None
    erase(anchor.prev_op)
    _schedule(kernel, module)
    return SymbolRefAttr(kernel.sym_name)
