"""Patterns for code that is embedded in text: template languages and LaTeX math.

Each `*_PATTERN` is for `re` or `regex` with the flags `VERBOSE` and `DOTALL`, and has no capturing group.
A search is linear, because an unclosed construct ends at the next opening delimiter of its kind.
"""

import re


def _build_delimited_pattern(opening: str, closing: str) -> str:
    return rf"{opening} (?:(?!{opening}|{closing}).)*+ {closing}"


# `?>` does not end PHP inside a string or a block comment, and the last block of a file needs no `?>`.
_PHP = r"""
    <\?(?:(?i:php)\b|=) (?![^<?$;(\n]*+\Z)
    (?: '(?:[^'\\]|\\.)*+'? | "(?:[^"\\]|\\.)*+"? | /\*(?:(?!\*/).)*+ | (?://|\#)(?:(?!\?>)[^\n])*+
      | (?!\?>). )*+
    (?:\?>)?
"""
_DELIMITERS = (
    (r"<\?", r"\?>"),  # short PHP tags and processing instructions
    (r"<%--", r"--%>"),
    (r"<%", r"%>"),  # ERB, EJS, JSP and ASP
    (r"\{\{!--", r"--\}\}"),
    (r"\{\{\{", r"\}\}\}"),
    (r"\{%", r"%\}"),  # Jinja, Django, Liquid and Twig
    (r"\{\#(?=[\s-])", r"\#\}"),
    (r"\{!!", r"!!\}"),  # Blade
    (r"\{\*", r"\*\}"),  # Smarty
    (r"\[%", r"%\]"),  # Template Toolkit
)
_BRACED_CODE = r"(?:[^{}]|\{(?:[^{}]|\{[^{}]*+\})*+\})*+"  # with up to two levels of inner braces
_EXPRESSIONS = rf"""
    \{{\{{ {_BRACED_CODE} \}}\}}  # Mustache, Jinja, Go, Hugo, Vue, Angular and i18next
  | {_build_delimited_pattern(r"\{\{", r"\}\}")}
  | [$\#] \{{ {_BRACED_CODE} \}}  # JavaScript, the shell, Ruby and Java's expression language
  | \{{ (?: [\#:/@] (?:if|else|each|await|then|catch|key|html|const|render|snippet|foreach)\b  # Svelte
          | (?:if|elseif|foreach) [ ] (?=[!(]*+\$) ) {_BRACED_CODE} \}}  # Smarty
  | \$t\( (?:[^()]|\([^()]*+\))*+ \)  # i18next
  | </?[\#@] [A-Za-z] [^<>]*+ >  # FreeMarker
"""
TEMPLATE_CODE_PATTERN = "|".join(
    [_PHP, *(_build_delimited_pattern(*delimiters) for delimiters in _DELIMITERS), _EXPRESSIONS]
)
TEMPLATE_CODE = re.compile(TEMPLATE_CODE_PATTERN, re.VERBOSE | re.DOTALL)

LATEX_MATH_PATTERN = "|".join(
    _build_delimited_pattern(*delimiters)
    for delimiters in ((r"\\\(", r"\\\)"), (r"\\\[", r"\\\]"), (r"\$\$(?=[^$])", r"\$\$"))
)
