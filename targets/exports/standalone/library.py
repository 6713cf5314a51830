"""The files of a C library: the model's code, the thread pool and the interface in one object."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path
from string import Template

from ....dialects.core.errors import UnsupportedError
from ....dialects.core.interface.forms import Boundary, Form
from ....dialects.core.interface.signature import Signature
from ....dialects.core.ops import require
from ....dialects.index import Expr, names_in
from ...emitters.linker import link_shared
from ...runtime.encoding import Encoder
from ...runtime.files import PREAMBLE, Chunk, container
from ...runtime.native import generate
from ...runtime.pool import pool_text
from ...runtime.programs import CpuProgram, expanded
from ...runtime.system.systems import system_of
from ..checksum import fletcher_sums
from .processor import processor_test
from .sessions import SessionSupport
from .support import ModelSupport


def library_files(program: CpuProgram, name: str) -> dict[str, list[Chunk]]:
    is_taken = name.lower() in ("stair", "pthread")
    valid = re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII) and not is_taken
    require(valid, f"{name!r} can't prefix C's names: use ASCII letters, digits and _")
    for call in program.calls:
        raise UnsupportedError(
            f"the model calls the Python function {call.name!r}, so it can't leave Python"
        )
    encoder, system = Encoder(), system_of(program.processor.triple)
    offsets = [PREAMBLE.size + encoder.place(array) for array in program.weights]
    weights = container(b"", encoder.arrays)
    support, (first_sum, second_sum) = ModelSupport(program), fletcher_sums(weights, 64)
    fields = support.numbers() | {
        "name": name,
        "NAME": name.upper(),
        "processor": program.processor.cpu
        if program.processor.architecture == "x86_64"
        else program.processor.architecture,
        "weights_bytes": sum(map(len, weights)),
        "first_sum": first_sum,
        "second_sum": second_sum,
        "tensor_list": _tensor_list(support),
        "edge": _edge_declarations(program.signature, name.upper()),
    }

    def filled(file: str) -> str:
        return Template(Path(__file__).with_name(file).read_text("utf-8")).substitute(fields)

    interface = "".join(map(filled, ("interface.ll", "weights.ll")))
    interface, fields["sessions"] = interface + processor_test(program.processor), ""
    if program.signature.state:
        sessions = SessionSupport(support)
        sessions.write()
        fields |= sessions.numbers()
        interface, fields["sessions"] = interface + filled("session.ll"), filled("session.h")

    # Only the interface is visible, so that several models can be linked together. The program
    # may come from a saved file, which holds its LLVM IR only as text.
    hidden = re.sub(
        r"(?m)^define (?!internal)",
        "define internal ",
        pool_text(program.processor) + expanded(program.llvm),
    )
    text = interface + hidden + support.text(offsets)
    code = generate(text, program.processor, "object")
    return {
        "model.weights": weights,
        system.object_file: [code],
        system.shared_library: [link_shared(code, program.processor)],
        "model.h": [filled("model.h").encode()],
        "main.c": [filled("main.c").encode()],
    }


def _tensor_list(support: ModelSupport) -> str:
    """Lines of a comment. Names are users' text, so they stand in it as C's string literals."""

    def dim_text(dim: Expr) -> str:
        if dim.constant is not None:
            return str(dim)
        is_settable = names_in([dim]).issubset(support.sizes)
        return _c_string(str(dim).replace("?", "")) if is_settable else "from the data"

    signature = support.signature
    lines = [
        f"{side} {number}: {_c_string(spec.name)}, {spec.element.value}"
        f"[{', '.join(map(dim_text, spec.dims))}]"
        for side, specs in (("Input", signature.inputs), ("Output", signature.outputs))
        for number, spec in enumerate(specs)
    ]
    lines += [f"Size {n}: {_c_string(name[1:])}" for n, name in enumerate(support.sizes)]
    return "".join(f"\n * {line}" for line in lines)


def _edge_declarations(signature: Signature, prefix: str) -> str:
    """What the header says of the tensors that stand for other values, with their tables."""

    def initializer(name: str, items: Sequence[int | str]) -> list[str]:
        listed = ", ".join(_c_string(x) if isinstance(x, str) else str(x) for x in items)
        counted = f"#define {prefix}_{name}_COUNT {len(items)}"
        return [counted, f"#define {prefix}_{name} {{{listed}}}"] if items else [counted]

    boundary, lines = Boundary(signature), list[str]()
    for side, specs, tensors in (
        ("input", boundary.inputs, signature.inputs),
        ("output", boundary.outputs, signature.outputs),
    ):
        for form in (spec for spec in specs if isinstance(spec, Form)):
            numbers = [tensors.index(part) for part in form.parts]
            where = f"{side.capitalize()} {' and '.join(map(str, numbers))}"
            lines.append(f"/* {where} ({form.port.form}): {form.layout()}. */")
            if form.port.keys:
                lines += initializer(f"{side.upper()}_{numbers[0]}_KEYS", form.port.keys)
    if signature.edge.strings:
        lines += ["/* The table of strings, in UTF-8. */"]
        lines += initializer("STRINGS", signature.edge.strings)
    return "".join(f"\n{line}" for line in lines) + "\n" * bool(lines)


def _c_string(text: str) -> str:
    """Nothing in it can end the literal, or make a trigraph."""
    escaped = re.sub(rb"[^\w .,:+-]", lambda m: b"\\%03o" % m[0][0], text.encode(errors="replace"))
    return f'"{escaped.decode()}"'
