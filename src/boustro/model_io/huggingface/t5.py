"""The adapter for T5 and Flan-T5 checkpoints."""

from collections.abc import Iterator

from boustro.model_io.huggingface.adapter import FamilyAdapter, convert_activation_name
from boustro.model_io.huggingface.layers import LayerConverter, NamedWeights, round_up_to_vector
from boustro.models.transformer.model import SUBLAYERS_BY_STACK, TransformerConfig


class T5Adapter(FamilyAdapter):
    """Pre-norm layers with RMS norm, relative position biases and unscaled attention scores."""

    tokenizer_file_sets = (("tokenizer.json",), ("spiece.model",))
    max_source_length = 512  # the training length; relative positions set no limit

    @property
    def head_size(self) -> int:
        head_size: int = self.checkpoint_config["d_kv"]
        return head_size

    @property
    def scales_decoder_output(self) -> bool:
        is_tied = self.checkpoint_config.get("tie_word_embeddings", True)
        return bool(self.checkpoint_config.get("scale_decoder_outputs", is_tied))

    def build_model_config(self, vocab_size: int, tie_embeddings: bool) -> TransformerConfig:
        config = self.checkpoint_config
        feed_forward_type = config.get("feed_forward_proj", "relu")
        activation = (
            "gelu_new" if feed_forward_type == "gated-gelu" else feed_forward_type.removeprefix("gated-")
        )
        return TransformerConfig(
            variant_name=config["model_type"],
            vocab_size=vocab_size,
            hidden_size=config["d_model"],
            num_heads=config["num_heads"],
            head_size=round_up_to_vector(self.head_size),
            feed_forward_size=round_up_to_vector(config["d_ff"]),
            num_encoder_layers=config["num_layers"],
            num_decoder_layers=config.get("num_decoder_layers") or config["num_layers"],
            activation=convert_activation_name(activation),
            gated_feed_forward=feed_forward_type.startswith("gated-"),
            tie_embeddings=tie_embeddings,
            norm_epsilon=config.get("layer_norm_epsilon", 1e-6),
            relative_attention_num_buckets=config.get("relative_attention_num_buckets", 32),
            relative_attention_max_distance=config.get("relative_attention_max_distance", 128),
        )

    def convert_layers(self, converter: LayerConverter) -> Iterator[NamedWeights]:
        config = converter.config
        for stack, sublayer_types in SUBLAYERS_BY_STACK.items():
            for name in config.list_sublayers(stack):
                _, layer_index, sublayer_type = name.split(".")
                block = f"{stack}.block.{layer_index}.layer.{sublayer_types.index(sublayer_type)}"
                yield converter.convert_norm(name, f"{block}.layer_norm")
                if sublayer_type == "feed_forward":
                    projections = ("wi_0", "wi_1", "wo") if config.gated_feed_forward else ("wi", "wo")
                    modules = [f"{block}.DenseReluDense.{projection}" for projection in projections]
                    yield converter.convert_feed_forward(name, modules, self.checkpoint_config["d_ff"])
                else:
                    attention = "SelfAttention" if sublayer_type == "self" else "EncDecAttention"
                    modules = [f"{block}.{attention}.{projection}" for projection in "qkvo"]
                    yield converter.convert_attention(name, modules, scales_scores=False)
            yield converter.convert_norm(stack, f"{stack}.final_layer_norm")
            bias_name = f"{stack}.block.0.layer.0.SelfAttention.relative_attention_bias.weight"
            yield {
                f"{stack}.positions": converter.tensors.get_array(
                    bias_name, config.relative_attention_num_buckets, config.num_heads
                )
            }
