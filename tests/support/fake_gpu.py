"""Running a GPU's code on the host: the emitter's output with other intrinsics, and a fake driver."""

# ruff: noqa: E501

import re
import subprocess
from dataclasses import replace
from pathlib import Path

from checks import lowered

import stair
from stair.targets.descriptions.attribute import target_of
from stair.targets.emitters.backends import build_program
from stair.targets.emitters.llvm.gpu import emit_kernels
from stair.targets.emitters.llvm.intrinsics import INTRINSICS
from stair.targets.exports.writing import export
from stair.targets.runtime.native import generate, host_processor

HOST = {
    "convention": "",
    "attributes": "",
    "block_id": "@id_block_{dim}()",
    "thread_id": "@id_thread_{dim}()",
    "barrier": ("call void @wait_for_block()",),
    "stack_space": 0,
    "prelude": "declare void @wait_for_block()\ndeclare void @in_subgroup(ptr, ptr, i32)\n"
    + "".join(
        f"declare i32 @id_{level}_{dim}()\n" for level in ("block", "thread") for dim in "xyz"
    ),
}
"""What replaces a vendor's intrinsics. Its calls for subgroups stay, and are emulated by name."""


def _emulate_subgroups(text, size):
    """Define each of the vendor's intrinsics, to hand its operands to fake_subgroups.c as words."""
    pattern = r"call ([^@\n]+) @llvm\.((?:nvvm|amdgcn)\.[\w.]+)\((.*)\)"
    calls = {name: (result, operands) for result, name, operands in re.findall(pattern, text)}
    for name, (result, operands) in calls.items():
        types = [each.rpartition(" ")[0] for each in operands.split(", ")]
        struct = f"<{{{', '.join(types)}}}>"
        stores = "".join(
            f"%p{i} = getelementptr {struct}, ptr %words, i32 0, i32 {i}\nstore {type} %a{i}, ptr %p{i}, align 4\n"
            for i, type in enumerate(types)
        )
        text = text.replace(f"@llvm.{name}(", f"@fake.{name}(") + (
            f'@name.{name} = internal constant [{len(name) + 1} x i8] c"{name}\\00"\n'
            f"define internal {result} @fake.{name}({', '.join(f'{t} %a{i}' for i, t in enumerate(types))}) {{\n"
            f"%words = alloca [16 x i32]\n{stores}"
            f"call void @in_subgroup(ptr @name.{name}, ptr %words, i32 {size})\n"
            f"%result = load {result}, ptr %words, align 4\nret {result} %result\n}}\n"
        )
    return text


# LLVM calls this to round to bfloat16, and older C libraries lack it.
ROUND_TO_BFLOAT = """
define bfloat @__truncsfbf2(float %x) {
%bits = bitcast float %x to i32
%high = lshr i32 %bits, 16
%odd = and i32 %high, 1
%bias = add i32 %odd, 32767
%sum = add i32 %bits, %bias
%rounded = lshr i32 %sum, 16
%is_nan = fcmp uno float %x, %x
%word = select i1 %is_nan, i32 32767, i32 %rounded
%short = trunc i32 %word to i16
%y = bitcast i16 %short to bfloat
ret bfloat %y
}
"""


def _host():
    """The instructions of x86 that round to bfloat16 flush subnormal numbers, unlike a GPU's."""
    host = host_processor()
    return replace(
        host, feature_text=re.sub(r"\+(avx512bf16|avxneconvert)", r"-\1", host.feature_text)
    )


def build_driver(folder):
    """A folder for LD_LIBRARY_PATH, in which the real bindings find the fake driver."""
    sources = [
        Path(__file__).with_name(name)
        for name in ("fake_gpu.c", "fake_threads.c", "fake_subgroups.c")
    ]
    cuda, hip = folder / "libcuda.so.1", folder / "libamdhip64.so"
    # HIP's library only leads to the other. With their names, both may also be loaded by hand.
    for library, inputs in [(cuda, sources), (hip, ["-Wl,--no-as-needed", cuda])]:
        command = ["cc", "-O1", "-w", "-shared", "-fPIC", f"-Wl,-soname,{library.name}", *inputs]
        subprocess.run([*command, "-o", library], check=True)
    return folder


def _caller(name, parameters):
    """Takes a launch's table of parameters apart, as a driver does, and tells their number."""
    types = [
        "i64" if each.startswith("i64") else "ptr addrspace(1)"
        for each in parameters.split(", ")
        if each
    ]
    loads = "".join(
        f"%a{i} = getelementptr ptr, ptr %table, i64 {i}\n%b{i} = load ptr, ptr %a{i}\n%c{i} = load {type}, ptr %b{i}\n"
        for i, type in enumerate(types)
    )
    arguments = ", ".join(f"{type} %c{i}" for i, type in enumerate(types))
    count = f"@{name}.count = constant i32 {len(types)}\n"
    return f"{count}define void @{name}.call(ptr %table) {{\n{loads}call void @{name}({arguments})\nret void\n}}\n"


def host_code(module, folder, driver):
    """What the fake driver takes in place of a lowered module's code: the path of a library."""
    target = target_of(module)
    text = emit_kernels(module, replace(INTRINSICS[target.family], **HOST)).text()
    text = _emulate_subgroups(text, 64 if re.fullmatch("gfx...", target.cpu) else 32)
    text += "".join(
        _caller(*found) for found in re.findall(r"define void @(\w+)\((.*)\) nounwind", text)
    )
    (folder / "host.o").write_bytes(generate(text + ROUND_TO_BFLOAT, _host(), "object"))
    subprocess.run(
        ["cc", "-shared", folder / "host.o", driver / "libcuda.so.1", "-o", folder / "host.so"],
        check=True,
    )
    return bytes(folder / "host.so")


def export_for_host(source, target, folder, driver):
    """Export as usual, and then replace the device's code."""
    module = lowered(source, stair.pipeline(target))
    export([build_program(module)], folder)
    code = folder / ("model.ptx" if "cuda" in target else "model.hsaco")
    code.write_bytes(host_code(module, folder, driver))
