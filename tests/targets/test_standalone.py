"""The exported C library, built and run as its users would."""

import ctypes
import subprocess

import numpy as np
import onnx
import pytest
from checks import assert_same, feeds_for, onnx_model
from exported import shared_library
from machines import assert_threads_respect_limits
from networks import small_network, winding_network

import stair
from stair.tools import cli

STRICT = ["-std=c99", "-Wall", "-Wextra", "-Werror"]


def export(source, folder, target="cpu", name="model"):
    stair.compile(source, target).save(saved := folder.with_suffix(".stair"))
    cli.main(["export", str(saved), "-o", str(folder), "--name", name])
    return folder


def run_example(folder, command, feeds, expected):
    for name, array in feeds.items():
        array.tofile(folder / name)
    subprocess.run([*command, "model.weights", *feeds, *expected], cwd=folder, check=True)
    return {
        name: np.fromfile(folder / name, a.dtype).reshape(a.shape) for name, a in expected.items()
    }


@pytest.mark.parametrize("network", [small_network, winding_network])
@pytest.mark.parametrize("target", ["cpu", "cpu:x86-64-v2", "cpu:aarch64"])
@pytest.mark.sweep(8)
def test_the_example(program, lld, network, target, tmp_path):
    folder, module = export(network(), tmp_path / "my model", target), stair.read(network())
    compiler, runner = [program("cc", "gcc")], []
    if target == "cpu:aarch64":
        compiler = [program("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"), "-static"]
        runner = [program("qemu-aarch64", "qemu-user")]
    subprocess.run(
        [*compiler, *STRICT, "main.c", "model.o", "-lm", "-lpthread"], cwd=folder, check=True
    )
    feeds = feeds_for(module, n=5, k=4)
    expected = stair.interpret(module, feeds)
    assert_same(run_example(folder, [*runner, "./a.out"], feeds, expected), expected)


@pytest.mark.parametrize(("extension", "instruction"), [("dotprod", "sdot"), ("i8mm", "usdot")])
def test_arms_dot_products_are_exact(program, lld, extension, instruction, tmp_path):
    random, target = np.random.default_rng(0), f"cpu:aarch64-{extension}"
    model = onnx_model(
        "(uint8[13,67] x) => (int32[] y) { y = MatMulInteger(x, w, z, zeros) }",
        w=random.choice([-128, 127, 3], (67, 35)).astype("i1"),
        z=np.uint8(201),
        zeros=random.integers(-128, 128, 35).astype("i1"),
    )
    source = stair.read(model)
    assert f"\t{instruction}\t" in stair.compile(source, target).source("asm")
    folder = export(source, tmp_path / "model", target)
    compiler = [program("aarch64-linux-gnu-gcc", "gcc-aarch64-linux-gnu"), "-static"]
    subprocess.run([*compiler, "main.c", "model.o", "-lm", "-lpthread"], cwd=folder, check=True)
    feeds = {"x": random.choice([0, 255, 77], (13, 67)).astype("u1")}
    expected, command = stair.interpret(source, feeds), [program("qemu-aarch64", "qemu-user")]
    assert_same(run_example(folder, [*command, "./a.out"], feeds, expected), expected)


TWO = r"""
#include <stdio.h>
#include "a/model.h"
#include "b/model.h"
int main(void) {
    first *p; second *q; float x[2] = {-1, 2}, y[2], z[2];
    const void *in[] = {x}, *middle[] = {y}; void *out[] = {y}, *last[] = {z};
    if (first_create("b/model.weights", 1, &p) != STAIR_BAD_WEIGHTS || p) return 1;
    for (int i = 0; i < 200; i++) {
        if (first_create("a/model.weights", 4, &p)) return 2;
        if (second_create("b/model.weights", 2, &q)) return 2;
        if (first_run(p, in, out) || second_run(q, middle, last)) return 3;
        if (!i) printf("%g %g %s\n", z[0], z[1], first_input(p, 0)->name);
        first_destroy(p), second_destroy(q);
    }
    return 0;
}"""


@pytest.mark.linux
def test_two_models_link_into_one_program_and_leak_nothing(program, tmp_path):
    name = '*/ "é" \\'
    for folder, prefix, factor in (("a", "first", 2), ("b", "second", 5)):
        builder = stair.GraphBuilder()
        export(
            builder.build(builder.input(name, [2]) * np.array([factor, 1], "f4")),
            tmp_path / folder,
            name=prefix,
        )
    (tmp_path / "two.c").write_text(TWO)
    command = [
        program("cc", "gcc"),
        *STRICT,
        "-fsanitize=leak",
        "two.c",
        "a/model.o",
        "b/model.o",
        "-lpthread",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.check_output("./a.out", cwd=tmp_path, text=True) == f"-10 2 {name}\n"


def test_the_shared_library_reports_what_is_wrong(linker, tmp_path):
    folder = export(winding_network(), tmp_path / "模型 é")
    library, instance = shared_library(folder), ctypes.c_void_p()
    library.model_error.restype = library.model_size_name.restype = ctypes.c_char_p
    assert library.model_create(b"missing", 1, ctypes.byref(instance)) == 1
    assert b"weights" in library.model_error(None)
    assert library.model_create(bytes(folder / "model.weights"), -1, ctypes.byref(instance)) == 3
    assert library.model_create(bytes(folder / "model.weights"), 2, ctypes.byref(instance)) == 0
    assert [library.model_size_name(i) for i in (0, 1, 2, -1)] == [b"k", b"n", None, None]
    for sizes, status, words in [
        ((1, 3), 3, b"broadcast"),
        ((-1, 5), 3, b"size k"),
        ((1, 5), 0, b""),
    ]:
        assert library.model_set_sizes(instance, (ctypes.c_int64 * 2)(*sizes)) == status
        assert words in library.model_error(instance)
    arrays = np.ones((5, 8), "f4"), np.array([5]), np.empty((5, 8), "f4")
    x, ids, sums = (array.ctypes.data for array in arrays)
    pointers = ctypes.c_void_p * 2
    assert library.model_run(instance, pointers(x, ids), pointers(None, sums)) == 4
    assert b"out of range" in library.model_error(instance)
    library.model_destroy(instance)


def test_a_bad_name_writes_nothing(tmp_path):
    onnx.save(onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path / "m.onnx")
    with pytest.raises(SystemExit, match="prefix"):
        cli.main(["export", str(tmp_path / "m.onnx"), "-o", str(tmp_path / "out"), "--name", "a-b"])
    assert not (tmp_path / "out").exists()


def test_damaged_weights_are_refused(linker, tmp_path):
    folder = export(winding_network(), tmp_path / "m")
    library, instance = shared_library(folder), ctypes.c_void_p()
    data = (folder / "model.weights").read_bytes()
    flipped = [data[:i] + bytes([data[i] ^ 128]) + data[i + 1 :] for i in range(0, len(data), 7)]
    swapped = data[:128] + data[132:136] + data[128:132] + data[136:]
    for damaged in (*flipped, swapped, data + b"\0"):
        (tmp_path / "bad").write_bytes(damaged)
        assert library.model_create(bytes(tmp_path / "bad"), 1, ctypes.byref(instance)) == 1


def test_weights_from_memory_are_checked_alike(linker, tmp_path):
    folder = export(winding_network(), tmp_path / "m")
    library, instance = shared_library(folder), ctypes.c_void_p()
    data = (folder / "model.weights").read_bytes()
    for given, status in ((data[:-1] + b"\xff", 1), (data[:-1], 1), (None, 1), (data, 0)):
        size = ctypes.c_int64(len(given or data))
        assert library.model_create_from_memory(given, size, 0, ctypes.byref(instance)) == status
    library.model_destroy(instance)


def test_an_arena_whose_size_overflows(linker, tmp_path):
    builder = stair.GraphBuilder()
    x = builder.input("x", ["n"])
    square = (x.reshape([-1, 1]) * x).reshape([-1])
    huge = (square.reshape([-1, 1]) * square).apply("exp")
    folder = export(builder.build((huge @ huge).sum()), tmp_path / "m")
    library, instance = shared_library(folder), ctypes.c_void_p()
    assert library.model_create(bytes(folder / "model.weights"), 1, ctypes.byref(instance)) == 0
    arrays = np.zeros(65536, "f4"), np.zeros((), "f4")
    pointers = [(ctypes.c_void_p * 1)(array.ctypes.data) for array in arrays]
    for size, status in ((32768, 2), (65536, 2), (2, 0)):
        refused = library.model_set_sizes(instance, ctypes.byref(ctypes.c_int64(size)))
        assert library.model_run(instance, *pointers) == (refused or status)
    assert arrays[1] == 64
    library.model_destroy(instance)


SERVICE = r"""
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include "model.h"

static long held(void) { struct mallinfo2 m = mallinfo2(); return (m.uordblks + m.hblkhd) >> 20; }

int main(void) {
    static char file[9 << 20];
    static float x[4096 * 512], y[4096];
    const void *in[] = {x}; void *out[] = {y};
    int64_t bytes = fread(file, 1, sizeof file, fopen("model.weights", "rb")), many = 4096, one = 1;
    model *each[4], *none;
    x[0] = 1;
    for (int round = 0; round < 2; round++) {
        if (model_create_from_memory(file, bytes, 1, &each[0])) return 1;
        long first = held();
        for (int i = 1; i < 4; i++) if (model_create("model.weights", 1, &each[i])) return 2;
        file[bytes / 2] ^= 1;
        if (model_create_from_memory(file, bytes, 1, &none) != STAIR_BAD_WEIGHTS) return 3;
        file[bytes / 2] ^= 1;
        if (model_create_from_memory(file, bytes - 1, 1, &none) != STAIR_BAD_WEIGHTS) return 3;
        if (held() != first || first < 8) return 4;
        model_destroy(each[0]);
        if (model_set_sizes(each[3], &many) || model_run(each[3], in, out)) return 5;
        if (held() < first + 32) return 6;
        model_release_memory(each[3]);
        if (held() != first) return 7;
        if (model_set_sizes(each[3], &one) || model_run(each[3], in, out)) return 8;
        printf("%g ", y[0]);
        for (int i = 1; i < 4; i++) model_destroy(each[i]);
        if (held()) return 9;
    }
    return 0;
}"""


def built(program, folder, source, *options):
    (folder / "test.c").write_text(source)
    command = [program("cc", "gcc"), "test.c", "model.o", "-lm", "-lpthread", *options]
    subprocess.run(command, cwd=folder, check=True)
    return folder / "a.out"


@pytest.mark.linux
def test_instances_share_their_weights_and_give_back_their_memory(program, tmp_path):
    weights = np.random.default_rng(0).random((512, 4096), np.float32)
    graph = "(float[n,512] x) => (float[] y) { p = MatMul(x, w)  y = ReduceMax(p, last) }"
    folder = export(onnx_model(graph, w=weights, last=np.array([1])), tmp_path / "m")
    printed = subprocess.check_output(built(program, folder, SERVICE), cwd=folder, text=True)
    assert printed.split() == [f"{weights[0].max():g}"] * 2


PRETENDING = r"""
#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include "model.h"

static int threads = 1, processors;
FILE *__real_fopen(const char *, const char *);
FILE *__wrap_fopen(const char *path, const char *mode) { return __real_fopen(path + (*path == '/'), mode); }
int __wrap_pthread_create(void) { return threads++; }
int __wrap_sched_getaffinity(int process, size_t size, cpu_set_t *set) {
    for (int i = 0; i < processors; i++) CPU_SET(60 + i, set);
    return 0;
}
int main(int count, char **arguments) {
    model *instance;
    processors = atoi(arguments[1]);
    return model_create("model.weights", 0, &instance) || !printf("%d", threads);
}"""  # noqa: E501


@pytest.mark.linux
def test_the_default_threads_respect_the_mask_the_cores_and_the_quota(program, tmp_path):
    folder = export(onnx_model("(float[2] x) => (float[2] y) { y = Relu(x) }"), tmp_path / "m")
    wrapping = "-Wl,--wrap=fopen,--wrap=pthread_create,--wrap=sched_getaffinity"
    command = built(program, folder, PRETENDING, wrapping)

    def threads(processors):
        return int(subprocess.check_output([command, str(processors)], cwd=folder))

    assert threads(0) == 1
    assert_threads_respect_limits(threads, folder)


@pytest.mark.parametrize(
    ("target", "compiler", "emulator", "older", "newer"),
    [
        ("cpu:x86-64-v3", "cc", "qemu-x86_64", ["core2duo", "IvyBridge", "max,-xsave"], "max"),
        ("cpu:aarch64-i8mm", "aarch64-linux-gnu-gcc", "qemu-aarch64", ["neoverse-n1"], "max"),
    ],
)
@pytest.mark.linux
def test_an_older_processor_gets_an_error(
    program, lld, target, compiler, emulator, older, newer, tmp_path
):
    model = onnx_model("(float[64] x) => (float[64] y) { y = Exp(x) }")
    folder = export(model, tmp_path / "m", target)
    command = [program(compiler, "gcc"), "-static", "main.c", "model.o", "-lm", "-lpthread"]
    subprocess.run(command, cwd=folder, check=True)
    np.ones(64, "f4").tofile(folder / "x")

    def run(processor):
        command = [program(emulator, "qemu-user"), "-cpu", processor, "a.out", "model.weights"]
        return subprocess.run([*command, "x", "y"], cwd=folder, capture_output=True, text=True)

    for done in map(run, older):
        assert done.returncode == 1 and "this processor lacks instructions" in done.stderr
    assert run(newer).returncode == 0


def test_the_header_lists_the_tensors_and_export_says_whom_it_is_for(linker, tmp_path, capsys):
    header = (export(winding_network(), tmp_path / "m") / "model.h").read_text()
    assert ' * Input 0: "x", float32["n", 8]' in header and ' * Size 1: "n"' in header
    assert "for this machine's processor" in capsys.readouterr().out
    export(winding_network(), tmp_path / "portable", "cpu:x86-64-v2")
    assert "for this machine's processor" not in capsys.readouterr().out
