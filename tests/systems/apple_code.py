"""Code for macOS, linked by JITLink and run on Linux on Arm. `arm.sh` runs this.

The two systems call functions alike unless those are variadic, and spell names alike but for a
leading underscore. So this checks Mach-O's relocations and Apple's code, though not macOS itself.
"""

import ctypes
import functools

import pytest
from checks import assert_same, feeds_for
from networks import small_network, winding_network

import stair
from stair.targets.runtime import cpu, pool
from stair.targets.runtime.native import Library, Processor, generate
from stair.targets.runtime.system.loading import function_address
from stair.targets.runtime.system.systems import MACOS

CALLED = """aligned_alloc bzero free memcpy memmove memset pthread_cond_broadcast pthread_cond_init
    pthread_cond_wait pthread_create pthread_join pthread_mutex_init pthread_mutex_lock
    pthread_mutex_unlock sched_yield timespec_get"""


def load(objects, exports):
    assert all(code[:4] == bytes.fromhex("cffaedfe") for code in objects)
    imports = {f"_{name}": function_address(ctypes.CDLL(None)[name]) for name in CALLED.split()}
    library = Library(objects, [f"_{name}" for name in exports], imports)
    library.addresses = {name[1:]: address for name, address in library.addresses.items()}
    return library


@functools.cache
def apple_pool():
    processor = Processor(MACOS.triples["aarch64"], "apple-m1", "")
    code = generate(pool.pool_text(processor), processor, "object")
    (library := load([code], ["stair_create_pool", "stair_parallel_for"])).keep_forever()
    return library


@pytest.mark.parametrize("network", [small_network, winding_network])
def test_it_gives_the_interpreters_results(network, monkeypatch):
    monkeypatch.setattr(cpu, "Library", load)
    monkeypatch.setattr(cpu, "refusal", lambda _: None)
    monkeypatch.setattr(pool, "_library", apple_pool)
    monkeypatch.setattr(pool, "_pools", {})
    module = stair.read(network())
    feeds = feeds_for(module, n=5, k=4)
    model = stair.compile(module, "cpu:aarch64-macos", threads=3)
    assert_same(model.run(feeds), stair.interpret(module, feeds))
