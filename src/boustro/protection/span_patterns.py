"""Detecting protected spans in text whose syntax is not declared."""

import re
from collections.abc import Collection
from functools import cache
from typing import Any

import regex

from boustro.formats.segment import MARKER_CHARS
from boustro.protection.numbers.localization import NUMBER_PATTERN
from boustro.protection.spans import LITERAL, MARK, NUMBER, SPAN_KINDS, TAG, ProtectedSpan
from boustro.text.scripts import CJK_TEXT_CHARS
from boustro.text.tags import pair_tags, parse_tag_name
from boustro.text.template_code import LATEX_MATH_PATTERN, TEMPLATE_CODE_PATTERN

# Most texts have no span, and this prefilter is much faster than the full pattern.
_PREFILTER = re.compile(
    r"[-.(:\d<{\[%@`&_\\/$#*>|©®\u16a0-\u16ff\u2022\u203c-\u3299\ue000-\uf8ff\U0001f000-\U0001faff]"
    r"(?:(?<![-.(:])|(?<=\w[.(])\S|(?<=-)(?<!\w-)|(?<=:)\w|(?<![^\s(]\.)(?<=\.)\w)"
)
_CODE = r"""
    <(?P<element>(?i:code|kbd|samp|tt|var|pre|script|style)) (?:\s[^<>]{0,500})? > .{0,5000}? </(?P=element)>
  | <!--.{0,5000}?-->
  | \[(?P<bbcode>(?i:code|img|php|noparse|nobbc|youtube)) (?:=[^\[\]]{0,200})? \]
    (?:(?!\[/?(?P=bbcode)[\]=]).)*+ \[/(?P=bbcode)\]
  | (?: :[A-Za-z:.+-]{1,30}: | (?<![`A-Za-z]) )  # a reStructuredText role
    (?P<ticks>`{1,3}) (?![\s`]) [^\n]{1,500}? (?<![\s`]) (?P=ticks) (?!`) _{0,2}
"""
_MATH = rf"""
    {LATEX_MATH_PATTERN}
  | (?<![\w$]) \$ (?=[A-Za-z\\]) (?=[^$\n]{{0,200}}?[\\^=+<>] | \w\$) [^$\n]{{1,200}}+ (?<!\s) \$ (?!\w)
  | (?<![\w\\]) \\ [A-Za-z]{{2,30}} (?:\{{[^\s{{}}]{{0,200}}\}})++  # a LaTeX command
"""
_EMBEDDED_CODE = rf"(?=[<{{\[$\#\\]) (?:{TEMPLATE_CODE_PATTERN} | {_MATH})"
_TAG = r"""
    </? [A-Za-z][A-Za-z0-9:_.\-]{0,50} (?:\s (?=[^<>]{0,2000}=) [^<>]{0,2000} | \s)? /?>
  | </? \d{1,3} [ ]?/?>  # as in react-i18next and Lingui
  | \[ (?:/ | (?![^\[\]]*+\]\())  # BBCode and WordPress shortcodes, but no Markdown link
    (?:[A-Za-z][a-z_]{0,30}+ | [A-Z]{1,12}+ | [hH][1-6]) (?:(?:[ ][a-z_\-]{1,30})? = [^\[\]\n]{1,500}+)? \]
  | \[\*\] | \\[nrt]
  | (?:\x1b|\\e|\\033|\\x1[bB]) \[ [\d;]{0,30} m  # an ANSI color
"""
_URL_TAIL = rf"""
    (?:(?!\[/)[^\s<>"(){CJK_TEXT_CHARS}{MARKER_CHARS}] | \([^\s<>(){MARKER_CHARS}]*+\))+ (?<![.,;:!?'’”»\]*])
"""
_ADDRESS = rf"""
    (?<![A-Za-z]) (?i:[a-z]{{2,10}}://|www\.|mailto:) {_URL_TAIL}
  | (?<![\p{{Latin}}\d_.+\-]) [\p{{Latin}}\d][\p{{Latin}}\d._+\-]{{0,63}}
    @ [\p{{Latin}}\d\-]++ (?:\.[\p{{Latin}}\d\-]++)+
"""
_FORMAT_PLACEHOLDER = r"""(?=[$\#%@{\[<*:&\\\u16a0-\u16ff]) (?:
    [$\#%@]? \{ (?:[^\s{}]{0,200} | \w++(?:[ ]\w++){1,2}) \}
  | \{ [ ]? \w++ [ ]?, [^{}\n]{0,200} (?:\{[^{}\n]{0,200}\} [^{}\n]{0,30}){0,9} \}  # an ICU argument
  | \{ [ ]{0,4} (?: [$\-]?[A-Za-z][\w.\-]*+ (?:\([^{}\n]{0,200}\))? | "[^"\n]{0,50}" | \d++ )
    [ ]{0,4} \}  # Fluent
  | \{ \$ [^{}\n]{1,200} \}  # Smarty
  | \[X\d{1,6}X\]  # Weblate
  | \[\[ [^\[\]\n]{1,200} \]\] | << [ ]? \w++ [ ]? >> | \*\| [\w:]++ \|\* | %% \w++ %%
  | (?<!\w) (?: \$ [A-Za-z_]\w*+ \$ | @ [A-Za-z_]\w*+ @ ) (?!\w) | \$\( [\w.:]++ \)
  | (?<![^\s(\["'“‘„«>¿¡]) : [A-Za-z_][A-Za-z0-9_]*+ (?![\w+\-]{0,50}:)  # Laravel and Rails
  | @ (?:\.[a-z]++)? : \w++ (?:\.\w++)*+  # a linked message in Vue I18n
  | < (?:[@\#!][!&]?\w | a?:\w++:) [^\s<>]{0,100} >  # a mention in Slack or Discord
  | (?<!\d) % [A-Za-z_]\w{1,50} % (?![A-Za-z])  # as in %APPDATA%
  | % (?:\d+\$)? \#@ \w++ @  # a variable in Apple's stringsdict
  | (?<!\d) % (?:\(\w+\)|\d+\$)? [-+\#0',]{0,3} (?:\d+|\*(?:\d+\$)?)? (?:\.(?:\d+|\*(?:\d+\$)?))?  # printf
    (?: <PRI\w++> | (?:<\w++>|\[\d++\]) [-+\#0-9.]{0,9} [A-Za-z] | L\d++ | (?<=\$) [tT][A-Za-z]
      | [sd] | (?:hh?|ll?|z)? [A-Za-z@] (?![a-z]{3}) )
  | (?<![^\s(]|\d\s) %[ ] \d{0,2} (?:\.\d{1,2})? l{0,2} [dfg] (?![\w'’]|\.\w)  # with the space flag
  | (?<!\d) % \d++ % (?![\w(]) | && | \\u[0-9A-Fa-f]{4}
  | %% | (?<!\d) %\d+ | & (?:[A-Za-z][A-Za-z0-9]{1,30}|\#x?[0-9A-Fa-f]{1,7}) ;
  | [\u16a0-\u16ff]+  # runes in the input, which would be mistaken for placeholder tokens
)"""
_IDENTIFIER = rf"""
    (?<![A-Za-z0-9_.+\-]) (?:
        [$@\#] [A-Za-z_][A-Za-z0-9_]*+ | --[a-z][a-z0-9\-]*+
      | (?<![^\s(]) \. (?:NET | [a-z][a-z0-9]{{1,20}}+) (?![\w/.\-]\w)  # .gitignore, .txt
      | (?<![^\s(]) \| [A-Za-z][\w\-]{{0,50}}+ \| (?![\w|])  # a substitution in reStructuredText
      | [A-Z]: (?:\\ [^\\\n:]{{1,40}} (?=\\))* \\ [A-Za-z0-9_.\-]* (?<!\.)  # paths
      | (?<![\w/<]) (?:~|\.\.?)?/ (?=[A-Za-z.]) [A-Za-z0-9_.\-/]+ (?<!\.)
      | (?=[A-Za-z_]) (?=  # my_name, docs/my-file.txt, README.MD, call(), example.org/page
            [A-Za-z0-9_./\-]{{0,100}}? (?:[a-z]\w\.[a-z]\w | [A-Z]{{3}}\.[A-Z]{{2}})
          | [A-Za-z0-9_.]{{0,100}}? (?:[A-Za-z0-9]_+[A-Za-z0-9] | __ | \w\(\))
        ) [A-Za-z0-9_]++ (?:[./\-][A-Za-z0-9_]++)* (?:\(\) | [/?] {_URL_TAIL})?
    )
"""
_EMOJI = r"(?:(?=\p{Emoji_Presentation}|\p{Extended_Pictographic}|[♩-♬]|[\#*0-9]\ufe0f?\u20e3) \X)+"
_LINE_START = r"(?<=(?:\A|\n)[ \t]{0,20})"
_BULLET = _LINE_START + r"(?:[-*•>\#]{1,6}|\d{1,3}[.)]) (?=[ \t])"
_EMOJI_SHORTCODE = r"(?<![\w:]) (?: : (?:[a-z][a-z0-9_+\-]{0,50}+ | [-+]1 | 100) : )++ (?![\w`])"
_ICON = r"[\ue000-\uf8ff]++"  # the private use characters of icon fonts
_TIME = r"(?:\d{4}-\d\d-\d\d[T ])? \d{1,2}:\d\d (?::\d\d)? (?:[.,]\d{1,9})? Z?"
_TIME_RANGE = rf"{_TIME} (?:[ ]? (?:-{{1,2}}>|[-–]) [ ]? {_TIME})?"
# Without brackets, a time is a timestamp only at the start of a line, before the start of a sentence.
_TIMESTAMP = rf"""
    \[ [ ]? (?:{_TIME_RANGE} | \d++\.\d++s [ ] -{{1,2}}> [ ] \d++\.\d++s) [ ]? \]
  | (?<![^\n]) (?: \( {_TIME_RANGE} \)
      | {_TIME_RANGE} (?:[ ][-–|]|:)? (?=[ \t]++ (?:\p{{Lu}}(?![.\p{{Lu}}]) | \[) | [ \t]*+\Z) )
"""
_FLUENT_VARIANT_KEY = rf"{_LINE_START} \*? \[ (?:zero|one|two|few|many|other) \]"
# No span starts inside a run of plain words or of Chinese and Japanese text, so the search skips it.
_PLAIN_TEXT = r"""
    (?: [ ]? (?<![A-Za-z]) [A-Za-z]++ (?=[,.]?(?:[ ]|\Z)) ,? | [ ]? [、。，\u3041-\u30ff\u4e00-\u9fff]++ )++
"""
# Placeholders that are filled by position, and template statements, such as `if` and `endif`.
_ORDERED_LITERAL = re.compile(
    r"""(?<!%)%[-+#0']*+[\d*]*+(\.[\d*]+)?([A-Za-z@]|<PRI) | \A%[ ,] | \{([:!][^{}]*)?\}
    | \A(?: \{% | \[% | <\?php | <%(?!=) | </?\# | \{\{?[\#/^:] | \{(?:else)?if[ ]
          | \{\{-?[ ]?(?:if|else|end|range|with)\b )""",
    re.VERBOSE,
)
# These are tags even if their partner is in another line.
_BBCODE_NAMES = frozenset(
    ("b", "br", "center", "code", "hr", "list", "quote", "spoiler", "table", "td", "tr")
)
# If two patterns match at one offset, the earlier one is used.
_PATTERNS_BY_KIND = {
    LITERAL: (_EMBEDDED_CODE, _CODE, _ADDRESS, _FORMAT_PLACEHOLDER, _IDENTIFIER),
    MARK: (_EMOJI, _EMOJI_SHORTCODE, _ICON, _TIMESTAMP, _FLUENT_VARIANT_KEY, _BULLET),
    TAG: (_TAG,),
    NUMBER: (NUMBER_PATTERN,),
}


@cache
def _compile_span_pattern() -> Any:
    groups = (f"(?P<{kind}>{'|'.join(patterns)})" for kind, patterns in _PATTERNS_BY_KIND.items())
    # No span starts at whitespace or inside an ASCII word, and rejecting those offsets first is much faster.
    pattern = rf"{_PLAIN_TEXT} (*SKIP)(*FAIL) | (?!\s|(?<=[A-Za-z])[A-Za-z]) (?:{'|'.join(groups)})"
    return regex.compile(pattern, regex.VERBOSE | regex.DOTALL)


def find_spans(text: str, kinds: Collection[str] = SPAN_KINDS) -> list[ProtectedSpan]:
    """Return the spans of the given `kinds`, sorted and without overlaps. Paired tags are properly nested."""
    if not kinds or not _PREFILTER.search(text):
        return []
    spans = [
        ProtectedSpan(
            match.start(),
            match.end(),
            match.lastgroup,
            match[0],
            is_positional=match.lastgroup == LITERAL and bool(_ORDERED_LITERAL.search(match[0])),
        )
        for match in _compile_span_pattern().finditer(text)
        if match.lastgroup in kinds
    ]
    tags = (
        (index, parse_tag_name(span.text), span.text[1] != "/")
        for index, span in enumerate(spans)
        if span.kind == TAG and span.text[0] in "<[" and not span.text.endswith("/>")
    )
    for opening, closing in pair_tags(tags):
        spans[opening] = spans[opening]._replace(partner_start=spans[closing].start)
        spans[closing] = spans[closing]._replace(partner_start=spans[opening].start)
    return [span for span in spans if not _is_bracketed_word(span)] if "[" in text else spans


def _is_bracketed_word(span: ProtectedSpan) -> bool:
    """Return whether `span` only looks like BBCode, as `[laughs]` does."""
    if span.kind != TAG or span.is_paired_tag or span.text[0] != "[":
        return False
    name = span.text[1:-1].lower()
    return name.replace("_", "").isalnum() and name not in _BBCODE_NAMES
