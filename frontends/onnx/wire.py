"""Leaving a model's large tensors in its file, by reading protobuf's wire format.

Protobuf would copy each into memory, and keep it there until the weights are packed as well.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import onnx

OWN_FILE = "stair.own_file"
"""The key, among a tensor's `external_data`, which says that the data is in the model itself."""

_LEAST_BYTES = 1 << 16
_DELIMITED = 2
_FIXED_BYTES = {1: 8, 5: 4}
"""By wire type. Type 0 is a number of any length, and type 2 is a length and so many bytes."""


@dataclass(frozen=True)
class _Field:
    number: int
    is_delimited: bool
    start: int
    content: int
    end: int


def without_large_tensors(data: memoryview) -> bytes:
    """The model, with its large initializers as external data. Raises `ValueError` if the bytes
    are no message."""

    def graph(start: int, end: int) -> bytes:
        return _rewritten(data, start, end, onnx.GraphProto.INITIALIZER_FIELD_NUMBER, tensor)

    def tensor(start: int, end: int) -> bytes:
        fields, proto = list(_fields(data, start, end)), onnx.TensorProto
        raw = [x for x in fields if x.number == proto.RAW_DATA_FIELD_NUMBER and x.is_delimited]
        if len(raw) != 1 or any(x.number == proto.EXTERNAL_DATA_FIELD_NUMBER for x in fields):
            return bytes(data[start:end])
        place = {OWN_FILE: "", "offset": raw[0].content, "length": raw[0].end - raw[0].content}
        entries = [onnx.StringStringEntryProto(key=k, value=str(v)) for k, v in place.items()]
        added = proto(data_location=proto.EXTERNAL, external_data=entries).SerializeToString()
        return b"".join([data[start : raw[0].start], data[raw[0].end : end], added])

    return _rewritten(data, 0, len(data), onnx.ModelProto.GRAPH_FIELD_NUMBER, graph)


def _rewritten(
    data: memoryview, start: int, end: int, number: int, change: Callable[[int, int], bytes]
) -> bytes:
    """A message in which each large field of that number has new content."""
    parts: list[bytes | memoryview] = []
    for each in _fields(data, start, end):
        if each.number == number and each.is_delimited and each.end - each.content >= _LEAST_BYTES:
            content = change(each.content, each.end)
            parts += [_encoded(number << 3 | _DELIMITED), _encoded(len(content)), content]
        else:
            parts.append(data[each.start : each.end])
    return b"".join(parts)


def _fields(data: memoryview, start: int, end: int) -> Iterator[_Field]:
    while start < end:
        key, content = _varint(data, start, end)
        if key & 7 in _FIXED_BYTES:
            after = content + _FIXED_BYTES[key & 7]
        elif key & 7 == _DELIMITED:
            length, content = _varint(data, content, end)
            after = content + length
        else:
            after = _varint(data, content, end)[1] if key & 7 == 0 else end + 1
        if after > end or key < 8:
            raise ValueError("a field is malformed")
        yield _Field(key >> 3, key & 7 == _DELIMITED, start, content, after)
        start = after


def _varint(data: memoryview, start: int, end: int) -> tuple[int, int]:
    """A number of 7 bits to a byte, and the offset after it."""
    value = 0
    for count, byte in enumerate(data[start : min(start + 10, end)]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, start + count + 1
    raise ValueError("a number has no end")


def _encoded(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _encoded(value >> 7)
