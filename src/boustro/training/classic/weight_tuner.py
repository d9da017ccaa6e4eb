"""The tuning loop of a phrase-based model: decode the dev set, merge n-best lists, optimize weights."""

import logging
from collections.abc import Iterator
from itertools import starmap
from math import exp
from time import monotonic
from typing import NamedTuple

import numpy as np

from boustro.arrays import Float64Array, IntArray, PackedSequences
from boustro.decoding.options import TranslationOptions
from boustro.errors import format_parameter
from boustro.evaluation.evaluate import References
from boustro.memory.match import EXACT_SIMILARITY
from boustro.memory.store import TranslationMemory
from boustro.phrase_based.features import DEFAULT_WEIGHTS, WORD_PENALTY, flatten_weights
from boustro.phrase_based.match_alignment import FuzzyMatch
from boustro.phrase_based.model import MAX_MATCH_COUNT, PhraseDecoderInput, PhraseModel
from boustro.phrase_based.nbest import PhraseNbestList
from boustro.phrase_based.preprocessing import parse_joiners
from boustro.phrase_based.tuning import NbestPool, compute_bleu_statistics, compute_log_bleu
from boustro.system.parallel import map_in_batches
from boustro.text.words import Word
from boustro.training.pair_preparation import PairPreparer
from boustro.translation.neural import NeuralTranslator
from boustro.translation.phrase import MAX_BATCH_WORDS, RESCORING_NBEST_SIZE, compute_neural_scores

logger = logging.getLogger(__name__)

_NBEST_SIZE = 100
_TUNING_BEAM = 2
_CONVERGENCE_TOLERANCE = 0.2  # BLEU, between a round and the best earlier one
_MAX_DEV_WORDS = 30_000  # source words in total
_MAX_SENTENCE_LENGTH = 150  # words of a source or a reference
_DEFAULT_NEURAL_WEIGHT = 1.0


class _TuningExample(NamedTuple):
    source: PhraseDecoderInput
    references: PackedSequences  # BLEU IDs
    unknown_word_ids: IntArray  # the BLEU ID of each ID beyond the target vocabulary


class WeightTuner:
    """Tunes feature weights on a dev set.

    BLEU is computed on the model's tokens without their joiners. A "BLEU ID" identifies such a token.
    """

    def __init__(
        self,
        model: PhraseModel,
        dev_set: References,
        preparer: PairPreparer,
        memory: TranslationMemory | None,
        thread_count: int,
    ) -> None:
        self._model = model
        self._thread_count = thread_count
        self._bleu_ids: dict[str, int] = {}
        self._vocabulary_bleu_ids = np.array(
            [self._assign_bleu_id(parse_joiners(token)) for token in model.target_vocabulary]
        )
        self._examples: list[_TuningExample] = []
        word_count = 0
        for source_text, reference_texts, matches in _prepare_sentences(dev_set, preparer, memory):
            if word_count >= _MAX_DEV_WORDS:
                break
            source = model.encode_source(source_text, matches=matches)
            references = [model.merge_placeholders(model.tokenize_target(text)) for text in reference_texts]
            if max(len(source.words), *map(len, references)) <= _MAX_SENTENCE_LENGTH:
                self._examples.append(self._build_example(source, references))
                word_count += len(source.words)

    def tune_weights(self, max_rounds: int, deadline: float) -> Float64Array:
        """Return the weights of the round with the best dev BLEU. `deadline` is a `monotonic` time.

        The last round may not be the best: weights that are fitted to earlier lists can fail in a new search.
        """
        weights = best_weights = default_weights = flatten_weights(DEFAULT_WEIGHTS)
        if not self._examples:
            return default_weights
        pool = NbestPool(len(self._examples))
        best_bleu = 0.0
        round_seconds = 0.0
        for round_index in range(max_rounds):
            round_start = monotonic()
            # The final evaluation and saving take about as long as a round.
            if round_start + 2 * round_seconds > deadline:
                logger.info(
                    f"The time budget ended tuning after {round_index} round(s). "
                    f"Increase {format_parameter('minutes')}."
                )
                break
            if round_index > 0:
                weights = pool.optimize_weights(weights, default_weights)
            previous_pool_size = len(pool)
            bleu = self._decode_into_pool(pool, weights)
            logger.info(f"Tuning, round {round_index + 1}: dev BLEU about {bleu:.1f}.")
            has_converged = len(pool) == previous_pool_size or (
                round_index > 0 and abs(bleu - best_bleu) < _CONVERGENCE_TOLERANCE
            )
            if bleu >= best_bleu:
                best_weights, best_bleu = weights, bleu
            if has_converged:
                break
            round_seconds = monotonic() - round_start
        return best_weights

    def tune_rescoring_weights(self, weights: Float64Array, rescorer: NeuralTranslator) -> Float64Array:
        """Return weights for reranking the n-best lists of `weights`, with the neural feature's last."""
        initial_weights = np.append(weights, _DEFAULT_NEURAL_WEIGHT)
        if not self._examples:
            return initial_weights
        results = self._decode_dev_set(weights, RESCORING_NBEST_SIZE, TranslationOptions.beam)
        sources = [example.source for example in self._examples]
        nbest_lists = [nbest for nbest, _ in results]
        neural_scores = compute_neural_scores(self._model, rescorer, sources, nbest_lists, precision=None)
        pool = NbestPool(len(self._examples))
        for index, ((nbest, statistics), scores) in enumerate(zip(results, neural_scores, strict=True)):
            pool.add_hypotheses(index, np.column_stack([nbest.features, scores]), statistics)
        return pool.optimize_weights(initial_weights, initial_weights)

    def _assign_bleu_id(self, word: Word) -> int:
        return self._bleu_ids.setdefault(word.text, len(self._bleu_ids))

    def _build_example(self, source: PhraseDecoderInput, references: list[list[Word]]) -> _TuningExample:
        reference_ids = [[self._assign_bleu_id(word) for word in words] for words in references]
        unknown_word_ids = np.array([*map(self._assign_bleu_id, source.unknown_words)], np.int64)
        return _TuningExample(source, PackedSequences.from_lists(reference_ids), unknown_word_ids)

    def _decode_into_pool(self, pool: NbestPool, weights: Float64Array) -> float:
        """Add each example's n-best list to `pool`, and return the BLEU of the best translations."""
        results = self._decode_dev_set(weights, _NBEST_SIZE, _TUNING_BEAM)
        for index, (nbest, statistics) in enumerate(results):
            pool.add_hypotheses(index, nbest.features, statistics)
        log_bleu, _ = compute_log_bleu(np.sum([statistics[0] for _, statistics in results], axis=0))
        return 100 * exp(log_bleu)

    def _decode_dev_set(
        self, weights: Float64Array, nbest_size: int, beam: int
    ) -> list[tuple[PhraseNbestList, Float64Array]]:
        """Return each example's n-best list and its BLEU statistics."""

        def decode_example(example: _TuningExample) -> tuple[PhraseNbestList, Float64Array]:
            nbest = self._model.decode_sentence(example.source, weights, nbest_size, beam)
            lengths = (-nbest.features[:, WORD_PENALTY]).astype(np.int64)
            bleu_ids = np.append(self._vocabulary_bleu_ids, example.unknown_word_ids)
            # A row of `nbest.words` is uninitialized beyond its length, hence the clipping.
            words = bleu_ids.take(nbest.words[:, : lengths.max()], mode="clip")
            return nbest, compute_bleu_statistics(words, lengths, example.references)

        costs = [len(example.source.words) for example in self._examples]
        return map_in_batches(
            lambda batch: [*map(decode_example, batch)],
            self._examples,
            costs,
            MAX_BATCH_WORDS,
            self._thread_count,
        )


def _prepare_sentences(
    dev_set: References, preparer: PairPreparer, memory: TranslationMemory | None
) -> Iterator[tuple[str, list[str], list[FuzzyMatch]]]:
    """Yield the masked source, references and fuzzy matches of each dev sentence that needs a search."""
    for text, references in dev_set.items():
        sentences = [(text, references)]
        if len(references) == 1:
            sentences = [
                (source, [target]) for source, target in preparer.split_pairs([(text, references[0])])
            ]
        for source, targets in sentences:
            matches = memory.find_matches([source], MAX_MATCH_COUNT)[0] if memory else []
            if not matches or matches[0].similarity < EXACT_SIMILARITY:
                masked_pairs = list(preparer.mask_pairs((source, target) for target in targets))
                masked_matches = preparer.mask_pairs((match.source, match.target) for match in matches)
                yield (
                    masked_pairs[0][0],
                    [target for _, target in masked_pairs],
                    [*starmap(FuzzyMatch, masked_matches)],
                )
