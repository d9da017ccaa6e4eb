"""The translator for a phrase-based model, with optional neural rescoring."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from boustro.arrays import Float64Array
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.memory.match import TRAINING, MemoryMatch
from boustro.model_io.phrase import PhraseBundle
from boustro.phrase_based.features import (
    DIRECT_PHRASE_PROB,
    INVERSE_LEXICAL_WEIGHT,
    LANGUAGE_MODEL,
    RARITY,
    WORD_PENALTY,
    group_by_feature,
)
from boustro.phrase_based.lemma_backoff import LemmaBackoff
from boustro.phrase_based.match_alignment import FuzzyMatch
from boustro.phrase_based.model import OutputPhrase, PhraseDecoderInput, PhraseModel
from boustro.phrase_based.nbest import PhraseNbestList
from boustro.phrase_based.phrase_extraction import MAX_PHRASE_LENGTH
from boustro.phrase_based.phrase_options import COPY_ENTRY, MATCH_ENTRY
from boustro.phrase_based.phrase_table import get_occurrence_count
from boustro.phrase_based.scoring import compute_word_log_probs
from boustro.system.parallel import map_in_batches
from boustro.system.resources import resolve_thread_count
from boustro.translation.classic import ClassicTranslator
from boustro.translation.lazy_candidates import LazyCandidates
from boustro.translation.neural import NeuralTranslator
from boustro.translation.results import UNKNOWN_WORD, Attribution, Candidate
from boustro.translation.sentence_translator import ModelInput
from boustro.translation.source_encoding import encode_source

MAX_BATCH_WORDS = 1000
RESCORING_NBEST_SIZE = 50  # translations per sentence that the neural model rescores
_MIN_NBEST_SIZE = 4  # gives the omission check alternatives, and costs little next to the search
_WORD_SCORE_LM_WEIGHT = 0.01  # of the language model, in the word scores that position tags


class PhraseTranslator(ClassicTranslator):
    """A phrase-based model. `rescorer_options` are passed to the `NeuralTranslator` of its rescorer."""

    kind = "phrase"
    bundle: PhraseBundle
    default_review_threshold = 0.15

    def __init__(self, bundle: PhraseBundle, threads: int | None = None, **rescorer_options: Any) -> None:
        self.bundle = bundle
        self._threads = resolve_thread_count(threads)
        language = bundle.source_lang or (bundle.lexicon and bundle.lexicon.source_lang)
        self._backoff = LemmaBackoff(bundle.model.source_vocabulary, language) if language else None
        self._rescorer = (
            NeuralTranslator(bundle.rescorer, threads=threads, **rescorer_options)
            if bundle.rescorer
            else None
        )

    def _translate_sentences(
        self, sentences: list[ModelInput], n: int, options: TranslationOptions
    ) -> list[LazyCandidates]:
        model = self.bundle.model
        weights = self.bundle.weights
        rescorer = None if options.rerank == "none" else self._rescorer
        # Decode more than n, because different word sequences can detokenize to the same text.
        nbest_size = max(n + n // 2, RESCORING_NBEST_SIZE if rescorer else _MIN_NBEST_SIZE)

        # Encoding holds the GIL and decoding releases it, so they overlap across threads.
        def decode_input(item: ModelInput) -> tuple[PhraseDecoderInput, PhraseNbestList]:
            matches = [*map(_convert_match, item.matches)]
            source = model.encode_source(item.text, item.constraints, matches, self._backoff)
            return source, model.decode_sentence(source, weights, nbest_size, options.beam)

        results = map_in_batches(
            lambda batch: [*map(decode_input, batch)],
            sentences,
            [len(model.preprocessor.tokenize_source(item.text)) * options.beam for item in sentences],
            MAX_BATCH_WORDS,
            options.threads or self._threads,
        )
        sources, nbest_lists = [source for source, _ in results], [nbest_list for _, nbest_list in results]
        if rescorer and (rescoring_weights := self.bundle.rescoring_weights) is not None:
            neural_scores = compute_neural_scores(model, rescorer, sources, nbest_lists, options.precision)
            nbest_lists = [
                _rescore_nbest_list(nbest_list, scores, rescoring_weights)
                for nbest_list, scores in zip(nbest_lists, neural_scores, strict=True)
            ]
        return [
            LazyCandidates.build_best(
                partial(self._generate_candidates, source, nbest_list, options.explain), n
            )
            for source, nbest_list in zip(sources, nbest_lists, strict=True)
        ]

    def _can_translate_term(self, source: str, target: str) -> bool:
        """A term becomes a forced phrase, so the language model chooses the words around it."""
        return len(self.bundle.model.preprocessor.tokenize_source(source)) <= MAX_PHRASE_LENGTH

    def _is_known_word(self, word: str) -> bool:
        return self.bundle.model.has_source_word(word)

    def _score_pairs(self, pairs: list[tuple[str, str]], options: TranslationOptions) -> list[float]:
        return [
            sum(log_prob for _, log_prob in compute_word_log_probs(self.bundle.model, *pair))
            for pair in pairs
        ]

    def _score_words(self, source: str, target: str) -> list[tuple[str, float]]:
        return compute_word_log_probs(self.bundle.model, source, target, _WORD_SCORE_LM_WEIGHT)

    def _generate_candidates(
        self, source: PhraseDecoderInput, nbest_list: PhraseNbestList, explain: bool
    ) -> Iterator[Candidate]:
        """Detokenize the translations one at a time, best first."""
        for index in np.argsort(-nbest_list.scores, kind="stable").tolist():
            phrases = self.bundle.model.detokenize_phrases(source, nbest_list, index)
            score = float(nbest_list.scores[index])
            attributions = [self._explain_phrase(source, phrase) for phrase in phrases] if explain else []
            # Another form may have another number or tense.
            unknown_words = tuple(
                source.words[word_index].text
                for word_index in source.backoff_indices
                if any(
                    item.start <= word_index < item.end and _is_table_entry(item.entry) for item in phrases
                )
            )
            yield Candidate(
                _join_phrases(phrases),
                score,
                "forward",
                log_prob=score,
                flags=(UNKNOWN_WORD,) if unknown_words else (),
                unknown_words=unknown_words,
                confidence=_compute_confidence(nbest_list.features[index]),
                explanation=tuple(attributions),
                features=group_by_feature(nbest_list.features[index]),
            )

    def _explain_phrase(self, source: PhraseDecoderInput, phrase: OutputPhrase) -> Attribution:
        text = phrase.text.strip()
        source_text = "".join(
            source.spaces[index] + source.words[index].text for index in range(phrase.start, phrase.end)
        ).strip()
        if phrase.entry < COPY_ENTRY and text != source_text:
            return Attribution(text, source_text, "required translation")
        if phrase.entry <= COPY_ENTRY:
            return Attribution(text, source_text, "no phrase, so copied")
        if phrase.entry == MATCH_ENTRY:
            return Attribution(text, source_text, "phrase of a memory match")
        table = self.bundle.model.phrase_table
        count = get_occurrence_count(table, phrase.entry)
        probability = float(np.exp(table.scores[phrase.entry, DIRECT_PHRASE_PROB]))
        reason = f"phrase seen {count:,} {'times' if count > 1 else 'time'}"
        return Attribution(text, source_text, reason, probability)


def compute_neural_scores(
    model: PhraseModel,
    rescorer: NeuralTranslator,
    sources: Sequence[PhraseDecoderInput],
    nbest_lists: Sequence[PhraseNbestList],
    precision: str | None,
) -> list[Float64Array]:
    """Return the rescorer's log p(target | source) for each translation. Overlong sides are truncated."""
    bundle = rescorer.bundle
    max_length = bundle.config.max_length
    pairs = []
    for source, nbest_list in zip(sources, nbest_lists, strict=True):
        source_tokens = encode_source(source.text, bundle.tokenizer, bundle.generation_config, max_length)
        for index in range(len(nbest_list.scores)):
            text = _join_phrases(model.detokenize_phrases(source, nbest_list, index))
            pairs.append((source_tokens, bundle.tokenizer.encode(text)[:max_length]))
    scores = map(compute_mean_log_prob, rescorer.compute_token_log_probs(pairs, precision=precision))
    return [np.fromiter(islice(scores, len(nbest_list.scores)), np.float64) for nbest_list in nbest_lists]


def _convert_match(match: MemoryMatch) -> FuzzyMatch:
    return FuzzyMatch(match.source, match.target, is_new=match.layer != TRAINING)


def _rescore_nbest_list(
    nbest_list: PhraseNbestList, neural_scores: Float64Array, weights: Float64Array
) -> PhraseNbestList:
    features = np.column_stack((nbest_list.features, neural_scores))
    return nbest_list._replace(features=features, scores=features @ weights)


def _compute_confidence(features: Float64Array) -> float:
    """Return the per-word geometric mean of both translation probabilities and the LM probability."""
    log_prob = features[[INVERSE_LEXICAL_WEIGHT, DIRECT_PHRASE_PROB, LANGUAGE_MODEL]].sum() - features[RARITY]
    return float(np.exp(min(0, log_prob) / (3 * (1 - features[WORD_PENALTY]))))


def _is_table_entry(entry: int) -> bool:
    return entry > COPY_ENTRY and entry != MATCH_ENTRY


def _join_phrases(phrases: Sequence[OutputPhrase]) -> str:
    return "".join(phrase.text for phrase in phrases).strip()
