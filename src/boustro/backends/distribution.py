"""Next-token predictions from logits or probabilities in host memory, whichever backend computed them."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.backends.interface import TopKResult
from boustro.backends.top_k import select_top_k_log_probs
from boustro.special_tokens import RESERVED_ID_COUNT
from boustro.system.simd import LANES

MIN_PROBABILITY = np.float32(1e-30)  # added before taking a logarithm, so that every score is finite

_LOGITS_PER_CHUNK = 1 << 18
_MIN_ROWS_PER_CHUNK = 48


class LogitsPrediction(ABC):
    """The base of predictions that compute their logits in chunks of rows, and never store all of them."""

    __slots__ = ()

    def select_top_k(
        self,
        k: int,
        end_tokens: IntArray,
        banned: IntArray | None = None,
        extra_tokens: IntArray | None = None,
    ) -> TopKResult:
        row_count = len(end_tokens)
        if banned is None:
            banned = np.empty((row_count, 0), np.int64)
        column_count = k if extra_tokens is None else k + extra_tokens.shape[1]
        tokens = np.empty((row_count, column_count), np.int64)
        if extra_tokens is not None:
            tokens[:, k:] = extra_tokens
        log_probs = np.empty((row_count, column_count), np.float32)
        end_log_probs = np.empty(row_count, np.float32)
        chunk_size = max(_MIN_ROWS_PER_CHUNK, _LOGITS_PER_CHUNK // self.vocab_size)
        for start in range(0, row_count, chunk_size):
            rows = slice(start, start + chunk_size)
            select_top_k_log_probs(
                self._compute_logits(rows),
                RESERVED_ID_COUNT,
                k,
                banned[rows],
                end_tokens[rows],
                end_log_probs[rows],
                tokens[rows],
                log_probs[rows],
            )
        return TopKResult(tokens, log_probs, end_log_probs)

    def compute_log_probs(self, tokens: IntArray) -> FloatArray:
        return self.select_top_k(0, tokens).end_log_probs

    @property
    @abstractmethod
    def vocab_size(self) -> int: ...

    @abstractmethod
    def _compute_logits(self, rows: slice) -> FloatArray:
        """Return the logits of `rows`, padded with -inf to a multiple of `LANES` columns."""


@dataclass(slots=True)
class Distribution(LogitsPrediction):
    """A prediction from precomputed probabilities, such as the mean over an ensemble."""

    probabilities: FloatArray  # (rows, vocab_size); a row need not sum to 1

    @property
    def vocab_size(self) -> int:
        return int(self.probabilities.shape[1])

    def compute_probabilities(self) -> FloatArray:
        return self.probabilities / self.probabilities.sum(axis=1, keepdims=True)

    def _compute_logits(self, rows: slice) -> FloatArray:
        probabilities = self.probabilities[rows]
        row_count, vocab_size = probabilities.shape
        logits = np.full((row_count, vocab_size + -vocab_size % LANES), -np.inf, np.float32)
        np.log(probabilities + MIN_PROBABILITY, out=logits[:, :vocab_size])
        return logits
