from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Operation, SSAValue

from ...dialects import graph
from ...dialects.core.rewriting import emit_before, insert_before, replace
from ...dialects.core.types import shaped
from ...dialects.graph import ComputeOp
from ...dialects.graph.outlining import outline
from ...dialects.loop.roles import Role
from ...dialects.program import CallOp, InvokeOp, MainOp, kernels_of
from ..analysis.dataflow import ops_of, users
from ..analysis.names import fresh
from ..base import MainPass
from .computes import compute
from .fusion.measures import moved_load


@dataclass(frozen=True)
class OutlineKernels(MainPass):
    """Move each compute, with its `local` producers, into a kernel of its own.

    The call takes over the names of the source nodes. A compute that moves no element needs no
    kernel and becomes a reshape. An output that no kernel of its own would write gets a copy.

        %y = graph.compute ... from ["relu"] { loop.load %x[i] ... }

    becomes

        stair.kernel @map(%x: f32[8]) { %y = graph.compute ...  stair.return %y }
        %y = stair.call @map(%x) : f32[8] from ["relu"]
    """

    name = "outline-kernels"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        _copy_outputs(main)
        kernel_of: dict[Operation, ComputeOp] = {}
        groups: dict[ComputeOp, list[ComputeOp]] = {}
        for op in reversed(ops_of(main, ComputeOp)):
            roots = {kernel_of.get(user) for user in users(op)}
            root = roots.pop() if op.place is not None and len(roots) == 1 else None
            kernel_of[op] = root or op
            groups.setdefault(root or op, []).insert(0, op)

        names = set(kernels_of(module))
        counts: dict[str, int] = {}
        for root, members in reversed(groups.items()):
            returned = root.result in main.terminator.operands
            load = moved_load(root) if len(members) == 1 and not returned else None
            whole = load and not load.conditions and shaped(load.source).size == root.type.size
            if load and whole and load.offset == root.offset:
                replace(root, emit_before(root, graph.ReshapeOp.of(load.source, type=root.type)))
                continue
            kind = _kind(members)
            counts[kind] = counts.get(kind, -1) + 1
            insert_before(main, outline(members, fresh(f"{kind}{counts[kind]}", names)))


def _copy_outputs(main: MainOp) -> None:
    end, seen = main.terminator, set[SSAValue]()
    for position, value in enumerate(end.operands):
        if value in seen or not isinstance(value.owner, ComputeOp | CallOp | InvokeOp):
            type = shaped(value)
            end.operands[position] = compute(
                end, type.dtype, type.shape, lambda body, at, value=value: body.load(value, at)
            )
        seen.add(value)


_KERNEL_NAMES = {
    Role.CONTRACTION: "contract",
    Role.TRANSFORM: "transform",
    Role.WINDOW: "window",
    Role.ROW_REDUCTION: "reduce",
    Role.MERGE: "merge",
}


def _kind(members: list[ComputeOp]) -> str:
    root = members[-1]
    if len(members) > 1:
        return "rows" if root.role is None or root.has_role(Role.ROW_REDUCTION) else "chain"
    if root.role is not None:
        return _KERNEL_NAMES[root.role.role]
    return "copy" if moved_load(root) else "map"
