"""The architectural differences between the Transformer variants that boustro runs."""

from typing import NamedTuple

SINUSOIDAL, LEARNED, RELATIVE = "sinusoidal", "learned", "relative"
NATIVE_VARIANT = "boustro"


class TransformerVariant(NamedTuple):
    """The position encoding, normalization and biases of one family of Transformers.

    A norm after one sublayer equals a norm before the next that also replaces the residual. All variants
    therefore store their norms in the same positions: before each sublayer, and at the end of each stack.
    """

    position_encoding: str
    post_norm: bool = False
    has_first_norm: bool = True  # whether the first sublayer of a stack has a norm
    rms_norm: bool = False  # no centering and no bias
    has_biases: bool = False  # in the linear layers


VARIANTS = {
    NATIVE_VARIANT: TransformerVariant(SINUSOIDAL),
    "t5": TransformerVariant(RELATIVE, rms_norm=True),
    "bart": TransformerVariant(LEARNED, post_norm=True, has_biases=True),
    "marian": TransformerVariant(SINUSOIDAL, post_norm=True, has_first_norm=False, has_biases=True),
}
