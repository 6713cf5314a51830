"""Importing a library that only some targets need."""

from typing import Any

from ...dialects.core.errors import Error
from ...dialects.core.interface.forks import import_whole


def import_extra(name: str, extra: str) -> Any:
    try:
        return import_whole(name)
    except ModuleNotFoundError:
        raise Error(f"{name} is missing: in Stair's folder, run pip install '.[{extra}]'") from None
