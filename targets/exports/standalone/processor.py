"""The library's test of whether the processor has the instructions that its code may use."""

from __future__ import annotations

from collections.abc import Iterator

from ...runtime.cpu import needed_features
from ...runtime.native import Processor
from ...runtime.system.processors import APPLE_FEATURES, HWCAPS
from ...runtime.system.systems import MACOS

_EAX, _EBX, _ECX, _EDX = range(4)

_CPUID = {
    (1, 0, _ECX): {
        "sse3": 0,
        "ssse3": 9,
        "fma": 12,
        "sse4.1": 19,
        "sse4.2": 20,
        "movbe": 22,
        "popcnt": 23,
        "avx": 28,
        "f16c": 29,
    },
    (7, 0, _EBX): {
        "bmi": 3,
        "avx2": 5,
        "bmi2": 8,
        "avx512f": 16,
        "avx512dq": 17,
        "adx": 19,
        "avx512ifma": 21,
        "avx512cd": 28,
        "avx512bw": 30,
        "avx512vl": 31,
    },
    (7, 0, _ECX): {
        "avx512vbmi": 1,
        "avx512vbmi2": 6,
        "gfni": 8,
        "avx512vnni": 11,
        "avx512bitalg": 12,
        "avx512vpopcntdq": 14,
    },
    (7, 0, _EDX): {"avx512fp16": 23},
    (7, 1, _EAX): {"avxvnni": 4, "avx512bf16": 5, "avxifma": 23},
    (7, 1, _EDX): {"avxvnniint8": 4, "avxneconvert": 5, "avxvnniint16": 10, "egpr": 21},
    (0x80000001, 0, _ECX): {"lzcnt": 5, "sse4a": 6},
}
"""For a leaf, a subleaf and a register of `cpuid`, the bit of each feature that LLVM may use."""

_SAVED_STATE = {"avx": 0b110, "avx512f": 0b1110_0110}
"""The bits of XCR0 by which the operating system says that it saves these features' registers."""

# llvmlite has no assembler, so this function is machine code, with one convention on all systems:
#     push rbx;  r8, eax, ecx = rdx, edi, esi;  cpuid;  [r8] = eax, ebx, ecx, edx;  pop rbx;  ret
_CPUID_CODE = bytes.fromhex("53 4989d0 89f8 89f1 0fa2 418900 41895804 41894808 4189500c 5b c3")

_X86_FUNCTIONS = """
define internal x86_64_sysvcc void @cpuid(i32 %leaf, i32 %subleaf, ptr %registers) naked noinline
    prologue [{length} x i8] c"{code}" {{
  unreachable
}}

; A leaf past the last one of its range gives some other leaf's bits.
define internal i1 @has_cpuid_bits(i32 %leaf, i32 %subleaf, i32 %register, i32 %wanted) #0 {{
  %registers = alloca [4 x i32]
  %range = and i32 %leaf, -2147483648
  call x86_64_sysvcc void @cpuid(i32 %range, i32 0, ptr %registers)
  %last = load i32, ptr %registers
  call x86_64_sysvcc void @cpuid(i32 %leaf, i32 %subleaf, ptr %registers)
  %at = getelementptr i32, ptr %registers, i32 %register
  %bits = load i32, ptr %at
  %found = and i32 %bits, %wanted
  %all = icmp eq i32 %found, %wanted
  %exists = icmp ule i32 %leaf, %last
  %has = and i1 %all, %exists
  ret i1 %has
}}

define internal i1 @saves_state(i64 %wanted) #0 {{
  %bits = call i64 @llvm.x86.xgetbv(i32 0)
  %found = and i64 %bits, %wanted
  %all = icmp eq i64 %found, %wanted
  ret i1 %all
}}

attributes #0 = {{ "target-cpu"="x86-64" "target-features"="+xsave" }}
""".format(length=len(_CPUID_CODE), code="".join(f"\\{byte:02x}" for byte in _CPUID_CODE))

_ARM_FUNCTIONS = """
declare i64 @getauxval(i64)

define internal i1 @has_capabilities(i64 %entry, i64 %wanted) #0 {
  %bits = call i64 @getauxval(i64 %entry)
  %found = and i64 %bits, %wanted
  %all = icmp eq i64 %found, %wanted
  ret i1 %all
}

attributes #0 = { "target-cpu"="generic" "target-features"="+neon" }
"""

_APPLE_FUNCTIONS = """
define internal i1 @has_feature(ptr %name) #0 {
  %value = call i64 @system.sysctl(ptr %name)
  %has = icmp ne i64 %value, 0
  ret i1 %has
}

attributes #0 = { "target-cpu"="generic" "target-features"="+neon" }
""" + "".join(
    f'@feature.{feature} = private constant [{len(name) + 1} x i8] c"{name}\\00"\n'
    for feature, name in APPLE_FEATURES.items()
)

_HAS_XGETBV = 1 << 27


def processor_test(processor: Processor) -> str:
    """`@suits_processor`, and the attributes `#0` for code that any such processor can run."""
    functions = {"x86_64": _X86_FUNCTIONS, "aarch64": _ARM_FUNCTIONS}
    if processor.system == MACOS.name:
        functions["aarch64"] = _APPLE_FUNCTIONS
    lines = [functions.get(processor.architecture, "attributes #0 = { nounwind }")]
    lines.append("define internal i1 @suits_processor() #0 {")
    for number, test in enumerate(_tests(processor)):
        lines += [
            f"  %has{number} = call i1 {test}",
            f"  br i1 %has{number}, label %after{number}, label %lacks",
            f"after{number}:",
        ]
    return "\n".join([*lines, "  ret i1 true", "lacks:", "  ret i1 false", "}", ""])


def _tests(processor: Processor) -> Iterator[str]:
    needed = needed_features(processor)

    def mask(bits: dict[str, int]) -> int:
        return sum(1 << bit for name, bit in bits.items() if name in needed)

    if processor.architecture == "aarch64" and processor.system == MACOS.name:
        yield from (f"@has_feature(ptr @feature.{x})" for x in APPLE_FEATURES if x in needed)
    elif processor.architecture == "aarch64":
        for entry, bits in HWCAPS.items():
            if mask(bits):
                yield f"@has_capabilities(i64 {entry}, i64 {mask(bits)})"
    if processor.architecture == "x86_64":
        for (leaf, subleaf, register), bits in _CPUID.items():
            if mask(bits):
                where = f"i32 {leaf}, i32 {subleaf}, i32 {register}"
                yield f"@has_cpuid_bits({where}, i32 {mask(bits)})"
        if state := max((bits for name, bits in _SAVED_STATE.items() if name in needed), default=0):
            yield f"@has_cpuid_bits(i32 1, i32 0, i32 {_ECX}, i32 {_HAS_XGETBV})"
            yield f"@saves_state(i64 {state})"
