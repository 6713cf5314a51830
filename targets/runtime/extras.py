"""Importing a library that only some targets need."""

from typing import Any

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import import_whole


def how_to_install(extra: str) -> str:
    """Double quotes work in every shell, and single ones not in Windows' own."""
    return f'in Stair\'s folder, run pip install ".[{extra}]"'


def import_extra(name: str, extra: str) -> Any:
    try:
        return import_whole(name)
    except ModuleNotFoundError:
        raise Error(f"{name} is missing: {how_to_install(extra)}") from None
