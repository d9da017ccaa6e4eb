"""Conversion of attention patterns to the padded batches and masks that PyTorch's attention takes."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from boustro.arrays import BoolArray, IntArray
from boustro.backends.interface import NO_OPPOSITE, AttentionPattern, CachedAttention, VarlenAttention
from boustro.special_tokens import MAX_TOKENS


class PaddedAttention(NamedTuple):
    """An attention pattern as a padded batch of sequences."""

    query_rows: Tensor  # (sequences, queries)
    key_rows: Tensor  # (sequences, keys)
    mask: Tensor  # (sequences, heads or 1, queries or 1, keys): boolean visibility, or an additive bias
    unpadded_indices: Tensor  # the indices of the real queries in the flattened batch
    # (sequences, 1, 1, 1), or None if every sequence has keys. `mask` exposes one key to those without.
    has_no_keys: Tensor | None


class _PaddedRows(NamedTuple):
    query_rows: Tensor
    key_rows: Tensor
    query_positions: Tensor  # (sequences or 1, queries)
    unpadded_indices: Tensor
    key_counts: IntArray  # on the host, so that testing them does not synchronize the device


def to_device(array: NDArray[Any], device: torch.device) -> Tensor:
    """Transfer `array` without waiting for the GPU. The driver stages a copy, so the array may be reused."""
    return torch.from_numpy(np.ascontiguousarray(array)).to(device, non_blocking=True)


def pad_row_indices(offsets: IntArray) -> tuple[IntArray, BoolArray]:
    """Return each packed sequence's row indices, padded with its last, and a mask that is false on padding.

    A sequence may be empty.
    """
    rows = offsets[:-1, None] + np.arange(np.diff(offsets).max())
    return np.minimum(rows, np.maximum(offsets[1:, None] - 1, 0)), rows < offsets[1:, None]


def pad_pattern(pattern: AttentionPattern, device: torch.device) -> PaddedAttention:
    """Build the row indices and the mask of `pattern` on `device`."""
    if isinstance(pattern, VarlenAttention):
        rows = _pad_varlen_rows(pattern, device)
    else:
        rows = _pad_cached_rows(pattern, device)
    key_counts = to_device(rows.key_counts, device)
    key_positions = torch.arange(rows.key_rows.shape[1], device=device)
    key_rows = rows.key_rows.masked_fill(key_positions >= key_counts[:, None], 0)  # padding reads row 0
    mask = (key_positions < key_counts.clamp(min=1)[:, None])[:, None, None]
    if isinstance(pattern, VarlenAttention) and (step_size := pattern.tokens_per_step):
        mask = mask & (key_positions // step_size <= rows.query_positions[0, :, None] // step_size)
    if len(pattern.bias):
        bias = to_device(pattern.bias, device)[
            :, MAX_TOKENS + key_positions - rows.query_positions[:, :, None]
        ]
        mask = torch.where(mask, bias.transpose(0, 1), -torch.inf).contiguous()
    has_no_keys = None if rows.key_counts.all() else (key_counts == 0)[:, None, None, None]
    return PaddedAttention(rows.query_rows, key_rows, mask, rows.unpadded_indices, has_no_keys)


def _pad_varlen_rows(pattern: VarlenAttention, device: torch.device) -> _PaddedRows:
    key_sequences = pattern.key_sequence_indices
    query_rows, is_query = pad_row_indices(pattern.query_offsets)
    key_rows, _ = pad_row_indices(pattern.key_offsets)
    return _PaddedRows(
        query_rows=to_device(query_rows, device),
        key_rows=to_device(key_rows[key_sequences], device),
        query_positions=torch.arange(query_rows.shape[1], device=device)[None],
        unpadded_indices=to_device(np.flatnonzero(is_query), device),
        key_counts=np.where(key_sequences == NO_OPPOSITE, 0, np.diff(pattern.key_offsets)[key_sequences]),
    )


def _pad_cached_rows(pattern: CachedAttention, device: torch.device) -> _PaddedRows:
    """Make each query a sequence of length 1."""
    key_counts = pattern.lengths[pattern.table_rows]
    query_indices = torch.arange(len(key_counts), device=device)
    return _PaddedRows(
        query_rows=query_indices[:, None],
        key_rows=to_device(pattern.index_table, device)[to_device(pattern.table_rows, device)],
        query_positions=to_device(key_counts[:, None] - 1, device),
        unpadded_indices=query_indices,
        key_counts=key_counts,
    )
