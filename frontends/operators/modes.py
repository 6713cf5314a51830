"""The base of the enums that choose among a layer's behaviours."""

from enum import StrEnum
from typing import NoReturn

from ...dialects.core.errors import InputError


class Mode(StrEnum):
    """Layers call the enum on their argument, so they take a member or its word, and no other."""

    @classmethod
    def _missing_(cls, value: object) -> NoReturn:
        raise InputError(f"{value!r} is no {cls.__name__}; choose one of {', '.join(cls)}")
