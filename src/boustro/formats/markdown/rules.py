"""markdown-it rules for what site generators add to Markdown: directives, template code, JSX and LaTeX.

The parser's environment has the keys "is_mdx" and "unclosed_names".
"""

import re
from bisect import bisect_left

from markdown_it.rules_block import StateBlock
from markdown_it.rules_inline import StateInline

from boustro.formats.html.templates import TemplateCode, match_template_code
from boustro.formats.text_unit import InlineCode
from boustro.text.template_code import LATEX_MATH_PATTERN

_JAVASCRIPT_TOKEN = r""" "[^"\n]{0,999}+" | '[^'\n]{0,999}+' | `[^`]*+` | /\*.{0,999}?\*/ | [^{}] """


def _build_braces_pattern(depth: int) -> str:
    nested = f"| {_build_braces_pattern(depth - 1)}" if depth else ""
    return rf"\{{ (?:{_JAVASCRIPT_TOKEN} {nested})*+ \}}"


_FLAGS = re.VERBOSE | re.DOTALL
JSX_EXPRESSION = re.compile(_build_braces_pattern(8), _FLAGS)
_JSX_ATTRIBUTES = rf"""(?: "[^"]*+" | '[^']*+' | {JSX_EXPRESSION.pattern} | [^<>"'{{}}] )*+"""
_JSX_TAG = re.compile(rf"</? (?: [A-Za-z][\w.:-]*+ (?:\s{_JSX_ATTRIBUTES})? /? )? >", _FLAGS)
MODULE_STATEMENT = re.compile(
    r"""
      import \s+ (?: (?:type\s+)? (?:[\w$]+\s*,\s*)? (?:[\w$]+|\*\s*as\s+[\w$]+|\{[^{}]*+\}) \s*from\s* )?
      (?:"[^"\s]+"|'[^'\s]+') (?=[ \t\r]*(?:;|$|//|with\b))
    | export \s+ (?:
          (?:const|let|var) \s+ (?:[\w$]+\s*[=:]|[{\[]) | (?:async\s+)? function\b \*? \s* [\w$]* \s* \(
        | default \s+ (?:function\b|class\b|async\b|[({\[]|[\w$]+[ \t\r]*(?:[(;]|$))
        | class \s+ [A-Z] | \{ | \*\s+(?:from|as)\b
      )
    """,
    re.VERBOSE | re.MULTILINE,
)
_DIRECTIVE = re.compile(
    r"""(?: (?::::|///).* | \[!\w[^\[\]]*\](?![(\[]).*  # containers and callouts
          | \[TOC\] | \{:.*\} | \([\w:.-]+\)=  # the last is a target of MyST
          | -+8<-+.* | \*\[[^\]]+\]:.* ) [ \t]*  # MkDocs snippets and abbreviations""",
    re.VERBOSE,
)
_LATEX_MATH = re.compile(
    rf"{LATEX_MATH_PATTERN} | \\\\[(\[] (?:(?!\\\\[][()]).)*+ \\\\[)\]]"  # mdBook doubles the backslashes
    r"| \\begin\{(?P<name>\w+\*?)\} (?:(?!\\(?:begin|end)\{(?P=name)\}).){0,20000}+ \\end\{(?P=name)\}",
    _FLAGS,
)
_MATH_SYMBOL = re.compile(r"[\\^_=+<>{}|*/]")
_WORD = re.compile(r"[^\W\d_]{3,}")
_WIKI_LINK = re.compile(r"(!?)\[\[[^\[\]|\n]++(?:\|([^\[\]\n]++))?\]\](?![(\[])")
_PAGE_NAME = re.compile(r"\S*[-_/.]\S*")
# A role of MyST, a citation of Pandoc, or a comment of Obsidian.
_VERBATIM_SPAN = re.compile(
    r"\{[\w:+-]++\}(`++)[^`]++\1|\[-?@\w[^\[\]\n]*+\](?![(\[])|(?<![^\s])%%[^%]++%%(?!\w)"
)
_ATTRIBUTE_LIST = re.compile(r"\{(?::| ?[.#][A-Za-z]| ?[\w-]++=)[^{}\n]*+\}")
# Highlighted text, or a span of Pandoc. The group that matches is the content.
_DELIMITED_TEXT = re.compile(
    rf"(?<![\w=])==(?!\s)([^=`]++)(?<!\s)==(?![\w=])|\[([^\[\]`]++)\]{_ATTRIBUTE_LIST.pattern}"
)
_INLINE_NOTE = re.compile(r"\^\[[^\[\]]++\](?![(\[])")


def parse_directive(state: StateBlock, line: int, end_line: int, silent: bool) -> bool:
    """Emit a "directive" token for lines that are not prose, except for a title."""
    start = state.bMarks[line] + state.tShift[line]
    end: int | None = state.eMarks[line]
    if not _DIRECTIVE.fullmatch(state.src, start, state.eMarks[line]):
        if not silent and not state.level and MODULE_STATEMENT.match(state.src, start):
            end = state.eMarks[_find_last_statement_line(state, line, end_line)]
        else:
            end = _find_end_of_code_lines(state, start, state.eMarks[end_line - 1], silent)
    if end is not None and not silent:
        state.line = bisect_left(state.eMarks, end, line, end_line) + 1
        token = state.push("directive", "", 0)
        token.map = [line, state.line]
        token.content = state.getLines(line, state.line, state.blkIndent, False)
    return end is not None


def _find_last_statement_line(state: StateBlock, first_line: int, end_line: int) -> int:
    """A module statement ends at a blank line outside brackets, or where unindented prose follows one."""
    depth = 0
    for line in range(first_line, end_line - 1):
        text = state.src[state.bMarks[line] : state.eMarks[line]]
        depth += sum(map(text.count, "([{")) - sum(map(text.count, ")]}"))
        is_before_prose = not text.strip() and state.src[state.bMarks[line + 1]] not in " \t\n)]}"
        if is_before_prose or (depth <= 0 and state.isEmpty(line + 1)):
            return line
    return end_line - 1


def _find_end_of_code_lines(state: StateBlock, position: int, end: int, is_in_paragraph: bool) -> int | None:
    """Return the end of the lines from `position` that consist of code, unless they are in a sentence."""
    is_expression = True
    while found := _match_code(state, position, end) or _match_tag(state, position, end, is_block=True):
        is_expression &= found.code.role == "placeholder"
        position = state.skipSpaces(found.end)
        if position >= end or state.src[position] == "\n":
            is_in_sentence = is_in_paragraph or state.src[position + 1 : position + 2].islower()
            return None if is_expression and is_in_sentence else min(position, end)
    return None


def parse_inline_code(state: StateInline, silent: bool) -> bool:
    """Emit a "code" token, whose `meta` has the code, or an "attributes", "note" or "html_inline" token."""
    start, end = state.pos, state.posMax
    if state.src[start] not in "{<$\\[!%=^":
        return False
    if link := _WIKI_LINK.match(state.src, start, end):
        if not silent:
            _push_wiki_link(state, link)
        state.pos = link.end()
        return True
    if (match := _DELIMITED_TEXT.match(state.src, start, end)) and not silent:
        _push_delimited_text(state, match)
        return True
    if match := _VERBATIM_SPAN.match(state.src, start, end):
        token_type, found = "code", TemplateCode(start, match.end(), InlineCode("standalone", match[0]))
    elif match := _INLINE_NOTE.match(state.src, start, end):
        token_type, found = "note", TemplateCode(start, match.end(), InlineCode("standalone", match[0]))
    elif tag := _match_tag(state, start, end, is_block=False):
        token_type, found = "html_inline", tag
    elif code := _match_code(state, start, end):
        token_type, found = "code", code
    elif match := _ATTRIBUTE_LIST.match(state.src, start, end):
        token_type, found = "attributes", TemplateCode(start, match.end(), InlineCode("ordered", match[0]))
    else:
        return False
    if not silent:
        state.push(token_type, "", 0).meta = {"code": found.code}
    state.pos = found.end
    return True


def _push_delimited_text(state: StateInline, match: re.Match[str]) -> None:
    """Emit a pair of codes around the tokens of the content, and advance to the end of `match`."""
    start, end = match.span(match.lastindex or 0)
    opening = InlineCode("open", state.src[match.start() : start], "span", is_sealed=True)
    state.push("code", "", 1).meta = {"code": opening}
    outer_end = state.posMax
    state.pos, state.posMax = start, end
    state.md.inline.tokenize(state)
    state.pos, state.posMax = match.end(), outer_end
    state.push("code", "", -1).meta = {"code": InlineCode("close", state.src[end : match.end()], "span")}


def _push_wiki_link(state: StateInline, link: re.Match[str]) -> None:
    """Only the alias of `[[page|alias]]` is text. A GitHub wiki has the page name in that position."""
    if link[1] or not link[2] or _PAGE_NAME.fullmatch(link[2]):
        state.push("code", "", 0).meta = {"code": InlineCode("standalone", link[0])}
        return
    opening = InlineCode("open", state.src[link.start() : link.start(2)], "a", is_sealed=True)
    state.push("code", "", 0).meta = {"code": opening}
    state.push("text", "", 0).content = link[2]
    state.push("code", "", 0).meta = {"code": InlineCode("close", "]]", "a")}


def _match_tag(state: StateBlock | StateInline, start: int, end: int, is_block: bool) -> TemplateCode | None:
    """Match a JSX tag, or an inline HTML tag whose attributes may be invalid because they are code."""
    match = _JSX_TAG.match(state.src, start, end)
    if match and (state.env["is_mdx"] or (not is_block and "=" in match[0])):
        return TemplateCode(start, match.end(), InlineCode("ordered", match[0]))
    return None


def _match_code(state: StateBlock | StateInline, start: int, end: int) -> TemplateCode | None:
    """Match LaTeX math, a JSX expression or template code."""
    if state.src.startswith("\\", start):
        match = _LATEX_MATH.match(state.src, start, end)
        if not match or not _is_math(match[0]):
            return None
        is_inline = match[0].endswith(")")
        return TemplateCode(
            start, match.end(), InlineCode("placeholder" if is_inline else "standalone", match[0])
        )
    if state.env["is_mdx"] and (match := JSX_EXPRESSION.match(state.src, start, end)):
        is_comment = match[0].startswith(("{/*", "{#"))
        return TemplateCode(
            start, match.end(), InlineCode("ordered" if is_comment else "placeholder", match[0])
        )
    if state.src.startswith(("{", "<", "$"), start):
        return match_template_code(state.src, start, end, state.env["unclosed_names"])
    return None


def _is_math(markup: str) -> bool:
    r"""Return false for prose between escaped brackets, such as `\[optional\]` and `\(see below\)`."""
    content = markup.lstrip("\\")[1:-1].rstrip("\\")
    max_word_count = 1 if markup.endswith(")") else 0
    return bool(_MATH_SYMBOL.search(content)) or len(_WORD.findall(content)) <= max_word_count
