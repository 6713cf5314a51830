"""Print the docs' table of operators: `python -m stair.tools.operators > docs/operators.md`."""

from __future__ import annotations

from collections import defaultdict

import onnx

from ..frontends.onnx.conversion import OLDEST_OPSET
from ..frontends.onnx.functions import has_body
from ..frontends.onnx.operators import OPERATORS


def operator_table() -> str:
    versions: dict[str, list[onnx.defs.OpSchema]] = defaultdict(list)
    for schema in onnx.defs.get_all_schemas_with_history():
        versions[f"{schema.domain}.{schema.name}".lstrip(".")].append(schema)
    rows, refused = list[str](), list[str]()
    for name in sorted({*versions, *OPERATORS}, key=lambda name: ("." in name, name)):
        schemas = sorted(versions[name], key=lambda schema: schema.since_version)
        first = max(
            (s.since_version for s in schemas if s.since_version <= OLDEST_OPSET), default=0
        )
        current = [s for s in schemas if s.since_version >= first or s.domain]
        read = [str(s.since_version) for s in current if name in OPERATORS or has_body(s)]
        if name in OPERATORS or read:
            rows.append(f"| {name} | {', '.join(read)} | {'' if name in OPERATORS else 'yes'} |")
        else:
            refused.append(name)
    return "\n".join(
        [
            "# Operators",
            "",
            f"Generated for onnx {onnx.__version__} by `python -m stair.tools.operators`.",
            "[ONNX](onnx.md) has the limits.",
            "",
            "| Operator | Versions | Expanded from ONNX's body |",
            "|---|---|---|",
            *rows,
            "",
            f"Refused: {', '.join(refused)}.",
            "",
        ]
    )


if __name__ == "__main__":
    print(operator_table(), end="")
