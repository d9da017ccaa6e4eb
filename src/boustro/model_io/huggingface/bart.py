"""The adapter for BART checkpoints."""

from collections.abc import Iterator

from boustro.errors import BoustroError
from boustro.model_io.huggingface.adapter import FamilyAdapter, convert_activation_name
from boustro.model_io.huggingface.layers import LayerConverter, NamedWeights, round_up_to_vector
from boustro.model_io.schema import JsonObject
from boustro.models.transformer.model import SUBLAYERS_BY_STACK, TransformerConfig
from boustro.special_tokens import MAX_TOKENS

_POSITION_OFFSET = 2  # BART does not use the first rows of its position embeddings


class BartLayoutAdapter(FamilyAdapter):
    """The config keys and post-norm layers of BART, which other families reuse."""

    @property
    def head_size(self) -> int:
        head_size: int = (
            self.checkpoint_config["d_model"] // self.checkpoint_config["encoder_attention_heads"]
        )
        return head_size

    @property
    def scales_embeddings(self) -> bool:
        return bool(self.checkpoint_config.get("scale_embedding"))

    def build_model_config(self, vocab_size: int, tie_embeddings: bool) -> TransformerConfig:
        config = self.checkpoint_config
        if config["encoder_attention_heads"] != config["decoder_attention_heads"]:
            raise BoustroError("its encoder and decoder have different numbers of attention heads")
        return TransformerConfig(
            variant_name=config["model_type"],
            vocab_size=vocab_size,
            hidden_size=config["d_model"],
            num_heads=config["encoder_attention_heads"],
            head_size=round_up_to_vector(self.head_size),
            feed_forward_size=round_up_to_vector(
                max(config[f"{stack}_ffn_dim"] for stack in SUBLAYERS_BY_STACK)
            ),
            num_encoder_layers=config["encoder_layers"],
            num_decoder_layers=config["decoder_layers"],
            activation=convert_activation_name(config.get("activation_function", "gelu")),
            tie_embeddings=tie_embeddings,
            max_positions=min(config["max_position_embeddings"], MAX_TOKENS + 1),
        )

    def convert_layers(self, converter: LayerConverter) -> Iterator[NamedWeights]:
        """Assign each norm to the sublayer that follows it, which is how boustro stores post-norm layers."""
        for stack in SUBLAYERS_BY_STACK:
            previous_norm = f"{stack}.layernorm_embedding"
            for name in converter.config.list_sublayers(stack):
                _, layer_index, sublayer_type = name.split(".")
                layer = f"{stack}.layers.{layer_index}"
                if converter.config.has_norm(name):
                    yield converter.convert_norm(name, previous_norm)
                if sublayer_type == "feed_forward":
                    size = self.checkpoint_config[f"{stack}_ffn_dim"]
                    yield converter.convert_feed_forward(name, [f"{layer}.fc1", f"{layer}.fc2"], size)
                    previous_norm = f"{layer}.final_layer_norm"
                else:
                    attention = f"{layer}.self_attn" if sublayer_type == "self" else f"{layer}.encoder_attn"
                    modules = [f"{attention}.{projection}_proj" for projection in ("q", "k", "v", "out")]
                    yield converter.convert_attention(name, modules, scales_scores=True)
                    previous_norm = f"{attention}_layer_norm"
            yield converter.convert_norm(stack, previous_norm)


class BartAdapter(BartLayoutAdapter):
    """Adds learned position embeddings, a BOS token, and EOS as the decoder start token."""

    tokenizer_file_sets = (("tokenizer.json",), ("vocab.json", "merges.txt"))

    def get_bos_token(self, settings: JsonObject) -> int:
        bos_token: int = settings.get("bos_token_id", 0)
        return bos_token

    def get_default_decoder_start(self, eos_token: int, pad_token: int | None) -> int:
        return eos_token

    def convert_layers(self, converter: LayerConverter) -> Iterator[NamedWeights]:
        yield from super().convert_layers(converter)
        config = converter.config
        row_count = _POSITION_OFFSET + self.checkpoint_config["max_position_embeddings"]
        for stack in SUBLAYERS_BY_STACK:
            table = converter.tensors.get_array(
                f"{stack}.embed_positions.weight", row_count, config.hidden_size
            )
            yield {f"{stack}.positions": table[_POSITION_OFFSET:][: config.max_positions]}
