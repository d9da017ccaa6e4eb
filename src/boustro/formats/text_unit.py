"""The text unit: text and inline markup, as a format's parser finds them."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal

from boustro.formats.segment import SegmentKey
from boustro.text.tags import pair_tags

type CodeRole = Literal["open", "close", "placeholder", "standalone", "ordered"]

MAX_DEPTH = 50


@dataclass(frozen=True, slots=True, eq=False)
class InlineCode:
    """Markup inside a text unit. For the unpaired roles, see `CodeKind`.

    An "open" code pairs with a "close" code of the same `name`; an unpaired one is treated as "ordered".
    """

    role: CodeRole
    markup: Any  # what the format needs to write the code again
    name: Hashable = None
    is_verbatim: bool = False  # on an "open" code: the content of the pair is not translated
    is_sealed: bool = False  # on an "open" code: no standalone code or placeholder enters or leaves the pair
    is_positional: bool = False  # on a placeholder; see `SegmentCode`


type Fragment = str | InlineCode


@dataclass(frozen=True, slots=True)
class TextUnit:
    """A paragraph, a table cell, a subtitle cue or a message."""

    fragments: Sequence[Fragment]
    location: str  # for messages
    is_wrapped: bool = False  # line breaks and indentation are only layout
    syntaxes: tuple[str, ...] = ()  # see `Segment`
    plural_count: int | None = None  # see `Segment`
    key: SegmentKey | None = None  # in a bilingual format


def merge_adjacent_text[T](fragments: Iterable[str | T]) -> list[str | T]:
    """Concatenate adjacent strings, and drop empty ones."""
    merged: list[str | T] = []
    for is_text, group in groupby(filter(None, fragments), key=lambda fragment: isinstance(fragment, str)):
        if is_text:
            merged.append("".join(map(str, group)))
        else:
            merged += group
    return merged


def join_visible_text(fragments: Iterable[Fragment]) -> str:
    return "".join(fragment for fragment in fragments if isinstance(fragment, str))


def pair_codes(fragments: Iterable[Fragment]) -> dict[int, int]:
    """Map the index of each opening code to that of its closing code. Only nested pairs count."""
    return dict(
        pair_tags(
            (index, fragment.name, fragment.role == "open")
            for index, fragment in enumerate(fragments)
            if isinstance(fragment, InlineCode) and fragment.role in ("open", "close")
        )
    )


def has_letters(fragments: Iterable[Fragment]) -> bool:
    return any(isinstance(fragment, str) and any(map(str.isalpha, fragment)) for fragment in fragments)
