"""Loading object code into this process, and finding the system's own functions there."""

from __future__ import annotations

import ctypes
import struct
import sys
from collections.abc import Mapping, Sequence
from typing import Any

from ....dialects.core.errors import Error
from ....dialects.core.interface.forks import import_whole


def function_address(function: Any) -> int:
    return ctypes.cast(function, ctypes.c_void_p).value or 0


def native_sleep(microseconds: int) -> tuple[int, int]:
    """The address of a function of one argument that sleeps, and that argument."""
    if sys.platform == "win32":
        return function_address(ctypes.windll.kernel32.Sleep), -(-microseconds // 1000)
    return function_address(ctypes.CDLL(None).usleep), microseconds


def library_behind(extension: str, name: str) -> ctypes.CDLL:
    """The library `name` that an extension module has loaded. Only Windows does not search through
    a module's dependencies, and there the name finds the copy that is already in the process."""
    return ctypes.CDLL(name if sys.platform == "win32" else extension)


if sys.platform == "win32":
    from ctypes import wintypes

    from .coff import GIVEN, UNWIND_ENTRY, Access, link

    _RESERVE_AND_COMMIT, _RELEASE = 0x3000, 0x8000
    _PROTECTIONS = {Access.EXECUTE: 0x20, Access.READ: 0x02, Access.WRITE: 0x04}

    def _call(name: str, *arguments: int) -> int:
        """A function of kernel32 that gives 0 if it fails. All arguments fit in registers."""
        result = ctypes.c_void_p if name == "VirtualAlloc" else wintypes.BOOLEAN
        prototype = ctypes.WINFUNCTYPE(result, *[ctypes.c_void_p] * len(arguments))
        return prototype((name, ctypes.windll.kernel32))(*arguments) or 0

    class LoadedCode:
        """`coff.py` says why LLVM does not load it."""

        def __init__(
            self, objects: Sequence[bytes], exports: Sequence[str], imports: Mapping[str, int]
        ) -> None:
            image = link(objects, imports)
            size, unwinding = len(image.data), image.unwind_table
            base = _call("VirtualAlloc", 0, size, _RESERVE_AND_COMMIT, _PROTECTIONS[Access.WRITE])
            if not base:
                raise Error(f"there is not enough memory for {size:,} bytes of code")
            self._base, self._unwind_table = base, base + unwinding.start
            self.addresses = {name: base + image.functions[name] for name in exports}

            image.move_to(base)
            for library, words in image.imports.items():
                found = None if library == GIVEN else ctypes.CDLL(library)
                for name, at in words.items():
                    address = function_address(found[name]) if found else imports[name]
                    struct.pack_into("<Q", image.data, at, address)
            ctypes.memmove(base, bytes(image.data), size)

            before = wintypes.DWORD()
            for access, span in image.segments.items():
                change = base + span.start, len(span), _PROTECTIONS[access]
                if not _call("VirtualProtect", *change, ctypes.addressof(before)):
                    self.unload()
                    raise Error("Windows does not let this process run code that it has made")
            _call("FlushInstructionCache", -1, base, size)  # -1 stands for this process
            entries = len(unwinding) // UNWIND_ENTRY.size
            _call("RtlAddFunctionTable", self._unwind_table, entries, base)

        def unload(self) -> None:
            _call("RtlDeleteFunctionTable", self._unwind_table)
            _call("VirtualFree", self._base, 0, _RELEASE)

        def keep_forever(self) -> None:
            """Nothing but `unload` frees it."""

else:

    class LoadedCode:
        """Each has a JIT of its own, since a JIT never forgets a library that it has linked."""

        def __init__(
            self, objects: Sequence[bytes], exports: Sequence[str], imports: Mapping[str, int]
        ) -> None:
            llvm = import_whole("llvmlite.binding")
            llvm.initialize_native_target()
            llvm.initialize_native_asmprinter()
            try:
                llvm.check_jit_execution()
            except OSError:  # as under SELinux, or the hardened runtime of macOS
                raise Error(
                    "the system does not let this process run code that it has made"
                ) from None
            builder = llvm.JITLibraryBuilder().add_current_process()
            for code in objects:
                builder.add_object_img(code)
            for name in exports:
                builder.export_symbol(name)
            for name, address in imports.items():
                builder.import_symbol(name, address)
            # The older linker maps code and constants apart, and aborts if that is by over 2 GiB.
            jit = llvm.create_lljit_compiler(use_jit_link=True)
            self._parts = builder.link(jit, "stair"), jit
            self.addresses: dict[str, int] = {name: self._parts[0][name] for name in exports}

        def unload(self) -> None:
            for part in self._parts:
                part.close()

        def keep_forever(self) -> None:
            for part in self._parts:
                part.detach()
