"""Index expressions as Python functions, for those that each run evaluates at new sizes.

An arena's size may have hundreds of terms, most of them repeated. `Expr.evaluate` takes several
times as long for it, which a decoder would pay for each token.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ...dialects.index import Atom, Expr

_SPELLINGS = {
    "floordiv": "{0} // ({1} if {1} > 1 else 1)",
    "mod": "{0} % ({1} if {1} > 1 else 1)",
    "min": "{0} if {0} < {1} else {1}",
    "max": "{0} if {0} > {1} else {1}",
}


def formula(results: Sequence[Expr], symbols: Sequence[str]) -> Callable[..., tuple[int, ...]]:
    """A function from the symbols' values, in order, to the results'.

    Its source has only whole numbers and names that are made up here.
    """
    names: dict[str | Expr, str] = {symbol: f"v{n}" for n, symbol in enumerate(symbols)}
    lines = [f"def evaluate({', '.join(names.values())}):"]

    def of_atom(atom: Atom) -> str:
        if atom not in names:
            text = _SPELLINGS[atom.kind].format(*map(of_sum, atom.args))
            names[atom] = name = f"v{len(names)}"
            lines.append(f" {name} = {text}")
        return names[atom]

    def of_sum(index: Expr) -> str:
        if index.constant is not None:
            return f"({index.constant:d})"
        if index not in names:
            terms = [" * ".join([f"{c:d}", *map(of_atom, atoms)]) for atoms, c in index.terms]
            names[index] = name = f"v{len(names)}"
            lines.extend(f" {name} {'+=' if n else '='} {term}" for n, term in enumerate(terms))
        return names[index]

    values = "".join(f"{of_sum(each)}, " for each in results)
    scope: dict[str, Any] = {}
    exec("\n".join([*lines, f" return ({values})"]), scope)
    return scope["evaluate"]
