"""Trying a processor in another process, because LLVM might abort."""

from __future__ import annotations

import sys
from contextlib import suppress
from dataclasses import astuple
from functools import cache
from subprocess import CompletedProcess, Popen
from tempfile import TemporaryFile

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.interface.forks import no_fork
from ...runtime import native
from ...runtime.native import Processor

_CHILD = f"""
import sys
from {native.__name__} import Processor, generate
sys.stdout.buffer.write(generate(sys.stdin.read(), Processor(*sys.argv[1:]), "object"))
"""

_TRIAL = """\
define void @trial(ptr %at) {
  %x = load <4 x float>, ptr %at
  %y = fadd <4 x float> %x, %x
  store <4 x float> %y, ptr %at
  ret void
}
"""


@cache
def require_known_to_llvm(processor: Processor) -> None:
    """Try a small function in another process. Given a name that it does not know, or features
    that don't go together, LLVM at best prints a complaint, and at worst aborts."""
    child = _run_child(_TRIAL, processor)
    for line in child.stderr.decode(errors="replace").splitlines() if child else ():
        if "LLVM ERROR" in line or "is not a recognized" in line:
            raise UnsupportedError(
                f"LLVM can't generate code for the cpu {processor.cpu!r} of {processor.triple}; "
                f"correct the target's record. It says: {line.partition(' (ignoring')[0]}"
            )


def _run_child(text: str, processor: Processor) -> CompletedProcess[bytes] | None:
    """None if no interpreter can be started, as in some applications that embed Python."""
    if not sys.executable or getattr(sys, "frozen", False):
        return None
    command = [sys.executable, "-P", "-c", _CHILD, *astuple(processor)]
    # Files, since a pipe would stay open in a child that another thread forks meanwhile.
    with (
        suppress(OSError),
        TemporaryFile() as source,
        TemporaryFile() as code,
        TemporaryFile() as errors,
    ):
        source.write(text.encode())
        source.seek(0)
        with no_fork():
            child = Popen(command, stdin=source, stdout=code, stderr=errors)
        status = child.wait()
        code.seek(0)
        errors.seek(0)
        return CompletedProcess(command, status, code.read(), errors.read())
    return None
