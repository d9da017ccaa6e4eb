"""Validation on the dev set during and after training, and the selection of the final model."""

from dataclasses import replace
from itertools import chain, zip_longest
from math import inf
from time import monotonic

from boustro.arrays import FloatArray
from boustro.evaluation.evaluate import Evaluation, References, evaluate_references, take_first_sources
from boustro.model_io.neural import NeuralBundle
from boustro.training.neural.checkpointing import ComponentState
from boustro.training.neural.search_tuning import (
    BEAM_SEARCH_CANDIDATES,
    GREEDY_SEARCH_CANDIDATES,
    tune_decoding_options,
    tune_no_repeat_ngram_size,
)
from boustro.translation.neural import NeuralTranslator

type Weights = dict[str, FloatArray]

# Numbers of dev sources.
_MIN_SAMPLE_SIZE = 8
_MAX_SAMPLE_SIZE = 200  # of a validation during training, which uses greedy search
_MIN_SELECTION_SAMPLE_SIZE = 50  # a smaller sample is too noisy to select weights or decoding options
_MAX_TUNING_SAMPLE_SIZE = 1000

# Fractions of the time budget. An undertrained model generates up to the length limit, so without these
# limits a few long texts could use the whole budget.
_VALIDATION_BUDGET_FRACTION = 0.02  # for each validation
_TUNING_BUDGET_FRACTION = 0.02  # for tuning with beam search
_FINAL_EVALUATION_BUDGET_FRACTION = 0.07

_SELECTION_TIME_MARGIN = 1.4  # the time of a comparison of several systems is hard to predict
_BEAM_SEARCH_COST = 2.5  # the time of the default search, as a multiple of greedy search
# Earlier weights must lead by this much, because the maximum of several noisy scores is biased upward.
_MIN_CHRF_GAIN = 2.0


class Validator:
    """Scores weights on as much of the dev set as the budget allows, and keeps the best weights."""

    def __init__(
        self,
        model: NeuralBundle,
        dev_references: References,
        thread_count: int,
        budget_seconds: float,
        device: str,
        *,
        replay_references: References,
        final_pass_count: int,
    ) -> None:
        """`budget_seconds` is the budget of the whole run, which may be infinite.

        `replay_references` are pairs of a base model, on which validation detects forgetting. The final
        evaluation takes as long as translating the dev set `final_pass_count` times.
        """
        self._model = replace(model, memory=None, directory=None)
        self._dev_references = dev_references
        self._has_replay = bool(replay_references)
        self._final_pass_count = final_pass_count
        self._validation_references = _interleave(dev_references, replay_references)
        self._thread_count = thread_count
        self._device = device
        self._max_validation_seconds = max(1, _VALIDATION_BUDGET_FRACTION * budget_seconds)
        self._max_tuning_seconds = _TUNING_BUDGET_FRACTION * budget_seconds
        self._max_final_evaluation_seconds = max(3, _FINAL_EVALUATION_BUDGET_FRACTION * budget_seconds)
        self._tuning_sample_size = 0  # 0 if there is no time to tune with beam search
        self.final_sample = dev_references
        self._best_step = 0
        self._best_weights: Weights = {}
        self.sample = take_first_sources(self._validation_references, _MAX_SAMPLE_SIZE)
        self.chrf_scores: list[float] = []
        self.elapsed_seconds = 0.0  # in `validate_weights`
        self.estimated_final_seconds = 0.0  # for `select_final_model` and the final evaluation

    def warm_up(self, weights: Weights) -> None:
        """Compile any uncached inference kernels early, while the schedule can still absorb the delay."""
        translator = self._create_translator(weights)
        evaluate_references(translator, take_first_sources(self._dev_references, 1), beam=2)
        if self._final_pass_count > 1:  # the final evaluation also searches a memory, and follows guides
            translator.candidates("a b c d", 1, beam=2, memory=[("a b c e", "f g")])

    def validate_weights(self, step: int, weights: Weights) -> None:
        """Append the greedy chrF of `weights` to `chrf_scores`. The first call sizes the sample."""
        start_time = monotonic()
        translator = self._create_translator(weights)
        if not self.chrf_scores:
            probe = evaluate_references(translator, take_first_sources(self.sample, _MIN_SAMPLE_SIZE), beam=1)
            affordable_size = self._max_validation_seconds * probe.sentences_per_second
            self.sample = take_first_sources(self.sample, max(_MIN_SAMPLE_SIZE, affordable_size))
        scores = evaluate_references(translator, self.sample, beam=1)
        if scores.chrf >= max(self.chrf_scores, default=0):
            self._best_step = step
            self._best_weights = weights
        self.chrf_scores.append(scores.chrf)
        validation_seconds = monotonic() - start_time
        self.elapsed_seconds += validation_seconds
        self._plan_final_evaluation(validation_seconds, scores.sentences_per_second)

    def select_final_model(self, step: int, weights: Weights) -> tuple[NeuralBundle, int]:
        """Return the model to save, without its memory, and the step of its weights.

        The model has the last `weights`, unless earlier ones were clearly better, and tuned decoding options.
        """
        if not self.chrf_scores:
            self.validate_weights(step, weights)
        translator = self._create_translator(weights)
        if len(self.sample) >= _MIN_SELECTION_SAMPLE_SIZE:
            greedy_scores = evaluate_references(translator, self.sample, beam=1)
            if self._best_weights and max(self.chrf_scores) > greedy_scores.chrf + _MIN_CHRF_GAIN:
                step = self._best_step
                translator = self._create_translator(self._best_weights)
                greedy_scores = evaluate_references(translator, self.sample, beam=1)
            if not self._has_replay:  # the base model's options were tuned on a larger dev set
                self._tune_decoding(translator, greedy_scores)
        return translator.bundle, step

    def limit_final_seconds(self, remaining_seconds: float) -> float:
        """Return the time limit of the final evaluation. `final_sample` already fits a single pass."""
        return inf if self._final_pass_count == 1 else max(remaining_seconds, 0) / _SELECTION_TIME_MARGIN

    def get_state(self) -> ComponentState:
        metadata = {
            "chrf_scores": self.chrf_scores,
            "elapsed_seconds": self.elapsed_seconds,
            "estimated_final_seconds": self.estimated_final_seconds,
            "best_step": self._best_step,
            "sample_size": len(self.sample),
            "tuning_sample_size": self._tuning_sample_size,
            "final_sample_size": len(self.final_sample),
        }
        return ComponentState(metadata, self._best_weights)

    def restore_state(self, state: ComponentState) -> None:
        metadata, self._best_weights = state
        self.chrf_scores = metadata["chrf_scores"]
        self.elapsed_seconds = metadata["elapsed_seconds"]
        self.estimated_final_seconds = metadata["estimated_final_seconds"]
        self._best_step = metadata["best_step"]
        self.sample = take_first_sources(self._validation_references, metadata["sample_size"])
        self._tuning_sample_size = metadata["tuning_sample_size"]
        self.final_sample = take_first_sources(self._dev_references, metadata["final_sample_size"])

    def _plan_final_evaluation(self, validation_seconds: float, greedy_sentences_per_second: float) -> None:
        """Size the samples for tuning and the final evaluation, and estimate the time that both take."""
        search_count = 1 + len(BEAM_SEARCH_CANDIDATES)
        tuning_seconds_per_source = (
            max(validation_seconds, 1e-9) / len(self.sample) * _BEAM_SEARCH_COST * search_count
        )
        affordable_size = self._max_tuning_seconds / tuning_seconds_per_source
        tuning_sample_size = int(min(affordable_size, len(self._dev_references), _MAX_TUNING_SAMPLE_SIZE))
        if self._model.generation_config.split_sentences and tuning_sample_size >= len(self.sample):
            self._tuning_sample_size = tuning_sample_size
            tuning_seconds = tuning_seconds_per_source * tuning_sample_size
        else:
            self._tuning_sample_size = 0
            tuning_seconds = validation_seconds

        beam_sentences_per_second = greedy_sentences_per_second / _BEAM_SEARCH_COST
        final_sample_size = max(
            _MIN_SAMPLE_SIZE, self._max_final_evaluation_seconds * beam_sentences_per_second
        )
        self.final_sample = take_first_sources(self._dev_references, final_sample_size)
        pass_seconds = len(self.final_sample) / beam_sentences_per_second
        evaluation_seconds = pass_seconds
        if self._final_pass_count > 1:
            selection_seconds = _SELECTION_TIME_MARGIN * self._final_pass_count * pass_seconds
            evaluation_seconds = min(selection_seconds, self._max_final_evaluation_seconds)
        self.estimated_final_seconds = validation_seconds + tuning_seconds + evaluation_seconds

    def _tune_decoding(self, translator: NeuralTranslator, greedy_scores: Evaluation) -> None:
        if not self._model.generation_config.split_sentences:
            tune_no_repeat_ngram_size(translator, self.sample, self._dev_references)
        elif sample := take_first_sources(self._dev_references, self._tuning_sample_size):
            baseline = evaluate_references(translator, sample)
            tune_decoding_options(translator, BEAM_SEARCH_CANDIDATES, sample, baseline)
        else:
            tune_decoding_options(translator, GREEDY_SEARCH_CANDIDATES, self.sample, greedy_scores, beam=1)

    def _create_translator(self, weights: Weights) -> NeuralTranslator:
        return NeuralTranslator(
            replace(self._model, weights=weights), threads=self._thread_count, device=self._device
        )


def _interleave(first: References, second: References) -> References:
    """Alternate between the sources of both, so that any prefix of the result samples both."""
    return dict(filter(None, chain.from_iterable(zip_longest(first.items(), second.items()))))
