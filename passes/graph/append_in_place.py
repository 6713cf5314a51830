from __future__ import annotations

from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ...dialects import graph
from ...dialects.core.attributes import IndicesAttr, IntsAttr
from ...dialects.core.interface.signature import Append
from ...dialects.core.ops import symbols_in
from ...dialects.core.remarks import remark
from ...dialects.core.rewriting import emit_before, replace
from ...dialects.core.types import TensorType, shaped
from ...dialects.index import ZERO, Expr, equal, minimum, names_in, variable
from ...dialects.program import MainOp
from ...dialects.program.estimates import add_estimates
from ...dialects.program.state import Entry, StateAttr
from ..analysis.names import fresh
from ..base import MainPass

_Growth = graph.ConcatOp | graph.AppendOp


@dataclass(frozen=True)
class AppendInPlace(MainPass):
    """Write only the new rows of a state that grows, into a buffer that has the old ones.

    Two new symbols tell a run how many rows the output's buffer already has, and how many it has to
    spare. A session sets them, so that a token costs no copy of the cache. Any other caller leaves
    them 0, and gets the whole output as before. With `state ["past" from "present"]`,

        %present = graph.concat %past, %new axis 0 : f32[?p + ?n, 64]

    becomes

        %buffer = graph.append %past, %new axis 0 rows [min(?kept, ?p), ?p + ?n]
            : f32[?p + ?n + ?spare, 64]
        %present = graph.slice %buffer starts [0, 0] steps [1, 1] : f32[?p + ?n, 64]

    and the model returns `%buffer`.
    """

    name = "append-in-place"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        if main.state is None:
            return
        taken, symbols = set(symbols_in(module)), dict[tuple[Expr, Expr], tuple[str, str]]()
        carried, entries = [new for _, new in main.state.pairs], list[Entry]()
        late = set(main.data_dependent_symbols())
        required = {each for op in main.preconditions() for each in op.kind.data}
        for old, new, append in main.state.data:
            place = main.outputs.data.index(new)
            past = main.input_values[main.inputs.data.index(old)]
            op = main.output_values[place].owner
            is_free = append is None and carried.count(new) == 1
            if is_free and isinstance(op, _Growth) and _extends(op, past, late, required):
                axis = op.axis.data
                lengths = shaped(past).shape[axis], op.type.shape[axis]
                if lengths not in symbols:  # the caches of all layers then share their kernels
                    symbols[lengths] = fresh("?kept", taken), fresh("?spare", taken)
                append = Append(new, axis, *symbols[lengths])
                main.terminator.operands[place] = _in_place(op, past, append)
            entries.append((old, new, append))
        main.state = StateAttr(tuple(entries))
        add_estimates(module, {name: 0 for pair in symbols.values() for name in pair})


def _extends(op: _Growth, past: SSAValue, late: set[str], required: set[Expr]) -> bool:
    """Whether it adds rows to the state, and a run can do without the state's own array."""
    if len(op.inputs) < 2 or not _is_same(op.inputs[0], past, required):
        return False
    if not shaped(past).shape[op.axis.data].names:
        return False
    if not (past.has_one_use() and op.inputs[0].has_one_use()):
        remark(op, "copies the state, since another op reads the old state too")
    elif late & names_in(op.type.shape):
        remark(op, "copies the state, since its size is not known before the run")
    else:
        return True
    return False


def _is_same(x: SSAValue, past: SSAValue, required: set[Expr]) -> bool:
    """A front end gives sizes other names by a slice, and requires them to be equal."""
    if not isinstance(op := x.owner, graph.SliceOp) or op.inputs[0] is not past:
        return x is past
    pairs = zip(op.type.shape, shaped(past).shape, strict=True)
    is_whole = all(a == b or required.issuperset(equal(a, b)) for a, b in pairs)
    return is_whole and set(op.starts.data) == {ZERO} and set(op.steps.data) == {1}


def _in_place(op: _Growth, past: SSAValue, append: Append) -> SSAValue:
    """Gives the whole buffer. The op's users get the rows that are in use."""
    others, shape, axis = op.inputs[1:], op.type.shape, append.axis
    if isinstance(op, graph.ConcatOp) and len(others) > 1:
        others = [emit_before(op, graph.ConcatOp.of(*others, axis=op.axis))]
    rows = IndicesAttr((minimum(variable(append.kept), shaped(past).shape[axis]), shape[axis]))
    room = [n + variable(append.spare) if d == axis else n for d, n in enumerate(shape)]
    type = TensorType.of(op.type.dtype, room)
    buffer = emit_before(op, graph.AppendOp.of(past, *others, type=type, axis=op.axis, rows=rows))
    starts, steps = IndicesAttr((ZERO,) * len(shape)), IntsAttr((1,) * len(shape))
    replace(op, emit_before(op, graph.SliceOp.of(buffer, type=op.type, starts=starts, steps=steps)))
    return buffer
