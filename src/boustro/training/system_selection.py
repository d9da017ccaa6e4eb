"""Selecting, on the dev set, the system that translates and its use of the memory."""

import logging
from dataclasses import replace
from math import inf, sqrt
from typing import cast

from boustro.data.task_detection import is_single_word_data
from boustro.evaluation.evaluate import Evaluation, References, evaluate_references, take_first_sources
from boustro.model_io.hybrid import COMBINED, PHRASE, TRANSFORMER, HybridBundle
from boustro.model_io.model_directory import ModelBundle
from boustro.model_io.neural import NeuralBundle
from boustro.training.combination_tuning import CombinationTuner
from boustro.translation.loading import create_translator

logger = logging.getLogger(__name__)

# The dev sources that measure the speed. The first probe fills neither the batches nor the threads.
_PROBE_SIZES = (32, 128)
# The time of the whole selection, in translations of the sample by the Transformer.
HYBRID_PASS_COUNT = 7
MEMORY_PASS_COUNT = 2

# Gains in the mean of BLEU and chrF.
# The combination takes up to five times as long as the Transformer, and 2.5 times the phrase model's time.
_MIN_COMBINATION_GAINS = {TRANSFORMER: 1.5, PHRASE: 0.5}
_SENTENCE_NOISE = 10  # on n sources, a gain under this / √n may be due to chance and to tuning
_MIN_BLEU_FRACTION = 2 / 3  # of the required gain, in BLEU alone, because longer output also raises chrF
_MIN_MEMORY_GAIN = 0.2
_SYSTEM_NAMES = {TRANSFORMER: "Transformer", PHRASE: "Phrase model", COMBINED: "Both combined"}


def select_system[T: ModelBundle](
    bundle: T, dev_references: References, thread_count: int, device: str, max_seconds: float
) -> tuple[T, Evaluation]:
    """Return `bundle` with the settings that are best on a sample of the dev set, and its scores there.

    Its memory must not have the dev pairs. A `HybridBundle` loses its phrase model if that does not help.
    """
    selector = _Selector(dev_references, thread_count, device)
    if not isinstance(bundle, HybridBundle):
        selector.limit_sample(bundle, max_seconds / (MEMORY_PASS_COUNT if bundle.memory else 1))
        return selector.select_memory_use(bundle)

    selector.limit_sample(bundle.extract_transformer(), max_seconds / HYBRID_PASS_COUNT)
    results: dict[str, tuple[ModelBundle, Evaluation]] = {}
    results[TRANSFORMER] = selector.select_memory_use(bundle.extract_transformer())
    results[PHRASE] = selector.select_memory_use(replace(bundle, system=PHRASE))
    is_guided = any(single.guides_by_matches for single, _ in results.values())
    combined = replace(bundle, system=COMBINED, guides_by_matches=is_guided)
    tuner = CombinationTuner(combined, threads=thread_count, device=device)
    combined_scores = tuner.tune_weights(selector.sample)
    results[COMBINED] = tuner.bundle, combined_scores

    scores = {system: _compute_mean_score(evaluation) for system, (_, evaluation) in results.items()}
    selected = TRANSFORMER if scores[TRANSFORMER] >= scores[PHRASE] else PHRASE
    min_gain = max(_MIN_COMBINATION_GAINS[selected], _SENTENCE_NOISE / sqrt(len(selector.sample)))
    bleu_gain = combined_scores.bleu - results[selected][1].bleu
    if scores[COMBINED] >= scores[selected] + min_gain and bleu_gain >= _MIN_BLEU_FRACTION * min_gain:
        selected = COMBINED
    _log_comparison({system: evaluation for system, (_, evaluation) in results.items()}, selected)
    return cast(tuple[T, Evaluation], results[selected])


class _Selector:
    """Scores the variants of a model on one sample of the dev set."""

    def __init__(self, dev_references: References, thread_count: int, device: str) -> None:
        self.sample = dev_references
        self._options = {"threads": thread_count, "device": device}

    def evaluate_bundle(self, bundle: ModelBundle) -> Evaluation:
        return evaluate_references(create_translator(bundle, **self._options), self.sample)

    def limit_sample(self, bundle: ModelBundle, max_seconds: float) -> None:
        """Keep as many sources as `bundle` translates in `max_seconds`."""
        if max_seconds == inf:
            return
        translator = create_translator(bundle, **self._options)
        size = _PROBE_SIZES[0]
        for probe_size in _PROBE_SIZES:
            if probe_size <= size < len(self.sample):
                probe = take_first_sources(self.sample, probe_size)
                size = int(evaluate_references(translator, probe).sentences_per_second * max_seconds)
        self.sample = take_first_sources(self.sample, max(size, _PROBE_SIZES[0]))

    def select_memory_use[T: ModelBundle](self, bundle: T) -> tuple[T, Evaluation]:
        """Turn off the uses of the training pairs that do not help.

        Exact matches are always reused in translation, but not for titles or pronunciations.
        """
        scores = self.evaluate_bundle(bundle)
        if not bundle.memory:
            return bundle, scores
        reads_documents = isinstance(bundle, NeuralBundle) and not bundle.generation_config.split_sentences
        if not (reads_documents or is_single_word_data(list(self.sample))):
            plain = replace(bundle, guides_by_matches=False)
        else:
            plain = replace(bundle, uses_training_memory=False)
        plain_scores = self.evaluate_bundle(plain)
        gain = _compute_mean_score(scores) - _compute_mean_score(plain_scores)
        return (bundle, scores) if gain >= _MIN_MEMORY_GAIN else (plain, plain_scores)


def _compute_mean_score(evaluation: Evaluation) -> float:
    return (evaluation.bleu + evaluation.chrf) / 2


def _log_comparison(evaluations: dict[str, Evaluation], selected: str) -> None:
    lines = [f"On {evaluations[selected].sentences:,} dev sources:"]
    for system, evaluation in evaluations.items():
        line = f"  {_SYSTEM_NAMES[system]:<14} BLEU {evaluation.bleu:4.1f}  chrF {evaluation.chrf:4.1f}"
        lines.append(f"{line}  (selected)" if system == selected else line)
    logger.info("\n".join(lines))
