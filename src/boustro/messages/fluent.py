"""Fluent patterns: the value of a message, term or attribute."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from boustro.formats.text_unit import merge_adjacent_text
from boustro.messages.plural_rules import PLURAL_CATEGORIES, parse_exact_key
from boustro.messages.syntax_tree import (
    MAX_DEPTH,
    MessageSyntax,
    MessageSyntaxError,
    Node,
    Pattern,
    Placeholder,
    Selection,
    Selector,
    Variant,
    walk_nodes,
)

if TYPE_CHECKING:
    from fluent.syntax import ast

SELECTION_START = re.compile(
    r"(?<![{`])\{\s*+(?:\$[\w-]+?|-[\w-]++\.[\w-]+?|[A-Z][A-Z\d_-]*+\([^(){}]*+\))\s*+->(?=\s*+(?:\*?\[|\Z))"
)
FLUENT_EVIDENCE = re.compile(r"(?<![{$])\{ (?:[$-][A-Za-z][\w-]*+[ (]|[A-Z]++\(\$)")

_SYNTAX_CHARACTER = re.compile(r"(\n *+)([\[*.])|[{}]")
_KEY = re.compile(r"\*?\[[^\]]*+\](\s*+)")
_VARIABLE = re.compile(r"\{\s*+(?:[A-Z]++\(\s*+)?\$([\w-]+?)(?![\w]|-(?!>))")
_PLAIN_VARIABLE = re.compile(r"\{\s*+(?:\$[\w-]++|NUMBER\(\$[\w-]++\))\s*+\}")
_ORDINAL_OPTION = re.compile(r'type\s*+:\s*+"ordinal"')


class FluentSyntax(MessageSyntax):
    """Continuation lines may be indented as in a file, or not at all."""

    def parse_pattern(self, text: str) -> Pattern:
        from fluent.syntax import FluentParser, ast

        source = "message = " + text.replace("\n", "\n ")
        try:
            entry = FluentParser().parse_entry(source)
        except RecursionError as error:
            raise MessageSyntaxError("placeables are nested too deeply") from error
        if (
            not isinstance(entry, ast.Message)
            or not entry.value
            or source[_get_range(entry.value)[1] :].strip()
        ):
            raise MessageSyntaxError("not a Fluent pattern")
        return _convert_pattern(source, entry.value, len("message = "), len(source), 0)

    def format_pattern(self, parts: list[str], parent: Selector | None) -> str:
        text = "".join(
            part if index % 2 else _SYNTAX_CHARACTER.sub(_escape_character, part)
            for index, part in enumerate(parts)
        )
        return '{ "" }' if parent and not text.strip() else text

    def format_selection(self, selection: Selection, bodies: list[str]) -> str:
        lines = [selection.head]
        for variant, body in zip(selection.variants, bodies, strict=True):
            is_default = variant.key == selection.default_key
            indent = selection.separator.removesuffix(" ") + "*" if is_default else selection.separator
            lines.append(f"{indent}[{variant.key}]{selection.key_suffix}{body}")
        return "".join(lines) + selection.tail


def _escape_character(match: re.Match[str]) -> str:
    return f'{match[1] or ""}{{ "{match[2] or match[0]}" }}'


def _get_range(node: ast.SyntaxNode) -> tuple[int, int]:
    assert node.span
    return node.span.start, node.span.end


def _get_text(source: str, start: int, end: int) -> str:
    """Return a range of `source` without the indentation that was added for the parser."""
    return source[start:end].replace("\n ", "\n")


def _convert_pattern(source: str, pattern: ast.Pattern, start: int, end: int, depth: int) -> Pattern:
    """Convert `pattern`, whose text is `source[start:end]`."""
    from fluent.syntax import ast

    if depth > MAX_DEPTH:
        raise MessageSyntaxError(f"select expressions are nested over {MAX_DEPTH} deep")
    nodes: list[Node] = []
    for element in pattern.elements:
        if not isinstance(element, ast.Placeable):
            continue
        element_start, element_end = _get_range(element)
        nodes.append(_get_text(source, start, element_start))
        start = element_end
        expression = element.expression
        while isinstance(expression, ast.Placeable):
            expression = expression.expression
        text = _get_text(source, element_start, element_end)
        name = variable[1] if (variable := _VARIABLE.match(text)) else ""
        if isinstance(expression, ast.SelectExpression):
            nodes.append(_convert_selection(source, expression, name, element_start, element_end, depth))
        elif not (depth and isinstance(expression, ast.StringLiteral) and not expression.value):
            nodes.append(Placeholder(text, name, can_be_count=bool(_PLAIN_VARIABLE.fullmatch(text))))
    return merge_adjacent_text([*nodes, _get_text(source, start, end)])


def _convert_selection(
    source: str, expression: ast.SelectExpression, name: str, start: int, end: int, depth: int
) -> Selection:
    from fluent.syntax import ast

    variants: dict[str, Variant] = {}
    for variant in expression.variants:
        key = variant.key.name if isinstance(variant.key, ast.Identifier) else variant.key.value
        variant_start, variant_end = _get_range(variant)
        key_match = _KEY.match(source, variant_start)
        assert key_match
        if key in variants:
            raise MessageSyntaxError(f"a select expression has the key {key} twice")
        if not variants:
            head = _get_text(source, start, variant_start)
            separator = head[len(head.rstrip()) :]
            separator += " " if variant.default and separator.endswith(" ") else ""
            key_suffix = _get_text(source, *key_match.span(1))
        if variant.default:
            default_key = key
        pattern_end = variant_start + len(source[variant_start:variant_end].rstrip(" \r\n"))
        pattern = _convert_pattern(source, variant.value, key_match.end(), pattern_end, depth + 1)
        variants[key] = Variant(key, pattern)
    selector = Selector(name or head.strip("{}-> \r\n"), "select")
    if name and _is_plural(name, head, list(variants.values())):
        selector = Selector(name, "ordinal" if _ORDINAL_OPTION.search(head) else "cardinal")
    tail = _get_text(source, pattern_end, end)
    return Selection(
        selector, list(variants.values()), default_key, head.rstrip(), separator, key_suffix, tail
    )


def _is_plural(name: str, head: str, variants: list[Variant]) -> bool:
    """Infer whether the variable is a number, which Fluent decides at run time."""
    if not all(item.key in PLURAL_CATEGORIES or parse_exact_key(item.key) is not None for item in variants):
        return False
    nodes = walk_nodes(variants[0].pattern)
    return (
        len(variants) > 1
        or "NUMBER" in head
        or any(isinstance(node, Placeholder) and node.name == name for node in nodes)
    )
