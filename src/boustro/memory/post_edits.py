"""Repeating a person's edits in a similar sentence, by a three-way merge.

The model translates the source of a correction too. What the correction changes in that output is a
post-edit, and it applies wherever the output for the similar sentence has the same words. A reward in the
search cannot do that: one large enough for a word that the model has never seen also keeps words that differ.
"""

from collections.abc import Iterable
from itertools import islice

from rapidfuzz.distance import Indel

from boustro.alignment.word_keys import split_word_keys
from boustro.memory.match import TRAINING, MemoryMatch
from boustro.text.word_diff import DiffRegion, find_diff_regions, split_spaced_words

_MIN_SIMILARITY = 60
_MAX_ORIGINAL_COUNT = 4


def select_edited_match(matches: Iterable[MemoryMatch]) -> MemoryMatch | None:
    """Return the first of `matches` that is similar enough and that the model was not trained on."""
    return next(
        (match for match in matches if match.layer != TRAINING and match.similarity >= _MIN_SIMILARITY), None
    )


class PostEditor:
    """Applies the edits of `match` to the outputs for `source`.

    `originals` are the model's candidates for the source of `match`, and `unguided_output` is its best one
    for `source`. No match guides either search, so they differ only because the two sources do.
    """

    def __init__(
        self, match: MemoryMatch, originals: Iterable[str], source: str, unguided_output: str
    ) -> None:
        self._match = match
        self._originals = list(islice(originals, _MAX_ORIGINAL_COUNT))
        self._source = source
        self._unguided_output = unguided_output

    def ignores_source_difference(self, output: str) -> bool:
        """Return whether the guided `output` translates the source of `match` instead of `source`."""
        original, target = split_word_keys(self._originals[0]), split_word_keys(self._match.target)
        if split_word_keys(self._unguided_output) == original:
            return False
        words = split_word_keys(output)
        if _count_replaced_regions(self._source, self._match.source):
            return set(words) <= {*original, *target}
        return words in (original, target)

    def apply_edits(self, output: str) -> str:
        """Return `output` with the edits, except any that may translate a word that `source` lacks."""
        # An original with fewer differences than its source omits or mistranslates such a word.
        region_count = _count_replaced_regions(self._match.source, self._source)
        originals = [
            text
            for text in self._originals
            if _count_replaced_regions(text, self._unguided_output) >= region_count
        ]
        if not originals:
            return output
        excluded_words = set(split_word_keys(self._originals[0])) - set(
            split_word_keys(self._unguided_output)
        )
        edited = transfer_edits(originals, self._match.target, output)
        added_words = set(split_word_keys(edited)) - set(split_word_keys(output))
        return edited if added_words.isdisjoint(excluded_words) else output


def _count_replaced_regions(text: str, other_text: str) -> int:
    """Count the runs of words in `text` that `other_text` replaces or lacks."""
    regions = find_diff_regions(split_word_keys(text), split_word_keys(other_text))
    return sum(region.left_start < region.left_end for region in regions)


def transfer_edits(originals: Iterable[str], edited: str, output: str) -> str:
    """Return `output` with those changes from an original to `edited` that do not conflict with its own.

    `originals` are the model's candidates for the source of `edited`. The one closest to `output` is used.
    """
    edited_words, words = split_spaced_words(edited), split_spaced_words(output)
    bases = map(split_spaced_words, originals)
    base = min(bases, key=lambda base: Indel.distance(base, words))
    positions = _map_common_words(base, words)
    applied, skipped = [], []
    for region in find_diff_regions(base, edited_words):
        replacements = _locate_region(region, positions, edited_words)
        if replacements:
            applied.append((region, replacements))
        else:
            skipped.append(region)

    # Half of a move would lose or repeat words.
    def get_changed_words(region: DiffRegion) -> list[str]:
        changed = (
            base[region.left_start : region.left_end] + edited_words[region.right_start : region.right_end]
        )
        return [word.strip().casefold() for word in changed]

    skipped_words = {word for region in skipped for word in get_changed_words(region)}
    for region, replacements in reversed(applied):
        is_substitution = region.left_start < region.left_end and region.right_start < region.right_end
        if (is_substitution or not skipped) and skipped_words.isdisjoint(get_changed_words(region)):
            for start, end, new_words in reversed(replacements):
                words[start:end] = new_words
    return "".join(words).strip() or output


def _map_common_words(base: list[str], words: list[str]) -> dict[int, int]:
    """Map the index of each word of `base` that `words` keeps, and of both ends, to its index there."""
    positions = {-1: -1}
    left = right = 0
    end = DiffRegion(len(base), len(base), len(words), len(words))
    for region in (*find_diff_regions(base, words), end):
        positions.update(zip(range(left, region.left_start), range(right, region.right_start), strict=True))
        left, right = region.left_end, region.right_end
    return positions | {len(base): len(words)}


def _locate_region(
    region: DiffRegion, positions: dict[int, int], edited_words: list[str]
) -> list[tuple[int, int, list[str]]]:
    """Return the ranges of the output that an edit replaces, with their new words, or none for a conflict."""
    start, end, edited_start, edited_end = region
    new_words = edited_words[edited_start:edited_end]
    indices = range(start, end) or range(start - 1, start + 1)  # an insertion needs both neighbors
    if not all(index in positions for index in indices):
        return []
    if positions[indices[-1]] - positions[indices[0]] == len(indices) - 1:
        return [(positions[start], positions[start] + end - start, new_words)]
    if end - start == len(new_words):  # word for word, around what the output inserts
        return [
            (positions[index], positions[index] + 1, [word])
            for index, word in zip(indices, new_words, strict=True)
        ]
    return []
