"""ICU MessageFormat, and Java's MessageFormat, from which it derives.

ICU's own parser exposes no syntax tree to Python, and a translation has to preserve the source's layout.
"""

import re
from dataclasses import dataclass

from boustro.formats.text_unit import merge_adjacent_text
from boustro.messages.syntax_tree import (
    MAX_DEPTH,
    MessageSyntax,
    MessageSyntaxError,
    Pattern,
    Placeholder,
    QuotedText,
    Selection,
    Selector,
    Variant,
)
from boustro.text.template_code import TEMPLATE_CODE

_ARGUMENT_START = r"(?<![{`])\{\s*+[^\s{},]++\s*+,\s*+"
SELECTION_START = re.compile(_ARGUMENT_START + r"(?:plural|selectordinal|select|choice)\s*+,")
# A typed argument or an escaped apostrophe identifies a message that has no selection.
ICU_EVIDENCE = re.compile(
    _ARGUMENT_START + r"(?:number|date|time|spellout|ordinal|duration)\s*+[,}]|[^\W\d]''[\w{]"
)

_SYNTAX_CHARACTER = re.compile(r"['{}#|]")
_QUOTED_TEXT = re.compile(r"'((?:[^']|'')*+)'?")
_QUOTED_TAG = re.compile(r"'<[^\s']*+'")  # FormatJS also quotes `<`
_QUOTED_SYNTAX = re.compile(r"([{}#|](?:[\w']*+[{}#|])*+)")
_ARGUMENT = re.compile(r"\{\s*+(?P<name>[^\s{},']++)\s*+(?:,\s*+(?P<type>\w++)\s*+)?(?P<end>[,}])")
_ARGUMENT_STYLE = re.compile(r"((?:[^{}']|'[^']*+'|\{[^{}]*+\})*+)\}")
_OFFSET = re.compile(r"(?:\s*+offset\s*+:\s*+(\d{1,9}))?\s*+")
_VARIANT_START = re.compile(r"(\s*+)(=-?\d++(?:\.\d++)?|[\w-]++)(\s*+\{)")
_SELECTION_END = re.compile(r"\s*+\}")
_CHOICE_LIMIT = re.compile(r"\s*+[-+]?(?:[\d.]++|∞)\s*+[#<≤]")
# Java parses the text of a choice twice if it has a brace, so quoting cannot be used for these.
_JAVA_CHOICE_SUBSTITUTES = str.maketrans("'{}", "’()")


@dataclass(frozen=True)
class IcuSyntax(MessageSyntax):
    """In ICU an apostrophe starts quoted text only before a syntax character, and in Java it always does."""

    is_java: bool = False
    doubles_all_apostrophes: bool = False  # which is valid in both

    def parse_pattern(self, text: str) -> Pattern:
        return _Parser(text, self.is_java).parse_pattern(())

    def format_pattern(self, parts: list[str], parent: Selector | None) -> str:
        return "".join(part if index % 2 else self._escape(part, parent) for index, part in enumerate(parts))

    def format_selection(self, selection: Selection, bodies: list[str]) -> str:
        closing = "" if selection.selector.kind == "choice" else "}"
        variants = (
            variant.key + selection.key_suffix + body + closing
            for variant, body in zip(selection.variants, bodies, strict=True)
        )
        return selection.head + selection.separator.join(variants) + selection.tail

    def _escape(self, text: str, parent: Selector | None) -> str:
        characters = _get_syntax_characters(parent)
        if self.is_java and parent and parent.kind == "choice":
            text = text.translate(_JAVA_CHOICE_SUBSTITUTES)
            characters += "#<≤"
        # A quoted run includes the apostrophes after it, which would otherwise escape its closing one.
        run = f"[{characters}](?:[\\w']*+[{characters}])*+'*+"
        apostrophes = "'" if self.doubles_all_apostrophes else f"'{{2,}}+|'(?![^{characters}<>])"

        def escape_match(match: re.Match[str]) -> str:
            doubled = match[0].replace("'", "''")
            return f"'{doubled}'" if match[1] else doubled

        return re.sub(f"({run})|{apostrophes}", escape_match, text)


def replace_quoting_apostrophes(text: str) -> str:
    """Make each apostrophe before `{` typographic, which is valid whether or not `text` is an ICU message."""
    return re.sub(r"(?<!\w)'(\{[^{}]*+\})'", r"‘\1’", text).replace("'{", "’{")


def _get_syntax_characters(parent: Selector | None) -> str:
    if parent and parent.is_plural:
        return "{}#"
    return "{}|" if parent and parent.kind == "choice" else "{}"


class _Parser:
    """A recursive descent parser. `ancestors` are the selectors around the position, outermost first."""

    def __init__(self, text: str, is_java: bool) -> None:
        self._text = text
        self._is_java = is_java
        self._position = 0

    def parse_pattern(self, ancestors: tuple[Selector, ...]) -> Pattern:
        """Parse up to the end of the text, or up to the character that ends the current variant."""
        parent = ancestors[-1] if ancestors else None
        syntax_characters = _get_syntax_characters(parent)
        nodes: Pattern = []
        while match := _SYNTAX_CHARACTER.search(self._text, self._position):
            nodes.append(self._text[self._position : match.start()])
            self._position = match.start()
            character = match[0]
            if character == "'":
                nodes += self._parse_apostrophe(syntax_characters)
            elif character == "{":
                nodes.append(self._parse_argument(ancestors))
            elif character in "}|" and character in syntax_characters:
                if not parent:
                    raise MessageSyntaxError(f"unmatched }} at offset {self._position}")
                return merge_adjacent_text(nodes)
            else:
                self._position += 1
                is_count = character == "#" and any(selector.is_plural for selector in ancestors)
                nodes.append(_build_count_placeholder(ancestors[-1]) if is_count else character)
        if parent:
            raise MessageSyntaxError(f"a variant of {parent.name} is not closed")
        return merge_adjacent_text([*nodes, self._text[self._position :]])

    def _accept(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self._text, self._position):
            self._position = match.end()
        return match

    def _expect(self, pattern: re.Pattern[str]) -> re.Match[str]:
        if match := self._accept(pattern):
            return match
        raise MessageSyntaxError(f"expected {pattern.pattern} at offset {self._position}")

    def _parse_apostrophe(self, syntax_characters: str) -> Pattern:
        following = self._text[self._position + 1 : self._position + 2]
        if following == "'":
            self._position += 2
            return ["'"]
        if self._is_java or (following and following in syntax_characters):
            parts = _QUOTED_SYNTAX.split(self._expect(_QUOTED_TEXT)[1].replace("''", "'"))
            return [QuotedText(part) if index % 2 else part for index, part in enumerate(parts)]
        if tag := self._accept(_QUOTED_TAG):
            return [Placeholder(tag[0])]
        self._position += 1
        return ["'"]

    def _parse_argument(self, ancestors: tuple[Selector, ...]) -> Placeholder | Selection:
        start = self._position
        if self._text.startswith(("{{", "{%"), start):  # Angular and Django have these inside ICU messages
            code = self._expect(TEMPLATE_CODE)[0]
            return Placeholder(code, name := code.strip("{ }"), can_be_count=name.isidentifier())
        name, argument_type, end = self._expect(_ARGUMENT).groups()
        style = ""
        if end == ",":
            if not argument_type or len(ancestors) == MAX_DEPTH:
                raise MessageSyntaxError(f"argument {name} has no type, or is nested over {MAX_DEPTH} deep")
            if argument_type == "choice":
                return self._parse_choice(start, (*ancestors, Selector(name, "choice")))
            if argument_type in ("plural", "selectordinal", "select"):
                return self._parse_selection(start, name, argument_type, ancestors)
            style = self._expect(_ARGUMENT_STYLE)[1].strip()
        can_be_count = argument_type in (None, "number") and style in ("", "integer")
        return Placeholder(self._text[start : self._position], name, can_be_count=can_be_count)

    def _parse_selection(
        self, start: int, name: str, argument_type: str, ancestors: tuple[Selector, ...]
    ) -> Selection:
        offset = int(self._expect(_OFFSET)[1] or 0)
        selector = Selector(name, "select")
        if argument_type != "select":
            selector = Selector(name, "cardinal" if argument_type == "plural" else "ordinal", offset)
        head = self._text[start : self._position]
        separator = head[len(head.rstrip()) :] or " "
        variants: dict[str, Variant] = {}
        while not variants or not (tail := self._accept(_SELECTION_END)):
            whitespace, key, key_suffix = self._expect(_VARIANT_START).groups()
            if key in variants:
                raise MessageSyntaxError(f"argument {name} has the key {key} twice")
            separator = whitespace if variants else separator
            variants[key] = Variant(key, self.parse_pattern((*ancestors, selector)))
            self._position += 1
        default_key = "other" if "other" in variants else key
        return Selection(selector, list(variants.values()), default_key, head, separator, key_suffix, tail[0])

    def _parse_choice(self, start: int, ancestors: tuple[Selector, ...]) -> Selection:
        head = self._text[start : self._position]
        variants: list[Variant] = []
        while not variants or self._text[self._position - 1] == "|":
            variants.append(Variant(self._expect(_CHOICE_LIMIT)[0], self.parse_pattern(ancestors)))
            self._position += 1
        return Selection(ancestors[-1], variants, variants[-1].key, head, "|", "", "}")


def _build_count_placeholder(parent: Selector) -> Placeholder:
    if not parent.is_plural:  # implementations disagree on `#` in a select inside a plural, so it stays there
        return Placeholder("#", scope=parent)
    unscoped_text = None if parent.offset else f"{{{parent.name}, number}}"
    return Placeholder("#", parent.name, can_be_count=True, scope=parent, unscoped_text=unscoped_text)
