"""Counting the segments and words of a document by the similarity of their translation memory match."""

from collections.abc import Iterable
from typing import NamedTuple

from boustro.documents.document import SegmentTranslation
from boustro.formats.segment import Segment
from boustro.formats.text_unit import has_letters
from boustro.text.scripts import is_unspaced
from boustro.text.words import has_alphanumeric, split_token

_EXACT_BAND = "exact"
_NO_MATCH_BAND = "no match"
_MIN_SIMILARITY_BY_BAND = {"95-99": 95, "85-94": 85, "75-84": 75, "50-74": 50, _NO_MATCH_BAND: 0}


class BandCount(NamedTuple):
    """The number of segments in a match band, and the number of their source words."""

    segments: int
    words: int


type MatchCounts = dict[str, BandCount]  # by band, from the most similar


def count_match_bands(segments: Iterable[Segment], translations: Iterable[SegmentTranslation]) -> MatchCounts:
    """Count each segment in one band. One without letters counts only as an exact match."""
    counts = dict.fromkeys([_EXACT_BAND, *_MIN_SIMILARITY_BY_BAND], BandCount(0, 0))
    for segment, translation in zip(segments, translations, strict=True):
        if translation.is_exact_match or has_letters([segment.text]):
            band = _select_band(translation)
            word_count = sum(map(_count_words, segment.expand_codes(segment.text).split()))
            counts[band] = BandCount(counts[band].segments + 1, counts[band].words + word_count)
    return counts


def _select_band(translation: SegmentTranslation) -> str:
    if translation.is_exact_match:
        return _EXACT_BAND
    similarity = translation.match.similarity if translation.match else 0
    return next(band for band, minimum in _MIN_SIMILARITY_BY_BAND.items() if similarity >= minimum)


def _count_words(token: str) -> int:
    """Count a `token` without whitespace as one word, unless it is in a script without spaces."""
    if token.isascii() or not any(map(is_unspaced, token)):
        return int(has_alphanumeric(token))
    return sum(has_alphanumeric(word.text) for word in split_token(token))
