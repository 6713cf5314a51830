"""Properties that are one word out of a few, such as the `add` of `loop.reduce add`."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from enum import StrEnum

from xdsl.ir import Attribute
from xdsl.irdl import BaseAttr, VerificationContext
from xdsl.utils.exceptions import VerifyException

from .attributes import WordAttr


@dataclass(frozen=True)
class OneOf(BaseAttr[WordAttr]):
    """Constrains a property to some members of an enum.

    The attribute is a `WordAttr` for every enum, and not one of xDSL's enum attributes, because
    plugins and stored IR spell it so. A word compares equal to the member of that name.
    """

    members: tuple[StrEnum, ...]

    def verify(self, attr: Attribute, constraint_context: VerificationContext) -> None:
        super().verify(attr, constraint_context)
        if isinstance(attr, WordAttr) and attr.data not in self.members:
            raise VerifyException(f"{attr.data!r} is not one of {', '.join(self.members)}")


def one_of(members: Iterable[StrEnum]) -> OneOf:
    return OneOf(WordAttr, tuple(members))
