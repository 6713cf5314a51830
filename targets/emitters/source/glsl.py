"""Printing the kernels of a lowered module as fragment shaders for WebGL 2.

A buffer is a texture whose width is a power of two, filled row by row. A block is a fragment.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from xdsl.dialects.builtin import ModuleOp
from xdsl.ir import SSAValue

from ....dialects import loop, program, simt
from ....dialects.core.errors import Error
from ....dialects.core.ops import describe, require
from ....dialects.core.types import lanes_of, shaped
from ....dialects.index import LANE, NEVER, Expr, in_lane, is_symbol, names_in, simplify
from ....dialects.loop.effects import origin, writes
from ...descriptions.attribute import TEXELS, target_of
from ...descriptions.record import WEBGL
from .shaders import ShaderPrinter, print_shaders

# Dividing a negative integer is undefined, and so is converting a float that does not fit.
_START = """\
#version 300 es
precision highp float;
precision highp int;
precision highp sampler2D;
precision highp isampler2D;
#define fetch(name, shift, at) texelFetch(name, ivec2((at) & ((1 << shift) - 1), (at) >> shift), 0)
float from_bits(int x) { return intBitsToFloat(x); }
int to_bits(float x) { return floatBitsToInt(x); }
int to_signed(float x) {
    return x != x ? 0 : x >= 2147483648.0 ? 2147483647 : int(max(x, -2147483648.0));
}
int to_unsigned(float x) { return x >= 4294967296.0 ? -1 : x > 0.0 ? int(uint(x)) : 0; }
int quotient(int a, int b) {
    int size = int(uint(a < 0 ? -a : a) / uint(b < 0 ? -b : b));
    return (a < 0) != (b < 0) ? -size : size;
}
int floor_quotient(int a, int b) { return a < 0 ? ~(~a / b) : a / b; }
int floor_rest(int a, int b) { return a - floor_quotient(a, b) * b; }
"""
RGBA = 4

_LARGE_SIZE = 64
"""A symbol's value at which no tail of a tile changes the word of a texel that a lane writes."""


def emit_glsl(module: ModuleOp) -> str:
    require(target_of(module).family == WEBGL, "GLSL needs a pipeline for the target webgl")
    require(TEXELS in module.attributes, "GLSL can't be emitted until assign-texels has run")
    channels = _channels(module)
    return print_shaders(module, _START, lambda k: _Printer(k, channels[k.symbol]).text())


def _writes_red(kernel: program.Kernel) -> bool:
    """Whether its result has one word to a texel, as it has unless `vectorize` made vectors.
    A result that fits in one texel is RGBA however it is written."""
    stores = [op for op in kernel.walk() if isinstance(op, loop.StoreOp)]
    large = all((shaped(op.target).size.constant or RGBA + 1) > RGBA for op in stores)
    return large and not any(op.lanes for op in stores)


def _channels(module: ModuleOp) -> dict[str, tuple[int, ...]]:
    """For each kernel, how many words a texel of each argument has: as many as its writer gave."""
    kernels, red, found = program.kernels_of(module), set[SSAValue](), dict[str, tuple[int, ...]]()
    for launch in (op for op in module.walk() if isinstance(op, simt.LaunchOp)):
        kernel, buffers = kernels[launch.callee_name], list(map(origin, launch.operands))
        if _writes_red(kernel):
            red.update(buffers[kernel.block.args.index(each)] for each in writes(kernel))
        own = tuple(1 if each in red else RGBA for each in buffers)
        agrees = found.setdefault(launch.callee_name, own) == own
        require(
            agrees,
            f"@{launch.callee_name} is launched on textures of one channel and on textures of four",
        )
    return {name: found.get(name, (RGBA,) * len(k.block.args)) for name, k in kernels.items()}


class _Printer(ShaderPrinter):
    language = "GLSL"
    words: ClassVar = {"round": "roundEven"} | {n: n for n in ("int", "uint", "float", "bool")}

    def __init__(self, kernel: simt.KernelOp, channels: Sequence[int]) -> None:
        super().__init__(kernel)
        self._channels = dict[SSAValue, int](zip(kernel.block.args, channels, strict=True))

    def text(self) -> str:
        """Argument n is `an`, with the logarithm of its width in `an_shift`."""
        kernel, written, declarations = self.kernel, writes(self.kernel), list[str]()
        require(len(written) == 1 and len(kernel.block_axes) <= 1, "it must write one texture")
        for number, value in enumerate(kernel.block.args):
            name = self.values[value] = self.name(f"a{number}")
            element = self.element_name(shaped(value).dtype)
            texel = self.vector_name(element, RGBA) if self._channels[value] == RGBA else element
            sampler = "uniform " + "i" * (element == "int") + "sampler2D"
            declarations.append(f"{f'out {texel}' if value in written else sampler} {name};")
            declarations.append(f"uniform int {self.name(f'{name}_shift')};")
            if value in written:
                self.line(f"{name} = {texel}(0);")
                for block, _ in kernel.block_axes:
                    self.define(
                        block, f"(int(gl_FragCoord.y) << {name}_shift) + int(gl_FragCoord.x)"
                    )
        if variables := kernel.variables():
            declarations.append(f"uniform int sizes[{len(variables)}];")
        for number, name in enumerate(variables):
            self.define(name, f"sizes[{number}]")
        self.variables |= {name: "0" for name, _ in kernel.thread_axes}
        self.block(kernel.block)
        return "\n".join([*declarations, "void main() {", *self.lines, "}"])

    def declaration(self, type: str, name: str, value: str, constant: bool) -> str:
        return f"{type} {name} = {value}"

    def vector_name(self, element: str, lanes: int) -> str:
        return f"{element[0] if element != 'float' else ''}vec{lanes}"

    def choice(self, condition: str, if_true: str, if_false: str) -> str:
        return f"{condition} ? {if_true} : {if_false}"

    def _texel(self, memory: SSAValue, number: Expr) -> str:
        name, at = self.values[memory], self.index(simplify(number, self.extents))
        type = self.vector_name(self.element_name(shaped(memory).dtype), RGBA)
        return self.shared(type, f"fetch({name}, {name}_shift, {at})")

    def element(self, memory: SSAValue, offset: Expr, may_be_outside: bool = False) -> str:
        channels = self._channels[memory]
        word = simplify(offset % channels, self.extents)
        part = f"[{self.index(word)}]" if word.constant is None else f".{'xyzw'[word.constant]}"
        return self._texel(memory, offset // channels) + part

    def load(self, op: loop.LoadOp) -> str:
        first = in_lane(op.offset, 0)
        uniform = LANE not in names_in(op.conditions) and not any(map(lanes_of, op.bound))
        whole = op.lanes == self._channels[op.source] == RGBA and op.offset.stride(LANE) == 1
        if not (uniform and whole and simplify(first % RGBA, self.extents) == 0):
            return super().load(op)
        self.bind(op, 0)
        texel, mask = self._texel(op.source, first // RGBA), self.mask(op.conditions, 0)
        fill = self.by_lane(
            op.result, lambda _: self.literal(op.fill_value, shaped(op.source).dtype)
        )
        return self.choice(self.predicate(mask), texel, fill) if mask else texel

    def statement(self, op: loop.StoreOp | simt.AllocOp | simt.BarrierOp) -> None:
        """A lane is the same word of the texel in every block, and at any large enough size."""
        if not isinstance(op, loop.StoreOp):
            raise Error(f"a fragment shader can't hold {describe(op)}")
        name, channels = self.values[op.target], self._channels[op.target]
        for lane in range(op.lanes or 1):
            if (mask := self.mask(op.conditions, lane)) == NEVER:
                continue
            offset = in_lane(op.offset, lane)
            sizes = {name: _LARGE_SIZE * is_symbol(name) for name in offset.names}
            word = offset.evaluate(sizes) % channels
            place = f"{name}.{'xyzw'[word]}" if channels > 1 else name
            write = f"{place} = {self.component(op.value, lane)};"
            self.line(f"if ({self.predicate(mask)}) {write}" if mask else write)
