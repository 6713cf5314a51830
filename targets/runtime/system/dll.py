"""Writing a linked image as a DLL for Windows. The file is laid out as it will lie in memory."""

from __future__ import annotations

import itertools
import struct

from .coff import PAGE, X86_64, Access, Image

_BASE = 0x1_8000_0000
"""Where a DLL asks to be loaded. Windows puts it elsewhere, and then adjusts its pointers."""

_EXPORTS, _IMPORTS, _EXCEPTIONS, _RELOCATIONS, _IMPORT_ADDRESSES = 0, 1, 3, 5, 12
"""The numbers of the header's directories."""

_SECTIONS = {
    Access.EXECUTE: (b".text", 0x6000_0020),
    Access.READ: (b".rdata", 0x4000_0040),
    Access.WRITE: (b".data", 0xC000_0040),
}
_TABLES = (b".tables", 0x4000_0040)
"""The name and the flags of each section."""

_IS_64_BIT_DLL = 0x2022
_MAY_MOVE_AND_NEVER_RUNS_DATA = 0x0160
_CONSOLE, _DIR64 = 3, 10


def dll(image: Image, name: str) -> bytes:
    """It exports all the image's functions, and has no entry point. This uses the image up."""
    image.move_to(_BASE)
    first = image.append(b"", PAGE)
    words = [at for library in image.imports.values() for at in library.values()]
    directories = {
        _EXPORTS: _export_table(image, name),
        _IMPORTS: _import_table(image),
        _EXCEPTIONS: image.unwind_table,
        _RELOCATIONS: _relocation_table(image),
        _IMPORT_ADDRESSES: range(min(words), max(words) + 16) if words else range(0),
    }
    sections = {_SECTIONS[access]: span for access, span in image.segments.items()}
    sections[_TABLES] = range(first, len(image.data))
    header = _header(sections, directories, size=image.append(b"", PAGE))
    return header + image.data[len(header) :]


def _header(
    sections: dict[tuple[bytes, int], range], directories: dict[int, range], size: int
) -> bytes:
    def paged(span: range) -> int:
        return len(span) + -len(span) % PAGE

    code, *data = sections.values()
    optional = b"".join(
        [
            struct.pack("<H2xII8xI", 0x20B, paged(code), sum(map(paged, data)), code.start),
            struct.pack("<QII", _BASE, PAGE, PAGE),  # sections are aligned alike in the file
            struct.pack("<H6xH6x", 6, 6),  # the oldest version of Windows, as linkers give it
            struct.pack("<II4xHH", size, PAGE, _CONSOLE, _MAY_MOVE_AND_NEVER_RUNS_DATA),
            struct.pack("<4Q4xI", 1 << 20, PAGE, 1 << 20, PAGE, 16),  # a DLL's stack is ignored
            *(
                struct.pack("<II", span.start, len(span)) if span else bytes(8)
                for span in map(directories.get, range(16))
            ),
        ]
    )
    table = b"".join(
        struct.pack("<8sIIII12xI", name, len(span), span.start, paged(span), span.start, flags)
        for (name, flags), span in sections.items()
    )
    start = struct.pack("<2s58xI4s", b"MZ", 64, b"PE")
    file = struct.pack("<HH12xHH", X86_64, len(sections), len(optional), _IS_64_BIT_DLL)
    return start + file + optional + table


def _array(image: Image, form: str, numbers: list[int]) -> int:
    return image.append(struct.pack(f"<{len(numbers)}{form}", *numbers), 8)


def _string(image: Image, text: str) -> int:
    return image.append(text.encode() + b"\0", 2)


def _export_table(image: Image, name: str) -> range:
    """The names are sorted, for the loader's binary search."""
    names, first = sorted(image.functions), image.append(bytes(40), 8)
    tables = (
        _array(image, "I", [image.functions[each] for each in names]),
        _array(image, "I", [_string(image, each) for each in names]),
        _array(image, "H", list(range(len(names)))),
    )
    fields = (_string(image, name), 1, len(names), len(names), *tables)
    struct.pack_into("<12x7I", image.data, first, *fields)
    return range(first, len(image.data))


def _import_table(image: Image) -> range:
    """Each function's word starts as the offset of its name, and the loader overwrites it."""
    entries: list[bytes] = []
    for library, words in image.imports.items():
        names = [_string(image, f"\0\0{name}") for name in words]  # after a hint that is unused
        for at, name in zip(words.values(), names, strict=True):
            struct.pack_into("<Q", image.data, at, name)
        fields = _array(image, "Q", [*names, 0]), _string(image, library), min(words.values())
        entries.append(struct.pack("<I8xII", *fields))
    return range(image.append(b"".join([*entries, bytes(20)]), 8), len(image.data))


def _relocation_table(image: Image) -> range:
    """One block for each page that holds pointers, padded to a multiple of 4 bytes."""
    first = image.append(b"", 8)
    for page, pointers in itertools.groupby(sorted(image.pointers), lambda at: at - at % PAGE):
        entries = [_DIR64 << 12 | at - page for at in pointers]
        entries += [0] * (len(entries) % 2)
        image.append(struct.pack(f"<II{len(entries)}H", page, 8 + 2 * len(entries), *entries), 4)
    return range(first, len(image.data))
