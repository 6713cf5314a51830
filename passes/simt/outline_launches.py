from collections import Counter
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, StringAttr, SymbolRefAttr
from xdsl.ir import Block, Operation, SSAValue
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern, op_type_rewrite_pattern
from xdsl.rewriter import InsertPoint

from ...dialects import loop, program, simt
from ...dialects.core.attributes import AxesAttr
from ...dialects.core.ops import derive_from, extents_around, require
from ...dialects.core.patterns import apply_patterns, rewrite_ops
from ...dialects.core.rewriting import erase, insert_before
from ...dialects.core.types import shaped
from ...dialects.index import delinearize
from ...dialects.loop.cleanup import erase_unused
from ...dialects.loop.effects import origin, writes
from ...dialects.program import CallOp, Function, KernelOp, MainOp, is_buffer, kernels_of
from ...dialects.program.schedule import Schedule
from ..analysis.names import fresh
from ..base import MainPass
from ..loop.nests import move_into
from .moving import recompute_values

_HOST_OPS = (
    *(program.Call, program.InvokeOp, program.CheckOp, program.RequireOp),
    *(program.ConstantOp, program.ReturnOp, program.BindOp, program.RepeatOp),
    *(loop.ResizeOp, loop.CopyOp),
)


@dataclass(frozen=True)
class OutlineLaunches(MainPass):
    """Divide each kernel between the host and the device, which gets `simt.kernel`s of one thread.

    Blocks can't wait for one another, so each loop that is meant for blocks needs a launch
    of its own. The loops around those, packed calls, and the buffers between launches move to
    `stair.main`.

        stair.kernel @k(%x, %y) { %t = loop.alloc  loop.parallel { A }  loop.parallel { B } }
        stair.call @k(%a, %b)

    becomes

        simt.kernel @k(%x, %t) { loop.parallel { A } }
        simt.kernel @k_2(%t, %y) { loop.parallel { B } }
        %t = loop.alloc   simt.launch @k(%a, %t)   simt.launch @k_2(%t, %b)
    """

    name = "outline-launches"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        require(main.is_bufferized, "run bufferize before outline-launches")
        kernels = {name: k for name, k in kernels_of(module).items() if isinstance(k, KernelOp)}
        names = set(kernels_of(module)) - set(kernels)
        for name, kernel in kernels.items():
            _Divider(kernel, kernel.schedule, name).divide(main, names)
        _Divider(main, None, "main").divide(main, names)
        apply_patterns(main, [InlineHostCode(kernels)])
        for kernel in kernels.values():
            erase(kernel)
        apply_patterns(main, [HoistAlloc()])


@dataclass(frozen=True)
class InlineHostCode(RewritePattern):
    """call @k(%a) -> the launches, and the loops around them, that are left in @k"""

    kernels: dict[str, KernelOp]

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: CallOp, rewriter: PatternRewriter) -> None:
        body = self.kernels[op.callee_name].block
        copies: dict[SSAValue, SSAValue] = dict(zip(body.args, op.operands, strict=True))
        for original in list(body.ops)[:-1]:
            insert_before(op, copy := original.clone(copies))
            # These can fail in a run, and the message should name this call's node.
            for inner in copy.walk():
                if isinstance(inner, simt.LaunchOp | program.InvokeOp):
                    derive_from(inner, inner, op)
        rewriter.erase(op)


class HoistAlloc(RewritePattern):
    """for i { %t = alloc ... } -> %t = alloc  for i { ... }"""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.AllocOp, rewriter: PatternRewriter) -> None:
        if (top := loop.outside_loops(op)) is not op:
            op.detach()
            rewriter.insert(op, InsertPoint.before(top))


@dataclass(frozen=True)
class FoldViewIntoAccess(RewritePattern):
    """load (view x)[i] -> load x[the delinearised indices of i], and likewise for a store

    A device's kernel can make no view. It also must not take one buffer under two names, since
    barriers are placed by comparing names.
    """

    piece: simt.KernelOp
    aliases: Counter[SSAValue]
    """Under how many names the piece uses each buffer."""

    @op_type_rewrite_pattern
    def match_and_rewrite(self, op: loop.Access, rewriter: PatternRewriter) -> None:
        if not isinstance(view := op.memory.owner, loop.ViewOp):
            return
        if self.piece.is_ancestor(view) or self.aliases[origin(view.source)] > 1:
            op.indices = delinearize(op.offset, shaped(view.source).shape)
            op.operands[op.leading() - 1] = view.source
            rewriter.notify_op_modified(op)


class _Divider:
    """Cuts one function into pieces for the device, and leaves launches in their places."""

    def __init__(self, function: Function, schedule: Schedule | None, name: str) -> None:
        self.function, self.schedule, self.name = function, schedule, name
        self.block_loops = schedule.bound(threads=False) if schedule else {}
        self.thread_loops = schedule.bound(threads=True) if schedule else {}
        self.pieces: list[simt.KernelOp] = []

    def divide(self, main: MainOp, names: set[str]) -> None:
        changing = writes(self.function)
        self._cut(self.function.block)
        refusal = (
            f"in @{self.name}, a value that depends on memory which the kernel writes is used "
            "across a loop of blocks or a packed call; keep it in a buffer"
        )
        for piece in self.pieces:
            recompute_values(piece.block, changing, refusal)
        for piece in reversed(self.pieces):
            erase_unused(piece.block)
        for piece in self.pieces:
            if writes(piece):
                _launch(piece, fresh(self.name, names))
                insert_before(main, piece)
            else:
                erase(piece)

    def _is_grid(self, op: Operation) -> bool:
        bound = isinstance(op, loop.ForOp) and op.variable in self.block_loops
        return bound or isinstance(op, loop.ParallelOp)

    def _stays_on_host(self, op: Operation) -> bool:
        if any(isinstance(inner, _HOST_OPS) for inner in op.walk()):
            return True
        for_threads = isinstance(op, loop.ForOp) and op.variable in self.thread_loops
        return not for_threads and not self._is_grid(op) and any(map(self._is_grid, op.walk()))

    def _cut(self, block: Block) -> None:
        """Each loop of blocks becomes a piece, and so does each run of other ops for the device."""
        piece: simt.KernelOp | None = None
        for op in list(block.ops):
            if isinstance(op, loop.AllocOp | loop.ViewOp):
                if piece is not None:
                    op.detach()
                    insert_before(piece, op)
            elif self._stays_on_host(op):
                if isinstance(op, loop.ForOp):
                    what = "a packed call or a loop of blocks, so it can't carry values"
                    require(not op.initial, f"in @{self.name}, the loop {op.variable} holds {what}")
                piece = None
                for region in op.regions:
                    self._cut(region.block)
            else:
                alone = self._is_grid(op)
                piece = self._new_piece(op) if alone or piece is None else piece
                move_into(piece.block, [op])
                piece = None if alone else piece

    def _new_piece(self, anchor: Operation) -> simt.KernelOp:
        loops = tuple(extents_around(anchor).items())
        given = AxesAttr(loops) if loops else None
        piece = simt.KernelOp(blocks=[Block()], schedule=self.schedule, given=given)
        piece.location = anchor.location
        insert_before(anchor, piece)
        self.pieces.append(piece)
        return piece


def _launch(piece: simt.KernelOp, name: str) -> None:
    """Put a launch in the piece's place. The buffers that it uses become its arguments."""
    accesses = [op for op in piece.walk() if isinstance(op, loop.Access)]
    aliases = Counter(map(origin, {op.memory for op in accesses}))
    rewrite_ops(accesses, [FoldViewIntoAccess(piece, aliases)])
    erase_unused(piece.block)
    arguments: dict[SSAValue, SSAValue] = {}
    for op in piece.walk():
        for number, value in enumerate(op.operands):
            if is_buffer(value) and not piece.is_ancestor(value.owner):
                if value not in arguments:
                    arguments[value] = piece.block.insert_arg(value.type, len(arguments))
                    arguments[value].name_hint = value.name_hint
                op.operands[number] = arguments[value]
    piece.block.add_op(program.ReturnOp())
    piece.sym_name = StringAttr(name)
    launch = simt.LaunchOp(list(arguments), callee=SymbolRefAttr(piece.sym_name))
    launch.location = piece.location
    insert_before(piece, launch)
    piece.detach()
