"""Printing the kernels of a lowered module as OpenCL C 1.2."""

from __future__ import annotations

from collections.abc import Sequence

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import Attribute, Operation

from ....dialects import loop, simt
from ....dialects.core.dtypes import DType
from ....dialects.core.errors import UnsupportedError
from ....dialects.core.ops import require
from ....dialects.core.types import Shaped, dtype_of, lanes_of, shaped
from ....dialects.index import LANE, NEVER, Conditions, in_lane, names_in, simplify
from ....dialects.loop.effects import writes
from ....dialects.simt.kinds import AddressSpace
from ...descriptions.attribute import target_of
from ...descriptions.record import OPENCL, Target
from ...runtime.drivers import entry_name
from .c_family import KernelPrinter, print_kernels
from .opencl_values import WIDTHS, Arithmetic, Type, element_name, literal

_FENCES: dict[str, str] = {
    AddressSpace.LOCAL: "CLK_LOCAL_MEM_FENCE",
    AddressSpace.GLOBAL: "CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE",
}
_BARRIERS_FOR_POCL = """#ifdef POCL_DEVICE_ADDRESS_BITS
#define barrier(fence) (barrier(fence), barrier(fence))
#endif"""
"""PoCL 3.1 can miscompile a barrier that stands alone between a loop and a thread's own branch."""
_INDEX_FUNCTIONS = {
    "min": "a < b ? a : b",
    "max": "a < b ? b : a",
    "floordiv": "a < 0 ? ~(~a / b) : a / b",
    "mod": "a < 0 ? b - 1 - ~a % b : a % b",
}


def emit_opencl(module: ModuleOp) -> str:
    target, arithmetic = target_of(module), Arithmetic()
    require(target.family == OPENCL, "OpenCL needs a pipeline for the target opencl")
    pragmas = ["#pragma OPENCL FP_CONTRACT OFF"]

    def text(kernel: simt.KernelOp) -> str:
        if _uses_doubles(kernel):
            require(
                target.has_doubles,
                f"it needs f64, which {target.cpu} lacks",
                UnsupportedError,
            )
            pragmas.append("#pragma OPENCL EXTENSION cl_khr_fp64 : enable")
        if any(isinstance(op, simt.BarrierOp) for op in kernel.walk()):
            pragmas.append(_BARRIERS_FOR_POCL)
        return _Printer(kernel, target, arithmetic).text()

    kernels = print_kernels(module, "OpenCL", text).values()
    parts = ["\n".join(dict.fromkeys(pragmas)), "\n".join(arithmetic.helpers.values()), *kernels]
    return "\n\n".join(filter(None, parts)) + "\n"


def _uses_doubles(kernel: simt.KernelOp) -> bool:
    types = [*kernel.block.arg_types, *(type for op in kernel.walk() for type in op.result_types)]
    return any((t.dtype if isinstance(t, Shaped) else dtype_of(t)) is DType.f64 for t in types)


class _Printer(KernelPrinter):
    language = "OpenCL"

    def __init__(self, kernel: simt.KernelOp, target: Target, arithmetic: Arithmetic) -> None:
        super().__init__(kernel)
        self.target, self.arithmetic = target, arithmetic

    def text(self) -> str:
        """It takes a buffer and an offset for each argument, and then its variables."""
        kernel, written, exchanged = self.kernel, writes(self.kernel), self.kernel.exchanged()
        parameters: list[str] = []
        for number, value in enumerate(kernel.block.args):
            name = self.values[value] = self.name(value.name_hint or f"a{number}")
            type = "const " * (value not in written) + element_name(shaped(value).dtype)
            offset = self.name(f"{name}_at")
            promise = "restrict " * (value not in exchanged)
            parameters.append(f"global {type} *{promise}{name}, long {offset}")
            self.line(f"{name} += {offset};")
        for name in kernel.variables():
            self.variables[name] = self.name(name)
            parameters.append(f"{self.index_type()} {self.variables[name]}")
        for dim, (name, _) in enumerate(kernel.block_axes):
            self.define(name, f"get_group_id({dim})")
        subgroups = self._define_thread_ids()
        self.block(kernel.block)
        counts = [*(str(count) for _, count in kernel.thread_axes), "1", "1", "1"][:3]
        return "\n".join(
            [
                f"kernel __attribute__((reqd_work_group_size({', '.join(counts)}))){subgroups}",
                f"void {entry_name(kernel.symbol)}(",
                ",\n".join(f"    {each}" for each in parameters or ["void"]) + ")",
                "{",
                *self.lines,
                "}",
            ]
        )

    def _define_thread_ids(self) -> str:
        """OpenCL does not say which threads make a subgroup, so a kernel that shuffles numbers its
        threads by their subgroups. Gives the attribute that fixes the size of those."""
        if not simt.subgroup_ops(self.kernel):
            for dim, (name, _) in enumerate(self.kernel.thread_axes):
                self.define(name, f"get_local_id({dim})")
            return ""
        size = self.target.subgroup_size
        self.define_threads(f"get_sub_group_id() * {size} + get_sub_group_local_id()")
        return f" __attribute__((intel_reqd_sub_group_size({size})))"

    def shuffle(self, value: str, type: str, xor: int) -> str:
        return f"intel_sub_group_shuffle_xor({value}, {xor}u)"

    def type_name(self, type: Attribute) -> str:
        return str(Type.of(type))

    def index_type(self, wide: bool = False) -> str:
        return "long" if wide or self.target.index_bits == 64 else "int"

    def index_function(self, name: str, wide: bool) -> str:
        type = self.index_type(wide)
        return self.arithmetic.helper(f"{name}_{type}", type, _INDEX_FUNCTIONS[name])

    def expression(self, op: Operation, operands: Sequence[str]) -> str | None:
        if isinstance(op, loop.LoadOp):
            return self._load(op)
        if not isinstance(op, loop.IndexOp | loop.PredicateOp):
            memory = any(isinstance(type, Shaped) for type in op.result_types)
            return None if memory else self.arithmetic.expression(op, operands)
        type = Type.of(op.result.type)
        lanes = range(type.lanes or 1)
        if isinstance(op, loop.IndexOp):
            return type.assemble([self.index(in_lane(op.kind.data, i), True) for i in lanes])
        return type.assemble([self.predicate(self.mask(op.kind.data, i)) for i in lanes])

    def statement(self, op: loop.StoreOp | simt.AllocOp | simt.BarrierOp) -> None:
        if isinstance(op, loop.StoreOp):
            self._store(op)
        elif isinstance(op, simt.BarrierOp):
            self.line(f"barrier({_FENCES[op.kind.data]});")
        else:
            type, space = op.result.type, op.kind.data
            name = self.values[op.result] = self.name(op.result.name_hint or self.numbered("t"))
            array = f"{space} {element_name(type.dtype)} {name}[{max(int(type.size), 1)}]"
            self.line(f"{array} __attribute__((aligned({simt.LOCAL_ALIGNMENT})));")

    def _locate(self, op: loop.Access, lane: int) -> tuple[str, Conditions]:
        for number, value in enumerate(op.bound):
            self.variables[f"%{number}"] = Type.of(value.type).component(self.values[value], lane)
        return self.index(in_lane(op.offset, lane)), self.mask(op.conditions, lane)

    def _is_one_vector(self, op: loop.Access) -> bool:
        """Whether the access can move a whole vector, and need not go lane by lane."""
        uniform = LANE not in names_in(op.conditions) and not any(map(lanes_of, op.bound))
        plain = op.lanes in WIDTHS and shaped(op.memory).dtype is not DType.bool
        private = simt.address_space(op.memory) == AddressSpace.PRIVATE
        return uniform and plain and not private and op.offset.stride(LANE) == 1

    def _as_variable(self, op: loop.Access, type: Type, offset: str) -> str | None:
        """The vector, where it can be named so. Drivers split `vload` into its elements: on a GPU
        those stay apart, and on a CPU joining them again is most of the time to build."""
        first, lanes = in_lane(op.offset, 0), type.lanes or 1
        space = "local" if isinstance(op.memory.owner, simt.AllocOp) else "global"
        space += " const" * isinstance(op, loop.LoadOp)
        address = f"&{self.values[op.memory]}[{offset}]"
        if lanes * type.dtype.size <= simt.LOCAL_ALIGNMENT and simplify(first % lanes) == 0:
            return f"*({space} {type} *){address}"
        if self.target.is_gpu:
            return None
        return f"(({space} {self.arithmetic.unaligned(type)} *){address})->v"

    def _load(self, op: loop.LoadOp) -> str:
        type, memory = Type.of(op.result.type), self.values[op.source]
        fill = literal(op.fill_value, shaped(op.source).dtype)
        if self._is_one_vector(op):
            offset, mask = self._locate(op, 0)
            read = self._as_variable(op, type, offset)
            read = read or f"vload{type.width}(0, &{memory}[{offset}])"
            return f"{self.predicate(mask)} ? {read} : {type.assemble([fill])}" if mask else read
        scalars: list[str] = []
        for lane in range(type.lanes or 1):
            offset, mask = self._locate(op, lane)
            read = f"{memory}[{offset}]" + " != 0" * (type.dtype is DType.bool)
            if mask:
                read = fill if mask == NEVER else f"{self.predicate(mask)} ? {read} : {fill}"
            if mask and type.lanes and type.dtype.size < 4 and type.dtype is not DType.bool:
                read = self.converted(element_name(type.dtype), read)
            scalars.append(read)
        return type.assemble(scalars)

    def _store(self, op: loop.StoreOp) -> None:
        type, memory, value = Type.of(op.value.type), self.values[op.target], self.values[op.value]
        whole = self._is_one_vector(op)
        for lane in range(1 if whole else type.lanes or 1):
            offset, mask = self._locate(op, lane)
            if not whole:
                part = type.component(value, lane)
                write = f"{memory}[{offset}] = {part}" + " != 0" * (type.dtype is DType.bool)
            elif vector := self._as_variable(op, type, offset):
                write = f"{vector} = {value}"
            else:
                write = f"vstore{type.width}({value}, 0, &{memory}[{offset}])"
            if mask != NEVER:
                self.line(f"if ({self.predicate(mask)}) {write};" if mask else f"{write};")
