"""Descriptions of devices and allocators. Programs pass them around, but Stair plans its memory."""

from __future__ import annotations

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

from .values import require_host


class OrtAllocatorType(IntEnum):
    INVALID = -1
    ORT_DEVICE_ALLOCATOR = 0
    ORT_ARENA_ALLOCATOR = 1


class OrtMemType(IntEnum):
    CPU_INPUT = -2
    CPU_OUTPUT = -1
    CPU = -1
    DEFAULT = 0


@dataclass(frozen=True)
class OrtMemoryInfo:
    name: str
    allocator_type: OrtAllocatorType
    device_id: int
    mem_type: OrtMemType


class OrtArenaCfg:
    def __init__(self, *settings: Any) -> None:
        self.settings = settings


class OrtDevice:
    """The host, which is the only place for an `OrtValue`."""

    @staticmethod
    def make(ort_device_name: str, device_id: int, vendor_id: int = -1) -> OrtDevice:
        require_host(ort_device_name)
        return OrtDevice()

    def device_id(self) -> int:
        return 0

    def device_type(self) -> int:
        return 0


def create_and_register_allocator(info: OrtMemoryInfo, config: OrtArenaCfg | None, /) -> None:
    """Each model has arenas of its own, so there is nothing to share."""
