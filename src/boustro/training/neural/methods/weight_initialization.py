"""Weight initialization that builds in what every trained model learns, which speeds up short runs."""

import numpy as np

from boustro.arrays import FloatArray
from boustro.models.config import ModelConfig
from boustro.models.transformer.model import TransformerConfig


def initialize_weights(config: ModelConfig, rng: np.random.Generator) -> dict[str, FloatArray]:
    """Return the initial value of every weight of a model that is trained from scratch."""
    weights = {}
    for name, shape in config.get_weight_shapes().items():
        if name.endswith(".gain"):
            weights[name] = np.ones(shape, np.float32)
        elif len(shape) == 1 or name.endswith(".out"):  # a zero output makes a sublayer the identity
            weights[name] = np.zeros(shape, np.float32)
        else:
            weights[name] = rng.normal(0, shape[1] ** -0.5, shape).astype(np.float32)
    weights["embedding"] *= 0.5
    if isinstance(config, TransformerConfig):
        _adjust_transformer_weights(weights, config.hidden_size)
    else:
        _adjust_recurrent_weights(weights, config.hidden_size)
    return weights


def _adjust_transformer_weights(weights: dict[str, FloatArray], hidden_size: int) -> None:
    # With tied embeddings, the decoder would start by predicting its own input token. Negating half of
    # its output features cancels that.
    signs = np.resize(np.array([1, -1], np.float32), hidden_size)
    weights["decoder.norm.gain"] = signs
    for name, weight in weights.items():
        # Keys that correlate with the queries make a token attend to similar and nearby tokens.
        if name.endswith(".self.qkv"):
            queries, keys, _ = np.split(weight, 3)
            keys[:] = 0.7 * queries + 0.5 * keys
        # Cross-attention does the same. It passes its values to the output, negated so that the signs cancel.
        if name.endswith(".cross.kv"):
            weight[:hidden_size] = weights[name.removesuffix("kv") + "q"]
            weight[hidden_size:] = np.eye(hidden_size)
        if name.endswith(".cross.out"):
            weight[:] = np.diag(signs)
    if "decoder.pointer" in weights:
        # The pointer favors the source positions adjacent to an occurrence of the input token.
        query_projection = weights["decoder.pointer"] * signs
        weights["encoder.pointer"] = np.hstack([0 * query_projection, query_projection, query_projection]) / 2


def _adjust_recurrent_weights(weights: dict[str, FloatArray], hidden_size: int) -> None:
    for name, weight in weights.items():
        # The second gate, the LSTM's forget gate or the GRU's update gate, starts by keeping the old state.
        if name.endswith(".recurrent"):
            cell_size = weight.shape[1]
            weights[name.replace("recurrent", "input.bias")][cell_size : 2 * cell_size] = 1
        # Attention to the opposite stream starts with zero values, and so has no effect.
        if name.endswith(".partner.kv"):
            weight[hidden_size:] = 0
