"""The translator for a neural model or an ensemble."""

from collections.abc import Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import batched, chain, groupby, islice
from math import inf
from operator import itemgetter
from typing import Any

from boustro.arrays import FloatArray
from boustro.decoding.beam_search import Hypothesis
from boustro.decoding.constrained.compiler import ConstraintCompiler
from boustro.decoding.directions import DIRECTIONS, Direction, Tokens, resolve_direction
from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.generator import MAX_BATCH_COST, SearchTrace, SequenceGenerator
from boustro.decoding.guidance import Guide
from boustro.decoding.options import DEFAULT_MARGIN, TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.errors import BoustroError, PairTooLongError, format_parameter, require_choice
from boustro.model_io.neural import NeuralBundle
from boustro.models.config import SYNCHRONOUS
from boustro.protection.glossary.masking import is_copyable_term, is_learned_translation
from boustro.protection.span_detection import ProtectionConfig
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from boustro.system.resources import resolve_thread_count
from boustro.text.source_truecasing import truecase_fragments
from boustro.translation.attribution import (
    PairScorer,
    average_decoding_orders,
    distribute_over_characters,
    explain_candidate,
)
from boustro.translation.guides import build_match_guides
from boustro.translation.hypotheses import generate_candidates, rank_by_mbr, remove_improbable, remove_loops
from boustro.translation.lazy_candidates import LazyCandidates, join_chunk_results
from boustro.translation.model_runner import ModelRunner, build_model_runner
from boustro.translation.results import Candidate
from boustro.translation.sentence_translator import ModelInput, SentenceTranslator
from boustro.translation.source_encoding import (
    SourceChunk,
    attach_constraints,
    encode_source,
    encode_source_chunks,
    split_prefix,
)
from boustro.translation.task_languages import Languages, resolve_task_languages
from boustro.translation.translator import Translator

_SORT_WINDOW_SIZE = 4096  # chunks that are sorted by length together; more would only take memory
_SCORING_BATCH_TOKENS = 4000
_MAX_RUN_LENGTH = 16


class NeuralTranslator(Translator):
    """One neural model, or an ensemble, which uses the generation config of its first model."""

    bundle: NeuralBundle
    default_review_threshold = 0.6
    search_trace: SearchTrace | None = None  # set only on a copy of the translator, to trace one search

    def __init__(
        self,
        bundle: NeuralBundle,
        *other_bundles: NeuralBundle,
        precision: str | None = None,
        threads: int | None = None,
        device: str = "auto",
    ) -> None:
        if any(other.tokenizer.pieces != bundle.tokenizer.pieces for other in other_bundles):
            raise BoustroError(
                "The models of an ensemble must share a vocabulary. Train the others with "
                f"{format_parameter('vocabulary_from')} and the directory of the first."
            )
        self.bundle = bundle
        self._other_bundles = other_bundles
        self._precision = precision
        self._threads = resolve_thread_count(threads)
        self._device = device
        self._runner_by_precision: dict[str | None, ModelRunner] = {}
        self._max_length = min(member.config.max_length for member in (bundle, *other_bundles))
        self._placeholder_token_ids = (
            bundle.tokenizer.placeholder_token_ids if bundle.generation_config.copies_placeholders else []
        )
        self.get_model_runner(precision)

    def resolve_direction(self, requested: str | None = None) -> Direction:
        """Resolve a direction name. The default of an ensemble is the direction that all members share."""
        if not self._other_bundles:
            return resolve_direction(requested, self.bundle.direction, self.bundle.config)
        require_choice(format_parameter("direction"), requested, tuple(DIRECTIONS))
        members = self.bundle, *self._other_bundles
        for name in [requested] if requested else [member.direction for member in members]:
            with suppress(BoustroError):
                directions = {resolve_direction(name, member.direction, member.config) for member in members}
                if len(directions) == 1:
                    return directions.pop()
        trained = ", ".join(
            f"{member.direction} ({member.config.stream_mode} {member.config.model_type})"
            for member in members
        )
        raise BoustroError(
            f"The models of an ensemble must all decode {requested or 'in the same direction'}, but they "
            f"were trained for {trained}. A synchronous model can only be ensembled with its own kind."
        )

    def get_model_runner(self, precision: str | None) -> ModelRunner:
        """Return the model at `precision`, which is built on first use."""
        precision = precision or self._precision
        if precision not in self._runner_by_precision:
            bundles = [self.bundle, *self._other_bundles]
            self._runner_by_precision[precision] = build_model_runner(bundles, self._device, precision)
        return self._runner_by_precision[precision]

    def compute_token_log_probs(
        self,
        pairs: Sequence[tuple[Tokens, Tokens]],
        *,
        direction: str | None = None,
        precision: str | None = None,
        leak_target: bool = False,
    ) -> list[list[FloatArray]]:
        """Score tokenized pairs by teacher forcing, in batches. The result is by pair, order and token.

        With `leak_target`, a synchronous stream attends to the reference instead of a greedy decode.
        """
        generator = self._create_generator(
            self.resolve_direction(direction), self.bundle.generation_config, precision
        )

        def score_batch(batch: list[tuple[tuple[Tokens, Tokens], ...]]) -> list[list[list[FloatArray]]]:
            sources, targets = zip(*chain(*batch), strict=True)
            log_probs = iter(generator.score_tokens(sources, targets, leak_target=leak_target))
            return [list(islice(log_probs, len(run))) for run in batch]

        # Consecutive pairs with one source stay together, to share its encoding.
        runs = [run for _, group in groupby(pairs, itemgetter(0)) for run in batched(group, _MAX_RUN_LENGTH)]
        order_count = len(generator.direction.orders)
        costs = [len(run[0][0]) + order_count * sum(len(target) + 1 for _, target in run) for run in runs]
        runner = self.get_model_runner(precision)
        return list(
            chain(*runner.map_batches(score_batch, runs, costs, _SCORING_BATCH_TOKENS, self._threads))
        )

    def _resolve_options(self, provided: dict[str, Any]) -> TranslationOptions:
        config = self.bundle.generation_config.with_prefix(provided.get("prefix"))
        self.bundle.tokenizer.validate_prefix(config.source_prefix)
        defaults: dict[str, Any] = {
            "beam": config.beam_size,
            "length_penalty": config.length_penalty,
            "no_repeat": config.no_repeat_ngram_size,
            "threads": self._threads,
        }
        # Pruning costs almost no quality on single sentences. The other cases need the whole beam.
        if (
            config.split_sentences
            and self.bundle.config.stream_mode != SYNCHRONOUS
            and provided.get("rerank") != "mbr"
        ):
            defaults["margin"] = DEFAULT_MARGIN
        return TranslationOptions(**defaults | provided)

    def resolve_languages(self, prefix: str | None = None) -> Languages:
        """Return the source and target language, or `None` if unknown. A task `prefix` may name them."""
        prefix = self.bundle.generation_config.with_prefix(prefix).source_prefix
        return resolve_task_languages(prefix, (self.bundle.source_lang, self.bundle.target_lang))

    def _create_sentence_translator(self, options: TranslationOptions) -> SentenceTranslator:
        bundle = self.bundle
        tokenizer = bundle.tokenizer
        config = bundle.generation_config.with_prefix(options.prefix)
        protection_config = self._create_protection_config(options)
        placeholder_tokens = PLACEHOLDER_TOKENS if config.copies_placeholders else ASCII_PLACEHOLDER_TOKENS
        is_imported = bundle.imported_from is not None

        def get_protection_config(text: str) -> ProtectionConfig:
            text_config, body = split_prefix(text, tokenizer, config)
            if text_config is config and config.split_sentences:
                return protection_config
            inline_prefix = "" if text_config is config else text[: text.rindex(body)]
            # A checkpoint's document-level tasks, such as summarization, do not preserve spans.
            kinds = () if is_imported and not text_config.split_sentences else protection_config.span_kinds
            source_lang, target_lang = self.resolve_languages(text_config.source_prefix)
            return replace(
                protection_config,
                source_lang=source_lang,
                target_lang=target_lang,
                task_prefix=inline_prefix,
                span_kinds=kinds,
                split_sentences=text_config.split_sentences,
            )

        def count_tokens(text: str) -> int:
            return len(tokenizer.encode_source(text))

        return SentenceTranslator(
            translate=partial(self._translate_texts, config=config, options=options),
            get_protection_config=get_protection_config,
            score_characters=partial(self._score_characters, config=config, options=options),
            placeholder_tokens=placeholder_tokens,
            is_ranked=not options.returns_raw_samples,
            count_tokens=count_tokens,
            is_autoregressive=True,
            truecase=partial(
                truecase_fragments,
                count_tokens=count_tokens,
                get_translations=bundle.lexicon.get_translations if bundle.lexicon else None,
            ),
            can_translate_term=partial(is_learned_translation, bundle.lexicon),
            can_copy_term=partial(is_copyable_term, tokenizer.encode, protection_config.source_lang),
        )

    def _score_pairs(self, pairs: list[tuple[str, str]], options: TranslationOptions) -> list[float]:
        encoded_pairs = self._encode_pairs(pairs, self.bundle.generation_config.with_prefix(options.prefix))
        for index, pair in enumerate(encoded_pairs):
            if (length := max(map(len, pair))) > self._max_length:
                raise PairTooLongError(
                    index,
                    f"one side has {length:,} tokens, and at most {self._max_length:,} can be scored. "
                    "Shorten it.",
                )
        log_probs = self.compute_token_log_probs(
            encoded_pairs, direction=options.direction, precision=options.precision
        )
        return [compute_mean_log_prob(log_probs_by_order) for log_probs_by_order in log_probs]

    def _score_characters(
        self, pairs: list[tuple[str, str]], config: GenerationConfig, options: TranslationOptions
    ) -> list[FloatArray]:
        """Return a log probability for each character of each target, except spaces."""
        orders = self.resolve_direction(options.direction).output_orders
        encoded_pairs = self._encode_pairs(pairs, config, self._max_length)
        log_probs = self.compute_token_log_probs(
            encoded_pairs, direction=options.direction, precision=options.precision
        )
        return [
            distribute_over_characters(
                average_decoding_orders(by_order, orders, len(tokens)), tokens, target, self.bundle.tokenizer
            )
            for by_order, (_, tokens), (_, target) in zip(log_probs, encoded_pairs, pairs, strict=True)
        ]

    def _encode_pairs(
        self, pairs: list[tuple[str, str]], config: GenerationConfig, max_length: int | None = None
    ) -> list[tuple[Tokens, Tokens]]:
        tokenizer = self.bundle.tokenizer
        return [
            (
                encode_source(source, tokenizer, config, max_length),
                tokenizer.encode(target.strip())[:max_length],
            )
            for source, target in pairs
        ]

    def _translate_texts(
        self,
        inputs: Sequence[ModelInput],
        n: int,
        config: GenerationConfig,
        options: TranslationOptions,
        guides_by_text: Sequence[tuple[Guide, ...]] = (),
    ) -> list[Iterable[Candidate]]:
        """Split each text into chunks, translate all chunks together, and join the results.

        The matches of each input guide its search, in addition to any `guides_by_text`.
        """
        generator, options = self._plan_search(n, config, options)
        tokenizer = self.bundle.tokenizer
        chunks_by_text = [
            attach_constraints(encode_source_chunks(text, tokenizer, config), text, constraints, tokenizer)
            for text, constraints, _ in inputs
        ]
        if not options.is_sampling:
            orders = generator.direction.output_orders
            match_guides = build_match_guides(
                inputs, tokenizer, config, self._bind_pair_scorer(options), orders
            )
            for index, (chunks, guides) in enumerate(zip(chunks_by_text, match_guides, strict=True)):
                all_guides = guides + guides_by_text[index] if guides_by_text else guides
                if all_guides and len(chunks) == 1:
                    chunks[0] = replace(chunks[0], guides=all_guides)
        all_chunks = [chunk for chunks in chunks_by_text for chunk in chunks]
        chunk_results = iter(self._translate_chunks(generator, all_chunks, n, options))
        direction = generator.direction.output_orders[0].name
        is_ranked = not options.returns_raw_samples
        return [
            join_chunk_results(list(islice(chunk_results, len(chunks))), n, direction, is_ranked)
            for chunks in chunks_by_text
        ]

    def _plan_search(
        self, n: int, config: GenerationConfig, options: TranslationOptions
    ) -> tuple[SequenceGenerator, TranslationOptions]:
        """Return the generator for `options`, and the options with a beam that yields `n` outputs."""
        direction = self.resolve_direction(options.direction)
        if options.pairing == "mean" and not direction.synchronous:
            raise BoustroError(
                f"{format_parameter('pairing')} only applies to a model trained with "
                f"{format_parameter('streams', 'synchronous')}. Omit it."
            )
        if options.rerank == "agreement" and len(direction.output_orders) == 1:
            raise BoustroError(
                f"{format_parameter('rerank', 'agreement')} needs {format_parameter('direction', 'both')}."
            )
        beam = max(options.beam, n)
        if options.returns_raw_samples:  # draw exactly n samples, in one direction
            direction = self.resolve_direction(direction.output_orders[0].name)
            beam = n
        if beam != options.beam:
            options = replace(options, beam=beam)
        return self._create_generator(direction, config, options.precision), options

    def _translate_chunks(
        self, generator: SequenceGenerator, chunks: list[SourceChunk], n: int, options: TranslationOptions
    ) -> list[LazyCandidates]:
        # Equal chunks are searched once, unless sampling can make their results differ.
        keys: Sequence[Hashable] = range(len(chunks)) if options.is_sampling else chunks
        chunk_by_key = dict(zip(keys, chunks, strict=True))
        runner = self.get_model_runner(options.precision)
        threads = resolve_thread_count(options.threads)
        search_batch = partial(self._search_batch, generator, n=n, options=options)
        results: list[LazyCandidates] = []
        for window in batched(chunk_by_key.values(), _SORT_WINDOW_SIZE):
            costs = [generator.estimate_cost(chunk.tokens, options) for chunk in window]
            results += runner.map_batches(search_batch, window, costs, MAX_BATCH_COST, threads)
        if options.explain:
            results = [
                self._explain_candidates(candidates, chunk, options)
                for candidates, chunk in zip(results, chunk_by_key.values(), strict=True)
            ]
        candidates_by_key = dict(zip(chunk_by_key, results, strict=True))
        return [candidates_by_key[key] for key in keys]

    def _search_batch(
        self, generator: SequenceGenerator, chunks: list[SourceChunk], n: int, options: TranslationOptions
    ) -> list[LazyCandidates]:
        tokenizer = self.bundle.tokenizer
        nbest_lists = self._generate_hypotheses(generator, chunks, options)
        if not options.returns_raw_samples:
            nbest_lists = [remove_loops(hypotheses) for hypotheses in nbest_lists]
        if options.rerank == "mbr":
            for index, chunk in enumerate(chunks):
                if chunk.constraints and not options.is_sampling:
                    nbest_lists[index] = remove_improbable(nbest_lists[index])
            nbest_lists = [
                rank_by_mbr(tokenizer, hypotheses, options.is_sampling) for hypotheses in nbest_lists
            ]
        results = [
            self._build_candidates(hypotheses, chunk, n)
            for hypotheses, chunk in zip(nbest_lists, chunks, strict=True)
        ]
        if not options.is_sampling and options.rerank != "mbr":
            self._fill_nbest_lists(generator, chunks, nbest_lists, results, n, options)
        return results

    def _generate_hypotheses(
        self, generator: SequenceGenerator, chunks: list[SourceChunk], options: TranslationOptions
    ) -> list[list[Hypothesis]]:
        constraints = [
            self._constraint_compiler.compile_constraints(chunk.constraints, chunk.text)
            if chunk.constraints
            else None
            for chunk in chunks
        ]
        guides = [chunk.guides for chunk in chunks]
        return generator.generate([chunk.tokens for chunk in chunks], options, constraints, guides)

    @cached_property
    def _constraint_compiler(self) -> ConstraintCompiler:
        return ConstraintCompiler(self.bundle.tokenizer.get_token_bytes(), self.bundle.tokenizer.encode)

    def _fill_nbest_lists(
        self,
        generator: SequenceGenerator,
        chunks: list[SourceChunk],
        nbest_lists: list[list[Hypothesis]],
        results: list[LazyCandidates],
        n: int,
        options: TranslationOptions,
    ) -> None:
        """Extend in place the `results` that pruning or duplicate texts left with under `n` candidates.

        The search is repeated without pruning, and then with a wider beam. It only adds hypotheses that
        rank below the best, so the first output does not change.
        """
        wider_beam = min(3 * options.beam, options.max_beam)
        for beam in (options.beam, wider_beam) if options.margin < inf else (wider_beam,):
            short_indices = [index for index, candidates in enumerate(results) if len(candidates.best) < n]
            if not short_indices:
                return
            extra_lists = self._generate_hypotheses(
                generator, [chunks[index] for index in short_indices], replace(options, beam=beam, margin=inf)
            )
            for index, extra_hypotheses in zip(short_indices, extra_lists, strict=True):
                hypotheses = nbest_lists[index]
                hypotheses += [extra for extra in extra_hypotheses if extra.score <= hypotheses[0].score]
                ranked = sorted(remove_loops(hypotheses), key=lambda hypothesis: -hypothesis.score)
                results[index] = self._build_candidates(ranked, chunks[index], n)

    def _build_candidates(self, hypotheses: list[Hypothesis], chunk: SourceChunk, n: int) -> LazyCandidates:
        generate_all = partial(generate_candidates, self.bundle.tokenizer, hypotheses, chunk)
        return LazyCandidates.build_best(generate_all, n)

    def _bind_pair_scorer(self, options: TranslationOptions) -> PairScorer:
        return partial(self.compute_token_log_probs, direction=options.direction, precision=options.precision)

    def _explain_candidates(
        self, candidates: LazyCandidates, chunk: SourceChunk, options: TranslationOptions
    ) -> LazyCandidates:
        score_pairs = self._bind_pair_scorer(options)
        orders = self.resolve_direction(options.direction).output_orders

        def explain(candidate: Candidate) -> Candidate:
            return explain_candidate(candidate, chunk, self.bundle.tokenizer, score_pairs, orders)

        return LazyCandidates(
            list(map(explain, candidates.best)),
            lambda: map(explain, islice(candidates, len(candidates.best), None)),
        )

    def _create_generator(
        self, direction: Direction, config: GenerationConfig, precision: str | None
    ) -> SequenceGenerator:
        return SequenceGenerator(
            self.get_model_runner(precision).model,
            direction,
            self.bundle.tokenizer.blank_mask,
            config.compute_length_limit,
            config.constraints,
            self.search_trace,
            self._placeholder_token_ids,
        )
