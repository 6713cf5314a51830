"""An immutable sequence of passes, and its text."""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import overload

from xdsl.context import Context
from xdsl.dialects.builtin import ModuleOp
from xdsl.passes import ModulePass
from xdsl.universe import Universe
from xdsl.utils.arg_spec import ArgSpec, ParameterType, parse_pipeline
from xdsl.utils.exceptions import ArgSpecParseError

from ..dialects.core.diagnostics import diagnostics
from ..dialects.core.errors import Error, InputError
from ..dialects.core.interface.calls import public, public_methods
from ..dialects.core.interface.forks import no_fork
from ..dialects.core.ops import require
from ..dialects.core.syntax import number_text
from ..dialects.modules import verify
from .order import NAMED_PIPELINES, named_passes

Passes = Mapping[str, Callable[[], type[ModulePass]]]


@public_methods()
class Pipeline(Sequence[ModulePass]):
    """It has a length, slices and `+`. `str` gives the text that `stair-opt -p` takes."""

    @public()
    def __init__(self, passes: Iterable[ModulePass] = ()) -> None:
        self._passes = tuple(passes)
        for each in self._passes:
            require(
                ModulePass in type(each).__mro__,
                f"{each!r} is not an instance of a pass",
                InputError,
            )

    @staticmethod
    @public()
    def parse(text: str, passes: Passes | None = None) -> Pipeline:
        """Passes are looked up in xDSL's entry points, unless `passes` is given."""
        with no_fork():
            known = Universe.get_multiverse().all_passes if passes is None else passes
        result = Pipeline()
        try:
            for spec in parse_pipeline(text.strip()):
                if spec.name in NAMED_PIPELINES:
                    require(not spec.parameters, f"the pipeline {spec.name} takes no options")
                    result += named_passes(spec.name)
                    continue
                similar = difflib.get_close_matches(spec.name, [*known, *NAMED_PIPELINES], 1)
                hint = f"; did you mean {similar[0]}?" if similar else ""
                require(spec.name in known, f"there is no pass {spec.name!r}{hint}", InputError)
                result += [_instantiate(known[spec.name](), spec)]
        except ArgSpecParseError as error:
            raise Error(str(error).rstrip()) from None
        return result

    @overload
    def __getitem__(self, position: int) -> ModulePass: ...
    @overload
    def __getitem__(self, position: slice) -> Pipeline: ...
    def __getitem__(self, position: int | slice) -> ModulePass | Pipeline:
        if isinstance(position, slice):
            return Pipeline(self._passes[position])
        return self._passes[position]

    def __len__(self) -> int:
        return len(self._passes)

    def __iter__(self) -> Iterator[ModulePass]:
        return iter(self._passes)

    def __add__(self, other: Iterable[ModulePass]) -> Pipeline:
        return Pipeline([*self, *Pipeline(other)])

    def __radd__(self, other: Iterable[ModulePass]) -> Pipeline:
        return Pipeline([*Pipeline(other), *self])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Pipeline) and self._passes == other._passes

    def __hash__(self) -> int:
        return hash(self._passes)

    def __str__(self) -> str:
        return ",".join(_spec_text(each.spec()) for each in self)

    def __repr__(self) -> str:
        return f"Pipeline.parse({str(self)!r})"

    def without(self, *names: str) -> Pipeline:
        for name in names:
            self._position(name)
        return Pipeline(each for each in self if each.name not in names)

    def before(self, name: str, *passes: ModulePass) -> Pipeline:
        position = self._position(name)
        return self[:position] + passes + self[position:]

    def after(self, name: str, *passes: ModulePass) -> Pipeline:
        position = self._position(name) + 1
        return self[:position] + passes + self[position:]

    def apply(self, context: Context, module: ModuleOp) -> None:
        """Run the passes. Stair's own are tested to keep the IR valid; others are verified."""
        for each in self:
            with diagnostics():
                each.apply(context, module)
            if not is_own(each):
                verify(module, f"after the pass {each.name}: ")

    def _position(self, name: str) -> int:
        names = [each.name for each in self]
        require(
            name in names,
            f"the pipeline has no pass {name!r}; it has {', '.join(names)}",
            InputError,
        )
        return names.index(name)


def is_own(each: ModulePass) -> bool:
    return type(each).__module__.partition(".")[0] == __name__.partition(".")[0]


def _instantiate(kind: type[ModulePass], spec: ArgSpec) -> ModulePass:
    try:
        return kind.from_spec(spec)
    except ValueError as error:
        raise Error(f"the pass {spec.name}: {error}") from None


def _spec_text(spec: ArgSpec) -> str:
    """xDSL's own text does not read back for floats such as 1e-05, or strings with quotes."""

    def value_text(value: ParameterType) -> str:
        return (
            number_text(value)
            if isinstance(value, float)
            else json.dumps(value, ensure_ascii=False)
        )

    options = [
        name.replace("_", "-") + ("=" + ",".join(map(value_text, values)) if values else "")
        for name, values in spec.parameters.items()
    ]
    return spec.name + (f"{{{' '.join(options)}}}" if options else "")
