"""Making a kernel of computes."""

from xdsl.dialects.builtin import StringAttr, SymbolRefAttr
from xdsl.ir import Block

from ..core.ops import derive_from, set_nodes
from ..core.rewriting import insert_before
from ..program import CallOp, KernelOp, ReturnOp
from . import ComputeOp


def outline(members: list[ComputeOp], name: str) -> KernelOp:
    """Put a call in the place of the computes, of which only the last may be used outside."""
    root, made = members[-1], {op.result for op in members}
    sources = (load.source for op in members for load in op.loads())
    operands = [value for value in dict.fromkeys(sources) if value not in made]
    call = CallOp(operands, [root.type], callee=SymbolRefAttr(name))
    derive_from(call, *members)
    insert_before(root, call)
    root.result.replace_all_uses_with(call.results[0])

    block = Block(arg_types=[value.type for value in operands])
    arguments = dict(zip(operands, block.args, strict=True))
    for value, argument in arguments.items():
        argument.name_hint = value.name_hint
    for op in members:
        op.detach()
        op.place = None
        set_nodes(op, ())
        block.add_op(op)
        for load in op.loads():
            load.operands[0] = arguments.get(load.source, load.source)
    block.add_op(ReturnOp([root.result]))
    return KernelOp(blocks=[block], sym_name=StringAttr(name))
