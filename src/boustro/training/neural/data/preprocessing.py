"""Preprocessing: from text pairs to a tokenizer, a tokenized dataset, a dev set and a generation config."""

import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import batched, compress
from pathlib import Path

import numpy as np

from boustro.alignment.aligned_words import AlignedWords, align_pairs
from boustro.alignment.lexicon import Lexicon
from boustro.arrays import PackedSequences
from boustro.data.corpus import Pair
from boustro.data.task_detection import is_sentence_aligned
from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.directions import Tokens
from boustro.decoding.generation_config import GenerationConfig
from boustro.errors import BoustroError, format_parameter, require_range, require_text
from boustro.evaluation.evaluate import References
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.resolve import load_neural_bundle
from boustro.protection.config_inference import has_sentinels_in_targets, infer_protection
from boustro.special_tokens import MAX_TOKENS, UNK_ID
from boustro.system.spooled_list import sample_evenly
from boustro.tokenization.base import Tokenizer
from boustro.tokenization.sentencepiece_bpe import MIN_VOCAB_SIZE
from boustro.training.classic.phrase import PhraseTraining
from boustro.training.config import TrainingOptions
from boustro.training.distillation import generate_teacher_targets
from boustro.training.fine_tuning import RetentionPlan, is_same_task, plan_retention
from boustro.training.job import TrainingJob
from boustro.training.lexicon_training import build_lexicon, needs_lexicon
from boustro.training.neural.data.batching import TokenizedDataset
from boustro.training.neural.data.mixture import TrainingMixture, build_mixture, count_alignable_pairs
from boustro.training.neural.data.mmap_dataset import open_dataset, write_dataset
from boustro.training.neural.data.tokenizer_training import train_joint_tokenizer
from boustro.training.phrase_stage import run_phrase_stage
from boustro.translation.source_encoding import encode_training_sources

logger = logging.getLogger(__name__)

_PAIRS_PER_BLOCK = 4096
_MAX_VOCAB_SIZE = 250_000
_MAX_UNKNOWN_TOKEN_FRACTION = 0.15
_MAX_ALIGNED_LENGTH = 400  # characters on either side
_BACK_TRANSLATION_TAG = UNK_ID  # no text encodes to this token (Caswell et al. 2019)


@dataclass(frozen=True, kw_only=True)
class PreprocessedData:
    """The training data, and the parts of the model that are derived from it."""

    tokenizer: Tokenizer
    dataset: TokenizedDataset
    generation_config: GenerationConfig
    dev_references: References
    is_dev_unseen: bool
    protected_span_kinds: tuple[str, ...]
    unprotected_number_patterns: tuple[str, ...]
    lexicon: Lexicon | None
    is_translation: bool  # whether the targets are sentence-aligned, unlike titles
    phrase_training: PhraseTraining | None  # of the phrase model that is compared with the Transformer
    same_task_model: NeuralBundle | None  # the model to fine-tune, unless its task or languages differ
    retention: RetentionPlan | None


def preprocess_data(job: TrainingJob, base_model: NeuralBundle | None, directory: Path) -> PreprocessedData:
    """Preprocess the job's corpora, and write the dataset to `directory`.

    `base_model` is the model to fine-tune, if any.
    """
    options = job.options
    require_range(format_parameter("vocabulary"), options.vocabulary, MIN_VOCAB_SIZE, _MAX_VOCAB_SIZE)
    tokenizer_model = load_neural_bundle(options.vocabulary_from) if options.vocabulary_from else base_model
    prefix = _resolve_source_prefix(options, base_model)

    split = job.take_split()
    pairs, dev_pairs = split.training_pairs, split.dev_pairs
    if job.teacher:
        pairs, dev_pairs = generate_teacher_targets(job, job.teacher, pairs, dev_pairs)
    same_task_model = _find_same_task_model(base_model, pairs, options)
    retention = plan_retention(same_task_model, pairs, dev_pairs, job.data_rng) if same_task_model else None
    # Few pairs say little about the task, so its settings are then those of the base model.
    settings_model = same_task_model if retention else None
    if settings_model:
        split_sentences = settings_model.generation_config.with_prefix(prefix).split_sentences
    elif options.split is None:
        split_sentences = is_sentence_aligned(pairs, options.source_lang)
    else:
        split_sentences = options.split

    phrase_stage = run_phrase_stage(job, split, split_sentences)
    if source_model := (phrase_stage.training.bundle if phrase_stage else settings_model):
        span_kinds = tuple(source_model.protected_span_kinds)
        unprotected_number_patterns = tuple(source_model.unprotected_number_patterns)
    else:
        span_kinds, unprotected_number_patterns = infer_protection(pairs, options.source_lang)
    copies_placeholders = bool(span_kinds) and _can_learn_placeholders(pairs, options, tokenizer_model)
    mixture = build_mixture(
        job,
        pairs,
        split_sentences=split_sentences,
        masked_span_kinds=span_kinds if copies_placeholders else (),
        phrase_stage=phrase_stage,
        retention=retention,
    )
    lexicon = None
    if phrase_stage and not phrase_stage.is_sampled:
        lexicon = phrase_stage.training.bundle.lexicon
    # A few pairs say little about the task, so a model that has a lexicon keeps it.
    elif split_sentences and (
        (base_model and base_model.lexicon) or needs_lexicon(pairs, options.source_lang)
    ):
        aligned = mixture.aligned or _align_sample(pairs, count_alignable_pairs(job), job.thread_count)
        lexicon = build_lexicon(pairs, aligned, options.source_lang, options.target_lang, base_model)

    if tokenizer_model:
        tokenizer = tokenizer_model.tokenizer
    else:
        tokenizer = train_joint_tokenizer(mixture.pairs, options, job.thread_count, job.data_rng)
    encoder = _PairEncoder(
        tokenizer=tokenizer,
        source_prefix=prefix,
        max_length=base_model.config.max_length if base_model else MAX_TOKENS,
        truncates_sources=not split_sentences,
        thread_count=job.thread_count,
    )
    dataset = encoder.write_training_pairs(mixture, directory)
    _report_unknown_tokens(dataset, tokenizer)
    dev_references = job.build_dev_set(
        encoder.filter_pairs(dev_pairs, "dev"),
        () if dev_pairs else encoder.filter_pairs(pairs, None) or pairs,
    )

    generation_config = _derive_generation_config(dataset, split_sentences, base_model, bool(job.teacher))
    if settings_model:
        generation_config = _inherit_search_defaults(generation_config, settings_model, prefix)
    logger.info(
        "Input will be split into sentences."
        if split_sentences
        else "Each input will be read as one document."
    )
    return PreprocessedData(
        tokenizer=tokenizer,
        dataset=dataset,
        generation_config=replace(
            generation_config, source_prefix=prefix, copies_placeholders=copies_placeholders
        ),
        dev_references=dev_references,
        is_dev_unseen=bool(dev_pairs),
        protected_span_kinds=span_kinds,
        unprotected_number_patterns=unprotected_number_patterns,
        lexicon=lexicon,
        is_translation=split_sentences or is_sentence_aligned(pairs, options.source_lang),
        phrase_training=phrase_stage.training if phrase_stage and phrase_stage.is_candidate else None,
        same_task_model=same_task_model,
        retention=retention,
    )


def _find_same_task_model(
    base_model: NeuralBundle | None, pairs: Sequence[Pair], options: TrainingOptions
) -> NeuralBundle | None:
    """Return the model to fine-tune, if there is one and `pairs` are of its task and languages."""
    if not (base_model and options.from_model):
        return None
    if is_same_task(base_model, pairs, options):
        return base_model
    if base_model.memory:
        logger.info(
            f"The languages or the task differ from those of {options.from_model}: its memory is omitted."
        )
    return None


def _align_sample(pairs: Sequence[Pair], max_pair_count: int, thread_count: int) -> AlignedWords:
    sample = sample_evenly(pairs, max(1, max_pair_count))
    sample = [pair for pair in sample if max(map(len, pair)) <= _MAX_ALIGNED_LENGTH]
    return align_pairs(sample[:max_pair_count], thread_count)


def _resolve_source_prefix(options: TrainingOptions, base_model: NeuralBundle | None) -> str:
    """Return the prefix of the model in training. In distillation, `options.prefix` is the teacher's."""
    inherited_prefix = base_model.generation_config.source_prefix if base_model else ""
    prefix = require_text(
        inherited_prefix if options.prefix is None else options.prefix, format_parameter("prefix")
    )
    return inherited_prefix if options.teacher else prefix.strip()


def _can_learn_placeholders(
    pairs: Sequence[Pair], options: TrainingOptions, tokenizer_model: NeuralBundle | None
) -> bool:
    """Return whether the model can be trained to copy placeholder tokens."""
    # A Hugging Face checkpoint's vocabulary has no placeholder tokens, but it copies most spans anyway.
    has_placeholder_tokens = not tokenizer_model or tokenizer_model.generation_config.copies_placeholders
    return options.units != "characters" and has_placeholder_tokens and not has_sentinels_in_targets(pairs)


@dataclass(frozen=True, kw_only=True)
class _PairEncoder:
    """Tokenizes pairs, and skips those with a side that exceeds `max_length` tokens."""

    tokenizer: Tokenizer
    source_prefix: str
    max_length: int
    truncates_sources: bool  # instead of skipping the pair, as suits document-level input
    thread_count: int

    def write_training_pairs(self, mixture: TrainingMixture, directory: Path) -> TokenizedDataset:
        blocks = self._encode_blocks(mixture.pairs, "training", bytearray(), mixture.synthetic_count)
        write_dataset(directory, blocks, len(self.tokenizer))
        return open_dataset(directory, len(self.tokenizer))

    def filter_pairs(self, pairs: Sequence[Pair], split_name: str | None) -> list[Pair]:
        """Return the pairs that are not too long. The others are reported if there is a `split_name`."""
        keep_mask = bytearray()
        if pairs:
            deque(self._encode_blocks(pairs, split_name, keep_mask), maxlen=0)  # only the mask is needed
        return list(compress(pairs, keep_mask))

    def _encode_blocks(
        self, pairs: Sequence[Pair], split_name: str | None, keep_mask: bytearray, tagged_count: int = 0
    ) -> Iterator[tuple[list[Tokens], list[Tokens]]]:
        """Yield blocks of sources and targets, and append to `keep_mask` whether each pair is included.

        The first `tagged_count` sources start with the back-translation tag.
        """
        limit = self.max_length
        truncated_count = 0
        for block in batched(pairs, _PAIRS_PER_BLOCK):
            sources = encode_training_sources(
                (source for source, _ in block), self.tokenizer, self.source_prefix, self.thread_count
            )
            for source in sources[: max(0, tagged_count - len(keep_mask))]:
                source.insert(0, _BACK_TRANSLATION_TAG)
            targets = self.tokenizer.encode_batch(
                [target for _, target in block], self.thread_count, is_source=False
            )
            block_mask = [
                len(target) <= limit and (len(source) <= limit or self.truncates_sources)
                for source, target in zip(sources, targets, strict=True)
            ]
            keep_mask.extend(block_mask)
            truncated_count += sum(len(source) > limit for source in compress(sources, block_mask))
            yield (
                [source[:limit] for source in compress(sources, block_mask)],
                list(compress(targets, block_mask)),
            )
        if split_name is None:
            return
        if not any(keep_mask):
            raise BoustroError(
                f"Every {split_name} pair has a side over {limit:,} tokens. Use shorter texts."
            )
        if skipped_count := keep_mask.count(0):
            logger.info(f"Skipped {skipped_count:,} {split_name} pair(s) longer than {limit:,} tokens.")
        if truncated_count:
            logger.info(
                f"Truncated {truncated_count:,} {split_name} source(s) to the first {limit:,} tokens."
            )


def _report_unknown_tokens(dataset: TokenizedDataset, tokenizer: Tokenizer) -> None:
    """Log how many texts contain the unknown token, and raise if it makes up too much of a side."""
    if tokenizer.unk_id is None:
        return
    for side_name, sequences in (("sources", dataset.sources), ("targets", dataset.targets)):
        token_count, sequence_count = _count_token(dataset, sequences, tokenizer.unk_id)
        if not token_count:
            continue
        if (fraction := token_count / len(sequences.tokens)) > _MAX_UNKNOWN_TOKEN_FRACTION:
            raise BoustroError(
                f"The model's vocabulary cannot encode the {side_name}: {fraction:.0%} of their tokens are "
                "unknown. Start from a model that covers their script, or train a new one."
            )
        logger.info(
            f"{sequence_count:,} of the {side_name} have characters that the vocabulary lacks. "
            "They can only be copied."
        )


def _count_token(dataset: TokenizedDataset, sequences: PackedSequences, token: int) -> tuple[int, int]:
    """Return the occurrences of `token` in one side of `dataset`, and the sequences that contain it."""
    token_count = 0
    sequence_count = 0
    for start in range(0, len(sequences), _PAIRS_PER_BLOCK):
        offsets = sequences.offsets[start : start + _PAIRS_PER_BLOCK + 1]
        positions = offsets[0] + np.flatnonzero(sequences.tokens[offsets[0] : offsets[-1]] == token)
        token_count += len(positions)
        sequence_count += len(np.unique(offsets.searchsorted(positions, "right")))
        dataset.release_pages()
    return token_count, sequence_count


def _derive_generation_config(
    dataset: TokenizedDataset, split_sentences: bool, base_model: NeuralBundle | None, is_student: bool
) -> GenerationConfig:
    config = GenerationConfig.from_lengths(split_sentences, dataset.sources.lengths, dataset.targets.lengths)
    if base_model:
        config = _inherit_generation_config(config, base_model)
    if is_student:
        # A new student is meant to be fast. Next to a teacher's encoder, a beam of 2 adds little time.
        config = replace(config, beam_size=2 if base_model else 1)
    return config


def _inherit_generation_config(config: GenerationConfig, base_model: NeuralBundle) -> GenerationConfig:
    """Keep the base model's maximum lengths and token constraints, but not its task-specific tuning."""
    base_config = base_model.generation_config
    max_length = base_model.config.max_length
    return replace(
        config,
        max_source_length=min(max(config.max_source_length, base_config.max_source_length), max_length),
        max_target_length=min(max(config.max_target_length, base_config.max_target_length), max_length),
        constraints=GenerationConstraints(
            forced_bos_token=base_config.constraints.forced_bos_token,
            bad_token_sequences=base_config.constraints.bad_token_sequences,
        ),
    )


def _inherit_search_defaults(
    config: GenerationConfig, base_model: NeuralBundle, prefix: str
) -> GenerationConfig:
    base_config = base_model.generation_config.with_prefix(prefix)
    return replace(
        config,
        max_length_ratio=max(config.max_length_ratio, base_config.max_length_ratio),
        no_repeat_ngram_size=base_config.no_repeat_ngram_size,
        beam_size=base_config.beam_size,
        length_penalty=base_config.length_penalty,
    )
