"""Fuzzy match repair: editing a match's target where its source differs from the input."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from rapidfuzz.distance import Levenshtein

from boustro.arrays import IntArray
from boustro.phrase_based.features import (
    DEFAULT_WEIGHTS,
    LANGUAGE_MODEL,
    PREVIOUS_ORIENTATION,
    WORD_PENALTY,
    flatten_weights,
)
from boustro.phrase_based.language_model import NgramLanguageModel, score_sentence
from boustro.phrase_based.match_alignment import AlignedMatch
from boustro.phrase_based.phrase_options import (
    COPY_ENTRY,
    FIRST_TARGET_WORD,
    SOURCE_END,
    SOURCE_START,
    TABLE_ENTRY,
    TARGET_LENGTH,
)
from boustro.phrase_based.phrase_table import PhraseTable
from boustro.phrase_based.preprocessing import PLACEHOLDER_WORD, get_structure_code

_WEIGHTS = flatten_weights(DEFAULT_WEIGHTS)  # a sentence's options must not depend on the tuned weights


class MatchRepairer(NamedTuple):
    """Repairs the matches of one input."""

    tokens: list[str]
    phrases: IntArray  # the rows of `look_up_phrases` for `tokens`
    table: PhraseTable
    language_model: NgramLanguageModel

    def repair_match(self, match: AlignedMatch) -> AlignedMatch:
        """Apply each substitution and deletion whose old translation is contiguous, and no insertion."""
        blocks = Levenshtein.editops(self.tokens, match.source_tokens).as_matching_blocks()
        ranges = [(0, 0, 0), *((block.a, block.b, block.size) for block in blocks)]
        # From the last difference to the first, so that the source positions stay valid.
        for (before, match_before, size), (end, match_end, _) in [*pairwise(ranges)][::-1]:
            match = self._replace_span(
                match, slice(match_before + size, match_end), slice(before + size, end)
            )
        return match

    def _replace_span(self, match: AlignedMatch, old_span: slice, input_span: slice) -> AlignedMatch:
        """Replace `old_span` of the source of `match` with `input_span` of the input, if that is possible."""
        links, tokens = match.links, self.tokens[input_span]
        is_inside = (old_span.start <= links[:, 0]) & (links[:, 0] < old_span.stop)
        if not is_inside.any() or PLACEHOLDER_WORD.text in tokens or any(map(get_structure_code, tokens)):
            return match
        target_span = slice(links[is_inside, 1].min(), links[is_inside, 1].max() + 1)
        links = links[~is_inside]
        if ((target_span.start <= links[:, 1]) & (links[:, 1] < target_span.stop)).any():
            return match
        word_ids = self._translate_span(input_span, match.target_ids, target_span) if tokens else []
        if word_ids is None:
            return match
        starts, ends = (old_span.start, target_span.start), (old_span.stop, target_span.stop)
        lengths = len(tokens), len(word_ids)
        shifted_links = links + (links >= ends) * (np.add(starts, lengths) - ends)
        return AlignedMatch(
            source_tokens=[
                *match.source_tokens[: old_span.start],
                *tokens,
                *match.source_tokens[old_span.stop :],
            ],
            source_codes=_splice_array(match.source_codes, old_span, [0] * len(tokens)),
            target_ids=_splice_array(match.target_ids, target_span, word_ids),
            target_codes=_splice_array(match.target_codes, target_span, [0] * len(word_ids)),
            lm_corrections=_splice_array(match.lm_corrections, target_span, [0] * len(word_ids)),
            links=np.vstack([shifted_links, np.argwhere(np.ones(lengths)) + starts]),
        )

    def _translate_span(
        self, input_span: slice, target_ids: IntArray, target_span: slice
    ) -> list[int] | None:
        """Return the option for `input_span` that scores best in place of `target_span`, if it has any."""

        def score_option(row: list[int]) -> float:
            repaired_ids = _splice_array(target_ids, target_span, _get_target_ids(row))
            score = _WEIGHTS[LANGUAGE_MODEL] * score_sentence(self.language_model, repaired_ids).sum()
            if row[TABLE_ENTRY] != COPY_ENTRY:
                score += (
                    _WEIGHTS[:PREVIOUS_ORIENTATION]
                    @ self.table.scores[row[TABLE_ENTRY], :PREVIOUS_ORIENTATION]
                )
            return float(score - _WEIGHTS[WORD_PENALTY] * row[TARGET_LENGTH])

        starts, ends = self.phrases[:, SOURCE_START], self.phrases[:, SOURCE_END]
        rows = self.phrases[(starts == input_span.start) & (ends == input_span.stop)].tolist()
        return _get_target_ids(max(rows, key=score_option)) if rows else None


def _get_target_ids(row: list[int]) -> list[int]:
    return row[FIRST_TARGET_WORD:][: row[TARGET_LENGTH]]


def _splice_array[T: np.generic](array: NDArray[T], span: slice, values: list[int]) -> NDArray[T]:
    return np.concatenate([array[: span.start], np.array(values, array.dtype), array[span.stop :]])
