"""Write the docs' reference pages from the source: `python -m stair.tools.reference FOLDER`."""

from __future__ import annotations

import argparse
import ast
import dataclasses
import inspect
import re
import sys
import textwrap
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from xdsl.irdl import IRDLOperation, OptionalDef, OptPropertyDef, VariadicDef
from xdsl.pattern_rewriter import RewritePattern
from xdsl.traits import HasCanonicalizationPatternsTrait

from ..dialects.core.kinds import OneOf
from ..dialects.modules import DIALECTS
from ..dialects.program.schedule import Directive
from ..passes.scheduling.builder import ScheduleBuilder
from ..passes.scheduling.description import KernelDescription
from ..passes.scheduling.knobs import Knobs
from ..passes.scheduling.rules.cpu.vector_loops import VectorLoops
from ..pipelines.order import LOWERINGS, PASSES, passes_for
from ..targets.descriptions.costs import CPU_COSTS, GPU_COSTS, Costs

_PACKAGE = Costs.__module__.partition(".")[0]
_NOTICE = "This page is generated from the source by `make docs`."


def reference_pages() -> dict[str, str]:
    """The text of each page, by its file's name."""
    pages = {"ops.md": _ops(), "passes.md": _passes(), "rules.md": _rules(), "costs.md": _costs()}
    return {name: "\n\n".join(parts) + "\n" for name, parts in pages.items()}


def _ops() -> Iterator[str]:
    yield from ("# Ops", f"{_NOTICE} [Dialects](../dialects.md) explains the syntax.")
    for dialect in DIALECTS:
        yield f"## {dialect.name}"
        for op in dialect.operations:
            assert issubclass(op, IRDLOperation)
            yield from (f"### `{op.name}`", _documentation(op), "\n".join(_facts_of_op(op)))


def _facts_of_op(op: type[IRDLOperation]) -> Iterator[str]:
    definition = op.get_irdl_definition()

    def count(name: str, entry: object) -> str:
        if isinstance(entry, OptionalDef | OptPropertyDef):
            return f"`{name}` (optional)"
        return f"`{name}` (any number)" if isinstance(entry, VariadicDef) else f"`{name}`"

    def with_words(name: str) -> str:
        entry = definition.properties[name]
        members = entry.constr.members if isinstance(entry.constr, OneOf) else ()
        return count(name, entry) + (f": one of `{' '.join(members)}`" if members else "")

    canonical = op.get_traits_of_type(HasCanonicalizationPatternsTrait)
    traits = (trait for trait in op.traits if trait not in canonical)
    facts = {
        "Operands": [count(*each) for each in definition.operands],
        "Results": [count(*each) for each in definition.results],
        "Properties": list(map(with_words, definition.properties)),
        "Regions": [count(*each) for each in definition.regions],
        "Traits": sorted(f"`{type(trait).__name__}`" for trait in traits),
        "Canonicalisation": [_link(type(p)) for each in canonical for p in each.get_patterns(op)],
        "Source": [_link(op)],
    }
    return (f"- {title}: {'; '.join(items)}" for title, items in facts.items() if items)


def _passes() -> Iterator[str]:
    yield "# Passes"
    yield f"{_NOTICE} [order.py](../../pipelines/order.py) says why each pass stands where it does."
    yield "## Pipelines"
    yield "Each starts with `set-target`. The result is right without the passes in italics."
    rows: dict[str, list[str]] = {}
    for family in LOWERINGS:
        names = (each.name for each in passes_for(family))
        text = ", ".join(f"*{name}*" if PASSES[name].optional else name for name in names)
        rows.setdefault(text, []).append(f"`{family}`")
    yield _table(["Targets", "Passes"], [[", ".join(who), text] for text, who in rows.items()])
    for name, info in PASSES.items():
        kind = info.load()
        yield from (f"## `{name}`", _documentation(kind))
        options = _field_documentation(kind)
        if fields := dataclasses.fields(kind):
            cells = [[f"`{f.name}`", f"`{f.default!r}`", options.get(f.name, "")] for f in fields]
            yield _table(["Option", "Default", "Meaning"], cells)
        if patterns := _patterns_named_in(kind):
            yield "\n".join(f"- {_link(each)}: {_summary(each)}" for each in patterns)
        yield f"Source: {_link(kind)}"
    yield "## Schedule directives"
    for kind in Directive.__subclasses__():
        arguments = ", ".join(field.name for field in dataclasses.fields(kind))
        yield from (f"### `{kind.keyword}({arguments})`", _documentation(kind))


def _patterns_named_in(kind: type) -> list[type]:
    """The rewrite patterns that the file of a pass defines or imports."""
    classes = filter(inspect.isclass, vars(sys.modules[kind.__module__]).values())
    ours = (each for each in classes if each.__module__.startswith(f"{_PACKAGE}."))
    return [each for each in ours if issubclass(each, RewritePattern) and each.__doc__]


def _rules() -> Iterator[str]:
    yield "# What a schedule rule works with"
    yield f"{_NOTICE} The [tutorial](../tutorial.md#5-a-schedule-rule) writes a rule."
    for kind in (KernelDescription, ScheduleBuilder, Knobs, VectorLoops):
        yield from (f"## {_link(kind)}", _documentation(kind))
        rows = [[f"`{name}`", text] for name, text in _field_documentation(kind).items()]
        for name, member in vars(kind).items():
            if name.startswith("_"):
                continue
            is_method = inspect.isfunction(member)
            if is_method:
                name += f"({', '.join([*inspect.signature(member).parameters][1:])})"
            if not isinstance(member, staticmethod):
                rows.append([f"`{name}`", " ".join(_documentation(member).split())])
        yield _table(["Member", "Meaning"], rows)


def _costs() -> Iterator[str]:
    yield "# Costs"
    yield f"{_NOTICE} [Tuning](../tuning.md) says how to override a number."
    for group in Costs.__bases__:
        yield from (f"## {group.__name__}", _documentation(sys.modules[group.__module__]))
        reasons, rows = _field_documentation(group), list[list[str]]()
        for name in (field.name for field in dataclasses.fields(group)):
            values = dict.fromkeys(_number(getattr(each, name)) for each in (CPU_COSTS, GPU_COSTS))
            rows.append([f"`{name}`", "; on a GPU, ".join(values), reasons.get(name, "")])
        yield _table(["Name", "Value", "Reason"], rows)


def _number(value: object) -> str:
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _documentation(owner: Any) -> str:
    """A docstring's indented examples are already code blocks in Markdown."""
    return inspect.cleandoc(owner.__doc__ or "").rstrip()


def _summary(owner: type) -> str:
    """The first paragraph. A pattern's is its before and after, which must be shown as code."""
    first = " ".join(_documentation(owner).split("\n\n")[0].split())
    return f"``{first}``" if "->" in first and "`" not in first else first


def _field_documentation(owner: type) -> dict[str, str]:
    """Python drops the strings that follow fields, so they are read from the source."""
    (definition,) = ast.parse(textwrap.dedent(inspect.getsource(owner))).body
    assert isinstance(definition, ast.ClassDef)
    found: dict[str, str] = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
            case _:
                pass
    return found


def _link(owner: type) -> str:
    path = "/".join(owner.__module__.split(".")[1:])
    return f"[{owner.__name__}](../../{path}.py)"


def _table(titles: list[str], rows: list[list[str]]) -> str:
    cells = ([re.sub(r"\|", r"\\|", cell) for cell in row] for row in rows)
    return "\n".join(f"| {' | '.join(row)} |" for row in (titles, ["---"] * len(titles), *cells))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    folder: Path = parser.parse_args().folder
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in reference_pages().items():
        (folder / name).write_text(text, "utf-8")


if __name__ == "__main__":
    main()
