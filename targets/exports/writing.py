"""Writing a program as a folder, to be used without Stair's compiler."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from ...dialects.core.errors import Error, os_errors
from ..descriptions.record import WEB
from ..runtime.files import write_together
from ..runtime.folders import folder_files
from ..runtime.programs import CpuProgram, Program
from .ownership import replaceable, with_record
from .standalone.library import library_files
from .web.export import web_files


def export(
    programs: Sequence[Program], folder: Path, name: str = "model", halve: bool = False
) -> list[Path]:
    """Nothing is written until all has been made. Only the web takes several, or halved weights."""
    first = programs[0]
    if first.family in WEB:
        files = web_files(programs, halve)
    elif halve:
        raise Error(f"weights can be stored as f16 only for {', '.join(WEB)}")
    else:
        files = library_files(first, name) if isinstance(first, CpuProgram) else folder_files(first)
    files = replaceable(with_record(files, name), folder, name)
    with os_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
    write_together({folder / file: chunks for file, chunks in files.items()})
    return [folder / file for file in files]
