"""Splitting a pair of paragraphs into pairs of sentences."""

import re
from math import log

from boustro.text.sentences import split_sentences

# Most pairs have one sentence, and this prefilter is much faster than the splitter.
_INNER_BOUNDARY = re.compile(
    r"""[.!?\n…。！？।॥؟۔։።။។](?:(?<![.!?]).|["')\]”“’»*]*\s+\S|[^\x00-\x7f])""", re.DOTALL
)
# A number or a name that occurs on both sides shows which sentences correspond.
_ANCHOR = re.compile(r"[0-9]+|[A-Za-z_]{4,}")
_LENGTH_SMOOTHING_BYTES = 10  # added to both lengths, because the ratio varies most for short sentences
_MAX_LOG_RATIO_DEVIATION = log(1.5)  # of a sentence pair from the whole pair


def split_sentence_pair(
    source: str, target: str, source_lang: str | None = None, target_lang: str | None = None
) -> list[tuple[str, str]]:
    """Return the sentence pairs of a pair, or an empty list unless it has several that clearly correspond.

    Both sides need equally many sentences, with proportional lengths and with their anchors in place.
    """
    if not (_INNER_BOUNDARY.search(source) and _INNER_BOUNDARY.search(target)):
        return []
    sources = _split_lines(source, source_lang)
    if len(sources) < 2 or len(targets := _split_lines(target, target_lang)) != len(sources):
        return []
    pairs = list(zip(sources, targets, strict=True))
    is_aligned = _has_proportional_lengths(pairs) and not _has_moved_anchor(pairs)
    return pairs if is_aligned else []


def _split_lines(text: str, language: str | None) -> list[str]:
    return [sentence for line in text.split("\n") for sentence in split_sentences(line, language)]


def _has_proportional_lengths(pairs: list[tuple[str, str]]) -> bool:
    # UTF-8 bytes measure content about equally in every script.
    lengths = [(len(source.encode()), len(target.encode())) for source, target in pairs]
    ratio = sum(length for _, length in lengths) / sum(length for length, _ in lengths)
    return all(
        abs(
            log((target_length / ratio + _LENGTH_SMOOTHING_BYTES) / (source_length + _LENGTH_SMOOTHING_BYTES))
        )
        <= _MAX_LOG_RATIO_DEVIATION
        for source_length, target_length in lengths
    )


def _has_moved_anchor(pairs: list[tuple[str, str]]) -> bool:
    """Return whether both sides have an anchor, but no sentence pair has it on both sides."""
    source_anchors: set[str] = set()
    target_anchors: set[str] = set()
    aligned_anchors: set[str] = set()
    for source, target in pairs:
        in_source, in_target = set(_ANCHOR.findall(source)), set(_ANCHOR.findall(target))
        source_anchors |= in_source
        target_anchors |= in_target
        aligned_anchors |= in_source & in_target
    return source_anchors & target_anchors != aligned_anchors
