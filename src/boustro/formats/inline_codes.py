"""The inline elements of TMX and XLIFF, and the plain text of a segment that contains them."""

import re
from collections.abc import Iterator

import regex

from boustro.formats.io.xml_files import XML_SPACE, Element, get_inherited_attribute, get_local_name
from boustro.formats.text_unit import CodeRole
from boustro.text.scripts import SPACED_ALPHANUMERIC_CHARS

# The elements whose content is markup of the original document. Others, such as <g>, contain text.
CODE_ROLES: dict[str, CodeRole] = {
    **dict.fromkeys(["x", "ph", "cp"], "standalone"),
    **dict.fromkeys(["bpt", "bx", "sc"], "open"),
    **dict.fromkeys(["ept", "ex", "ec"], "close"),
    **dict.fromkeys(["it", "ut"], "ordered"),
}
VARIABLE = re.compile(r"[$%]?\{\{?\s*[\w.]+\s*\}?\}|%(\d+\$|\(\w+\))?[\d.]*[a-z@]")
# Sentinels for the positions of removed codes. These characters are invalid in XML.
_STANDALONE_SENTINEL = "\0"
_PAIRED_SENTINEL = "\1"
_SENTINELS = re.compile(r"(?<= )[\0\1]++ |[\0\1]++")
_SPACED_CHARACTER = f"[{SPACED_ALPHANUMERIC_CHARS}]"
_STANDALONE_BETWEEN_WORDS = regex.compile(
    rf"(?V1)(?<={_SPACED_CHARACTER}|[.,:;!?])\x01*+\x00[\x00\x01]*+(?={_SPACED_CHARACTER})"
)


def extract_plain_text(element: Element | None) -> str:
    """Return the text of `element` without inline codes, and unwrapped unless its space is preserved."""
    if element is None:
        return ""
    text = "".join(_iterate_text(element))
    if _STANDALONE_SENTINEL in text:  # removing a line break, for example, must not join two words
        text = _STANDALONE_BETWEEN_WORDS.sub(" ", text)
    text = _SENTINELS.sub("", text)
    if "\n" in text and get_inherited_attribute(element, XML_SPACE) != "preserve":
        text = " ".join(filter(None, map(str.strip, text.split("\n"))))
    return text.strip()


def _iterate_text(element: Element) -> Iterator[str]:
    yield element.text or ""
    for child in element:
        role = CODE_ROLES.get(get_local_name(child))
        if role == "standalone":
            code = child.get("equiv-text") or child.get("equiv") or child.text or ""
            yield code if VARIABLE.fullmatch(code) else _STANDALONE_SENTINEL  # a variable acts as a word
        elif role:
            yield _PAIRED_SENTINEL
        elif child.get("mtype") != "x-sdl-deleted":
            yield from _iterate_text(child)
        yield child.tail or ""
