"""The JSON that neural training writes: the `training` record of boustro.json, and metrics.jsonl.

These keys and their order belong to model format 1. They are declared apart from the runtime classes, so
that renaming a field does not change a file. An unset field is omitted.
"""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType


class OptimizerRecord(Struct, kw_only=True):
    muon: float  # peak learning rate
    adam: float  # peak learning rate
    weight_decay: float
    relative: bool  # whether Adam's learning rate is scaled by each weight's magnitude
    betas: Sequence[float]


class ScheduledSamplingRecord(Struct, kw_only=True):
    schedule: str
    last_share: float  # the final sampling probability; 0 is teacher forcing


class CurvePointRecord(Struct, kw_only=True):
    step: int
    seconds: float
    loss: float
    dev_chrf: float | UnsetType = UNSET


class ExactGuessesRecord(Struct, kw_only=True):
    """The percentage of greedily decoded opposite streams that equal their reference."""

    training: float
    dev: float


class NeuralTrainingRecord(Struct, kw_only=True):
    """The `training` record of a neural model, without the `dev` scores that every kind of model has."""

    dropout: float
    label_smoothing: float
    batch_tokens: int
    rates: OptimizerRecord
    regime: ScheduledSamplingRecord
    precision: str
    sampled_share: float  # the fraction of the run that uses the small sampled softmax
    renaming: float  # the token substitution probability
    easy_start: float  # the epochs of the length curriculum
    swapped_share: float  # the fraction of the run that swaps sources and targets
    shares_spelling: bool  # whether character n-gram embeddings were used
    seed: int
    threads: int
    steps: int  # the step at which the saved weights were taken
    curve: list[CurvePointRecord]
    base_model: str | UnsetType = msgspec.field(default=UNSET, name="from")
    teacher: str | UnsetType = UNSET
    partner: str | UnsetType = UNSET
    exact_guesses: ExactGuessesRecord | UnsetType = UNSET
    unfinished: bool | UnsetType = UNSET


class MetricsRecord(Struct, kw_only=True):
    """A line of metrics.jsonl."""

    step: int
    seconds: float
    epoch: float
    loss: float
    learning_rate: float
    tokens_per_second: int
    dev_chrf: float | UnsetType = UNSET  # after a validation
    final_bleu: float | UnsetType = UNSET  # on the last line
    final_chrf: float | UnsetType = UNSET


def serialize_record(record: Struct) -> dict[str, Any]:
    """Convert `record` to plain containers for `json.dumps`. NumPy scalars become Python numbers."""
    serialized: dict[str, Any] = msgspec.to_builtins(record, enc_hook=lambda scalar: scalar.item())
    return serialized
