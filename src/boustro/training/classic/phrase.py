"""Training of a phrase-based model: word alignment, estimation, weight tuning and evaluation."""

import logging
from dataclasses import dataclass, replace
from time import monotonic

from boustro.evaluation.evaluate import References
from boustro.model_io.hybrid import HybridBundle
from boustro.model_io.phrase import PhraseBundle
from boustro.model_io.resolve import load_neural_bundle
from boustro.phrase_based.estimation import estimate_phrase_model
from boustro.phrase_based.preprocessing import PhrasePreprocessor
from boustro.protection.config_inference import infer_protection
from boustro.text.words import Word
from boustro.training.classic.aligned_corpus import AlignedCorpus, build_aligned_corpus
from boustro.training.classic.weight_tuner import WeightTuner
from boustro.training.job import DataSplit, TrainingJob, TrainingResult
from boustro.training.pair_preparation import PairPreparer
from boustro.translation.neural import NeuralTranslator
from boustro.translation.phrase import RESCORING_NBEST_SIZE

logger = logging.getLogger(__name__)

_DEFAULT_TUNING_ROUNDS = 5
_MAX_TUNING_ROUNDS = 20


@dataclass(frozen=True)
class PhraseTraining:
    """A tuned model that has not seen the held-out pairs, and the data that it was estimated from."""

    bundle: PhraseBundle  # without a memory
    corpus: AlignedCorpus
    monolingual_sentences: list[list[Word]]
    thread_count: int
    refit_seconds: float  # an estimate for `refit_bundle`

    def refit_bundle(self) -> PhraseBundle:
        """Return the bundle to save, which includes the held-out pairs if there are enough of them."""
        if not self.corpus.should_refit:
            return self.bundle
        model = estimate_phrase_model(
            self.bundle.model.preprocessor,
            *self.corpus.select_pairs(include_held_out=True),
            self.monolingual_sentences,
            self.corpus.is_masked,
            self.thread_count,
        )
        return replace(self.bundle, model=model)


def train_phrase(job: TrainingJob) -> TrainingResult:
    """Train a phrase-based model. `steps` counts tuning rounds, and the time budget limits only tuning."""
    options = job.options
    rescorer = None
    if options.rescore:
        rescorer_bundle = load_neural_bundle(options.rescore)
        if isinstance(rescorer_bundle, HybridBundle):  # its phrase file would replace that of the new model
            rescorer_bundle = rescorer_bundle.extract_transformer()
        rescorer = NeuralTranslator(rescorer_bundle, threads=job.thread_count, device=options.device)
    split = job.take_split()
    dev_set = job.build_dev_set(split.dev_pairs, split.training_pairs)
    training = fit_phrase_model(
        job,
        split,
        dev_set,
        deadline=job.start_time + options.budget_seconds,
        max_rounds=min(options.steps or _DEFAULT_TUNING_ROUNDS, _MAX_TUNING_ROUNDS),
        rescorer=rescorer,
    )
    is_dev_unseen = bool(split.dev_pairs)
    bundle, scores = job.evaluate_model(training.bundle, dev_set, is_dev_unseen)
    return TrainingResult(replace(bundle, model=training.refit_bundle().model), scores, is_dev_unseen)


def fit_phrase_model(
    job: TrainingJob,
    split: DataSplit,
    dev_set: References,
    deadline: float,
    max_rounds: int = _DEFAULT_TUNING_ROUNDS,
    rescorer: NeuralTranslator | None = None,
) -> PhraseTraining:
    """Align `split`, estimate a model, and tune it on `dev_set` until `deadline`, a `monotonic` time.

    Alignment and estimation always run to completion.
    """
    options = job.options
    span_kinds, number_patterns = infer_protection(split.training_pairs, options.source_lang)
    preprocessor = PhrasePreprocessor.from_pairs(split.training_pairs, options.units)
    masked_kinds = span_kinds if preprocessor.is_word_level else ()
    preparer = PairPreparer(masked_kinds, bool(masked_kinds), options.source_lang, options.target_lang)
    corpus = build_aligned_corpus(job, split, preprocessor, preparer)
    monolingual_sentences = preprocessor.tokenize_targets(preparer.prepare_targets(split.monolingual))

    estimation_start = monotonic()
    model = estimate_phrase_model(
        preprocessor,
        *corpus.select_pairs(include_held_out=False),
        monolingual_sentences,
        corpus.is_masked,
        job.thread_count,
    )
    refit_seconds = monotonic() - estimation_start if corpus.should_refit else 0.0
    ngram_count = len(model.language_model.last_words) - 1  # the root is not an n-gram
    logger.info(f"Counted {len(model.phrase_table.scores):,} phrase pairs and {ngram_count:,} n-grams.")

    memory = job.memory.exclude_sources(dev_set.keys()) if job.memory else None
    # Tuning on the training pairs would overfit to long phrases that occur once.
    tuner = WeightTuner(model, dev_set if split.dev_pairs else {}, preparer, memory, job.thread_count)
    weights = tuner.tune_weights(max_rounds, deadline - refit_seconds)
    bundle = PhraseBundle(
        model,
        weights,
        source_lang=options.source_lang,
        target_lang=options.target_lang,
        protected_span_kinds=span_kinds,
        unprotected_number_patterns=number_patterns,
        lexicon=corpus.lexicon,
    )
    if rescorer:
        logger.info(f"Scoring {RESCORING_NBEST_SIZE} translations of each dev source with {options.rescore}.")
        rescoring_weights = tuner.tune_rescoring_weights(weights, rescorer)
        bundle = replace(bundle, rescorer=rescorer.bundle, rescoring_weights=rescoring_weights)
    return PhraseTraining(bundle, corpus, monolingual_sentences, job.thread_count, refit_seconds)
