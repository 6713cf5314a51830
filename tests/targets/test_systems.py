"""The layer that holds what differs between systems, as far as any one of them can check it."""

import ctypes
import mmap
import os
import re
import struct
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import onnx
import pytest
from checks import onnx_model
from networks import winding_network

import stair
from stair.targets.descriptions.detection import find_target
from stair.targets.runtime import native
from stair.targets.runtime.native import Library, Processor, generate, host_processor
from stair.targets.runtime.system import coff, cores, processors
from stair.targets.runtime.system.systems import this_system
from stair.tools import cli

WINDOWS = Processor("x86_64-pc-windows-msvc", "x86-64", "")


def export(target, folder):
    stair.compile(winding_network(), target).save(saved := folder / "m.stair")
    cli.main(["export", str(saved), "-o", str(folder)])
    return folder


@pytest.mark.parametrize(
    ("triple", "architecture", "system"),
    [
        ("arm64-apple-darwin24.1.0", "aarch64", "macos"),
        ("arm64-apple-macosx12.0.0", "aarch64", "macos"),
        ("x86_64-pc-windows-msvc", "x86_64", "windows"),
        ("aarch64-conda-linux-gnu", "aarch64", "linux"),
    ],
)
def test_a_triple_names_its_architecture_and_system(triple, architecture, system):
    processor = Processor(triple, "generic", "")
    assert (processor.architecture, processor.system) == (architecture, system)


def test_a_name_without_a_system_is_for_this_one_or_for_linux():
    for name, architecture in (("cpu:x86-64-v2", "x86_64"), ("cpu:aarch64", "aarch64")):
        system = this_system().name if architecture in this_system().triples else "linux"
        assert find_target(name) == find_target(f"{name}-{system}")


def test_code_for_another_system_is_refused():
    other = "cpu:x86-64-v2-linux" if sys.platform == "win32" else "cpu:x86-64-v2-windows"
    model = stair.compile(onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }"), other)
    with pytest.raises(stair.Error, match="but this machine is"):
        model(np.ones(2, "f4"))


# A table of pointers, a constant that both objects define, zeroed data, and an imported function.
CALLER = """
@table = private constant [2 x ptr] [ptr @halve, ptr @given]
@calls = internal global i64 0
declare x86_64_sysvcc double @halve(double)
declare x86_64_sysvcc double @given(double)
define x86_64_sysvcc double @entry(i64 %which, double %x) {
  %before = atomicrmw add ptr @calls, i64 1 monotonic
  %at = getelementptr ptr, ptr @table, i64 %which
  %function = load ptr, ptr %at
  %y = call x86_64_sysvcc double %function(double %x)
  %z = call x86_64_sysvcc double @halve(double %y)
  %scaled = fmul double %z, 0.5
  %count = sitofp i64 %before to double
  %result = fadd double %scaled, %count
  ret double %result
}"""
CALLEE = """define x86_64_sysvcc double @halve(double %x) {
  %y = fmul double %x, 0.5
  ret double %y
}"""


@pytest.mark.linux
@pytest.mark.skipif(host_processor().architecture != "x86_64", reason="needs x86-64")
def test_objects_for_windows_are_linked_right():
    """With Linux's calling convention, the image runs here."""
    image = coff.link([generate(text, WINDOWS, "object") for text in (CALLER, CALLEE)], ["given"])
    memory = mmap.mmap(-1, len(image.data), prot=mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
    base = ctypes.addressof(ctypes.c_char.from_buffer(memory))
    given = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_double)(lambda x: -x)
    image.move_to(base)
    word = image.imports[coff.GIVEN]["given"]
    struct.pack_into("<Q", image.data, word, ctypes.cast(given, ctypes.c_void_p).value)
    memory[:] = image.data
    prototype = ctypes.CFUNCTYPE(ctypes.c_double, ctypes.c_int64, ctypes.c_double)
    entry = prototype(base + image.functions["entry"])
    assert (entry(0, 80), entry(1, 80), entry(0, 80)) == (10, -19, 12)
    starts = [
        x
        for x, *_ in struct.iter_unpack(
            "<3I", memory[image.unwind_table.start : image.unwind_table.stop]
        )
    ]
    assert starts == sorted(starts) and image.functions["entry"] in starts


def test_what_windows_lacks_is_named():
    with pytest.raises(stair.Error, match="calls given, halve, which Windows does not have"):
        coff.link([generate(CALLER, WINDOWS, "object")])
    on_arm = Processor("aarch64-pc-windows-msvc", "generic", "")
    with pytest.raises(stair.UnsupportedError, match="only for x86-64"):
        coff.link([generate("define void @f() { ret void }", on_arm, "object")])


def test_a_frame_of_many_pages_works_on_each_thread():
    """Windows grows a stack only if its pages are touched in order."""
    text = """define i64 @deep(i64 %x) {
      %frame = alloca [25000 x i64]
      store volatile i64 %x, ptr %frame
      %y = load volatile i64, ptr %frame
      ret i64 %y
    }"""
    library = Library([generate(text, host_processor(), "object")], ["deep"])
    deep = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_int64)(library.addresses["deep"])
    with ThreadPoolExecutor() as threads:
        assert (deep(3), threads.submit(deep, 4).result()) == (3, 4)


@pytest.mark.linux
def test_a_dll_needs_no_linker(program, tmp_path, monkeypatch):
    objdump = program("objdump", "binutils")
    monkeypatch.setenv("PATH", "")
    folder = export("cpu:x86-64-v3-windows", tmp_path)
    listing = subprocess.check_output([objdump, "-p", folder / "model.dll"], text=True)
    declared = re.findall(r"(model_\w+)\(", (folder / "model.h").read_text())
    assert re.findall(r"\[ *\d+\] (model_\w+)", listing) == sorted(declared)
    libraries = set(re.findall(r"DLL Name: (.*)", listing))
    assert libraries == {"kernel32.dll", "ntdll.dll", "ucrtbase.dll"} and "CreateThread" in listing


LIB_SYSTEM = """aligned_alloc bzero calloc fclose fgetc fopen fread free memcpy memmove memset
    pthread_cond_broadcast pthread_cond_init pthread_cond_wait pthread_create pthread_join
    pthread_mutex_init pthread_mutex_lock pthread_mutex_unlock sched_yield sysctlbyname
    timespec_get"""
"""All are in macOS 10.15 and later."""


def mach_o_commands(data):
    at, commands = 32, {}
    for _ in range(struct.unpack_from("<I", data, 16)[0]):
        kind, size = struct.unpack_from("<II", data, at)
        commands[kind], at = data[at + 8 : at + size], at + size
    return commands


def test_a_library_for_macos(lld, tmp_path):
    folder = export("cpu:aarch64-i8mm-macos", tmp_path)
    code, library = ((folder / name).read_bytes() for name in ("model.o", "libmodel.dylib"))
    assert code[:8] == library[:8] == bytes.fromhex("cffaedfe 0c000001")  # Mach-O for arm64
    first, count, strings, _ = struct.unpack("<4I", mach_o_commands(code)[0x2])
    symbols = {
        code[strings + name :].partition(b"\0")[0].decode(): kind
        for name, kind in struct.iter_unpack("<IB11x", code[first : first + 16 * count])
    }
    imported, exported = ({x for x in symbols if symbols[x] == kind} for kind in (0x1, 0xF))
    assert {"_sysctlbyname"} < imported <= {f"_{name}" for name in LIB_SYSTEM.split()}
    assert exported == {
        f"_{x}" for x in re.findall(r"(model_\w+)\(", (folder / "model.h").read_text())
    }
    assert b"hw.optional.arm.FEAT_I8MM\0" in code and b"hw.perflevel0.physicalcpu\0" in code
    assert bytes.fromhex("3f2003d5") in code  # the instruction `yield`
    own_name, dependency, signature = map(mach_o_commands(library).get, (0xD, 0xC, 0x1D))
    assert b"@rpath/libmodel.dylib" in own_name and b"libSystem.B.dylib" in dependency and signature


def test_an_apple_processor_is_described_by_sysctl(monkeypatch):
    m1_pro = {
        "hw.perflevel0.physicalcpu": 8,
        "hw.perflevel0.l1dcachesize": 128 << 10,
        "hw.perflevel0.l2cachesize": 12 << 20,
        "hw.perflevel0.cpusperl2": 4,
        **{f"hw.optional.arm.FEAT_{name}": 1 for name in ("LSE", "FP16", "DotProd")},
    }
    for module in (cores, processors):
        monkeypatch.setattr(module, "sysctl", lambda name: m1_pro.get(name, 0))
        monkeypatch.setattr(module, "sys", SimpleNamespace(platform="darwin"))
    assert cores.physical_cores() == 8
    assert processors.data_caches() == processors.Caches(128 << 10, 3 << 20)
    features = native.host_processor.__wrapped__().features
    assert {
        "lse",
        "fullfp16",
        "dotprod",
    } <= features and "i8mm" not in processors.reported_features()


def test_an_arm_processors_features_on_linux_come_from_the_kernel(monkeypatch):
    def getauxval(entry):  # as on a Neoverse N1, with atomics, half floats and dot products
        return {16: 0x10119FFF, 26: 0}[entry]

    monkeypatch.setattr(processors, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(processors.platform, "machine", lambda: "aarch64")
    monkeypatch.setattr(processors.ctypes, "CDLL", lambda _: SimpleNamespace(getauxval=getauxval))
    assert processors.reported_features() == ["lse", "fullfp16", "dotprod"]


def test_the_caches_on_windows_are_those_of_the_first_core():
    def cache(mask, level, size, kind):
        return struct.pack("<QI4xBBHII4x", mask, 2, level, 8, 64, size, kind)

    core = struct.pack("<QI20x", 3, 0)
    fast = cache(3, 1, 32768, 1) + cache(3, 1, 49152, 2) + cache(3, 2, 1 << 21, 0)
    slow = cache(4, 1, 32768, 2) + cache(4, 2, 1 << 22, 0)
    assert processors.windows_caches(core + fast + slow) == processors.Caches(49152, 1 << 21)
    assert processors.windows_caches(b"") == processors.Caches(0, 0)


def test_commands_print_any_script_whatever_the_code_page(tmp_path):
    model, path = (
        onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }"),
        tmp_path / "模型 é.onnx",
    )
    model.graph.output[0].name = model.graph.node[0].output[0] = "出力"
    onnx.save(model, path)

    def printed(tool, *arguments, given=None):
        code = f"from stair.tools.{tool} import main; main()"
        environment = os.environ | {"PYTHONIOENCODING": "cp437"}
        command = [sys.executable, "-c", code, *arguments]
        done = subprocess.run(command, env=environment, input=given, capture_output=True)
        return (done.stdout + done.stderr).decode()

    assert "output 出力" in printed("cli", "run", path)
    assert "模型 é.onnx.missing" in printed("cli", "run", f"{path}.missing")
    text = printed("opt", path)
    assert printed("opt", given=text.encode()) == text and "stair.main" in text
