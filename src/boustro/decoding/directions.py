"""Decoding orders: how a target is split into the streams that a decoder generates, and joined again."""

from collections.abc import Sequence
from dataclasses import dataclass

from boustro.errors import BoustroError, format_parameter, require_choice
from boustro.models.config import SYNCHRONOUS, ModelConfig
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID

type Tokens = Sequence[int]


@dataclass(frozen=True)
class DecodingOrder:
    """An order in which to generate a whole target: in one stream, or in two that advance together."""

    name: str
    start_tokens: tuple[int, ...]  # one per stream
    end_token: int = EOS_ID

    @property
    def stream_count(self) -> int:
        return len(self.start_tokens)

    def to_generation_order(self, tokens: Tokens) -> Tokens:
        return tokens if self.start_tokens[0] == FORWARD_BOS_ID else tokens[::-1]

    def to_reading_order(self, tokens: Tokens) -> Tokens:
        return self.to_generation_order(tokens)

    def build_labels(self, tokens: Tokens) -> list[Tokens]:
        """Return each stream's labels. The first of two streams may end with a token other than EOS."""
        stream_count = self.stream_count
        labels = list(self.to_generation_order(tokens))
        labels += [self.end_token] * (stream_count - len(labels) % stream_count)
        return [labels[stream::stream_count] for stream in range(stream_count)]


class _InterleavedOrder(DecodingOrder):
    """Interleaved bidirectional decoding: the first token, the last, the second, the second to last...

    The two streams choose their tokens in the same step, so both may generate the middle token. It then
    counts once, and a target that really repeats its middle token is generated with one extra copy.
    """

    def to_generation_order(self, tokens: Tokens) -> Tokens:
        generated = [tokens[-1 - i // 2] if i % 2 else tokens[i // 2] for i in range(len(tokens))]
        return [*generated, generated[-1]] if self._has_overlap(generated) else generated

    def to_reading_order(self, tokens: Tokens) -> Tokens:
        if self._has_overlap(tokens):
            tokens = tokens[:-1]
        return [*tokens[::2], *tokens[1::2][::-1]]

    @staticmethod
    def _has_overlap(generated: Tokens) -> bool:
        """Whether the last pair of tokens, and the middle token if one follows, are all the same."""
        return len(generated) > 1 and len(set(generated[-2 - len(generated) % 2 :])) == 1


FORWARD = DecodingOrder("forward", (FORWARD_BOS_ID,))
BACKWARD = DecodingOrder("backward", (BACKWARD_BOS_ID,))
# The backward order of Su's decoder: the forward stream reversed, including its BOS and EOS.
MIRRORED = DecodingOrder("backward", (EOS_ID,), FORWARD_BOS_ID)
MIDDLE = _InterleavedOrder("middle", (FORWARD_BOS_ID, BACKWARD_BOS_ID))


@dataclass(frozen=True)
class Direction:
    """The decoding orders that a search runs. Synchronous orders attend to each other, so both always run."""

    orders: tuple[DecodingOrder, ...]
    synchronous: bool = False
    output_order_name: str | None = None  # if set, only this order's hypotheses are returned

    @property
    def output_orders(self) -> tuple[DecodingOrder, ...]:
        return tuple(order for order in self.orders if self.output_order_name in (None, order.name))

    def get_opposite_order(self, order: DecodingOrder) -> DecodingOrder:
        return self.orders[1 - self.orders.index(order)]


DIRECTIONS = {
    "forward": Direction((FORWARD,)),
    "backward": Direction((BACKWARD,)),
    "both": Direction((FORWARD, BACKWARD)),
    "middle": Direction((MIDDLE,)),
}


def resolve_direction(requested: str | None, trained: str, config: ModelConfig) -> Direction:
    """Return the `requested` direction, by default the `trained` one. Raise if the model cannot decode it."""
    require_choice(format_parameter("direction"), requested, DIRECTIONS)
    name = requested or trained
    if not set(DIRECTIONS[name].orders) <= set(DIRECTIONS[trained].orders):
        description = {"both": "forward and backward", "middle": "towards the middle"}.get(trained, trained)
        raise BoustroError(
            f"This model was only trained to decode {description}, so direction {name!r} is not "
            f"supported. Omit {format_parameter('direction')}, or train with "
            f"{format_parameter('direction', name)}."
        )
    if config.stream_mode != SYNCHRONOUS:
        return DIRECTIONS[name]
    backward = MIRRORED if config.swaps_boundary_tokens else BACKWARD
    return Direction(
        (FORWARD, backward), synchronous=True, output_order_name=None if name == "both" else name
    )
