"""The CPU engine's output layer and its predictions."""

from dataclasses import dataclass

from boustro.arrays import FloatArray
from boustro.backends.cpu.kernels.copy_mechanism import add_pointer_logits, add_source_token_bias
from boustro.backends.cpu.kernels.rowwise import apply_softmax
from boustro.backends.distribution import LogitsPrediction
from boustro.backends.interface import CopyMechanism, CopyPointer, Linear, SourceTokenBias


@dataclass(frozen=True, slots=True)
class OutputLayer:
    """An output projection, factored for quantization as `linear(x * input_scales) + x @ mean_weight`.

    The second term is the same for all tokens, so it matters only when a pointer joins the softmax.
    """

    linear: Linear
    vocab_size: int
    input_scales: FloatArray
    mean_weight: FloatArray


@dataclass(slots=True)
class CpuPrediction(LogitsPrediction):
    """The next-token distributions for the decoder outputs `x`."""

    layer: OutputLayer
    x: FloatArray
    copy_mechanism: CopyMechanism = None

    @property
    def vocab_size(self) -> int:
        return self.layer.vocab_size

    def compute_probabilities(self) -> FloatArray:
        values = self._compute_logits(slice(None))
        apply_softmax(values)
        return values[:, : self.layer.vocab_size]

    def _compute_logits(self, rows: slice) -> FloatArray:
        logits: FloatArray = self.layer.linear(self.x[rows] * self.layer.input_scales)
        match self.copy_mechanism:
            case SourceTokenBias(sources, source_indices, token_bias):
                add_source_token_bias(
                    logits, sources.tokens, sources.offsets, source_indices[rows], token_bias
                )
            case CopyPointer(sources, source_indices, queries, keys):
                logits += (self.x[rows] * self.layer.mean_weight).sum(axis=1, keepdims=True)
                add_pointer_logits(
                    logits, sources.tokens, sources.offsets, source_indices[rows], queries[rows], keys
                )
        return logits
