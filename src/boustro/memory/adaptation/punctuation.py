"""Giving the target of a match the final punctuation of a text."""

import re

import regex

from boustro.protection.punctuation import ends_with_abbreviation
from boustro.text.scripts import CJK_CHARS

_PERIOD_BY_SCRIPT = {
    "Armenian": "։", "Bengali": "।", "Devanagari": "।", "Ethiopic": "።", "Gurmukhi": "।", "Khmer": "។",
    "Lao": "", "Myanmar": "။", "Oriya": "।", "Thai": "", "Tibetan": "།",
}  # fmt: skip
_PERIOD_BY_LANGUAGE = {"mr": ".", "ur": "۔"}  # where it is not that of the script
_PERIOD_SCRIPT = regex.compile("|".join(rf"(?P<{name}>\p{{{name}}})" for name in _PERIOD_BY_SCRIPT))
_CJK_LETTER = regex.compile(f"[{CJK_CHARS}]")
_FULLWIDTH_MARKS = {".": "。", ":": "：", "!": "！"}
# The ASCII form of each mark that can be exchanged. A question can differ in word order or a particle.
_ASCII_MARKS = {
    "": "", **dict.fromkeys(".。．։।።។။།۔", "."), **dict.fromkeys(("...", "…", "……"), "..."),
    **dict.fromkeys(":：", ":"), **dict.fromkeys("!！", "!"),
}  # fmt: skip
_MARK_CHARACTERS = "".join(_ASCII_MARKS) + "?？؟ \u00a0\u202f"
_QUOTED_MARK = re.compile(r"""[.!?。！？…]["'”“’»«」』]\Z""")


def split_final_mark(text: str) -> tuple[str, str]:
    """Return `text` without its final punctuation, and that punctuation without spaces."""
    body = text.rstrip(_MARK_CHARACTERS)
    return body, text[len(body) :].strip()


def adapt_final_mark(target: str, stored_mark: str, mark: str, language: str | None) -> str | None:
    """Return `target`, whose source ends in `stored_mark`, for one that ends in `mark`; `None` if unsure."""
    if mark == stored_mark:
        return target
    body, target_mark = split_final_mark(target)
    if not body or not _ASCII_MARKS.keys() >= {mark, stored_mark, target_mark}:
        return None
    stored, new, translated = (_ASCII_MARKS[item] for item in (stored_mark, mark, target_mark))
    code = (language or "").partition("-")[0]
    period = _get_period(body, code)
    if (
        translated != (stored if stored != "." or period else "")
        or ("!" in (stored, new) and (code in ("es", "gl") or "¡" in body))
        or ends_with_abbreviation(target, language)
        or _QUOTED_MARK.search(body[-2:])
    ):
        return None
    if new == "...":
        return body + ("…" if "…" in mark else new)
    if _CJK_LETTER.search(body):
        return body + _FULLWIDTH_MARKS.get(new, new)
    if code == "fr" and (new == ":" or (new == "!" and language != "fr-CA")):
        return f"{body}\u00a0{new}"
    return body + (period if new == "." else new)


def _get_period(text: str, language_code: str) -> str:
    script = _PERIOD_SCRIPT.search(text)
    return _PERIOD_BY_LANGUAGE.get(language_code) or _PERIOD_BY_SCRIPT.get(script and script.lastgroup, ".")
