"""Tags: labels that follow an op through the passes, onto whatever is derived from it.

The tuner tags a convolution, say, to find out which of the final kernel calls stand for it.
"""

from collections.abc import Iterable

from xdsl.ir import Operation

from .attributes import TextsAttr

TAGS = "stair.tags"


def tags_of(*ops: Operation) -> list[str]:
    found = (op.attributes.get(TAGS) for op in ops)
    return [tag for tags in found if isinstance(tags, TextsAttr) for tag in tags.data]


def add_tags(op: Operation, tags: Iterable[str]) -> None:
    if new := tuple(tags):
        op.attributes[TAGS] = TextsAttr(tuple(dict.fromkeys((*tags_of(op), *new))))
