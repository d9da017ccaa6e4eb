"""Generation and scoring for one batch of tokenized sources."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby, zip_longest
from math import inf
from typing import Any, NamedTuple

from boustro.arrays import BoolArray, FloatArray
from boustro.decoding.beam_search import Hypothesis, OutputSpec, SearchStep, StepCallback, run_beam_search
from boustro.decoding.constrained.beam_allocation import EXTRA_SLOT_COUNT
from boustro.decoding.constrained.compiler import CompiledConstraints
from boustro.decoding.constraints import NO_CONSTRAINTS, GenerationConstraints
from boustro.decoding.directions import Direction, Tokens
from boustro.decoding.guidance import Guide, GuideScorer
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import (
    TokensByOrder,
    prune_candidates,
    rerank_by_agreement,
    rerank_by_guides,
    sort_by_score,
    subtract_rewards,
)
from boustro.decoding.teacher_forcing import ForcedTarget, compute_token_log_probs, pack_sources
from boustro.models.decoder_state import DecoderState, Model

MAX_BATCH_COST = 12000  # in the units of `SequenceGenerator.estimate_cost`
_SOURCE_TOKEN_COST = 4  # relative to one cache slot


class SearchTrace(NamedTuple):
    """The steps and the result of the latest search, for its first source."""

    steps: list[SearchStep]
    nbest: list[Hypothesis]


@dataclass(frozen=True)
class SequenceGenerator:
    """Runs a model in one direction: encodes the sources, searches, and reranks."""

    model: Model[Any]
    direction: Direction
    blank_mask: BoolArray  # marks the tokens that produce no visible text
    compute_length_limit: Callable[[int], int]  # from the source length
    constraints: GenerationConstraints = NO_CONSTRAINTS
    trace: SearchTrace | None = None  # overwritten by each call of `generate`
    # An output may use a set's tokens, such as placeholder tokens, only if its source has one of them.
    copy_only_token_sets: Sequence[set[int]] = ()

    def estimate_cost(self, source: Tokens, options: TranslationOptions) -> int:
        """Return the source's contribution to the size of a batch, in cache slots.

        The extra slots for lexical constraints are not counted, because most of them stay unused.
        """
        slot_count = self._count_slots(self.compute_length_limit(len(source)), options, is_constrained=False)
        return _SOURCE_TOKEN_COST * len(source) + slot_count

    def generate(
        self,
        sources: Sequence[Tokens],
        options: TranslationOptions,
        lexical_constraints: Sequence[CompiledConstraints | None] = (),
        guides: Sequence[Sequence[Guide]] = (),
    ) -> list[list[Hypothesis]]:
        """Return each source's n-best list, best first. Samples stay in the order drawn unless reranked.

        `lexical_constraints` and `guides` are empty, or have an item for each source. The guides' rewards are
        part of a hypothesis's score, but not of its log probability. Sampling ignores them.
        """
        steps: list[SearchStep] = []
        on_step = steps.append if self.trace else None
        scorer = None
        if any(guides) and not options.is_sampling:
            scorer = GuideScorer(guides, self.direction.orders, len(self.blank_mask))
        # An interleaved hypothesis has a gap until it ends, so guides only rerank it.
        search_scorer = scorer if self.direction.orders[0].stream_count == 1 else None
        state, nbest_lists = self._run_search(sources, options, lexical_constraints, on_step, search_scorer)
        if search_scorer:
            nbest_lists = subtract_rewards(search_scorer, nbest_lists)
        nbest_lists = self._rank_hypotheses(sources, state, nbest_lists, options)
        if scorer:
            nbest_lists = rerank_by_guides(scorer, nbest_lists, options.length_penalty)
        if self.trace:
            self.trace.steps[:] = steps
            self.trace.nbest[:] = nbest_lists[0]
        return nbest_lists

    def decode_greedy(self, sources: Sequence[Tokens], no_repeat_ngram_size: int = 0) -> list[TokensByOrder]:
        """Return each source's greedy output in each decoding order."""
        _, nbest_lists = self._run_search(sources, TranslationOptions(beam=1, no_repeat=no_repeat_ngram_size))
        return [{hypothesis.order: hypothesis.tokens for hypothesis in nbest} for nbest in nbest_lists]

    def score_tokens(
        self, sources: Sequence[Tokens], targets: Sequence[Tokens], *, leak_target: bool = False
    ) -> list[list[FloatArray]]:
        """Return the log probabilities of `targets`, indexed by pair, decoding order and token.

        A synchronous stream attends to the greedy output of the opposite stream. With `leak_target` it
        attends to the target instead, which measures label leakage.
        """
        orders = self.direction.output_orders
        if leak_target:
            opposite_tokens = [dict.fromkeys(orders, target) for target in targets]
        else:
            opposite_tokens = self._decode_opposite_streams(sources)
        runs = [(source, len(list(run))) for source, run in groupby(sources)]  # each is encoded once
        source_indices = [index for index, (_, count) in enumerate(runs) for _ in range(count)]
        forced_targets = [
            ForcedTarget(source_index, order, target, opposite.get(order))
            for source_index, target, opposite in zip(source_indices, targets, opposite_tokens, strict=True)
            for order in orders
        ]
        state = self.model.encode(pack_sources(source for source, _ in runs), 0)
        log_probs = compute_token_log_probs(self.model, state, forced_targets, self.direction)
        return [log_probs[start : start + len(orders)] for start in range(0, len(log_probs), len(orders))]

    def _count_slots(self, length_limit: int, options: TranslationOptions, is_constrained: bool) -> int:
        row_count = options.beam  # per stream
        if is_constrained:  # each sample is a group with its own extra slots
            row_count += EXTRA_SLOT_COUNT * (options.beam if options.is_sampling else 1)
        if options.pairing == "mean":
            row_count *= row_count
        return len(self.direction.orders) * row_count * (length_limit + 2)

    def _run_search(
        self,
        sources: Sequence[Tokens],
        options: TranslationOptions,
        lexical_constraints: Sequence[CompiledConstraints | None] = (),
        on_step: StepCallback | None = None,
        guide_scorer: GuideScorer | None = None,
    ) -> tuple[DecoderState, list[list[Hypothesis]]]:
        specs = [self._build_output_spec(*pair) for pair in zip_longest(sources, lexical_constraints)]
        slot_count = sum(
            self._count_slots(spec.length_limit, options, bool(spec.lexical_constraints)) for spec in specs
        )
        state = self.model.encode(pack_sources(sources), slot_count)
        return state, run_beam_search(
            self.model,
            state,
            self.direction,
            specs,
            self.blank_mask,
            options,
            self.constraints,
            on_step,
            guide_scorer,
        )

    def _build_output_spec(
        self, source: Tokens, lexical_constraints: CompiledConstraints | None
    ) -> OutputSpec:
        # A constraint may have many more tokens than the source text that it translates.
        constraint_length = sum(lexical_constraints.token_counts) if lexical_constraints else 0
        source_tokens = set(source)
        absent_tokens = [
            token
            for token_set in self.copy_only_token_sets
            if token_set.isdisjoint(source_tokens)
            for token in token_set
        ]
        length_limit = self.compute_length_limit(len(source) + constraint_length)
        return OutputSpec(length_limit, absent_tokens, lexical_constraints)

    def _rank_hypotheses(
        self,
        sources: Sequence[Tokens],
        state: DecoderState,
        nbest_lists: list[list[Hypothesis]],
        options: TranslationOptions,
    ) -> list[list[Hypothesis]]:
        if order_name := self.direction.output_order_name:
            nbest_lists = [
                [hypothesis for hypothesis in nbest if hypothesis.order.name == order_name]
                for nbest in nbest_lists
            ]
        if options.is_sampling and options.rerank != "agreement":
            return nbest_lists
        nbest_lists = [sort_by_score(nbest) for nbest in nbest_lists]
        if not self._should_rerank_by_agreement(options):
            return nbest_lists
        if options.margin < inf:
            nbest_lists = [prune_candidates(nbest, max(2, options.beam // 2)) for nbest in nbest_lists]
        opposite_tokens = self._decode_opposite_streams(sources)
        return rerank_by_agreement(
            self.model, state, self.direction, nbest_lists, opposite_tokens, options.length_penalty
        )

    def _should_rerank_by_agreement(self, options: TranslationOptions) -> bool:
        if len(self.direction.output_orders) != 2 or options.rerank == "none":
            return False
        return options.rerank == "agreement" or not self.direction.synchronous

    def _decode_opposite_streams(self, sources: Sequence[Tokens]) -> list[TokensByOrder]:
        """Return the tokens that each synchronous order attends to while it scores a target.

        They are the opposite order's greedy output. Using the target itself would leak the labels.
        """
        if not self.direction.synchronous:
            return [{} for _ in sources]
        return [
            {self.direction.get_opposite_order(order): tokens for order, tokens in outputs.items()}
            for outputs in self.decode_greedy(sources)
        ]
