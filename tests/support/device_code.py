"""Checking a GPU's code without a GPU: by the vendors' tools, and over the fake driver."""

import io
import os
import pickle
import re
import subprocess
import sys

import fake_gpu
import msgpack
from elftools.elf.elffile import ELFFile

from stair.targets.emitters.backends import build_program
from stair.targets.exports.writing import export
from stair.targets.runtime.model import program_of

_RUN = """
import pathlib, pickle, sys, stair
for folder in map(pathlib.Path, sys.argv[1:]):
    outputs = stair.load(folder).run(pickle.loads((folder / "feeds").read_bytes()))
    (folder / "outputs").write_bytes(pickle.dumps(outputs))
"""


def run_on_fake_driver(jobs, program, folder):
    """The outputs for each pair of a lowered module and its feeds, from another process."""
    program("cc", "gcc")
    driver, folders = fake_gpu.build_driver(folder), [folder / str(n) for n in range(len(jobs))]
    for own, (module, feeds) in zip(folders, jobs, strict=True):
        export([build_program(module)], own)
        (code,) = (*own.glob("model.ptx"), *own.glob("model.hsaco"))
        code.write_bytes(fake_gpu.host_code(module, own, driver))
        (own / "feeds").write_bytes(pickle.dumps(feeds))
    environment = {**os.environ, "LD_LIBRARY_PATH": str(driver)}
    subprocess.run([sys.executable, "-c", _RUN, *folders], env=environment, check=True)
    return [pickle.loads((own / "outputs").read_bytes()) for own in folders]


def assert_assembles(model, program, folder):
    """`ptxas` takes the code, or the linker has. No kernel spills or uses its stack."""
    compiled = program_of(model)
    if compiled.processor.architecture == "amdgcn":
        note = next(ELFFile(io.BytesIO(compiled.code)).get_section_by_name(".note").iter_notes())
        for kernel in msgpack.unpackb(note["n_descdata"])["amdhsa.kernels"]:
            assert kernel[".private_segment_fixed_size"] == kernel[".vgpr_spill_count"] == 0
        return
    (folder / "k.ptx").write_bytes(compiled.code)
    ptxas = program("ptxas", "nvidia-cuda-nvcc")
    command = [ptxas, "-v", f"-arch={compiled.processor.cpu}", "k.ptx", "-o", "k.o"]
    report = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stderr
    assert set(re.findall(r"(\d+) bytes (?:spill|stack frame)", report)) == {"0"}
