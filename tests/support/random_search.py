"""Beam search and scoring over fixed random sentences, to compare backends on the same model."""

import numpy as np

from boustro.backends.cpu.ops import CpuOps
from boustro.decoding.generator import SequenceGenerator
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.special_tokens import RESERVED_ID_COUNT
from support.factories import get_default_direction, make_blank_mask, make_random_weights

# The lengths lie on both sides of a SIMD vector's 16 lanes.
_LENGTH_LIMIT_BY_SOURCE_LENGTH = {1: 4, 40: 20, 7: 9, 15: 12, 16: 18, 3: 5}
_rng = np.random.default_rng(0)
SOURCES = [
    _rng.integers(RESERVED_ID_COUNT, 300, length).tolist() for length in _LENGTH_LIMIT_BY_SOURCE_LENGTH
]
TARGETS = [_rng.integers(RESERVED_ID_COUNT, 300, length).tolist() for length in (5, 33, 0, 16, 1, 15)]


def build_cpu_model(config, precision):
    return config.build_model(CpuOps(make_random_weights(config), precision))


def generate_nbest(model, sources=SOURCES, **options):
    return _create_generator(model).generate(sources, TranslationOptions(**options))


def score_targets(model, sources=SOURCES, targets=TARGETS, direction=None):
    """Return each target's log-probability under teacher forcing, averaged over the decoding orders."""
    token_log_probs = _create_generator(model, direction).score_tokens(sources, targets)
    return list(map(compute_mean_log_prob, token_log_probs))


def _create_generator(model, direction=None):
    direction = direction or get_default_direction(model.config)
    return SequenceGenerator(
        model, direction, make_blank_mask(model.config), _LENGTH_LIMIT_BY_SOURCE_LENGTH.get
    )
