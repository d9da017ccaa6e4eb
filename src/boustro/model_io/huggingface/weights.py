"""Conversion of a checkpoint's tensors to the weights of boustro's Transformer."""

import numpy as np

from boustro.arrays import FloatArray
from boustro.errors import BoustroError
from boustro.model_io.huggingface.adapter import FamilyAdapter
from boustro.model_io.huggingface.files import CheckpointTensors
from boustro.model_io.huggingface.layers import LayerConverter, NamedWeights
from boustro.model_io.schema import JsonObject
from boustro.models.transformer.model import TransformerConfig
from boustro.special_tokens import FORWARD_BOS_ID
from boustro.tokenization.huggingface import CheckpointTokenIds

_UNUSED_TOKEN_LOGIT = -1e9  # for rows of boustro's vocabulary that the checkpoint does not have
_SHARED_EMBEDDING = "shared.weight"
_STACK_EMBEDDINGS = ("encoder.embed_tokens.weight", "decoder.embed_tokens.weight")
_OUTPUT_LAYER = "lm_head.weight"


def convert_weights(
    adapter: FamilyAdapter,
    tensors: CheckpointTensors,
    token_ids: CheckpointTokenIds,
    decoder_start_token: int,
) -> tuple[TransformerConfig, NamedWeights]:
    """Return the model config and the weights. `decoder_start_token` is an ID of the checkpoint."""
    embedding = _read_embedding(adapter.checkpoint_config, tensors, token_ids.embedding_count)
    output_layer = _read_untied_output_layer(adapter.checkpoint_config, tensors, embedding)
    config = adapter.build_model_config(token_ids.vocab_size, tie_embeddings=output_layer is None)
    weights: NamedWeights = {}
    for layer_weights in adapter.convert_layers(LayerConverter(tensors, config, adapter.head_size)):
        weights |= layer_weights

    # boustro always multiplies input embeddings by √(hidden size), so unscaled ones are divided here.
    embedding_scale = 1 if adapter.scales_embeddings else config.hidden_size**-0.5
    weights["embedding"] = _remap_token_rows(embedding * embedding_scale, token_ids)
    weights["embedding"][FORWARD_BOS_ID] = embedding[decoder_start_token] * embedding_scale
    if output_layer is not None:
        weights["output"] = _remap_token_rows(output_layer, token_ids)
    output_bias = _read_output_bias(tensors, token_ids.embedding_count)
    weights[f"{config.output_layer_name}.bias"] = _remap_token_rows(
        output_bias, token_ids, _UNUSED_TOKEN_LOGIT
    )

    # The final norm absorbs the checkpoint's output scale, and cancels the scale of a tied embedding.
    output_scale = config.hidden_size**-0.5 if adapter.scales_decoder_output else 1
    if config.tie_embeddings:
        output_scale /= embedding_scale
    for name in weights:
        if name.startswith("decoder.norm."):
            weights[name] = weights[name] * output_scale
    return config, {name: np.ascontiguousarray(weight) for name, weight in weights.items()}


def _remap_token_rows(table: FloatArray, token_ids: CheckpointTokenIds, fill_value: float = 0) -> FloatArray:
    """Reorder a table indexed by the checkpoint's token IDs to boustro's."""
    remapped = np.full((token_ids.vocab_size, *table.shape[1:]), fill_value, np.float32)
    remapped[[token_ids.to_model_id(token_id) for token_id in range(token_ids.embedding_count)]] = table
    return remapped


def _read_embedding(checkpoint_config: JsonObject, tensors: CheckpointTensors, row_count: int) -> FloatArray:
    """Read the embedding that encoder and decoder share. A tied tensor may be stored under any alias."""
    if not checkpoint_config.get("share_encoder_decoder_embeddings", True):
        raise BoustroError("its source and target have separate vocabularies, but boustro needs a shared one")
    is_tied = checkpoint_config.get("tie_word_embeddings", True)
    aliases = [*_STACK_EMBEDDINGS, _SHARED_EMBEDDING]
    if is_tied:
        aliases.append(_OUTPUT_LAYER)
    name, *other_names = [alias for alias in aliases if alias in tensors] or [_SHARED_EMBEDDING]
    embedding = tensors.get_array(name, row_count, checkpoint_config["d_model"])
    if other_names and not is_tied:
        other_embedding = tensors.get_array(other_names[0], *embedding.shape)
        if not np.array_equal(embedding, other_embedding):
            raise BoustroError(
                "its encoder and decoder have separate embeddings, but boustro needs a shared one"
            )
    return embedding


def _read_untied_output_layer(
    checkpoint_config: JsonObject, tensors: CheckpointTensors, embedding: FloatArray
) -> FloatArray | None:
    """Read the output layer, or return `None` if it equals `embedding`."""
    if checkpoint_config.get("tie_word_embeddings", True) and _OUTPUT_LAYER not in tensors:
        return None
    output_layer = tensors.get_array(_OUTPUT_LAYER, *embedding.shape)
    return None if np.array_equal(output_layer, embedding) else output_layer


def _read_output_bias(tensors: CheckpointTensors, row_count: int) -> FloatArray:
    if "final_logits_bias" not in tensors:
        return np.zeros(row_count, np.float32)
    return tensors.get_array("final_logits_bias", 1, row_count).reshape(row_count)
