"""Character n-gram embeddings: similarly spelled tokens start with similar vectors and share updates.

In effect, a token's vector is its own embedding plus one for each of its character n-grams. Only the sum
is stored, so the saved model has an ordinary embedding matrix.
"""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from boustro.arrays import FloatArray
from boustro.text.scripts import is_unspaced
from boustro.tokenization.base import SPACE_MARK

_NGRAM_SIZES = (3, 4, 5)


def extract_char_ngrams(piece: str) -> set[str]:
    """Return the n-grams of a vocabulary piece, or its single characters in an unspaced script.

    Case and the word boundary marker are ignored.
    """
    if piece.startswith("<") and piece.endswith(">"):  # a byte or a special token
        return set()
    text = piece.replace(SPACE_MARK, "").lower()
    if any(map(is_unspaced, text)):
        return set(text)
    text = f" {text}"
    ngrams = {text[start : start + size] for size in _NGRAM_SIZES for start in range(len(text) - size + 1)}
    return {f"{text} ", *ngrams}


class _CsrMatrix(NamedTuple):
    """A sparse matrix in compressed sparse row form."""

    column_indices: Tensor
    row_offsets: Tensor
    values: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return embedding_bag(
            self.column_indices, dense, self.row_offsets, mode="sum", per_sample_weights=self.values
        )


class CharNgramMatrix:
    """A sparse (tokens, n-grams) matrix of the n-grams that several tokens share. Rows have norm 1 or 0."""

    def __init__(self, pieces: Sequence[str], device: torch.device | str = "cpu") -> None:
        ngrams_by_token = [sorted(extract_char_ngrams(piece)) for piece in pieces]
        counts = Counter(ngram for ngrams in ngrams_by_token for ngram in ngrams)
        shared_ngrams = [ngram for ngram, count in counts.items() if count > 1]
        ngram_ids = {ngram: index for index, ngram in enumerate(shared_ngrams)}
        rows = [[ngram_ids[ngram] for ngram in ngrams if ngram in ngram_ids] for ngrams in ngrams_by_token]
        self.ngram_count = len(ngram_ids)

        row_lengths = torch.tensor([len(row) for row in rows], device=device)
        row_indices = torch.repeat_interleave(row_lengths)
        column_indices = torch.tensor(
            [index for row in rows for index in row], dtype=torch.int64, device=device
        )
        values = row_lengths[row_indices].rsqrt()
        self._matrix = _CsrMatrix(column_indices, row_lengths.cumsum(0) - row_lengths, values)

        order = column_indices.argsort(stable=True)
        column_lengths = column_indices.bincount()
        self._transposed = _CsrMatrix(
            row_indices[order], column_lengths.cumsum(0) - column_lengths, values[order]
        )

    def project_to_tokens(self, ngram_vectors: Tensor) -> Tensor:
        return self._matrix @ ngram_vectors

    def project_to_ngrams(self, token_vectors: Tensor) -> Tensor:
        return self._transposed @ token_vectors

    def initialize_embedding(self, embedding: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Mix random n-gram vectors into a random `embedding`, in equal parts and at about the same scale."""
        ngram_vectors = rng.normal(0, embedding.std(), (self.ngram_count, embedding.shape[1]))
        token_vectors = self.project_to_tokens(torch.from_numpy(ngram_vectors).float()).numpy()
        mixed: FloatArray = (embedding + token_vectors) * 0.5**0.5
        return mixed
