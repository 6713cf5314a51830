"""Printing the kernels of a lowered module as WGSL."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ....dialects import loop, simt
from ....dialects.core.ops import require
from ....dialects.core.types import shaped
from ....dialects.index import NEVER, Expr, delinearize, in_lane, product, simplify, variable
from ....dialects.loop.effects import writes
from ....dialects.simt.kinds import AddressSpace
from ...descriptions.attribute import target_of
from ...descriptions.record import WEBGPU
from ...runtime.drivers import entry_name
from ...runtime.webgpu import ENABLE_SUBGROUPS, MAX_GROUPS
from .shaders import ShaderPrinter, print_shaders
from .wgsl_buffers import VEC4, buffers_of_vectors, is_aligned_vector

# A constant expression may not be infinite. A call of `from_bits` is no constant expression.
_FUNCTIONS = """\
fn from_bits(x: i32) -> f32 { return bitcast<f32>(x); }
fn to_bits(x: f32) -> i32 { return bitcast<i32>(x); }
fn to_signed(x: f32) -> i32 { return select(select(i32(x), 2147483647, 2147483648.0 <= x), 0, x != x); }
fn to_unsigned(x: f32) -> i32 { return select(0, select(i32(u32(x)), -1, 4294967296.0 <= x), 0.0 < x); }
fn quotient(a: i32, b: i32) -> i32 { return a / b; }
fn floor_quotient(a: i32, b: i32) -> i32 { return select(a / b, ~(~a / b), a < 0); }
fn floor_rest(a: i32, b: i32) -> i32 { return a - floor_quotient(a, b) * b; }
"""  # noqa: E501
_SHUFFLE = """\
var<workgroup> offered: array<i32, {threads}>;
fn shuffled(word: i32, own: u32, xor: u32, is_native: bool) -> i32 {{
    if (is_native) {{ return subgroupShuffleXor(word, xor); }}
    offered[own] = word;
    workgroupBarrier();
    let other = offered[own ^ xor];
    workgroupBarrier();
    return other;
}}"""
"""WebGPU promises no size for subgroups, and not that they are full. Where they turn out otherwise
than the kernel needs, its shuffles go through local memory."""

_SUBGROUP_INPUTS = ("subgroup_size", "num_subgroups", "subgroup_id", "subgroup_invocation_id")
_GROUP = "#group"  # no variable of the IR can have this name


def emit_wgsl(module: ModuleOp) -> str:
    require(target_of(module).family == WEBGPU, "WGSL needs a pipeline for the target webgpu")
    start = f"{ENABLE_SUBGROUPS}\n{_FUNCTIONS}" if simt.subgroup_ops(module) else _FUNCTIONS
    return print_shaders(module, start, lambda kernel: _Printer(kernel).text())


class _Printer(ShaderPrinter):
    language = "WGSL"
    words: ClassVar = {
        "int": "i32",
        "uint": "u32",
        "float": "f32",
        "bool": "bool",
        "round": "round",
    }

    def __init__(self, kernel: simt.KernelOp) -> None:
        super().__init__(kernel)
        self._globals: list[str] = []
        self._of_vectors = buffers_of_vectors(kernel)
        self._span = max((op.span for op in simt.subgroup_ops(kernel)), default=0)

    def text(self) -> str:
        """It takes a binding for each argument, and then one for its variables, if it has any."""
        kernel, written, variables = self.kernel, writes(self.kernel), self.kernel.variables()
        for number, value in enumerate(kernel.block.args):
            name = self.values[value] = self.name(f"a{number}")
            access = "read_write" if value in written else "read"
            self._bind(number, f"var<storage, {access}> {name}: array<{self._item_type(value)}>")
            self.line(f"_ = arrayLength(&{name});")  # an unused binding would be dropped
        if variables:
            rows = -(-len(variables) // 4)
            self._bind(len(kernel.block.args), f"var<uniform> sizes: array<vec4<i32>, {rows}>")
        for number, name in enumerate(variables):
            self.define(name, f"sizes[{number // 4}].{'xyzw'[number % 4]}")
        self._define_ids()
        self.block(kernel.block)
        counts = ", ".join(str(count) for _, count in kernel.thread_axes) or "1"
        inputs = ("local_invocation_index", *_SUBGROUP_INPUTS) if self._span else ()
        header = [
            f"@compute @workgroup_size({counts})",
            f"fn {entry_name(kernel.symbol)}(",
            "    @builtin(workgroup_id) group: vec3<u32>,",
            *(f"    @builtin({name}) {name}: u32," for name in inputs),
            "    @builtin(local_invocation_id) thread: vec3<u32>",
            ") {",
        ]
        return "\n".join([*self._globals, *header, *self.lines, "}"])

    def _bind(self, number: int, declaration: str) -> None:
        self._globals.append(f"@group(0) @binding({number}) {declaration};")

    def _define_ids(self) -> None:
        """The runtime lays the blocks out in rows of `MAX_GROUPS`, so some may be spare."""
        blocks = self.kernel.block_axes[::-1]
        counts = [count for _, count in blocks]
        self.variables[_GROUP] = self.let("i32", "block", f"i32(group.y * {MAX_GROUPS}u + group.x)")
        self.line(f"if ({self.index(product(counts))} <= {self.variables[_GROUP]}) {{ return; }}")
        self.extents[_GROUP] = product(counts)
        for (name, _), index in zip(blocks, delinearize(variable(_GROUP), counts), strict=True):
            self.define(name, self.index(index))
        if self._span:
            return self._number_by_subgroups()
        for dim, (name, count) in zip("xyz", self.kernel.thread_axes, strict=False):
            self.define(name, "0" if count == 1 else f"i32(thread.{dim})")

    def _number_by_subgroups(self) -> None:
        """WGSL does not say which threads make a subgroup, so their numbers follow from that."""
        threads = self.kernel.thread_count
        self._globals.append(_SHUFFLE.format(threads=threads))
        are_full = f"subgroup_size * num_subgroups == {threads}u"
        self.line(f"let is_native = ({are_full}) & ({self._span}u <= subgroup_size);")
        number = "subgroup_id * subgroup_size + subgroup_invocation_id"
        self.line(f"let own = select(local_invocation_index, {number}, is_native);")
        self.define_threads("i32(own)")

    def shuffle(self, value: str, type: str, xor: int) -> str:
        return f"bitcast<{type}>(shuffled(bitcast<i32>({value}), own, {xor}u, is_native))"

    def declaration(self, type: str, name: str, value: str, constant: bool) -> str:
        return f"{'let' if constant else 'var'} {name}: {type} = {value}"

    def constant(self, literal: str, value: SSAValue) -> str:
        """A literal has no type of its own, and an overflow between two would be an error."""
        return self.let(self.type_name(value.type), self.numbered("c"), literal, constant=False)

    def vector_name(self, element: str, lanes: int) -> str:
        return f"vec{lanes}<{element}>"

    def choice(self, condition: str, if_true: str, if_false: str) -> str:
        return f"select({if_false}, {if_true}, {condition})"

    def conjunction(self, tests: Sequence[str]) -> str:
        """Each `&&` is a branch, and a driver may take minutes over a hundred of those."""
        return " & ".join(f"({test})" for test in tests) if len(tests) > 1 else tests[0]

    # An item of an array is one element of its buffer, or a vector of four.

    def _item_type(self, memory: SSAValue) -> str:
        element = self.element_name(shaped(memory).dtype)
        return self.vector_name(element, VEC4) if memory in self._of_vectors else element

    def _item_count(self, memory: SSAValue) -> int | None:
        """The runtime rounds each allocation up to whole vectors."""
        size, lanes = shaped(memory).size.constant, VEC4 if memory in self._of_vectors else 1
        return None if size is None else max(-(-size // lanes), 1)

    def _item(self, memory: SSAValue, number: str, may_be_outside: bool) -> str:
        """WGSL lets a read outside a buffer end the invocation."""
        name, count = self.values[memory], self._item_count(memory)
        last = f"i32(arrayLength(&{name})) - 1" if count is None else count - 1
        return f"{name}[clamp({number}, 0, {last})]" if may_be_outside else f"{name}[{number}]"

    def _vector(self, memory: SSAValue, offset: Expr, may_be_outside: bool = False) -> str:
        """The vector that holds the element, for an offset whose component is a constant."""
        return self._item(memory, self.index(simplify(offset // VEC4)), may_be_outside)

    def element(self, memory: SSAValue, offset: Expr, may_be_outside: bool = False) -> str:
        if memory not in self._of_vectors:
            return self._item(memory, self.index(offset), may_be_outside)
        if (component := simplify(offset % VEC4).constant) is not None:
            return f"{self._vector(memory, offset, may_be_outside)}.{'xyzw'[component]}"
        at = self.shared("i32", self.index(offset))
        return f"{self._item(memory, f'{at} >> 2', may_be_outside)}[{at} & 3]"

    def load(self, op: loop.LoadOp) -> str:
        if op.source not in self._of_vectors or not is_aligned_vector(op):
            return super().load(op)
        self.bind(op, 0)
        masks = [self.mask(op.conditions, lane) for lane in range(VEC4)]
        vector = self._vector(op.source, in_lane(op.offset, 0), may_be_outside=any(masks))
        if not any(masks):
            return vector
        tests = ["false" if mask == NEVER else self.predicate(mask) for mask in masks]
        test = tests[0] if len(set(tests)) == 1 else f"vec4<bool>({', '.join(tests)})"
        fill = self.literal(op.fill_value, shaped(op.source).dtype)
        return self.choice(test, vector, self.by_lane(op.result, lambda _: fill))

    def statement(self, op: loop.StoreOp | simt.AllocOp | simt.BarrierOp) -> None:
        if isinstance(op, simt.BarrierOp):
            storage = "storageBarrier(); " if op.kind.data == AddressSpace.GLOBAL else ""
            self.line(f"{storage}workgroupBarrier();")
        elif isinstance(op, simt.AllocOp):
            name = self.values[op.result] = self.name(self.numbered("t"))
            array = f"{name}: array<{self._item_type(op.result)}, {self._item_count(op.result)}>;"
            if op.kind.data == AddressSpace.LOCAL:
                self._globals.append(f"var<workgroup> {array}")
            else:
                self.line(f"var {array}")
        elif op.target in self._of_vectors:
            self._store_vector(op)
        else:
            self._store_lanes(op)

    def _store_vector(self, op: loop.StoreOp) -> None:
        """Only the buffer's end can cut the vector short, so it is whole if its last lane is on."""
        self.bind(op, 0)
        first, last = (self.mask(op.conditions, lane) for lane in (0, VEC4 - 1))
        if last == NEVER:
            return self._store_lanes(op)
        write = f"{self._vector(op.target, in_lane(op.offset, 0))} = {self.values[op.value]};"
        if first == last:
            return self.line(f"if ({self.predicate(last)}) {{ {write} }}" if last else write)
        with self.braces(f"if ({self.predicate(last)})"):
            self.line(write)
        self.lines.pop()
        with self.braces("} else"):
            self._store_lanes(op)

    def _store_lanes(self, op: loop.StoreOp) -> None:
        """Lanes with the same mask share a branch."""
        guarded: dict[str, list[str]] = {}
        for lane in range(op.lanes or 1):
            self.bind(op, lane)
            if (mask := self.mask(op.conditions, lane)) != NEVER:
                place = self.element(op.target, in_lane(op.offset, lane))
                write = f"{place} = {self.component(op.value, lane)};"
                guarded.setdefault(self.predicate(mask) if mask else "", []).append(write)
        for test, lines in guarded.items():
            for line in [f"if ({test}) {{ {' '.join(lines)} }}"] if test else lines:
                self.line(line)
