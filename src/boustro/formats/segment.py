"""The segment: text with typed inline codes, as formats hand it to a translator and get it back.

`Segment.text` is coded text, as in the Okapi framework. Code i is the single private-use character
`format_marker(i)`, so that offsets and edits work as on any string, and no text can be mistaken for a code.
A translation is coded text that refers to the codes of its source.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from hashlib import blake2b
from typing import Literal, NamedTuple, Self

from boustro.errors import BoustroError

# A "placeholder" is a variable or other content that takes the position of a word. A "standalone" code, such
# as a footnote reference or an image, may do so or be attached to a word. An "ordered" code, such as a line
# break, is like a standalone one, but keeps its order relative to the other ordered codes.
type CodeKind = Literal["opening", "closing", "placeholder", "standalone", "ordered"]

_FIRST_MARKER = 0xF0000  # the markers are Unicode's two supplementary private use planes
MAX_CODE_COUNT = 0x110000 - _FIRST_MARKER
MARKER_CHARS = "\U000f0000-\U0010ffff"  # for a character class
MARKER = re.compile(f"([{MARKER_CHARS}])")  # the group makes `split` return the markers too


class SegmentCode(NamedTuple):
    """A part of a segment that is not translated."""

    kind: CodeKind
    text: str = ""  # the characters that it replaces; empty for a format's own markup
    partner_index: int | None = None  # of the other code of a pair
    is_positional: bool = False  # a program fills it by position, as with `%s`, so these keep their order
    sample_text: str = ""  # a typical value of a placeholder, which the model translates in its place


class SegmentKey(NamedTuple):
    """What identifies a segment of a PO or XLIFF file among others that have the same text."""

    source: str  # plain text, as in the file's pairs
    context: str  # opaque; derived from `msgctxt`, the plural form, the resource name and the inline codes

    @classmethod
    def from_details(cls, source: str, *details: object) -> Self:
        """Return the key whose context is a hash of `details`. Saved memories depend on their `repr`."""
        return cls(source, blake2b(ascii(details).encode(), digest_size=8).hexdigest())


class KeyedPair(NamedTuple):
    """A translation in a PO or XLIFF file, with the details that a pair of plain texts lacks."""

    key: SegmentKey
    target: str  # plain text, as in the file's pairs
    coded_target: str  # refers to the codes of any segment that has `key`


@dataclass(frozen=True, slots=True)
class Segment:
    """A text to translate: a paragraph, cell, cue or message."""

    text: str
    codes: tuple[SegmentCode, ...] = ()
    # The message syntaxes that the format declares, by their gettext names without "-format", such as "c" and
    # "python-brace". "ui" marks any user interface message. Undeclared syntax is detected where it is clear.
    syntaxes: tuple[str, ...] = ()
    plural_count: int | None = None  # for one plural form of a message, a typical count that selects it
    key: SegmentKey | None = None  # for a lookup among the `KeyedPair`s of a translation memory

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Return the segment for plain `text`. A character of the marker planes becomes a code."""
        if text.isascii() or not MARKER.search(text):
            return cls(text)
        codes: list[SegmentCode] = []
        coded_text = MARKER.sub(lambda match: append_code(codes, SegmentCode("standalone", match[0])), text)
        return cls(coded_text, tuple(codes))

    def __len__(self) -> int:
        return len(self.text)

    def expand_codes(self, coded_text: str) -> str:
        """Replace each marker of `coded_text` by the text of its code."""
        if not self.codes:
            return coded_text
        return MARKER.sub(lambda match: self.codes[parse_marker(match[0])].text, coded_text)

    def has_same_codes(self, translation: str) -> bool:
        """Return whether `translation` has each code once, and each pair inside the same parent pair."""
        if not has_same_markers(translation, self.text):
            return False
        return self._find_parents(translation) == self._find_parents(self.text)

    def _find_parents(self, coded_text: str) -> dict[int, int | None] | None:
        """Map each opening code to the one that encloses it, or return `None` if pairs are not nested."""
        parents: dict[int, int | None] = {}
        stack: list[int] = []
        for _, index in find_markers(coded_text):
            code = self.codes[index]
            if code.kind == "opening":
                parents[index] = stack[-1] if stack else None
                stack.append(index)
            elif code.kind == "closing" and (not stack or stack.pop() != code.partner_index):
                return None
        return parents


def format_marker(index: int) -> str:
    return chr(_FIRST_MARKER + index)


def parse_marker(marker: str) -> int:
    return ord(marker) - _FIRST_MARKER


def find_markers(coded_text: str) -> Iterator[tuple[int, int]]:
    """Yield the offset and the code index of each marker."""
    return ((match.start(), parse_marker(match[0])) for match in MARKER.finditer(coded_text))


def has_same_markers(coded_text: str, other_text: str) -> bool:
    """Return whether both texts have each marker equally often, in any order."""
    return sorted(MARKER.findall(coded_text)) == sorted(MARKER.findall(other_text))


def append_code(codes: list[SegmentCode], code: SegmentCode) -> str:
    """Append `code` to `codes`, and return its marker."""
    if len(codes) == MAX_CODE_COUNT:
        raise BoustroError(f"One text has over {MAX_CODE_COUNT:,} inline codes. Split it into paragraphs.")
    codes.append(code)
    return format_marker(len(codes) - 1)


def append_closing_code(codes: list[SegmentCode], opening_marker: str, text: str = "") -> str:
    """Append the code that closes `opening_marker`, link the two, and return its marker."""
    opening_index = parse_marker(opening_marker)
    codes[opening_index] = codes[opening_index]._replace(partner_index=len(codes))
    return append_code(codes, SegmentCode("closing", text, opening_index))
