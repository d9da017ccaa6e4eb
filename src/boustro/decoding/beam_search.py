"""The search loop for every model and direction: beam search, or sampling.

A *group* is the beam of one decoding order, or one sample. Decoder rows are ordered by source, group, rank
and stream. All groups advance in the same model call, so that a row can attend to its opposite stream.
A finished group has no rows and costs nothing.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from boustro.arrays import BoolArray, IntArray
from boustro.decoding.beam_step import FinishedLists, LiveBeams, SelectedExtensions, advance_beams
from boustro.decoding.constrained.beam_allocation import EXTRA_SLOT_COUNT
from boustro.decoding.constrained.compiler import CompiledConstraints
from boustro.decoding.constrained.search import SPARE_CANDIDATE_COUNT, ConstraintEnforcer
from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.directions import DecodingOrder, Direction, Tokens
from boustro.decoding.guidance import GuideScorer
from boustro.decoding.logits_processors import (
    find_banned_tokens,
    force_token,
    pad_token_lists,
    select_top_k,
)
from boustro.decoding.options import TranslationOptions
from boustro.decoding.sampling import TokenSampler
from boustro.decoding.synchronous import StreamPairing
from boustro.models.decoder_state import DecoderState, Model


class Hypothesis(NamedTuple):
    """A finished output of a search."""

    tokens: Tokens  # in reading order, without BOS or EOS
    log_prob: float  # of the tokens and EOS
    score: float  # log_prob / length ** length_penalty, where the length includes EOS
    order: DecodingOrder
    hit_limit: bool  # whether the length limit ended it


class PartialHypothesis(NamedTuple):
    """A hypothesis that is still being generated."""

    order: DecodingOrder
    generated_tokens: Tokens  # in generation order
    log_prob: float


class OutputSpec(NamedTuple):
    """What the outputs for one source must satisfy."""

    length_limit: int  # in tokens
    banned_tokens: Sequence[int] = ()
    lexical_constraints: CompiledConstraints | None = None


type SearchStep = tuple[list[PartialHypothesis], list[Hypothesis]]  # live, and finished so far
type StepCallback = Callable[[SearchStep], None]


def apply_length_penalty(log_prob: float, tokens: Tokens, length_penalty: float) -> float:
    return float(log_prob / (len(tokens) + 1) ** length_penalty)


class _SearchState:
    """The live and finished hypotheses of a batch, and their conversion from arrays to objects."""

    def __init__(
        self,
        direction: Direction,
        length_limits: Sequence[int],
        options: TranslationOptions,
        extra_slot_count: int,
    ) -> None:
        # The decoding order of each group of one source. A sample is a group with a beam of one.
        self.orders = direction.orders * options.beam if options.is_sampling else direction.orders
        self.beam_size = 1 if options.is_sampling else options.beam
        self.stream_count = self.orders[0].stream_count
        self.group_limits = np.repeat(length_limits, len(self.orders))
        group_count, max_length = len(self.group_limits), max(length_limits)
        slot_count = self.beam_size + extra_slot_count
        self.max_row_count = group_count * slot_count * self.stream_count
        self.beams = LiveBeams.allocate(group_count, slot_count, max_length, self.stream_count)
        self.finished = FinishedLists.allocate(group_count, self.beam_size, max_length)
        self._length_limits = length_limits
        self._length_penalty = options.length_penalty

    def build_initial_rows(self) -> tuple[IntArray, IntArray, IntArray]:
        """Return the start token, the end token and the source index of each row of the first step."""
        source_count = len(self._length_limits)
        start_tokens = [token for order in self.orders for token in order.start_tokens]
        end_tokens = [order.end_token for order in self.orders for _ in order.start_tokens]
        return (
            np.array(start_tokens * source_count),
            np.array(end_tokens * source_count),
            np.arange(source_count).repeat(len(start_tokens)),
        )

    def collect_finished(self) -> list[list[Hypothesis]]:
        """Return the finished hypotheses of each source, by group and otherwise unsorted."""
        groups, entries = np.nonzero(self.finished.scores > -np.inf)
        lengths = self.finished.lengths[groups, entries]
        scores = self.finished.scores[groups, entries]
        padded_tokens: list[Any] = self.finished.tokens[groups, entries, : lengths.max(initial=0)].tolist()
        nbest_lists: list[list[Hypothesis]] = [[] for _ in self._length_limits]
        for group, tokens, length, score in zip(
            groups.tolist(), padded_tokens, lengths.tolist(), scores.tolist(), strict=True
        ):
            source_index, order_index = divmod(group, len(self.orders))
            order = self.orders[order_index]
            log_prob = score * (length + 1) ** self._length_penalty
            hit_limit = length // self.stream_count == self._length_limits[source_index] // self.stream_count
            nbest_lists[source_index].append(
                Hypothesis(order.to_reading_order(tokens[:length]), log_prob, score, order, hit_limit)
            )
        return nbest_lists

    def snapshot_first_source(self, step_count: int) -> SearchStep:
        """Return the hypotheses of the first source after `step_count` steps."""
        groups = np.repeat(np.arange(len(self.orders)), self.beams.sizes[: len(self.orders)])
        tokens = self.beams.tokens[step_count % 2, :, :step_count]
        log_probs = self.beams.log_probs[step_count % 2].tolist()
        live_hypotheses = [
            PartialHypothesis(self.orders[group], tokens[index].ravel().tolist(), log_probs[index])
            for index, group in enumerate(groups.tolist())
        ]
        return live_hypotheses, self.collect_finished()[0]


def run_beam_search[S: DecoderState](
    model: Model[S],
    state: S,
    direction: Direction,
    specs: Sequence[OutputSpec],
    blank_mask: BoolArray,
    options: TranslationOptions,
    constraints: GenerationConstraints,
    on_step: StepCallback | None = None,
    guide_scorer: GuideScorer | None = None,
) -> list[list[Hypothesis]]:
    """Generate up to `options.beam` hypotheses per decoding order for each source of a fresh `state`.

    The outputs for source i follow `specs[i]`, and never have only tokens in `blank_mask`. If the search
    finds none that satisfies the lexical constraints, it returns one that does not. Samples are returned in
    the order drawn. `on_step` receives the hypotheses of the first source after each step. With
    `guide_scorer`, which needs a beam search in one-stream orders, each log probability includes its rewards.
    """
    lexical_constraints = [spec.lexical_constraints for spec in specs]
    extra_slot_count = EXTRA_SLOT_COUNT if any(lexical_constraints) else 0
    search = _SearchState(direction, [spec.length_limit for spec in specs], options, extra_slot_count)
    beams, stream_count = search.beams, search.stream_count
    pairing = StreamPairing(model, state, direction, options.pairing, search.max_row_count)
    sampler = None
    if options.is_sampling:
        sampler = TokenSampler(
            state.sources, search.group_limits, stream_count, blank_mask, options, constraints.min_length
        )
    enforcer, k = None, search.beam_size
    if any(lexical_constraints):
        enforcer = ConstraintEnforcer(
            lexical_constraints,
            search.orders,
            search.group_limits,
            beams,
            search.finished,
            options,
            constraints.early_stopping,
        )
        k += SPARE_CANDIDATE_COUNT
    selected = SelectedExtensions.allocate(len(search.group_limits), 0)
    kernel_arguments = (
        float(options.length_penalty),
        float(options.margin),
        constraints.early_stopping,
        search.group_limits,
        blank_mask,
        *beams,
        *search.finished,
    )
    tokens, end_tokens, parent_rows = search.build_initial_rows()
    source_bans = pad_token_lists([spec.banned_tokens for spec in specs])[parent_rows]
    step = 0
    while len(tokens):
        prediction = pairing.decode_step(tokens, parent_rows, beams.sizes)
        generated = beams.tokens[step % 2, : len(tokens) // stream_count, :step]
        banned = find_banned_tokens(generated, blank_mask, options.no_repeat, constraints)
        banned = source_bans if banned is None else np.hstack([source_bans, banned])
        proposals = None
        if step == 0 and constraints.forced_bos_token is not None:
            top_k = force_token(constraints.forced_bos_token, len(tokens))
        else:
            proposals = enforcer.propose_tokens(step) if enforcer else None
            if guide_scorer:
                groups = np.arange(len(beams.sizes)).repeat(beams.sizes)
                guide_tokens = guide_scorer.get_guide_tokens(groups)
                extra_tokens = guide_tokens if proposals is None else np.hstack([proposals, guide_tokens])
                top_k = select_top_k(prediction, k, generated, end_tokens, banned, constraints, extra_tokens)
                top_k = guide_scorer.add_rewards(top_k, k, groups, generated[:, :, 0].copy(), banned)
            elif enforcer or not sampler:
                top_k = select_top_k(prediction, k, generated, end_tokens, banned, constraints, proposals)
            if sampler:
                groups = np.arange(len(beams.sizes)).repeat(beams.sizes)
                samples = sampler.sample_tokens(prediction, groups, generated, end_tokens, banned)
                top_k = enforcer.add_fallback_tokens(samples, top_k) if enforcer else samples
        if enforcer:
            selected = enforcer.select_extensions(top_k, 0 if proposals is None else proposals.shape[1], step)
        tokens, parent_rows = advance_beams(
            top_k.tokens, top_k.log_probs, top_k.end_log_probs, step, *kernel_arguments, *selected
        )
        source_bans = source_bans.take(parent_rows, axis=0)
        end_tokens = end_tokens[parent_rows]
        step += 1
        if on_step:
            on_step(search.snapshot_first_source(step))
    return search.collect_finished()
