"""Separate compilation: a kernel's object code, which any program with the same frame can link.

Its function is named by a key that stands for the kernel's content, and not by the kernel's symbol.
"""

from __future__ import annotations

import re
from collections.abc import Mapping

from ....dialects.program import Kernel
from ...runtime.native import Processor, generate
from .functions import kernel_function
from .polls import CHECK_DECLARATION


def kernel_object(text: str, key: str, processor: Processor) -> bytes:
    """`text` is what `emit_kernel` gave for the key."""
    head = f"void @{kernel_function(key)}("
    exported = text.replace(f"define internal {head}", f"define {head}")
    return generate(CHECK_DECLARATION + exported, processor, "object")


def with_symbol(text: str, key: str, symbol: str) -> str:
    """The kernel's text as it would be in the LLVM IR of the whole module."""
    return text.replace(f"@{kernel_function(key)}", f"@{kernel_function(symbol)}")


def calling_objects(entry: str, keys: Mapping[Kernel, str]) -> str:
    """The text of the entry point, changed to call the kernels' object code."""
    names = {kernel_function(kernel.symbol): kernel_function(key) for kernel, key in keys.items()}
    declarations = {
        key: f"declare void @{kernel_function(key)}(ptr, i64{', ptr' * len(kernel.block.args)})\n"
        for kernel, key in keys.items()
    }
    calls = re.sub(r"(?<=call void @)[^(]+", lambda name: names.get(name[0], name[0]), entry)
    return "".join([*declarations.values(), calls])
