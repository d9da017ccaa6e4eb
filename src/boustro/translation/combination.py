"""System combination: one sentence's candidates from both models, their crossovers, and the features of each.

A briefly trained Transformer orders words well, and omits what it has not learned. A phrase model omits
nothing, and orders words badly. The best output often takes a part from each.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import Float64Array
from boustro.decoding.mbr import count_shared_ngrams, pack_characters
from boustro.memory.match import MemoryMatch
from boustro.phrase_based.model import PhraseModel
from boustro.text.word_diff import find_diff_regions, split_spaced_words
from boustro.translation.guides import compute_match_weights, compute_posteriors
from boustro.translation.results import Candidate

_WORD_NGRAM_INDICES = [0, 1, 3]
_MAX_CROSSOVER_REGIONS = 5  # each yields four candidates


def generate_crossovers(first: str, second: str) -> Iterator[str]:
    """Yield the texts that exchange one region in which the two differ, or all that follows such a region."""
    left, right = split_spaced_words(first), split_spaced_words(second)
    regions = find_diff_regions(left, right)
    regions.sort(key=lambda region: region[0] - region[1] + region[2] - region[3])  # the largest first
    for left_start, left_end, right_start, right_end in regions[:_MAX_CROSSOVER_REGIONS]:
        for words in (
            left[:left_start] + right[right_start:right_end] + left[left_end:],
            right[:right_start] + left[left_start:left_end] + right[right_end:],
            left[:left_end] + right[right_end:],
            right[:right_end] + left[left_end:],
        ):
            yield "".join(words).strip()


def compute_features(
    texts: Sequence[str],
    phrase_candidates: Sequence[Candidate],
    neural_candidates: Sequence[Candidate],
    matches: Sequence[MemoryMatch],
    phrase_model: PhraseModel,
) -> Float64Array:
    """Return a row of features for each of `texts`, which include the candidates of both models.

    The Transformer's log probability is left at 0, because it is only worth computing for the best rows.
    """
    all_texts = [*texts, *(match.target for match in matches)]
    index_by_text = {text: index for index, text in enumerate(texts)}
    posteriors = np.zeros((3, len(all_texts)))
    for row, candidates in zip(posteriors, (phrase_candidates, neural_candidates), strict=False):
        if candidates:
            indices = [index_by_text[candidate.text] for candidate in candidates]
            row[indices] = compute_posteriors([candidate.log_prob for candidate in candidates])
    if matches:
        posteriors[2, len(texts) :] = compute_match_weights(matches)

    sentences = [phrase_model.tokenize_target(text) for text in all_texts]
    words, _ = assign_word_ids([word.text for word in sentence] for sentence in sentences)
    characters = pack_characters(all_texts)
    word_length = max(1, len(characters.tokens)) / max(1, len(words.tokens))
    word_counts, _ = count_shared_ngrams(words)
    character_counts, _ = count_shared_ngrams(characters)
    counts = np.dstack([word_counts[:, :, _WORD_NGRAM_INDICES], character_counts.mean(axis=2) / word_length])
    columns: list[ArrayLike] = [
        np.zeros(len(all_texts)),
        [phrase_model.compute_lm_log_prob(sentence) for sentence in sentences],
        words.lengths,
        characters.lengths / word_length,
        (posteriors @ counts).reshape(len(all_texts), -1),
    ]
    return np.column_stack(columns)[: len(texts)]
