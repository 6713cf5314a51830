"""The enums from which the `simt` ops take their kinds."""

from enum import StrEnum, auto


class AddressSpace(StrEnum):
    """Who sees a buffer: all threads, those of one block, or one thread."""

    GLOBAL = auto()
    LOCAL = auto()
    PRIVATE = auto()
