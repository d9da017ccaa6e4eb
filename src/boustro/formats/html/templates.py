"""Template code in HTML and Markdown: where it is, and whether it is a value or controls the text."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from typing import NamedTuple

from boustro.formats.text_unit import InlineCode
from boustro.text.template_code import TEMPLATE_CODE_PATTERN


class CodeName(Enum):
    """The `name` of a code that is not an element's tag."""

    BOUNDARY = auto()  # separates text units: block-level markup, or a statement such as `else`
    BLOCK_START = auto()  # of a condition or a loop; a boundary, unless the block is inside a sentence
    BLOCK_END = auto()
    SHORTCODE = auto()


class TemplateCode(NamedTuple):
    start: int
    end: int
    code: InlineCode


_ARGUMENTS = r"\( (?:[^()]|\((?:[^()]|\((?:[^()]|\([^()]*+\))*+\))*+\))*+ \)"
_DIRECTIVE = rf"""  # Blade and Angular
    (?<![\w@.]) @ (?:
        (?: (?:if|else[ ]?if|unless|for|foreach|forelse|while|switch|case|isset|defer|section|include|extends
               |can|placeholder|loading) [ ]? | [a-z]\w*+ (?=\([$!'"\[]) ) {_ARGUMENTS}
      | (?:end)? (?:empty|auth|guest|php|verbatim|once)\b
      | end (?:if|unless|for|foreach|forelse|while|switch|isset|section|can|push|error|slot|component)\b
      | (?:else|default|break|continue|csrf|parent|stop|show)\b
      | (?:defer|placeholder|loading|error) (?=\s*+\{{) | let [ ] \w++ [ ]* = [^;@]*+ ;
    ) (?:\s*+ \{{ (?![{{!]))?
"""
_LINE_STATEMENT = (
    r"%[ ]? (?: (?:if|elif|for|while)[ ][^\n%]*: | else: | end(?:if|for|while) ) (?=\r?\n|\Z)"  # Mako
)
_CODE_PATTERN = rf"{TEMPLATE_CODE_PATTERN} | {_DIRECTIVE} | {_LINE_STATEMENT} | \{{\#\w[^{{}}\n]*\#\}}"
_CODE = re.compile(rf"(?=[<{{$\#\[@%]) (?![$\#]\{{[%\#]) (?:{_CODE_PATTERN})", re.VERBOSE | re.DOTALL)
_CODE_OR_BRACE = re.compile(rf"{_CODE_PATTERN} | (?P<brace>[{{}}])", re.VERBOSE | re.DOTALL)
_STRING = re.compile(r""""[^"]*"|'[^']*'|`[^`]*`""")
_COMMENT = re.compile(r"\{\#(?!(?:if|each|await|key|snippet)\b)|\{\{[-~ ]*(?:!|/\*)|\{\{--|<%(?:--|\#)|<\#--")
_CONTROL_KEYWORDS = "if|unless|each|for|foreach|while|range|with|define|block|template|case|switch"
_BLOCK_START = re.compile(
    r"(?:<\?(?:php)?)?[^\w/]*(?:if|unless|for|foreach|each|range|with)\b|\{\{[#^]\w", re.IGNORECASE
)
_BLOCK_END = re.compile(r"(?:<\?(?:php)?)?[^\w/]*(?:/|end|\}[\s);]*(?:[-?%]+>)?\Z)", re.IGNORECASE)
_SHORTCODE = re.compile(r"\{\{[<%]\s*(/?)")
_EXPRESSION = re.compile(
    rf"""
      <\?= | <%[=:$] | <%-(?=.*[^-]%>\Z)(?!\s*(?:{_CONTROL_KEYWORDS}|els|end)\b)
    | \{{!! | \{{@html | [$\#][{{t]
    | <\?(?:php)? \s* (?:echo|printf?|_e|_ex|esc_\w+_e|the_\w+|bloginfo)\b [^;{{}}]* ;? \s* \?>
    | \{{\{{ (?![-~\s]*+ (?: [\#/^>] | (?:{_CONTROL_KEYWORDS})\s+[^\s|}}] | (?:else|end)\b(?![.(])
                         | \$\w+\s*:?= ))
    | \{{%-? \s* (?:(?:trans|translate)\s+[^\s%]+ (?<=["'\w]) (?<!trimmed) (?![^%]*=)
                  | (?:t|url|static|now|firstof|cycle|echo|widthratio|templatetag|link|post_url)\b)
    | @(?:lang|choice)\( | \[%-? \s* [a-z][\w.]* \s* -?%\]
    """,
    re.VERBOSE | re.DOTALL,
)
_ICU_SELECTOR = re.compile(r"(?:\}\s*other|=\d+) ?\Z")
_RUBY_BLOCK = re.compile(r"(?:\bdo|\{)\s*(?:\|[^|]*\|)?\s*-?%>\Z")
# Blocks whose content is code, a comment or a gettext key. The group is the name of the block.
_VERBATIM_BLOCK = re.compile(
    r"""
      \{%-? \s* (comment|highlight|schema|javascript|stylesheet|style|blocktrans(?:late)?|codeblock)\b
    | \{%-? \s* (trans) \s* (?:trimmed\b|\w+\s*=|-?%\})
    | \{%-? \s* (block) \s+ \w*?(?:class(?:es)?|attrs?|attributes|_id|css|js|styles?|scripts?|url|coltype)\b
    | \{\{[<%] \s* (highlight|code|mermaid|katex|math|chart|tex)\b (?!.*/[>%]\}\})
    | @(php)\Z
    """,
    re.VERBOSE,
)
_PLAIN_BLOCK_END = re.compile(r"(?:(?!\{%-?\s*(?:end)?block)[^<])*+\{%-?\s*endblock\b[^%]*%\}")


def find_template_code(text: str) -> Iterator[TemplateCode]:
    position = 0
    braces: list[bool] = []  # for each open brace, whether it starts one of Angular's blocks
    unclosed_names: set[str] = set()
    while match := (_CODE_OR_BRACE if braces else _CODE).search(text, position):
        start, position = match.span()
        if match[0] == "{":
            braces.append(False)
        elif match[0] == "}":
            if braces.pop():
                yield TemplateCode(start, position, InlineCode("ordered", "}", CodeName.BLOCK_END))
        elif found := _complete_match(match, unclosed_names):
            if match[0].startswith("@") and match[0].endswith("{"):
                braces.append(True)
            position = found.end
            yield found
        else:
            position = start + 1


def match_template_code(text: str, position: int, end: int, unclosed_names: set[str]) -> TemplateCode | None:
    """Return the code at `position`. `unclosed_names` caches failed searches, so that the time is linear."""
    match = _CODE.match(text, position, end)
    return _complete_match(match, unclosed_names) if match else None


def _complete_match(match: re.Match[str], unclosed_names: set[str]) -> TemplateCode | None:
    """Extend `match` over a verbatim block, or return `None` if it is two unrelated delimiters."""
    markup = match[0]
    if markup[0] != "<" and "</" in markup and not _COMMENT.match(markup) and "</" in _STRING.sub("", markup):
        return None
    if markup.startswith("{{{") and (
        not markup.endswith("}}}")
        or _ICU_SELECTOR.search(match.string, max(match.start() - 8, 0), match.start())
    ):
        return None  # the first brace opens a branch, as in Angular's `other {{{count}} dogs}`
    block = _VERBATIM_BLOCK.match(markup)
    if block and (name := block[block.lastindex or 0]) not in unclosed_names:
        closing = re.compile(
            rf"\{{%-?\s*end{name}\b[^%]*%\}}|\{{\{{[<%]\s*/\s*{name}\s*[>%]\}}\}}|@end{name}"
        )
        if name == "block":  # its name only suggests code, so its content must have no markup
            block_end = _PLAIN_BLOCK_END.match(match.string, match.end(), match.endpos)
        elif not (block_end := closing.search(match.string, match.end(), match.endpos)):
            unclosed_names.add(name)
        if block_end:
            markup = match.string[match.start() : block_end.end()]
            return TemplateCode(match.start(), block_end.end(), InlineCode("ordered", markup))
    return TemplateCode(*match.span(), _create_code(markup))


def _create_code(markup: str) -> InlineCode:
    if _COMMENT.match(markup):
        return InlineCode("ordered", markup)
    if shortcode := _SHORTCODE.match(markup):
        return InlineCode("close" if shortcode[1] else "open", markup, CodeName.SHORTCODE)
    if _EXPRESSION.match(markup) and not _RUBY_BLOCK.search(markup[-100:]):
        return InlineCode("placeholder", markup)
    if _BLOCK_END.match(markup):
        return InlineCode("ordered", markup, CodeName.BLOCK_END)
    # Nothing may come between the end of one of Angular's blocks and its @else.
    is_start = _BLOCK_START.match(markup) and not markup.endswith("{")
    return InlineCode("ordered", markup, CodeName.BLOCK_START if is_start else CodeName.BOUNDARY)
