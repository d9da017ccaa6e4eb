"""Export of a Transformer in CTranslate2's format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from boustro.arrays import FloatArray
from boustro.errors import BoustroError, format_parameter
from boustro.model_io.export.output_directory import require_empty_directory
from boustro.model_io.neural import NeuralBundle
from boustro.models.config import INDEPENDENT
from boustro.models.transformer.model import SUBLAYERS_BY_STACK, TransformerConfig
from boustro.models.transformer.positions import compute_sinusoids
from boustro.models.transformer.variants import RELATIVE
from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID, UNK_ID
from boustro.system.atomic_write import stage_directory
from boustro.tokenization.base import Tokenizer

# boustro's names -> CTranslate2's
_SUBLAYER_ATTRIBUTES = {"self": "self_attention", "cross": "attention", "feed_forward": "ffn"}
_ACTIVATIONS = {"relu": "RELU", "gelu": "GELU", "gelu_tanh": "GELUTanh", "silu": "SWISH"}


def export_ctranslate2(bundle: NeuralBundle, output_directory: Path, quantization: str | None = None) -> str:
    """Write the model and its tokenizer, and return a phrase that lists what was written.

    By default the weights stay in float32, which CTranslate2 can quantize when it loads them.
    """
    require_empty_directory(output_directory)
    spec = _build_spec(bundle, _require_exportable(bundle))
    spec.optimize(quantization)
    tokenizer_files = bundle.tokenizer.get_files()
    with stage_directory(output_directory, marker_name="model.bin") as staging_directory:
        spec.save(str(staging_directory))
        for name, content in tokenizer_files.items():
            (staging_directory / name).write_bytes(content)
    return f"its tokenizer in {', '.join(tokenizer_files)}. It decodes forward"


def _require_exportable(bundle: NeuralBundle) -> TransformerConfig:
    """Return the model's config, or raise if it has a feature that CTranslate2 lacks."""
    config = bundle.config
    if not isinstance(config, TransformerConfig):
        raise BoustroError(
            f"CTranslate2 cannot run a {bundle.kind} model. "
            f"Train with {format_parameter('model', 'transformer')}."
        )
    if config.stream_mode != INDEPENDENT:
        raise BoustroError(
            "CTranslate2 cannot run decoder streams that attend to each other. Train without "
            f"{format_parameter('streams', 'synchronous')} or {format_parameter('direction', 'middle')}."
        )
    if bundle.direction == "backward":
        raise BoustroError(
            "CTranslate2 cannot decode backward. Train with "
            f"{format_parameter('direction', 'forward')} or {format_parameter('direction', 'both')}."
        )
    if config.use_pointer:
        raise BoustroError(
            "CTranslate2 cannot copy from the source, as this model does. "
            f"Train with {format_parameter('copy', False)}."
        )
    return config


def _build_spec(bundle: NeuralBundle, config: TransformerConfig) -> Any:
    try:
        from ctranslate2.specs import Activation, TransformerSpec
    except ImportError as error:
        raise BoustroError("Exporting needs CTranslate2. Install it with: pip install ctranslate2") from error

    variant = config.variant
    spec = TransformerSpec.from_config(
        (config.num_encoder_layers, config.num_decoder_layers),
        config.num_heads,
        pre_norm=not variant.post_norm,
        activation=Activation[_ACTIVATIONS[config.activation]],
        layernorm_embedding=variant.post_norm and variant.has_first_norm,
        relative_attention_bias=variant.position_encoding == RELATIVE,
        ffn_glu=config.gated_feed_forward,
        rms_norm=variant.rms_norm,
    )
    weights = bundle.weights
    for stack, stack_spec in (("encoder", spec.encoder), ("decoder", spec.decoder)):
        sublayer_specs = [
            getattr(layer_spec, _SUBLAYER_ATTRIBUTES[sublayer_type])
            for layer_spec in stack_spec.layer
            for sublayer_type in SUBLAYERS_BY_STACK[stack]
        ]
        for sublayer_spec, name in zip(sublayer_specs, config.list_sublayers(stack), strict=True):
            _set_projections(sublayer_spec, name, config, weights)
        _set_norms(stack_spec, sublayer_specs, stack, config, weights)
        _set_positions(stack_spec, stack, config, weights)
    spec.encoder.embeddings[0].weight = spec.decoder.embeddings.weight = weights["embedding"]
    _set_linear(spec.decoder.projection, config.output_layer_name, weights)
    spec.config.layer_norm_epsilon = config.norm_epsilon
    _set_vocabulary(spec, bundle.tokenizer)
    spec.validate()
    return spec


def _set_linear(linear_spec: Any, name: str, weights: Mapping[str, FloatArray]) -> None:
    linear_spec.weight = weights[name]
    if f"{name}.bias" in weights:
        linear_spec.bias = weights[f"{name}.bias"]


def _set_projections(
    sublayer_spec: Any, name: str, config: TransformerConfig, weights: Mapping[str, FloatArray]
) -> None:
    if name.endswith("feed_forward"):
        linear_specs = {"in": sublayer_spec.linear_0, "out": sublayer_spec.linear_1}
        if config.gated_feed_forward:
            linear_specs["gated"] = sublayer_spec.linear_0_noact
    else:
        projections = ("qkv", "out") if name.endswith("self") else ("q", "kv", "out")
        linear_specs = dict(zip(projections, sublayer_spec.linear, strict=True))
        sublayer_spec.queries_scale = (config.attention_size / config.num_heads) ** -0.5
    for projection, linear_spec in linear_specs.items():
        _set_linear(linear_spec, f"{name}.{projection}", weights)


def _set_norms(
    stack_spec: Any,
    sublayer_specs: list[Any],
    stack: str,
    config: TransformerConfig,
    weights: Mapping[str, FloatArray],
) -> None:
    # CTranslate2 stores a post-norm with the preceding sublayer, and boustro with the following one.
    norm_specs = [sublayer_spec.layer_norm for sublayer_spec in sublayer_specs]
    if config.variant.post_norm:
        norm_specs.insert(0, getattr(stack_spec, "layernorm_embedding", None))
    else:
        norm_specs.append(stack_spec.layer_norm)
    for norm_spec, name in zip(norm_specs, [*config.list_sublayers(stack), stack], strict=True):
        if config.has_norm(name):
            norm_spec.gamma = weights[f"{name}.norm.gain"]
            if not config.variant.rms_norm:
                norm_spec.beta = weights[f"{name}.norm.bias"]


def _set_positions(
    stack_spec: Any, stack: str, config: TransformerConfig, weights: Mapping[str, FloatArray]
) -> None:
    if config.variant.position_encoding == RELATIVE:
        for layer_spec in stack_spec.layer:
            layer_spec.self_attention.relative_attention_bias = weights[f"{stack}.positions"]
            layer_spec.self_attention.relative_attention_max_distance = np.int32(
                config.relative_attention_max_distance
            )
    else:
        sinusoidal_encodings = compute_sinusoids(config.hidden_size, np.arange(config.max_positions))
        stack_spec.position_encodings.encodings = weights.get(f"{stack}.positions", sinusoidal_encodings)


def _set_vocabulary(spec: Any, tokenizer: Tokenizer) -> None:
    pieces = tokenizer.pieces
    spec.config.unk_token = pieces[tokenizer.unk_id or UNK_ID]
    spec.config.eos_token = pieces[EOS_ID]
    spec.config.bos_token = spec.config.decoder_start_token = pieces[FORWARD_BOS_ID]
    spec.config.add_source_eos = True
    spec.register_source_vocabulary(pieces)
    spec.register_target_vocabulary(pieces)
