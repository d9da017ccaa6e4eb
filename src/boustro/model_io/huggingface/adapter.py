"""The interface that a checkpoint family implements."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar

from boustro.errors import BoustroError
from boustro.model_io.huggingface.layers import LayerConverter, NamedWeights
from boustro.model_io.schema import JsonObject
from boustro.models.transformer.model import TransformerConfig
from boustro.special_tokens import MAX_TOKENS

_ACTIVATIONS = {
    "relu": "relu",
    "gelu": "gelu",
    "gelu_new": "gelu_tanh",
    "gelu_fast": "gelu_tanh",
    "gelu_pytorch_tanh": "gelu_tanh",
    "silu": "silu",
    "swish": "silu",
}


class FamilyAdapter(ABC):
    """Maps one family's config keys, tensor names and conventions to boustro's Transformer."""

    # Alternative sets of files that each define the tokenizer, in order of preference.
    tokenizer_file_sets: ClassVar[Sequence[Sequence[str]]]
    is_translation_only: ClassVar[bool] = False  # then the input is always split into sentences
    max_source_length: ClassVar[int] = MAX_TOKENS  # in tokens, for tasks other than translation

    def __init__(self, checkpoint_config: JsonObject) -> None:
        self.checkpoint_config = checkpoint_config  # the content of config.json

    @property
    @abstractmethod
    def head_size(self) -> int:
        """The size of an attention head in the checkpoint, before padding."""

    @property
    def scales_embeddings(self) -> bool:
        """Whether the checkpoint multiplies its input embeddings by √(hidden size)."""
        return False

    @property
    def scales_decoder_output(self) -> bool:
        """Whether the checkpoint divides the decoder output by √(hidden size) before the output layer."""
        return False

    def get_bos_token(self, settings: JsonObject) -> int | None:
        """Return the token that precedes every source and target, if the family has one."""
        return None

    def get_default_decoder_start(self, eos_token: int, pad_token: int | None) -> int | None:
        """Return the decoder start token for a checkpoint without `decoder_start_token_id`."""
        return pad_token

    @abstractmethod
    def build_model_config(self, vocab_size: int, tie_embeddings: bool) -> TransformerConfig:
        """Return the config of the converted model, with its sizes padded by `round_up_to_vector`."""

    @abstractmethod
    def convert_layers(self, converter: LayerConverter) -> Iterator[NamedWeights]:
        """Yield all weights but the embedding and the output layer."""


def convert_activation_name(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise BoustroError(f"its activation is {name!r}, but boustro supports {', '.join(_ACTIVATIONS)}")
    return _ACTIVATIONS[name]
