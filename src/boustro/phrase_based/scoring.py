"""The probability of a given translation under a phrase-based model."""

from __future__ import annotations

import numpy as np

from boustro.phrase_based.features import DIRECT_PHRASE_PROB
from boustro.phrase_based.model import PhraseDecoderInput, PhraseModel
from boustro.phrase_based.ngram_trie import ABSENT
from boustro.phrase_based.preprocessing import add_joiners


def compute_word_log_probs(
    model: PhraseModel, source: str, target: str, language_model_weight: float = 0.5
) -> list[tuple[str, float]]:
    """Return each word of `target` with its log probability, then "" with that of the sentence end.

    The model is a mixture of the language model and the translations of a uniformly drawn source word.
    The decoder's score cannot be used: it is not a probability, and most targets are unreachable.
    """
    lexical_probs = _compute_lexical_probs(model, model.encode_source(source))
    target_words = model.tokenize_target(target)
    tokens = [add_joiners(word) for word in model.merge_placeholders(target_words)]
    lm_probs = np.exp(model.compute_lm_log_probs(target_words))
    translation_probs = np.array([*(lexical_probs.get(token, 0) for token in tokens), 0])
    log_probs = np.log(language_model_weight * lm_probs + (1 - language_model_weight) * translation_probs)
    # A constant frequency disables truecasing, so these words have their original case.
    [words] = model.preprocessor.tokenize_targets([target], lambda _: 0)
    return list(zip([*(word.text for word in words), ""], log_probs.tolist(), strict=True))


def _compute_lexical_probs(model: PhraseModel, sentence: PhraseDecoderInput) -> dict[str, float]:
    """Return the mean over source words of p(target token | source word). An unknown word is copied."""
    mean_probs: dict[str, float] = {}
    for word, word_id in zip(
        model.merge_placeholders(sentence.words), sentence.source_ids.tolist(), strict=True
    ):
        probs = _compute_word_translation_probs(model, word_id) or {add_joiners(word): 1.0}
        for token, prob in probs.items():
            mean_probs[token] = mean_probs.get(token, 0) + prob / len(sentence.words)
    return mean_probs


def _compute_word_translation_probs(model: PhraseModel, word_id: int) -> dict[str, float]:
    """Divide the probability of each translation of a source word equally among its target tokens."""
    if word_id == ABSENT:
        return {}
    table = model.phrase_table
    node = 1 + word_id
    probs: dict[str, float] = {}
    for entry in range(table.entry_offsets[node], table.entry_offsets[node + 1]):
        target_ids = table.target_words[table.target_offsets[entry] : table.target_offsets[entry + 1]]
        prob = float(np.exp(table.scores[entry, DIRECT_PHRASE_PROB])) / len(target_ids)
        for target_id in target_ids:
            token = model.target_vocabulary[target_id]
            probs[token] = probs.get(token, 0) + prob
    return probs
