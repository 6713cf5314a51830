"""Turning a wrong call of a public function into an error that shows the right one. No xDSL here.

The annotations say what is right. They are compared with the arguments only once a call has
failed, so a right call pays nothing, and what a user's own callback raises passes through.
"""

from __future__ import annotations

import functools
import inspect
import reprlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from numbers import Real
from types import UnionType
from typing import Any, TypeVar, Union, cast, get_args, get_origin

from ..errors import InputError

F = TypeVar("F", bound=Callable[..., Any])
C = TypeVar("C", bound=type)

_SYMPTOMS = (TypeError, ValueError, AttributeError, LookupError, ArithmeticError)


def wrong_call(fault: str, example: str) -> InputError:
    return InputError(f"{fault}; call it as {example}")


def described(value: object) -> str:
    """Short, whatever the size of the value."""
    kind = type(value).__name__
    return reprlib.repr(value) if kind in ("str", "int", "float", "NoneType") else f"this {kind}"


def require_names_to(value: object, what: str, things: str, example: str) -> None:
    keys = getattr(value, "keys", None)
    if keys is None or not all(isinstance(key, str) for key in keys()):
        raise wrong_call(f"{what} must map names to {things}, unlike {described(value)}", example)


def public(example: str | None = None, at_once: bool = False) -> Callable[[F], F]:
    """With `at_once` the arguments are checked first, for a function that would only store them."""

    def decorate(function: F) -> F:
        @functools.wraps(function)
        def checked(*positional: Any, **named: Any) -> Any:
            if at_once:
                _check(function, example, positional, named)
            try:
                return function(*positional, **named)
            except _SYMPTOMS:
                _check(function, example, positional, named)
                raise

        return cast(F, checked)

    return decorate


def public_methods(*at_once: str) -> Callable[[C], C]:
    """Make a class's own methods `public`. Those that are named are checked at once."""

    def decorate(cls: C) -> C:
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and (not name.startswith("_") or name in at_once):
                setattr(cls, name, public(at_once=name in at_once)(method))
        return cls

    return decorate


def _check(
    function: Callable[..., Any], example: str | None, positional: Any, named: Mapping[str, Any]
) -> None:
    signature, hints = _declaration(function)
    fault = None
    try:
        arguments = signature.bind(*positional, **named).arguments
    except TypeError as error:
        arguments, fault = dict[str, Any](), str(error)
    for name, given in arguments.items():
        parameter = signature.parameters[name]
        for value in given if parameter.kind is parameter.VAR_POSITIONAL else [given]:
            if not fault and name in hints and not _fits(value, hints[name]):
                fault = f"`{name}` can't be {described(value)}"
    if fault:
        own = [each for each in signature.parameters.values() if each.name != "self"]
        usage = str(signature.replace(parameters=own, return_annotation=signature.empty))
        raise wrong_call(fault, example or function.__qualname__ + usage.replace("'", "")) from None


@functools.cache
def _declaration(function: Callable[..., Any]) -> tuple[inspect.Signature, dict[str, Any]]:
    signature, hints = inspect.signature(function), dict[str, Any]()
    for name, parameter in signature.parameters.items():
        text = parameter.annotation
        if isinstance(text, str) and parameter.kind is not parameter.VAR_KEYWORD:
            with suppress(NameError):  # it names what is imported only for the type checker
                hints[name] = eval(text, inspect.unwrap(function).__globals__)
    return signature, hints


def _fits(value: Any, hint: Any) -> bool:
    """It takes what acts as the type, such as NumPy's integers, or an array for a sequence."""
    kind, parts = get_origin(hint) or hint, get_args(hint)
    if kind in (Union, UnionType):
        return any(_fits(value, part) for part in parts)
    if kind is Mapping:
        items = getattr(value, "items", None)
        return bool(items) and all(_fits(k, parts[0]) and _fits(v, parts[1]) for k, v in items())
    if kind in (Sequence, Iterable):
        if isinstance(value, str | bytes) or getattr(value, "__iter__", None) is None:
            return False
        elements = cast(Iterable[Any], value if isinstance(value, Collection) else ())
        return all(_fits(each, parts[0]) for each in elements)
    if kind is int:
        return hasattr(value, "__index__") and not getattr(value, "ndim", 0)
    if kind is bool or kind is Any or not isinstance(kind, type):
        return True
    with suppress(TypeError):  # a protocol, of which nothing can be told
        return isinstance(value, Real if kind is float else kind)
    return True
