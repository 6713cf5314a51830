"""How the LLVM IR for one vendor's GPUs differs from that for another's."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ....dialects.core.fragments import Factors
from ...descriptions.instructions import MatrixInstruction
from ...runtime.vendors import CUDA, ROCM
from .writer import Writer

Words = Sequence[str]


@dataclass(frozen=True)
class Intrinsics:
    convention: str
    """A kernel's calling convention."""
    attributes: str
    """A kernel's attributes. `{x}`, `{y}`, `{z}` and `{threads}` stand for its block's size."""
    block_id: str
    thread_id: str
    """The calls that give an i32, with `{dim}` for x, y or z."""
    barrier: tuple[str, ...]
    shuffle: Callable[[Writer, str, int], str]
    """Gives the i32 that the thread has whose number differs from this one's in some bits."""
    multiply: Callable[[Writer, MatrixInstruction, Words, Words, Words], list[str]]
    """Gives a thread's new sums, from its words of the two factors and its sums so far."""
    stack_space: int = 0
    """The address space of a thread's private memory."""
    prelude: str = ""


def _shuffle_on_nvidia(writer: Writer, word: str, xor: int) -> str:
    """All threads take part, and the last that may be read is number 31."""
    return writer.let(
        f"call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 {word}, i32 {xor}, i32 31)"
    )


def _shuffle_on_amd(writer: Writer, word: str, xor: int) -> str:
    """A swizzle needs no address, but stays within 32 threads. Its pattern has five bits each to
    `and`, to `or` and to `xor` the thread's number with."""
    if xor < 32:
        return writer.let(f"call i32 @llvm.amdgcn.ds.swizzle(i32 {word}, i32 {xor << 10 | 31})")
    low = writer.let("call i32 @llvm.amdgcn.mbcnt.lo(i32 -1, i32 0)")
    own = writer.let(f"call i32 @llvm.amdgcn.mbcnt.hi(i32 -1, i32 {low})")
    address = writer.let(f"shl i32 {writer.let(f'xor i32 {own}, {xor}')}, 2")
    return writer.let(f"call i32 @llvm.amdgcn.ds.bpermute(i32 {address}, i32 {word})")


def _sum_type(row: MatrixInstruction) -> str:
    return "i32" if row.factors is Factors.I8 else "float"


def _multiply_on_nvidia(
    writer: Writer, row: MatrixInstruction, lhs: Words, rhs: Words, sums: Words
) -> list[str]:
    type, words = (
        _sum_type(row),
        (writer.pure(f"bitcast i32 {x} to {row.operand}") for x in (*lhs, *rhs)),
    )
    operands = [*(f"{row.operand} {x}" for x in words), *(f"{type} {x}" for x in sums)]
    struct = f"{{{', '.join([type] * len(sums))}}}"
    result = writer.let(f"call {struct} @{row.intrinsic}({', '.join(operands)})")
    return [writer.let(f"extractvalue {struct} {result}, {i}") for i in range(len(sums))]


def _multiply_on_amd(
    writer: Writer, row: MatrixInstruction, lhs: Words, rhs: Words, sums: Words
) -> list[str]:
    """The three zeros ask for no broadcast and no permutation of the threads."""
    type, words = f"<{len(sums)} x {_sum_type(row)}>", f"<{len(lhs)} x i32>"
    a, b = (
        writer.pure(f"bitcast {words} {writer.assemble(x, 'i32')} to {row.operand}")
        for x in (lhs, rhs)
    )
    operands = (
        f"{row.operand} {a}, {row.operand} {b}, {type} {writer.assemble(sums, _sum_type(row))}"
    )
    result = writer.let(f"call {type} @{row.intrinsic}({operands}, i32 0, i32 0, i32 0)")
    return [writer.let(f"extractelement {type} {result}, i64 {i}") for i in range(len(sums))]


INTRINSICS = {
    CUDA: Intrinsics(
        "ptx_kernel",
        # Without the second, ptxas would rather spill a little than fit fewer blocks on a core.
        '"nvvm.reqntid"="{x},{y},{z}" "nvvm.minctasm"="1"',
        "@llvm.nvvm.read.ptx.sreg.ctaid.{dim}()",
        "@llvm.nvvm.read.ptx.sreg.tid.{dim}()",
        ("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",),
        _shuffle_on_nvidia,
        _multiply_on_nvidia,
    ),
    ROCM: Intrinsics(
        "amdgpu_kernel",
        '"amdgpu-flat-work-group-size"="{threads},{threads}" "uniform-work-group-size"="true"',
        "@llvm.amdgcn.workgroup.id.{dim}()",
        "@llvm.amdgcn.workitem.id.{dim}()",
        (
            'fence syncscope("workgroup") release',
            "call void @llvm.amdgcn.s.barrier()",
            'fence syncscope("workgroup") acquire',
        ),
        _shuffle_on_amd,
        _multiply_on_amd,
        stack_space=5,
        prelude="!llvm.module.flags = !{!0}\n"
        '!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}\n',
    ),
}
