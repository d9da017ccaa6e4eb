"""Teacher-forced predictions of the models in `MODEL_CONFIGS`, with random weights."""

import numpy as np

from boustro.backends.cpu.ops import CpuOps
from boustro.decoding.teacher_forcing import build_teacher_forcing_input, pack_sources
from support.factories import MODEL_CONFIGS, get_default_direction, make_random_weights

SOURCES = [[9, 8, 9, 30, 9], [7], [11, 12, 13]]
TARGETS = [[20, 9, 21, 22], [23, 24, 25, 26, 27, 28, 29], [13]]


def predict_streams(model_name, forced_targets, sources=SOURCES):
    """Return an array of (steps, vocabulary) probabilities for each scored stream."""
    config = MODEL_CONFIGS[model_name]
    model = config.build_model(CpuOps(make_random_weights(config), "float32"))
    decoder_input, _ = build_teacher_forcing_input(forced_targets, get_default_direction(config))
    prediction = model.decode_teacher_forced(decoder_input, model.encode(pack_sources(sources), 0))
    lengths = decoder_input.inputs.lengths[decoder_input.is_scored]
    return np.split(prediction.compute_probabilities(), np.cumsum(lengths)[:-1])
