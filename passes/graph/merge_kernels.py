from collections.abc import Hashable
from dataclasses import dataclass

from xdsl.dialects.builtin import ModuleOp, SymbolRefAttr
from xdsl.ir import SSAValue

from ...dialects.core.rewriting import erase
from ...dialects.program import Call, Kernel, MainOp, kernels_of
from ..base import MainPass


@dataclass(frozen=True)
class MergeKernels(MainPass):
    """Keep one of each set of equal kernels, so that a repeated layer is compiled once.

        stair.call @map0(%a)      stair.call @map1(%b)

    becomes, if the two differ only in their names,

        stair.call @map0(%a)      stair.call @map0(%b)
    """

    name = "merge-kernels"

    def rewrite(self, main: MainOp, module: ModuleOp) -> None:
        first: dict[Hashable, Kernel] = {}
        kept = {name: first.setdefault(structure(k), k) for name, k in kernels_of(module).items()}
        for call in [op for op in module.walk() if isinstance(op, Call)]:
            call.callee = SymbolRefAttr(kept[call.callee_name].sym_name)
        for name, kernel in kernels_of(module).items():
            if kept[name] is not kernel:
                erase(kernel)


def structure(kernel: Kernel) -> Hashable:
    """Equal for two kernels if and only if they differ in nothing but the names of values."""
    numbers: dict[SSAValue, int] = {}
    rows: list[Hashable] = []
    for op in kernel.walk():
        blocks = [region.block for region in op.regions]
        defined = [*op.results, *(argument for block in blocks for argument in block.args)]
        properties = frozenset(item for item in op.properties.items() if item[0] != "sym_name")
        uses = tuple(numbers[value] for value in op.operands)
        lengths = tuple(len(block.ops) for block in blocks)
        rows.append((op.name, properties, uses, tuple(value.type for value in defined), lengths))
        numbers |= {value: len(numbers) + i for i, value in enumerate(defined)}
    return tuple(rows)
