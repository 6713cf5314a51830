"""How many vector multiply-adds the hottest loop of a kernel does for each access to memory.

In LLVM IR, that shows how well a register tile reuses what it loads. In assembly, where register
moves and spills count too, it shows whether the tile fits. A load whose lanes are separate factors
counts once for each, so that a tile has the same intensity on every target.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from re import Pattern


@dataclass(frozen=True)
class Counts:
    fmas: int = 0
    accesses: int = 0

    @property
    def intensity(self) -> float | None:
        return self.fmas / max(self.accesses, 1) if self.fmas else None


@dataclass(frozen=True)
class _Syntax:
    function: Pattern[str]
    jump: Pattern[str]
    fma: Pattern[str]
    access: Pattern[str]


def _syntax(*patterns: str) -> _Syntax:
    return _Syntax(*map(re.compile, patterns))


_LABEL = re.compile(r"([\w.$]+):")
_PAIR = re.compile(r"^\s*(ld|st)p\s+[qds]\d")
"""Arm's instructions that move two registers, and so count twice."""
_LOADED = re.compile(r"(%[\w.]+) = load <|^\s*ld\w+\s+[qd](\d+)(?:, [qd](\d+))?")
_LATER_LANE = re.compile(
    r"extractelement <.*> (%[\w.]+), i32 ([1-9])|(?:fml[as]|dot).*v(\d+)[.\w]*\[([1-9])\]"
)
"""These two find a vector that is loaded, and a use of any of its lanes but the first."""
_LLVM = _syntax(
    r"define .*@([\w.]+)\(",
    r"\s*br i1 %[\w.]+, label %([\w.]+)",
    r"> @llvm\.fmuladd",
    r"\b(load|store) (?!ptr)|@llvm\.masked\.",
)
_ASSEMBLY = {
    "x86_64": _syntax(
        r"_?([a-z][\w.]+):",
        r"\s*j\w+\s+([\w.]+)",
        r"\bvfn?m(add|sub)\d+p[sd]",
        r"^\s*v?p?(mov|maskmov|broadcast)\w*\s.*%[xyz]mm|\(%.*%[xyz]mm",
    ),
    "aarch64": _syntax(
        r"_?([a-z][\w.]+):",
        r"\s*(?:b|b\.\w+|[ct]bn?z)\s.*?([\w.]+)$",
        r"\bfml[as](\.\w+)?\s+v",
        r"^\s*((ld|st)\w+\s+({|[qds]\d)|(mov|dup)(\.\w+)?\s+v)",
    ),
}


def in_llvm(text: str, kernel: str) -> Counts:
    """The hottest loop is taken to be one that sums in registers, and so stores nothing. Of its
    versions, the one for whole tiles has the most multiply-adds."""

    def heat(loop: Sequence[str]) -> tuple[bool, bool, int]:
        fmas = _count(loop, _LLVM).fmas
        return fmas > 0, not any("store" in line for line in loop), fmas

    return _count(max(_loops(text, kernel, _LLVM), key=heat, default=()), _LLVM)


def in_assembly(text: str, kernel: str, architecture: str, before: Counts) -> Counts:
    """The counts of the loop that is most like the one in LLVM IR, whose counts are `before`."""
    if (syntax := _ASSEMBLY.get(architecture)) is None:
        return Counts()
    found = (
        counts for loop in _loops(text, kernel, syntax) if (counts := _count(loop, syntax)).fmas
    )
    return min(found, key=lambda counts: abs(counts.fmas - before.fmas), default=Counts())


def assembly_loops(text: str, kernel: str, architecture: str) -> Iterator[list[str]]:
    """The instructions of each of the kernel's loops, without its last jump and its inner loops."""
    return _loops(text, kernel, _ASSEMBLY[architecture])


def _count(lines: Sequence[str], syntax: _Syntax) -> Counts:
    fmas, accesses, pairs = (
        sum(map(bool, map(each.search, lines))) for each in (syntax.fma, syntax.access, _PAIR)
    )
    return Counts(fmas, accesses + pairs + _later_lanes(lines))


def _later_lanes(lines: Sequence[str]) -> int:
    """How many factors the loads bring besides one each."""
    count, lanes = 0, dict[str, set[str]]()
    for line in lines:
        if load := _LOADED.search(line):
            for name in filter(None, load.groups()):
                lanes[name] = set()
        elif use := _LATER_LANE.search(line):
            name, lane = filter(None, use.groups())
            if name in lanes and lane not in lanes[name]:
                lanes[name].add(lane)
                count += 1
    return count


def _loops(text: str, kernel: str, syntax: _Syntax) -> Iterator[list[str]]:
    """The lines of each loop in the kernel and its tasks, without those of the loops inside."""
    lines, labels = list[str](), dict[str, int]()
    first = re.search(rf"^(define .*@|_?)kernel\.{kernel}\b", text, re.MULTILINE)
    for line in text[first.start() if first else len(text) :].splitlines():
        if function := syntax.function.match(line):
            if function[1].split(".")[:2] != ["kernel", kernel]:
                return
        elif label := _LABEL.match(line):
            labels[label[1]] = len(lines)
        elif (jump := syntax.jump.match(line)) and jump[1] in labels:
            start = labels[jump[1]]
            yield lines[start:]
            lines[start:] = [""] * (len(lines) - start)
        else:
            lines.append(line)
