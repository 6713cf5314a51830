"""Time a square matrix product in Stair and in CLBlast, on one OpenCL device, alternately.

Neither is tuned. Both take their operands from the host and bring the result back. CLBlast is a
system library, such as Debian's libclblast1.
"""

from __future__ import annotations

import argparse
import ctypes
import ctypes.util
from collections.abc import Sequence

import numpy as np

from ...dialects.core.dtypes import Array
from ...dialects.core.ops import require
from ...frontends.builder import GraphBuilder
from ...pipelines.compiler import compile
from ...targets.descriptions.catalogue import family_of
from ...targets.runtime.opencl_devices import Device, find_device, pyopencl
from ..arguments import exit_on_error, positive
from .compare import take_turns
from .engines import Feeds, Runner

_ROW_MAJOR, _NOT_TRANSPOSED = 101, 111


def open_clblast(device: Device, size: int) -> Runner:
    path = ctypes.util.find_library("clblast")
    require(path, "CLBlast is missing: install it, as Debian's libclblast1 does")
    sgemm, cl = ctypes.CDLL(path).CLBlastSgemm, pyopencl()
    number, pointer = ctypes.c_size_t, ctypes.c_void_p
    matrix = [pointer, number, number]  # a buffer, an offset, and the length of a row
    head = [*[ctypes.c_int] * 3, *[number] * 3, ctypes.c_float]
    sgemm.argtypes = [*head, *matrix, *matrix, ctypes.c_float, *matrix, pointer, pointer]
    queue = cl.CommandQueue(cl.Context([device.handle]))
    zeros, flags = np.zeros((size, size), np.float32), cl.mem_flags.COPY_HOST_PTR
    buffers = [cl.Buffer(queue.context, flags, hostbuf=zeros) for _ in range(3)]

    def run(feeds: Feeds) -> Array:
        for buffer, array in zip(buffers, feeds.values(), strict=False):
            cl.enqueue_copy(queue, buffer, array)
        a, b, c = ((buffer.int_ptr, 0, size) for buffer in buffers)
        layout, handle = (_ROW_MAJOR, _NOT_TRANSPOSED, _NOT_TRANSPOSED), pointer(queue.int_ptr)
        status = sgemm(*layout, size, size, size, 1, *a, *b, 0, *c, ctypes.byref(handle), None)
        require(status == 0, f"CLBlast failed with the status {status}")
        cl.enqueue_copy(queue, result := np.empty_like(zeros), buffers[2])
        return result

    return run


def _compare(target: str, size: int, rounds: int) -> None:
    require(family_of(target) == "opencl", f"{target} is not an OpenCL target")
    device, builder = find_device(target.partition(":")[2]), GraphBuilder()
    product = builder.input("a", (size, size)) @ builder.input("b", (size, size))
    model = compile(builder.build(product), target)
    runners: list[Runner] = [lambda feeds: model(**feeds), open_clblast(device, size)]
    a, b = np.random.default_rng(0).standard_normal((2, size, size), np.float32)
    feeds, exact = {"a": a, "b": b}, a.astype(np.float64) @ b
    errors = [np.abs(run(feeds) - exact).max() / np.abs(exact).max() for run in runners]
    seconds = take_turns(runners, feeds, rounds)
    print(f"{size} x {size} x {size} on {device}\n\n| | ms | GFLOP/s | Error |\n|---|---|---|---|")
    for name, time, error in zip(("Stair", "CLBlast"), np.median(seconds, 0), errors, strict=True):
        print(f"| {name} | {1e3 * time:.1f} | {2e-9 * size**3 / time:.0f} | {error:.0e} |")
    print(f"\nCLBlast's time over Stair's: {np.median(seconds[:, 1] / seconds[:, 0]):.2f}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", default="opencl")
    parser.add_argument("--size", type=positive, default=1024)
    parser.add_argument("--rounds", type=positive, default=12)
    args = parser.parse_args(arguments)
    exit_on_error("clblast", lambda: _compare(args.target, args.size, args.rounds))


if __name__ == "__main__":
    main()
