"""Reading upstream ops, in their custom or their generic form.

xDSL knows only some of `linalg`'s named ops, and its syntax for several differs from MLIR 22's.
"""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ...dialects.core.errors import UnsupportedError
from .nodes import Node, Region, Type
from .scanner import ALIAS, WORD, Scanner

_VALUE = re.compile(r"%[\w$.-]+(?:#\d+)?")
_LABEL = re.compile(r"\^[\w$.-]+")
_COUNT = re.compile(r"\d+")
_FLAG = re.compile(r"(?:fastmath|overflow)<[^>]*>|exact\b|nneg\b|to_nearest_even\b")
_BLOB = re.compile(r'("[^"\n]*"|[\w$.-]+)\s*:\s*"0x([\da-fA-F]*)"')

_DYNAMIC = -(2**63)
_SLICE = ("static_offsets", "static_sizes", "static_strides")
_MIXED = {
    "tensor.extract_slice": (1, _SLICE),
    "tensor.insert_slice": (2, _SLICE),
    "tensor.pad": (1, ("static_low", "static_high")),
    "tensor.expand_shape": (1, ("static_output_shape",)),
}
"""The lists whose dynamic entries are operands, and how many operands come before those."""

_PREDICATES = ("arith.cmpf", "arith.cmpi", "math.isnan", "math.isinf", "math.isfinite")
_SHORT_NAMES = {"module": "builtin.module", "return": "func.return", "call": "func.call"}


class Reader(Scanner):
    """`is_known` tells the ops that can be converted. The others' syntax can't even be skipped."""

    def __init__(self, text: str, name: str, is_known: Callable[[str], bool]) -> None:
        super().__init__(text, name)
        self.blobs: dict[str, str] = {}
        self._is_known = is_known

    def functions(self) -> list[Node]:
        nodes: list[Node] = []
        while self.at < len(self.text):
            if self.sees("#", "!"):
                name = self.token(ALIAS, "an alias")
                self.expect("=")
                self.aliases[name] = self.skip_location() if self.sees("loc(") else self.attribute()
            elif self.sees("{-#"):
                end = self.text.find("#-}", self.at)
                found = _BLOB.finditer(self.text, self.at, max(end, 0))
                self.blobs |= {each[1].strip('"'): each[2] for each in found}
                self.at = max(end, self.at)
                self.expect("#-}")
            else:
                nodes.append(self._node())
        while len(nodes) == 1 and nodes[0].name == "builtin.module" and nodes[0].regions:
            nodes = nodes[0].regions[0].nodes
        for node in (node for node in nodes if node.name != "func.func"):
            self.fail(f"{node.name} is outside a function", UnsupportedError, node.position)
        return nodes

    def _node(self) -> Node:
        groups = self.separated(self._results) if self.sees("%") else []
        if groups:
            self.expect("=")
        position, is_generic = self.position, self.sees('"')
        name = self.string() if is_generic else self.token(WORD, "an op")
        node = Node(_SHORT_NAMES.get(name, name), position)
        if not self._is_known(node.name):
            self.fail(f"{name} is not supported", UnsupportedError, position)
        (self._generic if is_generic else self._custom)(node)
        self.skip_location()
        node.results = [name for group in groups for name in group]
        if groups and len(node.results) != len(node.types):
            self.fail(f"{name} has {len(node.types)} results here", position=position)
        return node

    def _results(self) -> list[str]:
        name = self._value()
        count = min(int(self.token(_COUNT, "a count")), len(self.text)) if self.take(":") else 1
        return [name, *(f"{name}#{number}" for number in range(1, count))]

    def _value(self) -> str:
        return self.token(_VALUE, "a value").removesuffix("#0")

    def _values(self) -> list[str]:
        return self.separated(self._value) if self.sees("%") else []

    def _mixed(self) -> list[Any]:
        return self.listed("[]", lambda: self._value() if self.sees("%") else self.attribute())

    def _argument(self) -> tuple[str, Type, dict[str, Any]]:
        name = self._value() if self.sees("%") else ""  # a declaration has only types
        self.take(":")
        type, attributes = self.type(), self.dictionary()
        self.skip_location()
        return name, type, attributes

    def _region(self, arguments: list[tuple[str, Type, dict[str, Any]]] | None = None) -> Region:
        self.expect("{")
        if self.match(_LABEL):
            arguments = self.listed("()", self._argument) if self.sees("(") else arguments
            self.expect(":")
        region = Region([a[0] for a in arguments or ()], [a[1] for a in arguments or ()], [])
        while not self.take("}"):
            if self.sees("^"):
                self.fail("a region with several blocks is not supported", UnsupportedError)
            region.nodes.append(self._node())
        return region

    def _generic(self, node: Node) -> None:
        node.operands = self.listed("()", self._value)
        if self.take("<"):
            node.attributes = self.dictionary()
            self.expect(">")
        node.regions = self.listed("()", self._region) if self.sees("(") else []
        node.attributes |= self.dictionary()
        self.expect(":")
        node.types = self.function_type()[1]
        first, names = _MIXED.get(node.name, (0, ()))
        dynamic = iter(node.operands[first:])
        for name in (name for name in names if isinstance(node.attributes.get(name), list)):
            given = node.attributes[name]
            node.attributes[name] = [next(dynamic, "?") if n == _DYNAMIC else n for n in given]

    def _custom(self, node: Node) -> None:
        dialect, _, name = node.name.partition(".")
        if name in ("yield", "return"):
            node.operands = self._values()
            if node.operands:
                self._types()
        elif node.name == "arith.constant":
            self.dictionary()
            node.attributes["value"] = self.untyped_attribute()
            node.types = [self.type() if self.take(":") else Type("i1")]
        else:
            readers = {
                "builtin": self._module,
                "func": self._call if name == "call" else self._function,
                "linalg": self._linalg,
                "tensor": self._tensor,
                "affine": self._affine,
                "cf": self._assertion,
            }
            readers.get(dialect, self._arithmetic)(node)

    def _types(self) -> list[Type]:
        """The types that end an op. After `to` or the like, only that of the result."""
        self.dictionary()
        self.expect(":")
        if self.sees("("):
            return self.function_type()[1]
        types = self.separated(self.type)
        return [self.type()] if self.take("to") or self.take("into") else types

    def _module(self, node: Node) -> None:
        if self.take("@"):
            self.name_or_string()
        if self.take("attributes"):
            self.dictionary()
        node.regions = [self._region()]

    def _function(self, node: Node) -> None:
        visibility = next(filter(self.take, ("private", "nested", "public")), "public")
        self.expect("@")
        name, arguments = self.name_or_string(), self.listed("()", self._argument)
        results: list[tuple[str, Type, dict[str, Any]]] = []
        if self.take("->"):
            is_list = self.sees("(")
            results = self.listed("()", self._argument) if is_list else [("", self.type(), {})]
        if self.take("attributes"):
            self.dictionary()
        node.attributes = {
            "sym_name": name,
            "sym_visibility": visibility,
            "function_type": ([a[1] for a in arguments], [r[1] for r in results]),
            "arg_attrs": [a[2] for a in arguments],
            "res_attrs": [r[2] for r in results],
        }
        node.regions = [self._region(arguments)] if self.sees("{") else []

    def _call(self, node: Node) -> None:
        node.attributes["callee"] = self.untyped_attribute()
        node.operands = self.listed("()", self._value)
        node.types = self._types()

    def _assertion(self, node: Node) -> None:
        node.operands = [self._value()]
        self.expect(",")
        node.attributes["msg"] = self.string()

    def _affine(self, node: Node) -> None:
        node.attributes["map"] = self.untyped_attribute()
        node.operands = self.listed("()", self._value)
        node.operands += self.listed("[]", self._value) if self.sees("[") else []
        node.types = [Type("index")]

    def _arithmetic(self, node: Node) -> None:
        if node.name.startswith("arith.cmp"):
            node.attributes["predicate"] = self.name_or_string()
            self.expect(",")
        node.operands = self._values()
        if node.name == "math.clampf" and self.take("to"):
            node.operands += self.listed("[]", self._value)
        while self.match(_FLAG):
            pass
        if mode := self.match(WORD):
            node.attributes["roundingmode"] = mode[0]
        types = self._types()
        type = types[-1] if node.name == "arith.select" else types[0]
        node.types = [replace(type, element="i1") if node.name in _PREDICATES else type]

    def _tensor(self, node: Node) -> None:
        name, attributes = node.name.removeprefix("tensor."), node.attributes
        if name == "concat":
            self.expect("dim", "(")
            attributes["dim"] = self.attribute()
            self.expect(")")
        node.operands = self._values()
        if self.take("into"):
            node.operands.append(self._value())
        if name.endswith("_slice"):
            attributes |= {key: self._mixed() for key in _SLICE}
        elif name == "pad":
            self.take("nofold")
            for side in ("low", "high"):
                self.expect(side)
                attributes[f"static_{side}"] = self._mixed()
        elif name.endswith("_shape"):
            attributes["reassociation"] = self.untyped_attribute()
            if self.take("output_shape"):
                attributes["static_output_shape"] = self._mixed()
        elif self.sees("[", "("):
            node.operands += self.listed("[]" if self.sees("[") else "()", self._value)
        if name in ("pad", "generate"):
            node.regions = [self._region()]
        type = self._types()[0]
        node.types = [{"dim": Type("index"), "extract": Type(type.element)}.get(name, type)]

    def _linalg(self, node: Node) -> None:
        attributes = node.attributes
        if node.name == "linalg.index":
            attributes["dim"], node.types = self.attribute(), [Type("index")]
            return
        if node.name in ("linalg.map", "linalg.reduce") and self.take("{"):
            attributes["payload"] = self._payload()
        if self.take("dimension"):
            attributes["dimension"] = self.listed("()", self.attribute)[0]
        self._settings(node)
        types: list[Type] = []
        for word in ("ins", "outs"):
            if self.take(word):
                self.expect("(")
                node.operands += self._values()
                types = self._types()
                self.expect(")")
        node.types = types
        if self.take("attrs"):
            self.expect("=")
            self.dictionary()
        if node.name == "linalg.generic":
            node.regions = [self._region()]
        else:
            self._settings(node)
            if self.sees("("):
                node.regions = [self._region(self.listed("()", self._argument))]
        if self.take("->"):
            node.types = self.result_types()

    def _payload(self) -> Node:
        """The one op of a body in the short form, as in `linalg.map { arith.addf }`."""
        position = self.position
        node = Node(self.token(WORD, "an op"), position, attributes=self.dictionary())
        self.expect("}")
        return node

    def _settings(self, node: Node) -> None:
        names = ("indexing_maps", "kind", "dimensions", "permutation")
        while True:
            if name := next(filter(self.take, names), None):
                self.expect("=")
                node.attributes[name] = self.untyped_attribute()
            elif self.sees("{"):
                node.attributes |= self.dictionary()
            else:
                return
