"""The backend interface: the layers and ops from which every model is built."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import numpy as np

from boustro.arrays import FloatArray, IntArray, PackedSequences
from boustro.special_tokens import MAX_TOKENS

# A backend's array of shape (rows, features), with one row per token. It supports NumPy's addition,
# multiplication and slicing. A backend may append padding rows.
type Activations = Any

NORM_EPSILON = 1e-5
NO_OPPOSITE = -1  # the index of the opposite stream, for a stream that has none
ACTIVATION_FUNCTIONS = ("relu", "gelu", "gelu_tanh", "silu")

# An attention bias has one row per head, and one column for each of these values of key position minus query
# position. The extra columns at the end let a kernel load whole SIMD vectors.
RELATIVE_POSITIONS = np.arange(-MAX_TOKENS, MAX_TOKENS + 32)
NO_BIAS: FloatArray = np.zeros((0, len(RELATIVE_POSITIONS)), np.float32)


class VarlenAttention(NamedTuple):
    """Attention over packed sequences of variable length.

    Query sequence i attends to key sequence i, or to `opposite_streams[i]` if that is provided.
    """

    query_offsets: IntArray
    key_offsets: IntArray
    # The causal mask hides later decoding steps, each of this many tokens. 0 disables the mask.
    tokens_per_step: int = 0
    # A sequence with NO_OPPOSITE gets zeros. No other index may occur twice.
    opposite_streams: IntArray | None = None
    bias: FloatArray = NO_BIAS

    @property
    def key_sequence_indices(self) -> IntArray:
        """The index of the key sequence of each query sequence."""
        if self.opposite_streams is None:
            return np.arange(len(self.query_offsets) - 1)
        return self.opposite_streams


class CachedAttention(NamedTuple):
    """Attention of one decoding step over a KV cache.

    With `r = table_rows[i]`, query i attends to the cache slots `index_table[r, : lengths[r]]`.
    """

    index_table: IntArray
    lengths: IntArray
    table_rows: IntArray
    bias: FloatArray = NO_BIAS  # a query has the position of its last key


type AttentionPattern = VarlenAttention | CachedAttention


@dataclass(frozen=True)
class SequenceLayout:
    """The packed sequences that a recurrent layer processes. No sequence may be empty."""

    offsets: IntArray
    reverse: bool = False

    def compute_schedule(self) -> tuple[IntArray, tuple[IntArray, IntArray, int]]:
        """Sort the sequences by descending length, and return `order, (start_rows, lengths, row_stride)`.

        At time step t, sequence `order[i]` processes row `start_rows[i] + t * row_stride`.
        """
        lengths = self.offsets[1:] - self.offsets[:-1]
        order = np.argsort(-lengths, kind="stable")
        start_rows = self.offsets[1:] - 1 if self.reverse else self.offsets[:-1]
        return order, (start_rows[order], lengths[order], -1 if self.reverse else 1)


@dataclass(frozen=True)
class SourceTokenBias:
    """Adds `token_bias[token]` to the logit of each distinct token in a row's source."""

    sources: PackedSequences
    source_indices: IntArray  # (rows,)
    token_bias: Activations  # (vocab_size,)


@dataclass(frozen=True)
class CopyPointer:
    """Adds each source position to the softmax, and its probability to its token's (Gu et al. 2016).

    The logit of a position is the scaled dot product of the row's query and the position's key.
    """

    sources: PackedSequences
    source_indices: IntArray  # (rows,)
    queries: Activations
    keys: Activations


type CopyMechanism = SourceTokenBias | CopyPointer | None


class TopKResult(NamedTuple):
    """Each row's k most probable text tokens, in descending order, and separately its end token."""

    tokens: IntArray  # (rows, k)
    log_probs: FloatArray  # (rows, k); padded with -inf if there are fewer than k text tokens
    end_log_probs: FloatArray  # (rows,)


class Prediction(Protocol):
    """The next-token distribution of each row. It is lazy, so a backend need not store all the logits."""

    def select_top_k(
        self,
        k: int,
        end_tokens: IntArray,
        banned: IntArray | None = None,
        extra_tokens: IntArray | None = None,
    ) -> TopKResult:
        """Select each row's `k` most probable text tokens, and score its token in `end_tokens`.

        The tokens in its row of `banned` are skipped, and keep their probability mass. Those in its row of
        `extra_tokens` are scored and appended as further columns. Both are padded with negative ids, which
        are scored as -inf.
        """

    def compute_log_probs(self, tokens: IntArray) -> FloatArray:
        """Return the log-probability of `tokens[i]` in each row i."""

    def compute_probabilities(self) -> FloatArray:
        """Return the full distribution, of shape (rows, vocab_size)."""


class Embedding(Protocol):
    """Token embeddings. Position embeddings are added if `positions` is provided."""

    def __call__(self, tokens: IntArray, positions: IntArray | None = None) -> Activations: ...


class Norm(Protocol):
    """Layer normalization or RMS normalization of each row."""

    def __call__(self, x: Activations) -> Activations: ...


class Linear(Protocol):
    """A linear layer. A backend may fuse the activation function or the residual into the matmul."""

    def __call__(self, x: Activations) -> Activations: ...

    def apply_with_activation(self, x: Activations, activation: str) -> Activations:
        """Apply `activation`, one of `ACTIVATION_FUNCTIONS`, to `self(x)`."""

    def add_to_residual(self, residual: Activations, x: Activations) -> Activations:
        """Return `residual + self(x)`, possibly overwriting `residual`."""


class Gru(Protocol):
    """The GRU of Cho et al. (2014), which applies the reset gate before the recurrent matrix."""

    def __call__(
        self, inputs: Activations, layout: SequenceLayout, initial_state: Activations | None = None, /
    ) -> Activations:
        """Return the hidden state after each token.

        `inputs` holds each token's input projection for the reset gate, the update gate and the candidate.
        `initial_state` has one row per sequence, and defaults to zeros.
        """


class Lstm(Protocol):
    """An LSTM layer."""

    def __call__(
        self,
        inputs: Activations,
        layout: SequenceLayout,
        initial_state: Sequence[Activations] | None = None,
        /,
    ) -> tuple[Activations, Activations]:
        """Return the hidden state and the cell state after each token. Only the first is differentiable.

        `inputs` holds each token's input projection for the input gate, forget gate, candidate and output
        gate. `initial_state` is a hidden and a cell state with one row per sequence, and defaults to zeros.
        """


class OutputHead(Protocol):
    """The projection to the vocabulary, with its softmax."""

    def __call__(self, x: Activations, copy_mechanism: CopyMechanism = None, /) -> Prediction: ...


class Ops(Protocol):
    """Creates layers from named weights, and provides the ops that have no weights.

    The layer `name` has a bias if there is a weight `name.bias`.
    """

    def create_embedding(self, name: str, position_table: FloatArray | None = None, /) -> Embedding:
        """Create an embedding that scales its rows by √hidden_size, and adds rows of `position_table`."""

    def create_norm(self, name: str, epsilon: float = NORM_EPSILON) -> Norm:
        """Create a layer norm with the weight `name.gain`, or an RMS norm if there is no `name.bias`."""

    def create_non_affine_norm(self, feature_count: int, /) -> Norm:
        """Create a layer norm without weight or bias."""

    def create_linear(self, name: str) -> Linear: ...

    def create_gru(self, name: str) -> Gru: ...

    def create_lstm(self, name: str) -> Lstm: ...

    def create_output_head(self, name: str) -> OutputHead: ...

    def get_weight(self, name: str) -> Activations: ...

    def get_frozen_weight(self, name: str) -> FloatArray:
        """Return a weight that is not being trained, as a NumPy array."""

    def allocate_rows(self, row_count: int, feature_count: int, like: Activations = None) -> Activations:
        """Allocate a buffer with unspecified contents, in the precision of `like`."""

    def compact_memory(self, x: Activations, feature_count: int) -> Activations:
        """Keep the last `feature_count` features, possibly in lower precision.

        The result is valid only as the `memory` of `compute_attention`.
        """

    def gather_rows(self, x: Activations, rows: IntArray) -> Activations: ...

    def concatenate(self, parts: Sequence[Activations], axis: int = 1) -> Activations:
        """Concatenate features, or with `axis=0` rows, including any padding rows."""

    def max_pool(self, x: Activations, offsets: IntArray) -> Activations:
        """Return the maximum of each feature over each packed sequence."""

    def exp(self, x: Activations) -> Activations: ...

    def tanh(self, x: Activations) -> Activations: ...

    def maximum(self, a: Activations, b: Activations) -> Activations: ...

    def apply_dropout(self, x: Activations, rate: float | None = None) -> Activations:
        """Apply dropout if this backend is training. `rate` defaults to the rate of the training run."""

    def compute_attention(
        self,
        queries: Activations,
        memory: Activations,
        pattern: AttentionPattern,
        num_heads: int,
        attention_size: int,
    ) -> Activations:
        """Compute scaled dot-product attention. A query with no visible key gets zeros.

        The queries are the first `attention_size` features of `queries`. The keys, followed by the values,
        are the last `2 * attention_size` features of `memory`. A fused QKV projection can therefore be
        passed as both arguments without slicing.
        """
