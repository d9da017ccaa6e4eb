"""Checking that a translation has the syntax of its source."""

from collections import Counter

from boustro.formats.segment import MARKER, Segment, parse_marker
from boustro.messages.detection import can_copy_codes, expand_whitespace_codes, parse_syntax_tree
from boustro.messages.printf import PrintfSyntax
from boustro.messages.syntax_tree import (
    MessageSyntaxError,
    Node,
    Pattern,
    Placeholder,
    Selection,
    list_markers,
    walk_nodes,
)


def has_same_syntax(segment: Segment, translation: str) -> bool:
    """Return whether the coded text `translation` has the codes of `segment` and is the same kind of message.

    A format string must have the same directives, with the positional ones in order. An ICU or Fluent message
    must parse and have no new argument or code, and each branch needs those that all source branches have.
    """
    has_same_codes = segment.has_same_codes(translation)
    tree = parse_syntax_tree(segment) if segment.syntaxes or "{" in segment.text else None
    if not tree:
        return has_same_codes
    may_copy_codes = can_copy_codes(segment) and any(isinstance(node, Selection) for node in tree.pattern)
    if not has_same_codes and not (
        may_copy_codes and set(MARKER.findall(translation)) <= set(MARKER.findall(segment.text))
    ):
        return False
    if tree.has_expanded_whitespace:
        translation = expand_whitespace_codes(segment, translation)
    try:
        pattern = tree.syntax.parse_pattern(translation)
    except MessageSyntaxError:
        return False
    if isinstance(tree.syntax, PrintfSyntax):
        return not tree.syntax.escapes_text or _has_same_directives(pattern, tree.pattern)
    return (
        _collect_references(pattern) <= _collect_references(tree.pattern)
        and _collect_required_references(tree.pattern) <= _collect_required_references(pattern)
        and (has_same_codes or _has_nested_codes(segment, pattern))
    )


def _has_same_directives(pattern: Pattern, source_pattern: Pattern) -> bool:
    """A translation may number the positional directives in order to reorder them, as in `%2$s %1$s`."""
    positional, counts = _list_directives(pattern)
    source_positional, source_counts = _list_directives(source_pattern)
    if positional or not source_positional:
        return (positional, counts) == (source_positional, source_counts)
    return counts == Counter(f"%{number}${text[1:]}" for number, text in enumerate(source_positional, 1))


def _list_directives(pattern: Pattern) -> tuple[list[str], Counter[str]]:
    directives = [node for node in pattern if isinstance(node, Placeholder) and node.name]
    return [item.text for item in directives if item.is_positional], Counter(item.text for item in directives)


def _list_references(node: Node) -> list[str]:
    """Return the argument name and the markers of `node`, without those of its variants."""
    if isinstance(node, Selection):
        return [node.selector.name, *list_markers(node)]
    return (
        [node.name, *list_markers(node)]
        if isinstance(node, Placeholder) and node.name
        else list_markers(node)
    )


def _collect_references(pattern: Pattern) -> set[str]:
    return {reference for node in walk_nodes(pattern) for reference in _list_references(node)}


def _collect_required_references(pattern: Pattern) -> set[str]:
    """Return the references that `pattern` has whichever variants are selected."""
    references: set[str] = set()
    for node in pattern:
        references.update(_list_references(node))
        if isinstance(node, Selection):
            references |= set.intersection(
                *(_collect_required_references(item.pattern) for item in node.variants)
            )
    return references


def _has_nested_codes(segment: Segment, pattern: Pattern) -> bool:
    """Return whether `pattern` and each of its variants have no code twice, and only whole, nested pairs."""
    indices = [parse_marker(marker) for node in pattern for marker in list_markers(node)]
    open_indices: list[int] = []
    for index in indices:
        code = segment.codes[index]
        if code.kind == "opening":
            open_indices.append(index)
        elif code.kind == "closing" and (not open_indices or open_indices.pop() != code.partner_index):
            return False
    variants = (variant for node in pattern if isinstance(node, Selection) for variant in node.variants)
    return (
        not open_indices
        and len(set(indices)) == len(indices)
        and all(_has_nested_codes(segment, variant.pattern) for variant in variants)
    )
