import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Block, SSAValue
from xdsl.rewriter import Rewriter

from ...dialects.core.attributes import AxesAttr
from ...dialects.core.ops import around, extents_around, require
from ...dialects.core.rewriting import insert_after, insert_before, replace, substitute
from ...dialects.core.types import BufferType, dtype_of, shaped
from ...dialects.index import ONE, variable
from ...dialects.loop import Access, AllocOp, ForOp, LoadOp, NestOp, ReduceOp, StoreOp
from ...dialects.loop.cleanup import erase_unused, simplify_indices
from ...dialects.loop.contraction import Contraction
from ...dialects.loop.kinds import Combiner, LoopKind
from ...dialects.loop.roles import Role
from ...dialects.loop.scalar import Body, identity
from ...dialects.loop.summation import LONG_PRODUCT, most_terms
from ...dialects.program import Kernel
from ...dialects.program import schedule as directives
from ...dialects.program.schedule import Schedule
from ..analysis.names import fresh
from ..analysis.strides import axes_of
from ..base import KernelPass
from .nests import index_names, nests_of, only_reduction, room_for, strip_mine


@dataclass(frozen=True)
class Tile(KernelPass):
    """Apply a schedule's `fuse`, `tile` and `stage` directives: make loops around smaller nests.

    Nests that have the same axis share its loop, and a buffer that only they use shrinks to one
    turn's worth. Tiling a reduction's axis keeps partial results in a buffer, and places the
    epilogue after the loop. With `tile(i0, i, 6)`,

        loop.nest over [i: 20] { ... %x[i] ... }

    becomes

        loop.for [i0: 4] {
          loop.nest over [i: min(20 - i0 * 6, 6)] { ... %x[i0 * 6 + i] ... }
        }
    """

    name = "tile"

    def rewrite(self, kernel: Kernel, module: ModuleOp) -> None:
        _check_names(kernel)
        nests = [op for op in kernel.block.ops if isinstance(op, NestOp)]
        schedule = kernel.take(directives.Collapse, directives.Tile, directives.Pack)
        for directive in schedule.all(directives.Collapse):
            _fuse_axes(nests, directive)
        levels, schedule = schedule.all(directives.Tile), _with_stages_in_blocks(schedule)
        if shared := _shared_stages(schedule):
            kernel.schedule = Schedule.of([*shared, *kernel.take().data])
            schedule = Schedule.of(
                directive for directive in schedule.data if directive not in shared
            )
        if nests:
            _tile(nests, levels, schedule, None)
            simplify_indices(kernel)


def _with_stages_in_blocks(schedule: Schedule) -> Schedule:
    """Blocks share nothing, so a stage between two loops of blocks moves inside both."""
    made, blocks = (
        [directive.loop for directive in schedule.all(directives.Tile)],
        schedule.bound(False),
    )
    inner: dict[str, str] = {}
    for outer, following in reversed(list(itertools.pairwise(made))):
        if outer in blocks and following in blocks:
            inner[outer] = inner.get(following, following)
    return Schedule.of(
        directives.Pack(inner.get(e.loop, e.loop), e.operand)
        if isinstance(e, directives.Pack)
        else e
        for e in schedule.data
    )


def _shared_stages(schedule: Schedule) -> list[directives.Pack]:
    """Those inside loops of threads, which are left for `stage-locally`."""
    made = [directive.loop for directive in schedule.all(directives.Tile)]
    threads = schedule.bound(threads=True)
    return [
        directive
        for directive in schedule.all(directives.Pack)
        if directive.loop not in made
        or not threads.keys().isdisjoint(made[: made.index(directive.loop) + 1])
    ]


def _check_names(kernel: Kernel) -> None:
    """This is the first pass to read a schedule, so it checks the names in every directive."""
    schedule, taken = kernel.take(), index_names(kernel)
    nests = [op for op in kernel.block.ops if isinstance(op, NestOp)]
    axes = set[str]().union(*map(index_names, nests))
    loops = {op.variable for op in kernel.walk() if isinstance(op, ForOp)}
    summed = {name for op in kernel.walk() if isinstance(op, ReduceOp) for name, _ in op.axes}
    for directive in schedule.data:
        match directive:
            case directives.Collapse():
                new, used = directive.name, {directive.outer, directive.inner}
            case directives.Tile() | directives.Spread():
                new, used = directive.loop, {directive.axis}
            case _:
                continue
        require(used <= axes, f"{directive} names an axis that the kernel does not have")
        require(new not in taken, f"{directive} reuses the name {new}")
        require(
            used <= summed or not isinstance(directive, directives.Spread),
            f"{directive} names no reduction",
        )
        taken.add(new)
        if isinstance(directive, directives.Collapse):
            axes, summed = (axes - used) | {new}, summed | ({new} if used <= summed else set[str]())
        else:
            loops.add(new)
    shared = [
        directive.loop
        for directive in schedule.data
        if isinstance(directive, directives.Parallel | directives.Bind)
    ]
    for directive in schedule.data:
        match directive:
            case directives.Parallel() | directives.Bind() | directives.Pack():
                hint = "; tile makes a loop of that axis" * (directive.loop in axes)
                require(directive.loop in loops, f"{directive} names no loop{hint}")
                require(
                    shared.count(directive.loop) < 2, f"the loop {directive.loop} is bound twice"
                )
            case directives.Unroll():
                require(directive.loop.removesuffix("_step") in taken, f"{directive} names no loop")
            case directives.Vectorize() | directives.Interleave():
                require(directive.axis in taken - loops, f"{directive} names no axis of a nest")
            case _:
                pass
    for directive in schedule.all(directives.Pack):
        has_products = any(nest.has_role(Role.CONTRACTION) for nest in nests_of(kernel))
        require(has_products, f"{directive} needs an op whose role is contraction")
        require(directive.operand < 2, f"{directive} names no operand: a product has 0 and 1")


def _fuse_axes(nests: Sequence[NestOp], directive: directives.Collapse) -> None:
    scopes = [(nest, scope) for nest in nests for scope in (nest, *nest.reductions())]
    for nest, scope in scopes:
        extents = dict(scope.axes)
        have = [name in extents for name in (directive.outer, directive.inner)]
        require(all(have) or not any(have), f"{directive} needs two axes of the same op")
        if all(have):
            fused, inner = variable(directive.name), extents[directive.inner]
            for op in scope.block.ops:
                substitute(op, {directive.outer: fused // inner, directive.inner: fused % inner})
            nest.role = nest.role and nest.role.renamed({directive.inner: directive.name})
            scope.axes = tuple(
                (directive.name, extents[directive.outer] * inner)
                if name == directive.inner
                else (name, n)
                for name, n in scope.axes
                if name != directive.outer
            )


def _tile(
    nests: Sequence[NestOp],
    levels: Sequence[directives.Tile],
    schedule: Schedule,
    cut: ReduceOp | None,
) -> None:
    """`cut` is the nest's reduction, if it already accumulates in a buffer."""
    if not levels:
        return
    directive = levels[0]
    runs = [
        list(run) for _, run in itertools.groupby(nests, lambda n: directive.axis in dict(n.axes))
    ]
    if len(runs) > 1 or (len(nests) > 1 and directive.axis not in dict(nests[0].axes)):
        for run in runs if len(runs) > 1 else [[nest] for nest in nests]:
            _tile(run, levels, schedule, cut)
        return

    if directive.axis in dict(nests[0].axes):
        local = _buffers_between(nests, directive)
        loop = strip_mine(
            nests, nests, directive.axis, directive.step, directive.loop, LoopKind.SERIAL
        )
        for buffer, dim in local.items():
            _shrink(buffer, dim, loop, directive.step)
    elif reductions := [r for r in nests[0].reductions() if directive.axis in dict(r.axes)]:
        if cut is None:
            cut = reductions[0]
            if block := _block_of_long_sum(cut, directive):
                nests, cut = _take_out(nests[0], cut, levels, schedule)
                _sum_by_blocks(nests[0], cut, directive, block)
            nests, cut = _take_out(nests[0], cut, levels, schedule)
        require(
            directive.axis in dict(cut.axes), f"{directive} can't cut a reduction inside another"
        )
        strip_mine(nests, [cut], directive.axis, directive.step, directive.loop, LoopKind.REDUCTION)
    for stage in schedule.all(directives.Pack):
        if stage.loop == directive.loop and directive.loop in extents_around(nests[-1]):
            _stage(nests[-1], stage, schedule)
    _tile(nests, levels[1:], schedule, cut)


def _take_out(
    nest: NestOp, reduction: ReduceOp, levels: Sequence[directives.Tile], schedule: Schedule
) -> tuple[list[NestOp], ReduceOp]:
    """Give the reduction a nest of its own, and tile what comes before and after that."""
    start, partial, running = _accumulate_in_buffer(nest, reduction, levels[0])
    _tile([start], levels[1:], schedule, None)
    _tile([nest], levels[1:], schedule, None)
    return [partial], running


def _block_of_long_sum(reduction: ReduceOp, directive: directives.Tile) -> int | None:
    """A buffer would take in a long sum term by term, and lose its digits. If this is one, gives
    how much of the axis should go into a block."""
    known, extents = extents_around(reduction), dict(reduction.axes)
    is_float_sum = reduction.kind.data == Combiner.ADD and dtype_of(reduction.result.type).is_float
    if not is_float_sum or most_terms(extents.values(), known) <= LONG_PRODUCT:
        return None
    length = most_terms([extents.pop(directive.axis)], known)
    pieces = LONG_PRODUCT // 2 // (directive.step * most_terms(extents.values(), known))
    return block if (block := max(pieces, 1) * directive.step) < length else None


def _sum_by_blocks(nest: NestOp, running: ReduceOp, directive: directives.Tile, block: int) -> None:
    """Make a loop over blocks, each of which is summed from 0 and then added to the buffer."""
    (so_far,), (store,) = running.operands, nest.stores()
    running.operands, body = list[SSAValue](), Body(before=store)
    store.operands[0] = (body(so_far) + body(running.result)).ssa
    name = fresh(f"{directive.loop}_block", index_names(around(nest)[-1]))
    strip_mine([nest], [running], directive.axis, block, name, LoopKind.REDUCTION)


def _buffers_between(nests: Sequence[NestOp], directive: directives.Tile) -> dict[SSAValue, int]:
    """Check that the nests may share a loop. Gives, for each buffer that one writes and another
    uses, the dimension that the axis indexes."""
    extents = {dict(nest.axes)[directive.axis] for nest in nests}
    require(len(extents) == 1, f"{directive} can't be shared: the axis has several extents")
    dims: dict[SSAValue, int] = {}
    for buffer in dict.fromkeys(store.target for nest in nests for store in nest.stores()):
        using = [
            [a for a in n.walk() if isinstance(a, Access) and a.memory is buffer] for n in nests
        ]
        if sum(map(bool, using)) == 1:
            continue
        columns = zip(*(access.indices for accesses in using for access in accesses), strict=True)
        aligned = [
            dim
            for dim, column in enumerate(columns)
            if len(set(column)) == 1 and column[0].stride(directive.axis) == 1
            if column[0].names.isdisjoint(index_names(nests[0]) - {directive.axis})
        ]
        require(aligned, f"{directive} can't be shared: a turn would read what another turn writes")
        if sum(map(len, using)) == buffer.uses.get_length():
            dims[buffer] = aligned[0]
    return dims


def _shrink(buffer: SSAValue, dim: int, loop: ForOp, step: int) -> None:
    """Move a buffer into the loop, with room for one turn along `dim`."""
    alloc = buffer.owner
    accesses = [use.operation for use in buffer.uses if isinstance(use.operation, Access)]
    start = variable(loop.variable) * step
    if not isinstance(alloc, AllocOp) or (accesses[0].indices[dim] - start).variable is None:
        return
    for access in accesses:
        access.indices = [i - start if d == dim else i for d, i in enumerate(access.indices)]
    shape = [ONE * step if d == dim else n for d, n in enumerate(shaped(buffer).shape)]
    Rewriter.replace_value_with_new_type(buffer, BufferType.of(shaped(buffer).dtype, shape))
    alloc.detach()
    assert loop.block.first_op is not None
    insert_before(loop.block.first_op, alloc)


def _accumulate_in_buffer(
    nest: NestOp, reduction: ReduceOp, directive: directives.Tile
) -> tuple[NestOp, NestOp, ReduceOp]:
    """Take the reduction out of the nest, into one nest that starts a buffer and one that adds to
    it. Gives those, and the reduction in the second."""
    require(reduction.parent is nest.block, f"{directive} can't cut a reduction inside another")
    require(reduction.initial is None, f"{directive} can't cut a reduction with an initial value")
    dtype = dtype_of(reduction.result.type)
    sums = AllocOp.of(dtype, room_for(nest.axes, nest))
    point = [variable(name) for name, _ in nest.axes]
    body = Body()
    nothing = body.constant(identity(reduction.kind.data, dtype), reduction.result.type)
    body.insert(StoreOp.of(nothing.ssa, sums.result, point))
    insert_before(nest, sums, start := NestOp(blocks=[body.block], over=nest.over))

    partial, running = only_reduction(nest, reduction)
    insert_before(running, so_far := LoadOp.of(sums.result, point))
    running.operands = [so_far.result]
    insert_after(running, StoreOp.of(running.result, sums.result, point))
    erase_unused(partial.block)

    insert_before(reduction, total := LoadOp.of(sums.result, point))
    replace(reduction, total.result)
    nest.role = None  # only the epilogue is left
    erase_unused(nest.block)
    return start, partial, running


def _stage(nest: NestOp, directive: directives.Pack, schedule: Schedule) -> None:
    """Copy what the nest reads of one operand to a buffer, in the order in which it is read."""
    contraction = Contraction.of(nest)
    if contraction is None:  # the nest is the start or the epilogue of one
        return
    load = contraction.operands[directive.operand]
    vectorized = [each.axis for each in schedule.all(directives.Vectorize)]
    used = [axis for axis in contraction.reduction.axes + nest.axes if axis[0] in axes_of(load)]
    axes = tuple(sorted(used, key=lambda axis: axis[0] in vectorized))
    shape = room_for(axes, nest)
    insert_before(nest, buffer := AllocOp.of(shaped(load.source).dtype, shape))
    point = [variable(name) for name, _ in axes]

    # The last tile's vectors are filled up, so that no lane computes on stale memory.
    whole = tuple((name, room) for (name, _), room in zip(axes, shape, strict=True))
    filled = [pair[0] in vectorized and pair not in whole for pair in axes]
    edge = tuple(n - variable(name) - 1 for (name, n), f in zip(axes, filled, strict=True) if f)
    copied = LoadOp.of(load.source, load.indices, load.conditions + edge, load.fill)
    over = tuple(w if f else a for a, w, f in zip(axes, whole, filled, strict=True))
    body = Block([copied, StoreOp.of(copied.result, buffer.result, point)])
    insert_before(nest, NestOp(blocks=[body], over=AxesAttr(over)))

    insert_before(load, staged := LoadOp.of(buffer.result, point))
    replace(load, staged.result)
