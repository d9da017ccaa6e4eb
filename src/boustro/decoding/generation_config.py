"""A model's length limits and decoding defaults, derived from its training data or its checkpoint."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from math import ceil

import numpy as np

from boustro.arrays import IntArray
from boustro.decoding.constraints import NO_CONSTRAINTS, GenerationConstraints
from boustro.errors import require_range, require_text
from boustro.special_tokens import MAX_TOKENS

_EXTRA_TARGET_TOKENS = 10  # allowed in every output, however short its source


@dataclass(frozen=True)
class GenerationConfig:
    """The input that a model accepts, and the defaults of its `TranslationOptions`."""

    split_sentences: bool  # if false, the model takes document-level input
    max_source_length: int  # in tokens
    max_target_length: int
    max_length_ratio: float  # target tokens allowed per source token
    no_repeat_ngram_size: int = 0
    beam_size: int = 4
    length_penalty: float = 1.0
    source_prefix: str = ""
    copies_placeholders: bool = False  # whether the model was trained to copy placeholder tokens
    constraints: GenerationConstraints = NO_CONSTRAINTS
    task_configs: dict[str, GenerationConfig] = field(default_factory=dict)  # overrides, by source prefix

    def __post_init__(self) -> None:
        # The labels are the keys in boustro.json, where an invalid value would come from.
        require_range("longest_source", self.max_source_length, 7, MAX_TOKENS)
        require_range("longest_target", self.max_target_length, 1, MAX_TOKENS)
        require_range("length_ratio", self.max_length_ratio, 0.0, MAX_TOKENS)
        require_text(self.source_prefix, "The prefix")

    @classmethod
    def from_lengths(
        cls, split_sentences: bool, source_lengths: IntArray, target_lengths: IntArray
    ) -> GenerationConfig:
        """Derive the length limits from the token counts of the training pairs."""
        ratios = (target_lengths - _EXTRA_TARGET_TOKENS) / np.maximum(source_lengths, 1)
        max_ratio = float(np.quantile(ratios, 0.999, method="higher"))
        max_source_length = int(source_lengths.max())
        if not split_sentences:
            # A document that is too long is truncated, whereas a sentence is only split into chunks.
            max_source_length *= 2
        return cls(
            split_sentences=split_sentences,
            max_source_length=min(max(64, max_source_length), MAX_TOKENS),
            max_target_length=min(max(128, 2 * int(target_lengths.max())), MAX_TOKENS),
            max_length_ratio=round(max(2.0, max_ratio), 2),
        )

    def with_prefix(self, prefix: str | None) -> GenerationConfig:
        """Return the config for sources that start with `prefix`, or this one for `None`."""
        if prefix is None:
            return self
        prefix = require_text(prefix, "The prefix").strip()
        if prefix in self.task_configs:
            return self.task_configs[prefix]
        # An unlisted task such as "translate English to Dutch:" inherits from one with the same verb.
        verb = _parse_task_verb(prefix)
        similar_tasks = (
            task for task in self.task_configs.values() if _parse_task_verb(task.source_prefix) == verb
        )
        return replace(next(similar_tasks, self), source_prefix=prefix)

    def compute_length_limit(self, source_length: int) -> int:
        """Return the maximum number of output tokens for a source of `source_length` tokens."""
        scaled_length = max(ceil(self.max_length_ratio * source_length), self.constraints.min_length)
        return min(scaled_length + _EXTRA_TARGET_TOKENS, self.max_target_length)


def _parse_task_verb(prefix: str) -> str:
    return prefix.casefold().replace(":", " ").partition(" ")[0]
