"""A kernel's schedule: the directives that tell the loop passes what to do with its axes."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import astuple, dataclass, fields
from typing import Any, ClassVar, TypeVar

from xdsl.irdl import irdl_attr_definition
from xdsl.parser import AttrParser

from ..core.attributes import Bare
from ..core.syntax import list_text, parse_list


@dataclass(frozen=True)
class Directive:
    """One instruction of a schedule. The pass that applies it also removes it."""

    keyword: ClassVar[str]
    """Its name in the text of a schedule."""

    def __init_subclass__(cls, keyword: str | None = None) -> None:
        cls.keyword = keyword or cls.__name__.lower()

    def __str__(self) -> str:
        values: tuple[Any, ...] = astuple(self)
        return f"{self.keyword}({', '.join(map(str, values))})"


@dataclass(frozen=True)
class Collapse(Directive, keyword="fuse"):
    """Collapse two axes into one, `name`, along which `inner` changes fastest."""

    name: str
    outer: str
    inner: str


@dataclass(frozen=True)
class Tile(Directive):
    """Make a loop over tiles of `step` points of `axis`. Earlier directives make outer loops."""

    loop: str
    axis: str
    step: int


@dataclass(frozen=True)
class Cyclic(Tile):
    """As `tile`, but the loop has `step` iterations, and each takes every `step`-th point of a
    parallel `axis`. Bound to threads, it lets neighbours touch neighbouring elements."""


@dataclass(frozen=True)
class Pack(Directive, keyword="stage"):
    """Packing: in each iteration of `loop`, copy what is read of an operand to a dense buffer.

    Inside loops that are bound to threads, the threads of a block share one copy in local memory.
    """

    loop: str
    operand: int


@dataclass(frozen=True)
class ComputeAt(Directive, keyword="compute_at"):
    """Compute a producer inside `loop`, as Halide's `compute_at` does.

    Each iteration computes just the region that it reads, into a buffer of that size. `producer`
    is the number of one of the kernel's structured ops, counted from 0.
    """

    loop: str
    producer: int


@dataclass(frozen=True)
class Prefetch(Directive):
    """During each iteration of `loop`, prefetch what the next will read of a kernel argument."""

    loop: str
    argument: int


@dataclass(frozen=True)
class Anticipate(Directive):
    """Epilogue prefetch: before the reduction's loop over `axis`, fetch what is used after it."""

    axis: str


@dataclass(frozen=True)
class Parallel(Directive):
    """Share the iterations of `loop` between threads."""

    loop: str


IDS = tuple(f"{level}.{dim}" for level in ("block", "thread") for dim in "xyz")


@dataclass(frozen=True)
class Bind(Directive):
    """Give each iteration of `loop` its own block or thread: `block.x` to `thread.z`.

    On a CPU, a loop of blocks is parallel.
    """

    loop: str
    id: str

    @property
    def is_thread(self) -> bool:
        return self.id.startswith("thread")


@dataclass(frozen=True)
class Spread(Directive):
    """Split reduction: make a loop of `count` iterations that each reduce every `count`-th point
    of a reduction's `axis`, and combine their results."""

    loop: str
    axis: str
    count: int


@dataclass(frozen=True)
class Threads(Directive):
    """Give a block at least `count` threads along x, to share the ops outside loops of threads."""

    count: int


@dataclass(frozen=True)
class Cluster(Directive):
    """Share each result's reduction over `axis` between `count` threads of a block, whose numbers
    are `stride` apart. The threads in between take neighbouring results."""

    axis: str
    count: int
    stride: int


@dataclass(frozen=True)
class Tensorize(Directive):
    """Let matrix instructions do a contraction's sum over `axis`, whose operands are packed."""

    axis: str


@dataclass(frozen=True)
class Vectorize(Directive):
    """Compute `lanes` neighbouring points of `axis` in one vector."""

    axis: str
    lanes: int


@dataclass(frozen=True)
class Interleave(Directive):
    """Unroll and jam: keep `count` neighbours along `axis` in registers at once."""

    axis: str
    count: int


@dataclass(frozen=True)
class Unroll(Directive):
    """Unroll `loop` by `factor`. An axis stands for the loops that are later made of it."""

    loop: str
    factor: int


E = TypeVar("E", bound=Directive)
_DIRECTIVES: dict[str, type[Directive]] = {
    kind.keyword: kind for kind in (*Directive.__subclasses__(), Cyclic)
}


@irdl_attr_definition
class Schedule(Bare[tuple[Directive, ...]]):
    name = "stair.schedule"

    @staticmethod
    def of(directives: Iterable[Directive]) -> Schedule:
        return Schedule(tuple(directives))

    def all(self, kind: type[E]) -> list[E]:
        return [directive for directive in self.data if isinstance(directive, kind)]

    def without(self, *kinds: type[Directive]) -> Schedule:
        return Schedule.of(directive for directive in self.data if not isinstance(directive, kinds))

    def within(self, names: set[str]) -> Schedule:
        """The directives that apply to a loop or an axis with one of these names."""

        def subject(directive: Directive) -> object:
            return getattr(directive, "axis", None) or getattr(directive, "loop", None)

        return Schedule.of(directive for directive in self.data if subject(directive) in names)

    def bound(self, threads: bool) -> dict[str, str]:
        """The id of each loop that is bound to threads, or of each that is bound to blocks."""
        return {
            directive.loop: directive.id
            for directive in self.all(Bind)
            if directive.is_thread == threads
        }

    def text(self) -> str:
        return list_text(self.data)

    @classmethod
    def read(cls, parser: AttrParser) -> tuple[Directive, ...]:
        def directive() -> Directive:
            kind = _DIRECTIVES[parser.parse_keyword_in(_DIRECTIVES)]
            values: list[str | int] = []
            with parser.in_parens():
                for position, field in enumerate(fields(kind)):
                    if position:
                        parser.parse_punctuation(",")
                    if field.name == "id":
                        values.append(parser.parse_keyword_in(IDS))
                        continue
                    if field.type == "str":
                        values.append(parser.parse_identifier())
                        continue
                    start = parser.pos
                    values.append(number := parser.parse_integer(allow_negative=False))
                    if number == 0 and field.name not in ("operand", "argument", "producer"):
                        parser.raise_error(f"the {field.name} must be positive", start)
            return kind(*values)

        return parse_list(parser, directive)
