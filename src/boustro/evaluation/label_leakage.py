"""Label leakage in synchronous bidirectional decoding: how much a stream copies from the opposite one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from boustro.data.corpus import Pair
from boustro.special_tokens import MAX_TOKENS
from boustro.translation.neural import NeuralTranslator
from boustro.translation.source_encoding import encode_source
from boustro.translation.translator import Translator

_QUARTER_COUNT = 4


@dataclass(frozen=True)
class LabelLeakage:
    """The loss per token in each quarter of a stream, in decoding order. An empty quarter has `None`.

    - `true_partner`: when the opposite stream holds the reference. A drop in the second half is leakage.
    - `generated_partner`: when the opposite stream holds the model's greedy output.
    """

    true_partner: list[float | None]
    generated_partner: list[float | None]


def measure_label_leakage(
    model: Translator,
    pairs: Sequence[Pair],
    direction: str | None = None,
    precision: str | None = None,
    prefix: str | None = None,
) -> LabelLeakage | None:
    """Measure leakage on `pairs`. Returns `None` if no stream is synchronous or all targets are too long."""
    if not isinstance(model, NeuralTranslator) or not model.resolve_direction(direction).synchronous:
        return None
    tokenizer = model.bundle.tokenizer
    config = model.bundle.generation_config.with_prefix(prefix)
    encoded_pairs = [
        (encode_source(source, tokenizer, config, config.max_source_length), target_tokens)
        for source, target in pairs
        if len(target_tokens := tokenizer.encode(target)) <= MAX_TOKENS
    ]
    if not encoded_pairs:
        return None

    def compute_losses(leak_target: bool) -> list[float | None]:
        log_probs = model.compute_token_log_probs(
            encoded_pairs, direction=direction, precision=precision, leak_target=leak_target
        )
        streams = [stream for pair_streams in log_probs for stream in pair_streams]
        quarters = np.concatenate(
            [_QUARTER_COUNT * np.arange(len(stream)) // len(stream) for stream in streams]
        )
        losses = -np.concatenate(streams)
        return [
            float(losses[quarters == quarter].mean()) if quarter in quarters else None
            for quarter in range(_QUARTER_COUNT)
        ]

    return LabelLeakage(
        true_partner=compute_losses(leak_target=True), generated_partner=compute_losses(leak_target=False)
    )
