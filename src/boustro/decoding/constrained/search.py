"""The part of a search that enforces lexical constraints. A batch without any never runs it."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import product
from math import prod

import numpy as np

from boustro.arrays import IntArray
from boustro.backends.interface import TopKResult
from boustro.decoding.beam_step import NO_TOKEN, FinishedLists, LiveBeams, SelectedExtensions
from boustro.decoding.constrained.beam_allocation import EXTRA_SLOT_COUNT
from boustro.decoding.constrained.compiler import CompiledConstraints
from boustro.decoding.constrained.matching import TEXT_START
from boustro.decoding.constrained.step import (
    StepConfig,
    Workspace,
    propose_tokens,
    select_extensions,
)
from boustro.decoding.directions import DecodingOrder
from boustro.decoding.options import TranslationOptions
from boustro.special_tokens import FORWARD_BOS_ID

SPARE_CANDIDATE_COUNT = 6  # per row, to replace the tokens that violate a constraint


class ConstraintEnforcer:
    """Chooses the extensions of the groups that have constraints, at each step of one search."""

    def __init__(
        self,
        constraints: Sequence[CompiledConstraints | None],
        orders: Sequence[DecodingOrder],
        length_limits: IntArray,
        beams: LiveBeams,
        finished: FinishedLists,
        options: TranslationOptions,
        early_stopping: bool,
    ) -> None:
        """`constraints` is by source, `length_limits` by group, and `orders` by group of one source."""
        compiler = next(item.compiler for item in constraints if item)
        self._tables = compiler.build_tables(constraints)
        self._beams, self._finished = beams, finished
        self._options, self._early_stopping = options, early_stopping
        pattern_sets = [
            [2 * index + (token != FORWARD_BOS_ID) if item else -1 for token in order.start_tokens]
            for index, item in enumerate(constraints)
            for order in orders
        ]
        group_count, beam_size = finished.scores.shape
        slot_count, stream_count = beam_size + EXTRA_SLOT_COUNT, orders[0].stream_count
        max_text_length = compiler.max_token_length * (length_limits.max() + 1) + 2 * TEXT_START
        self._workspace = Workspace(
            np.array(pattern_sets, np.int64),
            length_limits,
            np.full(group_count, np.inf),
            np.zeros((stream_count + 1, max_text_length), np.int64),
            np.zeros((stream_count, 2), np.int64),
            np.zeros((2, group_count, slot_count)),
        )
        self._selected = SelectedExtensions.allocate(group_count, slot_count)

    def propose_tokens(self, step: int) -> IntArray:
        """Return for each row the tokens that advance a constraint, padded with NO_TOKEN."""
        proposals = propose_tokens(self._tables, self._workspace, self._beams, step)
        return proposals[:, : np.count_nonzero(proposals.max(axis=0) != NO_TOKEN)]

    def add_fallback_tokens(self, samples: TopKResult, top_k: TopKResult) -> TopKResult:
        """Append `top_k` to the `samples` of the rows with constraints, in case a sample violates one."""
        is_constrained = self._workspace.pattern_sets.repeat(self._beams.sizes, axis=0).reshape(-1, 1) >= 0
        return TopKResult(
            np.hstack([samples.tokens, top_k.tokens]),
            np.hstack([samples.log_probs, np.where(is_constrained, top_k.log_probs, -np.inf)]),
            samples.end_log_probs,
        )

    def select_extensions(self, top_k: TopKResult, proposal_count: int, step: int) -> SelectedExtensions:
        """Finalize and extend the groups with constraints. The last columns of `top_k` are the proposals."""
        options, natural_count = self._options, top_k.tokens.shape[1] - proposal_count
        config = StepConfig(
            natural_count,
            options.is_sampling,
            float(options.length_penalty),
            float(options.margin),
            self._early_stopping,
        )
        column_pairs = _build_column_pairs(natural_count, proposal_count, self._beams.tokens.shape[3])
        select_extensions(
            self._tables,
            self._workspace,
            config,
            (top_k.tokens, top_k.log_probs, top_k.end_log_probs),
            column_pairs,
            step,
            self._beams,
            self._finished,
            self._selected,
        )
        return self._selected


@lru_cache(256)
def _build_column_pairs(natural_count: int, proposal_count: int, stream_count: int) -> IntArray:
    """Return a column for each stream, for each extension that can be among the `natural_count` best.

    The natural columns are sorted, so the product of the ranks bounds the rank of a pair from below.
    """
    ranks = [*range(1, natural_count + 1), *[1] * proposal_count]
    pairs = product(range(len(ranks)), repeat=stream_count)
    return np.array(
        [pair for pair in pairs if prod(ranks[column] for column in pair) <= natural_count], np.int64
    )
