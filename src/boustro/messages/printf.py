"""Format strings without branches: printf in its dialects, and its relatives with braces, `$` or `~`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from boustro.formats.text_unit import merge_adjacent_text
from boustro.messages.syntax_tree import (
    MessageSyntax,
    MessageSyntaxError,
    Pattern,
    Placeholder,
)


@dataclass(frozen=True)
class Dialect:
    """The directives of a format string syntax.

    `directive_pattern` accepts a superset of the valid directives, because copying too much is harmless. A
    directive is positional unless a group whose name starts with "name" has matched.
    """

    directive_pattern: str
    reserved_characters: str = "%"  # invalid outside a directive
    escape_pattern: str = "%%"  # displays a reserved character; if empty, these cannot be displayed

    @cached_property
    def token(self) -> re.Pattern[str]:
        escape = f"(?P<escape>{self.escape_pattern})|" if self.escape_pattern else ""
        return re.compile(escape + self.directive_pattern)

    def escape_text(self, text: str) -> str:
        if not self.reserved_characters:  # a space after the first character breaks up a directive
            return self.token.sub(lambda match: f"{match[0][0]} {match[0][1:]}", text)
        for character in self.reserved_characters:
            text = text.replace(character, character * 2 if self.escape_pattern else "")
        return text


def _build_printf_dialect(*, extra: str = "", flags: str = "", conversion: str = "") -> Dialect:
    """Return C's dialect with `extra` directives, more `flags` and another kind of `conversion`."""
    size = r"(?:\d++|\*(?:\d++\$)?)"
    flag = rf"(?:{flags + '|' if flags else ''}[-+#0'_^]|I(?=[-+#0'\d]*+[diu]))"
    length = r"(?:hh|ll|[hlLqjzZt]|wf?\d*+|I64|I32)(?=[diouxXbnaAeEfFgGcs])|[EO](?=[A-Za-z])"
    # After a space, only real conversions count, so that "50% was" is not a directive.
    return Dialect(
        (f"{extra}|" if extra else "")
        + rf"%(?:(?P<name>\d++)\$|\((?P<name_key>[^()]*+)\))?{flag}*+"
        + rf"(?: (?:{flag}| )*+(?=[\d*.<]|[hlLqjzZt]{{0,2}}[diouxXbnaAeEfFgGcCsSpmrv@%]))?"
        + rf"{size}?(?:\.{size}?)?(?:{conversion + '|' if conversion else ''}(?:{length})?[A-Za-z@%])"
    )


_C = _build_printf_dialect(extra=r"%(?:(?P<name_index>\d++)\$)?#@\w++@", conversion=r"<PRI\w++>|::?z")
_GCC = _build_printf_dialect(
    extra=r"%<(?P<name_quoted>[^%]*+)%>|%[<>'{}]", flags=r"q(?=[-+#.\w])", conversion=r"[lw]{1,2}[A-Za-z]"
)
_BRACES = Dialect(
    r"\{(?P<name>[^{}:!,]++)?(?:[:!,](?:[^{}]|\{[^{}]*+\})*+)?\}", "{}", r"\{\{(?:\w*+\}\})?|\}\}"
)
_QT = Dialect(r"%L?(?P<name>\d++|n)", "", "")
_NUMBERED = Dialect(r"%(?P<name>\d)")
_LISP = Dialect(r"~(?:[-+\d,vV#:@]|'.)*+(?:/[^/\s]*+/|[^\s\w]|[A-Za-z_])", "~", "~~")
# By gettext's flag names without "-format". Dialects with braces come first, as a field can contain `%`.
DIALECTS = {
    **dict.fromkeys(("python-brace", "csharp", "rust", "c++"), _BRACES),
    "perl-brace": Dialect(r"\{(?P<name>[A-Za-z_]\w*+)\}", "", ""),
    **dict.fromkeys(("qt", "qt-plural", "kde", "kde-kuit"), _QT),
    **dict.fromkeys(("c", "objc", "python", "javascript", "lua", "awk", "tcl", "elisp", "librep"), _C),
    **dict.fromkeys(("d", "modula2", "ocaml", "sh-printf"), _C),
    **dict.fromkeys(("gcc-internal", "gfc-internal"), _GCC),
    **dict.fromkeys(("smalltalk", "ycp"), _NUMBERED),
    **dict.fromkeys(("lisp", "scheme"), _LISP),
    "java-printf": _build_printf_dialect(flags="[,(<]", conversion="[tT][A-Za-z]"),
    "php": _build_printf_dialect(flags="'."),
    "perl": _build_printf_dialect(flags=r"(?:\*(?:\d++\$)?)?v", conversion="V[A-Za-z]"),
    "ruby": _build_printf_dialect(
        extra=r"%[-+#0 ]*+\d*+(?:\.\d++)?"
        r"(?:\{(?P<name_braced>[^{}]*+)\}|<(?P<name_angled>[^<>]*+)>[-+#0 ]*+\d*+(?:\.\d++)?[A-Za-z])"
    ),
    "go": _build_printf_dialect(
        extra=r"%[-+#0 ]*+[\d.*]*+\[(?P<name_index>\d++)\](?:[\d.*]|\[\d++\])*+[A-Za-z]"
    ),
    "boost": _build_printf_dialect(
        extra=r"%(?P<name_index>\d++)%|%\|(?:(?P<name_piped>\d++)\$)?[^|%]*+\|", flags="=", conversion="T."
    ),
    "object-pascal": _build_printf_dialect(extra=r"%(?:\d*+|\*):-?[\d*]*+(?:\.[\d*]++)?[A-Za-z]"),
    "sh": Dialect(r"\$(?:(?P<name>[A-Za-z_][A-Za-z\d_]*+)|\{(?P<name_braced>\w++)\})", "$", ""),
}
# The directives that can be the count of a plural message whose syntax is not declared.
UNDECLARED_COUNT_DIALECT = Dialect(
    r"(?<![%\d])%(?:(?P<name>\d)\$|\((?P<name_key>\w++)\))?(?:l{0,2}[diu]|s)"
    r"|(?<![{$#%])[$#%]?(?:\{\{ ?(?P<name_template>\w++) ?\}\}|\{(?P<name_braced>\w++)?\})(?!\})",
    "",
    "",
)

_COUNT_NAME = re.compile(r"(?i)n|num(?:ber)?(?:_\w+)?|(?:\w+_)?count(?:er)?")
_INTEGER_DIRECTIVE = re.compile(r"%.*(?:[diu]|<PRI[diu]\w+>)|\{.*:[dn]\}")
_MAX_DIRECTIVE_GROWTH = 8  # characters after a directive that are checked for extending it


@dataclass(frozen=True)
class PrintfSyntax(MessageSyntax):
    """A message that is a format string in each of `dialects`."""

    dialects: tuple[Dialect, ...]
    has_count: bool = False  # whether the message is a plural form
    escapes_text: bool = True

    def parse_pattern(self, text: str) -> Pattern:
        nodes: Pattern = [text]
        for dialect in self.dialects:
            nodes = [
                part
                for node in nodes
                for part in (_split_directives(node, dialect) if isinstance(node, str) else [node])
            ]
        placeholders = [node for node in nodes if isinstance(node, Placeholder) and node.name]
        # An unnumbered directive can refer to the argument of the previous one, or to the one after that.
        is_positional = any(placeholder.is_positional for placeholder in placeholders)
        count = _find_count_placeholder(placeholders) if self.has_count else None
        return [
            replace(node, is_positional=is_positional, can_be_count=node is count)
            if isinstance(node, Placeholder) and node.name
            else node
            for node in nodes
        ]

    def format_pattern(self, parts: list[str], parent: object) -> str:
        parts = list(parts)
        for dialect in self.dialects if self.escapes_text else ():
            parts[::2] = map(dialect.escape_text, parts[::2])
            for index in range(1, len(parts), 2):  # "%1" and "0" must not become "%10"
                match = dialect.token.match(parts[index] + parts[index + 1][:_MAX_DIRECTIVE_GROWTH])
                if match and match.end() > len(parts[index]) and match.lastgroup != "escape":
                    parts[index + 1] = " " + parts[index + 1]
        return "".join(parts)


def find_dialects(syntaxes: Iterable[str], text: str) -> tuple[Dialect, ...]:
    """Return the dialects of `syntaxes` in which `text` is valid. Like `msgfmt`, this ignores the others."""
    dialects = dict.fromkeys(dialect for name, dialect in DIALECTS.items() if name in syntaxes)
    return tuple(dialect for dialect in dialects if _is_valid(dialect.token.sub("", text), dialect))


def _is_valid(text_between_directives: str, dialect: Dialect) -> bool:
    return not any(character in text_between_directives for character in dialect.reserved_characters)


def _split_directives(text: str, dialect: Dialect) -> Pattern:
    """Split `text` at its directives. A positional directive is its own name, and an escape has none."""
    nodes: Pattern = []
    position = 0
    for match in dialect.token.finditer(text):
        name = next((value for key, value in match.groupdict().items() if value and key != "escape"), "")
        is_escape = match.lastgroup == "escape"
        placeholder = Placeholder(match[0], "" if is_escape else name or match[0], not (name or is_escape))
        nodes += text[position : match.start()], placeholder
        position = match.end()
    nodes.append(text[position:])
    if not all(_is_valid(node, dialect) for node in nodes if isinstance(node, str)):
        raise MessageSyntaxError(f"one of {dialect.reserved_characters!r} is outside a directive")
    return merge_adjacent_text(nodes)


def _find_count_placeholder(placeholders: list[Placeholder]) -> Placeholder | None:
    """Return the placeholder that displays the count, if its name, its type or its uniqueness shows that."""
    candidates = (
        [item for item in placeholders if _COUNT_NAME.fullmatch(item.name)]
        or [item for item in placeholders if _INTEGER_DIRECTIVE.fullmatch(item.text)]
        or placeholders
    )
    return candidates[0] if len(candidates) == 1 else None
