"""Applying xDSL's rewrite patterns in one walk, and attaching them to ops for `canonicalize`."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from xdsl.ir import Operation
from xdsl.irdl import traits_def
from xdsl.pattern_rewriter import PatternRewriter, RewritePattern
from xdsl.rewriter import InsertPoint
from xdsl.traits import HasCanonicalizationPatternsTrait

from .diagnostics import blamed
from .errors import Error
from .ops import derive_from

P = TypeVar("P", bound=RewritePattern)


def apply_patterns(root: Operation, patterns: Sequence[RewritePattern]) -> None:
    """Offer each op inside `root`, from the top down, to the patterns."""
    rewrite_ops([*root.walk()][1:], patterns)


def rewrite_ops(ops: Iterable[Operation], patterns: Sequence[RewritePattern]) -> None:
    """Offer each of the ops, in order, to the patterns until one rewrites it.

    The ops that a pattern inserts take the nodes and the location of the op that it matched. They
    are offered next, and so is that op if it is still there. xDSL's greedy walker would also
    revisit all users and then repeat the whole walk. Here producers come before their users, so
    one walk is enough.
    """
    waiting = [*ops][::-1]
    inserted: list[Operation] = []
    rewriter: PatternRewriter | None = None
    while waiting:
        op = waiting.pop()
        if op.parent is None:  # an earlier rewrite has erased it
            continue
        if rewriter is None:
            rewriter = PatternRewriter(op)
            rewriter.operation_insertion_handler.append(inserted.append)
        rewriter.insertion_point = InsertPoint.before(op)
        for pattern in patterns:
            try:
                pattern.match_and_rewrite(op, rewriter)
            except Error as error:
                raise blamed(error, op) from None
            if rewriter.has_done_action:
                for each in inserted:
                    derive_from(each, each, op)
                waiting += [op, *reversed(inserted)]
                inserted.clear()
                rewriter = None
                break


_CANONICALIZATIONS: dict[type[Operation], list[RewritePattern]] = {}


@dataclass(frozen=True)
class _HasRegisteredPatterns(HasCanonicalizationPatternsTrait):
    def get_patterns(self, op: type[Operation]) -> tuple[RewritePattern, ...]:
        return tuple(_CANONICALIZATIONS[op])

    @classmethod
    def get_canonicalization_patterns(cls) -> tuple[RewritePattern, ...]:
        return ()


def canonicalizes(*kinds: type[Operation]) -> Callable[[type[P]], type[P]]:
    """Make a pattern one of those that xDSL's `canonicalize` tries on these ops.

    The pattern names its ops, and not the other way round, so their files need not import it.
    """

    def register(pattern: type[P]) -> type[P]:
        for kind in kinds:
            _CANONICALIZATIONS.setdefault(kind, []).append(pattern())
            # Ops that inherit their traits share one object, so this op gets a new one.
            kind.traits = traits_def(*kind.traits, _HasRegisteredPatterns())
        return pattern

    return register


class Canonicalize(RewritePattern):
    """Try those patterns of an op that `canonicalizes` has registered."""

    def match_and_rewrite(self, op: Operation, rewriter: PatternRewriter, /) -> None:
        for pattern in _CANONICALIZATIONS.get(type(op), ()):
            pattern.match_and_rewrite(op, rewriter)
            if rewriter.has_done_action:
                return
