"""The base class of model configs, which define a model's dimensions and weights and build it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from math import prod
from typing import Any, ClassVar

from boustro.backends.interface import Ops
from boustro.errors import BoustroError, require_choice, require_range
from boustro.models.decoder_state import Model
from boustro.special_tokens import MAX_TOKENS

type WeightShapes = dict[str, tuple[int, ...]]

# Stream modes: how the forward and backward streams of a decoder interact. The values are saved with a model.
INDEPENDENT = "independent"  # each generates the whole target alone
SYNCHRONOUS = "synchronous"  # each generates the whole target, and attends to the other
INTERLEAVED = "halves"  # each generates half of one target


@dataclass(frozen=True, kw_only=True)
class ModelConfig(ABC):
    """The hyperparameters that all architectures share.

    Error messages use the names that users see, in training options and in boustro.json: `width` for
    `hidden_size`, and so on.
    """

    model_type: ClassVar[str]

    vocab_size: int
    hidden_size: int
    num_heads: int
    stream_mode: str = INDEPENDENT

    def __post_init__(self) -> None:
        require_range("width", self.hidden_size, 16, 4096)
        require_range("heads", self.num_heads, 1, 256)
        require_choice("streams", self.stream_mode, (INDEPENDENT, SYNCHRONOUS, INTERLEAVED))
        if self.hidden_size % 16:
            raise BoustroError(f"width must be a multiple of 16, got {self.hidden_size}.")
        if self.attention_size % (16 * self.num_heads):
            raise BoustroError(
                f"With {self.num_heads} heads, width must be a multiple of {16 * self.num_heads}, "
                f"got {self.attention_size}."
            )

    @property
    def is_imported(self) -> bool:
        """Whether the model was converted from another toolkit's checkpoint."""
        return False

    @property
    def has_copy_mechanism(self) -> bool:
        """Whether the source tokens directly raise their own output probabilities."""
        return False

    @property
    def attention_size(self) -> int:
        """The total size of all attention heads."""
        return self.hidden_size

    @property
    def max_length(self) -> int:
        """The maximum number of tokens in a source or target."""
        return MAX_TOKENS

    @property
    def swaps_boundary_tokens(self) -> bool:
        """Whether the backward stream starts with EOS and ends with BOS."""
        return False

    @property
    def parameter_count(self) -> int:
        return sum(prod(shape) for shape in self.get_weight_shapes().values())

    def get_frozen_weight_names(self) -> set[str]:
        """Return the names of the weights that training does not update."""
        return set()

    @abstractmethod
    def get_weight_shapes(self) -> WeightShapes:
        """Return the shape of every weight by name. Matrices are (outputs, inputs).

        Initialization draws random numbers in this order.
        """

    @abstractmethod
    def build_model(self, ops: Ops) -> Model[Any]:
        """Build the model on a backend that holds its weights."""


def get_linear_shapes(name: str, output_size: int, input_size: int) -> WeightShapes:
    return {name: (output_size, input_size), f"{name}.bias": (output_size,)}


def get_norm_shapes(name: str, size: int) -> WeightShapes:
    return {f"{name}.gain": (size,), f"{name}.bias": (size,)}
