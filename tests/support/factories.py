"""Factories for small datasets, model configs and stub models with known outputs."""

import random

import numpy as np

from boustro.arrays import PackedSequences
from boustro.backends.distribution import Distribution
from boustro.backends.interface import NO_OPPOSITE
from boustro.decoding.directions import DIRECTIONS, resolve_direction
from boustro.decoding.generator import SequenceGenerator
from boustro.models.config import INTERLEAVED, SYNCHRONOUS
from boustro.models.decoder_state import DecoderState
from boustro.models.gru import GruConfig
from boustro.models.lstm import LstmConfig
from boustro.models.transformer.model import TransformerConfig
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT
from boustro.training.neural.data.batching import BatchSampler, TokenizedDataset

_DIMENSIONS = {"vocab_size": 301, "hidden_size": 64, "num_heads": 2}
_TRANSFORMER_DIMENSIONS = {
    **_DIMENSIONS,
    "feed_forward_size": 96,
    "num_encoder_layers": 2,
    "num_decoder_layers": 2,
}
MODEL_CONFIGS = {
    "transformer": TransformerConfig(**_TRANSFORMER_DIMENSIONS),
    "3-head transformer": TransformerConfig(
        vocab_size=320,
        hidden_size=48,
        num_heads=3,
        feed_forward_size=48,
        num_encoder_layers=1,
        num_decoder_layers=3,
    ),
    "copying transformer": TransformerConfig(**_TRANSFORMER_DIMENSIONS, use_pointer=True),
    "synchronous transformer": TransformerConfig(**_TRANSFORMER_DIMENSIONS, stream_mode=SYNCHRONOUS),
    "middle transformer": TransformerConfig(**_TRANSFORMER_DIMENSIONS, stream_mode=INTERLEAVED),
    "middle copying transformer": TransformerConfig(
        **_TRANSFORMER_DIMENSIONS, stream_mode=INTERLEAVED, use_pointer=True
    ),
    "gru": GruConfig(**_DIMENSIONS),
    "gru with attention": GruConfig(**_DIMENSIONS, use_attention=True),
    "middle gru": GruConfig(**_DIMENSIONS, stream_mode=INTERLEAVED),
    "lstm": LstmConfig(**_DIMENSIONS),
    "synchronous lstm": LstmConfig(**_DIMENSIONS, stream_mode=SYNCHRONOUS),
    "middle lstm": LstmConfig(**_DIMENSIONS, stream_mode=INTERLEAVED),
}

NUMBER_WORDS = {
    "one": "eins",
    "two": "zwei",
    "three": "drei",
    "four": "vier",
    "five": "fünf",
    "six": "sechs",
    "seven": "sieben",
    "eight": "acht",
    "nine": "neun",
    "ten": "zehn",
}


def make_number_pairs(count, seed):
    """Return English-German sentence pairs of one to six distinct number words."""
    rng = random.Random(seed)
    sentences = [rng.sample(list(NUMBER_WORDS), rng.randint(1, 6)) for _ in range(count)]
    return [(_format_sentence(words), _format_sentence(map(NUMBER_WORDS.get, words))) for words in sentences]


def _format_sentence(words):
    return " ".join(words).capitalize() + "."


def make_random_weights(config, seed=0):
    """Return weights of which none is zero, so that every path through the model affects its output."""
    rng = np.random.default_rng(seed)
    weights = {}
    for name, shape in config.get_weight_shapes().items():
        mean = 1 if name.endswith("gain") else 0
        std = 0.2 if len(shape) == 1 else shape[1] ** -0.5
        weights[name] = rng.normal(mean, std, shape).astype(np.float32)
    return weights


def get_default_direction(config):
    """Return the direction that runs all of a model's streams."""
    if config.stream_mode == INTERLEAVED:
        return resolve_direction(None, "middle", config)
    return resolve_direction(None, "forward" if config.is_imported else "both", config)


def make_blank_mask(config):
    return np.arange(config.vocab_size) < RESERVED_ID_COUNT


def make_random_dataset(count, max_length=40, vocab_size=300):
    rng = np.random.default_rng(0)

    def make_sequences():
        lengths = rng.integers(1, max_length, count)
        return PackedSequences.from_lists(
            [rng.integers(RESERVED_ID_COUNT, vocab_size, length) for length in lengths]
        )

    return TokenizedDataset(make_sequences(), make_sequences())


def make_random_batch(config, token_count=250):
    """Return a training batch. A synchronous stream's opposite stream is an unrelated target."""
    dataset = make_random_dataset(500, 24, min(300, config.vocab_size))
    direction = get_default_direction(config)
    samples = next(BatchSampler(dataset.pair_lengths, token_count, direction.orders, 0))
    opposite_targets = [dataset.targets[i] for i in range(len(samples))] if direction.synchronous else []
    return dataset.collate_samples(samples, direction, opposite_targets)


class StubModel:
    """A `Model` defined by `compute_logits(source, prefix)`, where `prefix` includes the start token."""

    def __init__(self, compute_logits):
        self._compute_logits = compute_logits
        self.step_log = []  # per step, each row's (source index, prefix, opposite row's prefix)

    def compute_log_probs(self, source, prefix):
        logits = np.asarray(self._compute_logits(tuple(source), tuple(prefix)), np.float64)
        return logits - np.logaddexp.reduce(logits)

    def encode(self, sources, slot_count):
        state = DecoderState(sources)
        state.token_cache = np.full(slot_count, -1)
        return state

    def decode_step(self, tokens, state):
        state.token_cache[state.begin_step(tokens)] = tokens
        prefixes = state.token_cache[state.index_table.slots].tolist()
        opposite_prefixes = [None if row == NO_OPPOSITE else prefixes[row] for row in state.opposite_rows]
        self.step_log.append(
            list(zip(state.source_indices.tolist(), prefixes, opposite_prefixes, strict=True))
        )
        return self._predict_tokens(state, zip(state.source_indices, prefixes, strict=True))

    def decode_teacher_forced(self, decoder_input, state):
        rows = []
        for stream in np.flatnonzero(decoder_input.is_scored):
            source_index, tokens = decoder_input.source_indices[stream], decoder_input.inputs[stream]
            rows += [(source_index, tokens[: step + 1]) for step in range(len(tokens))]
        return self._predict_tokens(state, rows)

    def _predict_tokens(self, state, rows):
        log_probs = [self.compute_log_probs(state.sources[index][:-1], prefix) for index, prefix in rows]
        return Distribution(np.exp(log_probs).astype(np.float32))


def make_random_stub(vocab_size, seed):
    """Return a stub whose logits are a pseudorandom function of the source and the prefix."""
    return StubModel(
        lambda source, prefix: np.random.default_rng([seed, *source, 99, *prefix]).normal(0, 2, vocab_size)
    )


def make_stub_generator(model, direction_name, vocab_size, length_limit):
    """Return a generator with the same `length_limit` for every source."""
    blank_mask = np.arange(vocab_size) < RESERVED_ID_COUNT
    return SequenceGenerator(model, DIRECTIONS[direction_name], blank_mask, lambda _: length_limit)


def has_doubled_middle_token(tokens):
    return len(tokens) > 1 and len(set(tokens[len(tokens) // 2 - 1 : (len(tokens) + 1) // 2 + 1])) == 1


def compute_stub_log_prob(model, source, tokens, direction_name):
    """Return log p(tokens | source) under a stub, using no code from `boustro.decoding`."""
    if direction_name == "both":
        return np.mean(
            [compute_stub_log_prob(model, source, tokens, name) for name in ("forward", "backward")]
        )
    if direction_name == "forward":
        streams = [[FORWARD_BOS_ID, *tokens, EOS_ID]]
    elif direction_name == "backward":
        streams = [[BACKWARD_BOS_ID, *tokens[::-1], EOS_ID]]
    else:
        streams = _split_into_halves(list(tokens))
    return sum(
        model.compute_log_probs(source, stream[:step])[stream[step]]
        for stream in streams
        for step in range(1, len(stream))
    )


def _split_into_halves(tokens):
    """Return the two streams of interleaved decoding, with their start and end tokens."""
    if has_doubled_middle_token(tokens):
        tokens.insert(len(tokens) // 2, tokens[len(tokens) // 2])
    split_index = (len(tokens) + 1) // 2
    forward = [FORWARD_BOS_ID, *tokens[:split_index]]
    if len(tokens) % 2 == 0:
        forward.append(EOS_ID)
    return [forward, [BACKWARD_BOS_ID, *tokens[split_index:][::-1], EOS_ID]]
