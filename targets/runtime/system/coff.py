"""A linker for the object files that LLVM writes for Windows on x86-64.

llvmlite has no JITLink there. Its older loader maps code and constants apart, and ends the process
if they happen to lie over 2 GiB apart or in the wrong order. And Windows has no linker that could
make a DLL. So both get this image: one block of memory, in which every distance fits.

The format is that of Microsoft's "PE Format".
"""

from __future__ import annotations

import struct
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from enum import Enum

from ....dialects.core.errors import Error, UnsupportedError

PAGE = 4096
X86_64 = 0x8664

UNWIND_ENTRY = struct.Struct("<III")
"""The start and the end of a function, and the description of its frame."""

GIVEN = ""
"""The library of an imported function whose address the caller has."""

_LIBRARIES = {
    "ntdll.dll": "__chkstk",  # it touches each page of a large frame, so that the stack grows
    "kernel32.dll": """AcquireSRWLockExclusive CloseHandle CreateThread GetCurrentProcess
        GetLogicalProcessorInformation GetProcessAffinityMask GetSystemTimePreciseAsFileTime
        MultiByteToWideChar ReleaseSRWLockExclusive SleepConditionVariableSRW SwitchToThread
        WaitForSingleObject WakeAllConditionVariable""",
    "ucrtbase.dll": """_aligned_free _aligned_malloc _wfopen calloc fclose fgetc fopen fread free
        memcmp memcpy memmove memset ceil ceilf floor floorf fma fmaf fmod fmodf nearbyint
        nearbyintf rint rintf round roundf trunc truncf""",
}
"""What `windows.ll` and the C library call, and what LLVM calls for lack of an instruction."""
_LIBRARY_OF = {name: library for library, names in _LIBRARIES.items() for name in names.split()}

_HEADER = struct.Struct("<HH4xII4x")
"""The machine, the count of sections, and the offset and count of symbols."""
_SECTION = struct.Struct("<8s8xIII4xH2xI")
"""The name, the size and offset of the data, the offset and count of relocations, and flags."""
_SYMBOL = struct.Struct("<8sIh2xBB")
"""The name, the offset in its section, that section from 1 on, the class, and the extra records."""
_RELOCATION = struct.Struct("<IIH")
"""The offset in the section, the symbol's number, and the type."""

_ADDR64, _ADDR32NB, _REL32 = 1, 3, 4
_EXTERNAL = 2
_IS_CODE, _IS_WRITABLE, _HAS_MANY_RELOCATIONS = 0x20, 0x8000_0000, 0x0100_0000
_IS_LEFT_OUT = 0x800 | 0x0200_0000
_JUMP = struct.Struct("<2si2x")
"""`jmp [rip + distance]`, through which code calls an imported function."""


class Access(Enum):
    EXECUTE, READ, WRITE = range(3)


@dataclass
class Image:
    """All offsets count from the start of `data`, whose first page is left free for a header."""

    data: bytearray = field(default_factory=lambda: bytearray(PAGE))
    segments: dict[Access, range] = field(default_factory=dict[Access, range])
    """Each starts on a page of its own."""
    functions: dict[str, int] = field(default_factory=dict[str, int])
    """Those that the objects define and don't keep to themselves."""
    imports: dict[str, dict[str, int]] = field(default_factory=dict[str, dict[str, int]])
    """For each library and function, the word that is to hold its address. A null word follows
    those of each library."""
    pointers: list[int] = field(default_factory=list[int])
    """The words that hold an offset, until `move_to` makes it an address."""
    unwind_table: range = range(0)
    """What exceptions and debuggers walk the stack by."""

    def append(self, data: bytes, alignment: int) -> int:
        self.data += bytes(-len(self.data) % alignment) + data
        return len(self.data) - len(data)

    def move_to(self, base: int) -> None:
        for at in self.pointers:
            struct.pack_into("<Q", self.data, at, base + struct.unpack_from("<Q", self.data, at)[0])


@dataclass(eq=False)
class _Section:
    name: bytes
    data: bytes
    flags: int
    relocations: list[tuple[int, int, int]]
    start: int = 0

    @property
    def access(self) -> Access:
        if self.flags & _IS_CODE:
            return Access.EXECUTE
        return Access.WRITE if self.flags & _IS_WRITABLE else Access.READ

    @property
    def alignment(self) -> int:
        return 1 << ((self.flags >> 20 & 15 or 5) - 1)


@dataclass(frozen=True)
class _Symbol:
    name: str
    section: _Section | None
    offset: int
    is_external: bool


class _Object:
    def __init__(self, code: bytes) -> None:
        machine, sections, symbols_at, symbols = _HEADER.unpack_from(code)
        if machine != X86_64:
            raise UnsupportedError(
                "on Windows, Stair links code only for x86-64: "
                "on Arm, use a Python for x86-64, which Windows emulates"
            )
        self._code = code
        self._sections = [self._section(_HEADER.size + n * _SECTION.size) for n in range(sections)]
        self.sections = [each for each in self._sections if not each.flags & _IS_LEFT_OUT]
        self.symbols = dict(self._symbols(symbols_at, symbols))

    def _section(self, at: int) -> _Section:
        name, size, data_at, first, count, flags = _SECTION.unpack_from(self._code, at)
        if flags & _HAS_MANY_RELOCATIONS:  # the first record then holds the count, with itself
            count = _RELOCATION.unpack_from(self._code, first)[0] - 1
            first += _RELOCATION.size
        relocations = _RELOCATION.iter_unpack(self._code[first : first + count * _RELOCATION.size])
        data = self._code[data_at : data_at + size] if data_at else bytes(size)
        return _Section(name.rstrip(b"\0"), data, flags, list(relocations))

    def _symbols(self, first: int, count: int) -> Iterator[tuple[int, _Symbol]]:
        number, strings_at = 0, first + count * _SYMBOL.size
        while number < count:
            at = first + number * _SYMBOL.size
            name, offset, section, kind, extra = _SYMBOL.unpack_from(self._code, at)
            if name[:4] == bytes(4):  # a long name is among the strings
                start = strings_at + int.from_bytes(name[4:], "little")
                name = self._code[start : self._code.index(0, start)]
            home = self._sections[int(section) - 1] if section > 0 else None
            yield number, _Symbol(name.rstrip(b"\0").decode(), home, offset, kind == _EXTERNAL)
            number += 1 + extra

    def references(self) -> Iterator[tuple[_Section, int, _Symbol, int]]:
        for section in self.sections:
            for offset, symbol, kind in section.relocations:
                yield section, offset, self.symbols[symbol], kind


def link(codes: Sequence[bytes], given: Collection[str] = ()) -> Image:
    """`given` names the functions that the caller will supply, besides those of Windows."""
    objects, image = [_Object(code) for code in codes], Image()
    references = [each for one in objects for each in one.references()]
    symbols = (each for one in objects for each in one.symbols.values())
    defined = {each.name: each for each in symbols if each.section and each.is_external}
    missing = {symbol.name for _, _, symbol, _ in references if not symbol.section} - defined.keys()
    if unknown := missing - {*given, *_LIBRARY_OF}:
        raise Error(f"the code calls {', '.join(sorted(unknown))}, which Windows does not have")

    # Code calls an imported function through a jump, and the jump finds it in a word of the data.
    jumps = _Section(b".text", bytes(_JUMP.size * len(missing)), _IS_CODE, [])
    _lay_out(image, [jumps, *(each for one in objects for each in one.sections)])
    for number, (name, word) in enumerate(_add_imports(image, missing, given)):
        defined[name] = _Symbol(name, jumps, offset := number * _JUMP.size, is_external=False)
        at = jumps.start + offset
        _JUMP.pack_into(image.data, at, b"\xff\x25", word - (at + 6))

    for section, offset, symbol, kind in references:
        target = symbol if symbol.section else defined[symbol.name]
        assert target.section is not None
        _relocate(image, section.start + offset, target.section.start + target.offset, kind)
    _sort_unwind_table(image)
    image.functions = {
        name: each.section.start + each.offset
        for name, each in defined.items()
        if each.is_external and each.section and each.section.access is Access.EXECUTE
    }
    return image


def _lay_out(image: Image, sections: Sequence[_Section]) -> None:
    """Those of one name lie together, so the objects' unwind tables become one."""
    for access in Access:
        first = image.append(bytes(8), PAGE)  # no segment may be empty
        for section in sorted(sections, key=lambda each: each.name):
            if section.access is access:
                section.start = image.append(section.data, section.alignment)
        image.segments[access] = range(first, len(image.data))
    if tables := [each for each in sections if each.name == b".pdata"]:
        image.unwind_table = range(tables[0].start, tables[-1].start + len(tables[-1].data))


def _add_imports(image: Image, names: set[str], given: Collection[str]) -> list[tuple[str, int]]:
    """Give each its word, at the end of the writable segment."""
    libraries = {name: GIVEN if name in given else _LIBRARY_OF[name] for name in sorted(names)}
    for library in sorted({*libraries.values()}):
        own = (name for name in libraries if libraries[name] == library)
        image.imports[library] = {name: image.append(bytes(8), 8) for name in own}
        image.append(bytes(8), 8)
    image.segments[Access.WRITE] = range(image.segments[Access.WRITE].start, len(image.data))
    return [entry for words in image.imports.values() for entry in words.items()]


def _sort_unwind_table(image: Image) -> None:
    """Windows searches it by the functions' starts."""
    table = slice(image.unwind_table.start, image.unwind_table.stop)
    entries = sorted(UNWIND_ENTRY.iter_unpack(bytes(image.data[table])))
    image.data[table] = b"".join(UNWIND_ENTRY.pack(*entry) for entry in entries)


def _relocate(image: Image, at: int, target: int, kind: int) -> None:
    """The field already holds what is to be added to the target."""
    if kind not in (_ADDR64, _ADDR32NB, _REL32):
        raise Error(f"the code has a relocation of type {kind}, which Stair can't link")
    form = "<q" if kind == _ADDR64 else "<i"
    (addend,) = struct.unpack_from(form, image.data, at)
    struct.pack_into(form, image.data, at, addend + target - (at + 4 if kind == _REL32 else 0))
    if kind == _ADDR64:
        image.pointers.append(at)
