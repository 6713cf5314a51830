"""What all of Stair's ops share: one syntax, their source nodes, and their index expressions."""

from __future__ import annotations

from abc import ABC, ABCMeta
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self, cast, final

from xdsl.dialects.builtin import UnknownLoc
from xdsl.ir import Attribute, Block, IRNode, Operation, Region, SSAValue
from xdsl.irdl import BaseAttr, IRDLOperation, OptPropertyDef
from xdsl.parser import Parser
from xdsl.printer import Printer

from ..index import Expr, is_symbol, names_in
from .attributes import Axes, Bare, IndexChange, TextsAttr
from .errors import Error
from .syntax import next_is, parse_operand
from .tags import add_tags, tags_of
from .types import Shaped, parse_type, type_text

NODES = "nodes"
"""The attribute with the names of the model's nodes that an op came from."""


class _Nominal(ABCMeta):
    """No op is a virtual subclass, and looking for those triples the cost of `isinstance`."""

    __instancecheck__ = type.__instancecheck__  # pyright: ignore[reportAssignmentType]


class Op(IRDLOperation, ABC, metaclass=_Nominal):
    """An op in the syntax that all of Stair's share, which follows from the op's definition:

        name kind %operands property value ... : types from [nodes] {regions} {attributes}

    The property `kind`, if the op has one, comes first and without its name. An op with another
    syntax overrides `print_syntax` and `parse_syntax`, and still gets its discardable attributes.

    Where xDSL's `assembly_format` can give an op's text, as for `loop.dot_pairs`, the op uses that.
    Mostly it can't. It needs the type of each operand written out, or implied by a result's, and it
    prints attributes and types in full: `<[1, 0]>` for `[1, 0]`, and `!graph.tensor<f32[8]>` for
    `f32[8]`.
    """

    def __init__(
        self,
        operands: Sequence[SSAValue] = (),
        types: Sequence[Attribute] = (),
        blocks: Sequence[Block] = (),
        **properties: Attribute | None,
    ) -> None:
        # IRDL's builder would sort operands into groups, at three times the cost.
        Operation.__init__(
            self,
            operands=operands,
            result_types=types,
            regions=[Region(block) for block in blocks],
            properties={name: value for name, value in properties.items() if value is not None},
        )

    def walk(self, *, reverse: bool = False, region_first: bool = False) -> Iterator[Operation]:
        """xDSL's own `walk` passes each op up through three generators per level of nesting."""
        if reverse or region_first:
            return super().walk(reverse=reverse, region_first=region_first)
        return _walk(self)

    def is_structurally_equivalent(
        self, other: IRNode, context: dict[IRNode | SSAValue, IRNode | SSAValue] | None = None
    ) -> bool:
        """xDSL's ignores result types, so `cse` would merge bodies that differ only in a cast."""
        same_types = isinstance(other, Operation) and self.result_types == other.result_types
        return same_types and super().is_structurally_equivalent(other, context)

    @property
    def binds(self) -> Axes:
        """The index variables that this op defines for its regions."""
        return ()

    @property
    def own_indices(self) -> Sequence[str]:
        """The index variables that this op defines for its own expressions."""
        return ()

    def check(self) -> None:
        """Raise `Error` if the op is malformed."""

    def verify_(self) -> None:
        try:
            self.check()
        except Error as error:
            raise error.reworded(f"{describe(self)}: {error}") from None

    @final
    def print(self, printer: Printer) -> None:
        self.print_syntax(printer)
        # At the very end, the braces can't be taken for a region.
        printer.print_op_attributes(self.attributes, reserved_attr_names=[NODES])

    @final
    @classmethod
    def parse(cls, parser: Parser) -> Self:
        op = cls.parse_syntax(parser)
        op.attributes |= parser.parse_optional_attr_dict()
        return op

    def print_syntax(self, printer: Printer) -> None:
        if "kind" in self.properties:
            printer.print_string(f" {_bare(self.properties['kind']).text()}")
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_operand)
        self.print_tail(printer, skip=("kind",))
        for region in self.regions:
            if region.block.args:
                printer.print_string(" ")
                print_arguments(printer, region.block)
            print_body(printer, region)

    def print_tail(self, printer: Printer, skip: Sequence[str] = ()) -> None:
        for name in self.get_irdl_definition().properties:
            if name in self.properties and name not in skip:
                printer.print_string(f" {name} {_bare(self.properties[name]).text()}")
        if self.results:
            printer.print_string(" : " + ", ".join(map(type_text, self.result_types)))
        self.print_nodes(printer)

    def print_nodes(self, printer: Printer) -> None:
        if nodes := nodes_of(self):
            printer.print_string(f" from {TextsAttr(nodes).text()}")

    @classmethod
    def parse_syntax(cls, parser: Parser) -> Self:
        definition = cls.get_irdl_definition()
        head = (
            {"kind": cls.read_property(parser, "kind")} if "kind" in definition.properties else {}
        )
        operands: list[SSAValue] = []
        if definition.operands and next_is(parser, "%"):
            operands = parser.parse_list(parser.Delimiter.NONE, lambda: parse_operand(parser))
        op = cls.parse_tail(parser, operands, head)
        for _ in definition.regions:
            op.add_region(parser.parse_region(parse_arguments(parser)))
        return op

    @classmethod
    def parse_tail(
        cls, parser: Parser, operands: Sequence[SSAValue], head: Mapping[str, Attribute]
    ) -> Self:
        definitions = cls.get_irdl_definition().properties
        properties = dict(head)
        while name := parser.parse_optional_keyword_in(definitions.keys() - properties.keys()):
            properties[name] = cls.read_property(parser, name)
        for name, definition in definitions.items():
            if name not in properties and not isinstance(definition, OptPropertyDef):
                parser.raise_error(f"{cls.name} needs `{name}`")
        # MLIR's habit is to write attributes before the types, so they are read there too.
        has_regions = cls.get_irdl_definition().regions
        attributes = {} if has_regions else parser.parse_optional_attr_dict()
        types: list[Attribute] = []
        if parser.parse_optional_punctuation(":"):
            types = parser.parse_list(parser.Delimiter.NONE, lambda: parse_type(parser))
        attributes |= parse_nodes(parser)
        return cls.create(
            operands=operands, result_types=types, properties=properties, attributes=attributes
        )

    @classmethod
    def read_property(cls, parser: Parser, name: str) -> Attribute:
        constraint = cast(BaseAttr[Bare[Any]], cls.get_irdl_definition().properties[name].constr)
        return constraint.attr.new(constraint.attr.read(parser))


class Binder(Op, ABC):
    """An op that defines data-dependent sizes: the symbols in its property `symbols`."""

    @property
    def symbol_names(self) -> tuple[str, ...]:
        listed = self.properties.get("symbols")
        return tuple(map(str, _bare(listed).indices())) if listed else ()

    def check(self) -> None:
        names = self.symbol_names
        valid = all(name[0] == "?" and name[1:].isidentifier() for name in names)
        require(valid and len(set(names)) == len(names), "it can bind only distinct symbols")


def print_arguments(printer: Printer, block: Block) -> None:
    def argument(value: SSAValue) -> None:
        printer.print_operand(value)
        printer.print_string(f": {type_text(value.type)}")

    with printer.in_parens():
        printer.print_list(block.args, argument)


def parse_arguments(parser: Parser) -> list[Parser.Argument]:
    def argument() -> Parser.Argument:
        name = parser.parse_argument(expect_type=False)
        parser.parse_punctuation(":")
        type = parse_type(parser)
        parser.parse_optional_location()  # errors point at ops, so an argument's is not kept
        return name.resolve(type)

    return parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, argument) or []


def parse_nodes(parser: Parser) -> dict[str, Attribute]:
    """The attributes that `from [...]` stands for, if that comes next."""
    nodes = TextsAttr.read(parser) if parser.parse_optional_keyword("from") else ()
    return {NODES: TextsAttr(nodes)} if nodes else {}


def _bare(attribute: Attribute) -> Bare[Any]:
    return cast(Bare[Any], attribute)


def print_body(printer: Printer, region: Region) -> None:
    printer.print_string(" ")
    printer.print_region(region, print_entry_block_args=False, print_empty_block=False)


def require(condition: object, message: str, kind: type[Error] = Error) -> None:
    """Refuse the model or the call unless the condition holds. An `assert` is for Stair's bugs."""
    if not condition:
        raise kind(message)


def nodes_of(*ops: Operation) -> tuple[str, ...]:
    """The names of the source nodes that the ops came from."""
    found = (op.attributes.get(NODES) for op in ops)
    names = (name for nodes in found if isinstance(nodes, TextsAttr) for name in nodes.data)
    return tuple(dict.fromkeys(names))


def set_nodes(op: Operation, nodes: Iterable[str]) -> None:
    if names := tuple(nodes):
        op.attributes[NODES] = TextsAttr(names)
    else:
        op.attributes.pop(NODES, None)


def derive_from(op: Operation, *sources: Operation) -> None:
    """Record that `op` stands for `sources`: it takes their nodes, their tags and a location."""
    set_nodes(op, nodes_of(*sources))
    add_tags(op, tags_of(*sources))
    known = (each.location for each in sources if not isinstance(each.location, UnknownLoc))
    op.location = next(known, op.location)


def describe(op: Operation) -> str:
    """How an error refers to an op."""
    owner: Operation | None = op
    while owner is not None and not nodes_of(owner):
        owner = owner.parent_op()
    return op.name if owner is None else f"{op.name} (node {nodes_of(owner)[0]!r})"


def _walk(root: Operation) -> Iterator[Operation]:
    waiting: list[Operation | None] = [root]
    while waiting:
        if (op := waiting.pop()) is not None:
            waiting.append(None if op is root else op.next_op)
            yield op
            for region in reversed(op.regions):
                waiting += [block.first_op for block in reversed(region.blocks)]


def about(op: Operation, message: str) -> str:
    """The message with the op's node. It has no location, since compiled code may store it."""
    nodes = nodes_of(op)
    return f"node {nodes[0]!r}: {message}" if nodes else message


def indices_of(op: Operation) -> Iterator[Expr]:
    """The index expressions in the op's own properties."""
    for attribute in op.properties.values():
        if isinstance(attribute, Bare):
            yield from attribute.indices()


def symbols_in(root: Operation) -> set[str]:
    """The symbols that an op, with all that it holds, mentions in its indices and types."""
    found: set[str] = set()
    for op in root.walk():
        types = [*op.result_types, *(t for region in op.regions for t in region.block.arg_types)]
        dims = (dim for type in types if isinstance(type, Shaped) for dim in type.shape)
        found.update(filter(is_symbol, names_in((*indices_of(op), *dims))))
    return found


def map_indices(op: Operation, change: IndexChange) -> None:
    """Change the index expressions in the op's own properties."""
    for name, attribute in op.properties.items():
        if isinstance(attribute, Bare):
            op.properties[name] = _bare(op.properties[name]).map_indices(change)


def around(op: Operation) -> list[Operation]:
    """The ops that hold `op`, outermost first."""
    parent = op.parent_op()
    return [] if parent is None else [*around(parent), parent]


def extents_around(op: Operation) -> dict[str, Expr]:
    """The index variables that the op may use, outermost first."""
    parent = op.parent_op()
    if not isinstance(parent, Op):
        return {}
    return extents_around(parent) | dict(parent.binds)
