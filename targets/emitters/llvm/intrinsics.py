"""How the LLVM IR for one vendor's GPUs differs from that for another's."""

from __future__ import annotations

from dataclasses import dataclass

from ...runtime.vendors import CUDA, ROCM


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
    stack_space: int = 0
    """The address space of a thread's private memory."""
    prelude: str = ""


INTRINSICS = {
    CUDA: Intrinsics(
        "ptx_kernel",
        # Without the second, ptxas would rather spill a little than fit fewer blocks on a core.
        '"nvvm.reqntid"="{x},{y},{z}" "nvvm.minctasm"="1"',
        "@llvm.nvvm.read.ptx.sreg.ctaid.{dim}()",
        "@llvm.nvvm.read.ptx.sreg.tid.{dim}()",
        ("call void @llvm.nvvm.barrier.cta.sync.aligned.all(i32 0)",),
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
        stack_space=5,
        prelude="!llvm.module.flags = !{!0}\n"
        '!0 = !{i32 1, !"amdhsa_code_object_version", i32 500}\n',
    ),
}
