"""The syntax tree that all message syntaxes share."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from boustro.formats.segment import MARKER
from boustro.formats.text_unit import merge_adjacent_text

MAX_DEPTH = 20  # of nested selections


class MessageSyntaxError(ValueError):
    """A text is not valid in the syntax that it was parsed with."""


class Selector(NamedTuple):
    """The expression whose value selects a variant."""

    name: str  # of the argument
    kind: Literal["cardinal", "ordinal", "select", "choice"]
    offset: int = 0  # subtracted from the value before its plural category is computed

    @property
    def is_plural(self) -> bool:
        return self.kind in ("cardinal", "ordinal")


@dataclass(frozen=True, slots=True)
class Placeholder:
    """Syntax that is copied to the translation as written."""

    text: str
    name: str = ""  # of the argument that it displays
    is_positional: bool = False
    can_be_count: bool = False  # it displays an integer value as plain digits
    # ICU's `#` has its meaning only directly inside a variant of `scope`. Elsewhere it is `unscoped_text`.
    scope: Selector | None = None
    unscoped_text: str | None = None


@dataclass(frozen=True, slots=True)
class QuotedText:
    """Syntax characters that are displayed. The model does not see them."""

    text: str  # unescaped


@dataclass(frozen=True, slots=True)
class Variant:
    """One branch of a selection."""

    key: str
    pattern: "Pattern"
    sample_text: str = ""  # a typical count that selects it


@dataclass(frozen=True, slots=True)
class Selection:
    """A plural, select or choice, with the source's layout."""

    selector: Selector
    variants: list[Variant]
    default_key: str
    head: str  # the source text before the variants
    separator: str  # between two variants
    key_suffix: str  # between a key and its pattern
    tail: str

    @property
    def patterns_by_key(self) -> dict[str, "Pattern"]:
        return {variant.key: variant.pattern for variant in self.variants}


type Node = str | Placeholder | QuotedText | Selection  # a `str` is unescaped, coded text
type Pattern = list[Node]


class MessageSyntax:
    """The parser and serializer of a syntax. This base class is text without syntax."""

    def parse_pattern(self, text: str) -> Pattern:
        """Parse `text`, or raise `MessageSyntaxError`."""
        return [text]

    def format_pattern(self, parts: list[str], parent: Selector | None) -> str:
        """Join `parts`, which alternate between text to escape and syntax, and start and end with text."""
        return "".join(parts)

    def format_selection(self, selection: Selection, bodies: list[str]) -> str:
        """Serialize `selection`, given the serialized pattern of each variant."""
        raise NotImplementedError


def walk_nodes(pattern: Pattern) -> Iterator[Node]:
    """Yield the nodes of `pattern` and of all nested variants, in source order."""
    for node in pattern:
        yield node
        if isinstance(node, Selection):
            for variant in node.variants:
                yield from walk_nodes(variant.pattern)


def list_markers(node: Node) -> list[str]:
    """Return the markers of the format's codes in `node`, without those of its variants."""
    if isinstance(node, Selection):
        return MARKER.findall(node.head)
    return MARKER.findall(node if isinstance(node, str) else node.text)


def split_outer_whitespace(pattern: Pattern) -> tuple[str, Pattern, str]:
    """Return the leading whitespace of `pattern`, its content and its trailing whitespace."""
    content = list(pattern)
    leading = trailing = ""
    if content and isinstance(first := content[0], str):
        content[0] = stripped = first.lstrip()
        leading = first.removesuffix(stripped)
    if content and isinstance(last := content[-1], str):
        content[-1] = stripped = last.rstrip()
        trailing = last.removeprefix(stripped)
    return leading, merge_adjacent_text(content), trailing
