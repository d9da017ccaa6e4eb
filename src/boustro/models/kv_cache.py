"""The append-only KV cache, and the index table through which beam search reads it.

A *row* is one stream of one live hypothesis. At each decode step, every row is allocated a new cache
*slot*, and what a layer writes there is never moved. The index table lists the slots of each row, so
reordering beams copies this small table and not the cache. Recurrent models index their hidden states
with the same table.
"""

import numpy as np

from boustro.arrays import FloatArray, IntArray
from boustro.backends.interface import NO_BIAS, NO_OPPOSITE, Activations, CachedAttention, Ops
from boustro.system.simd import kernel


class KVCache:
    """The keys and values of one self-attention layer, by slot, in the precision of `like`."""

    def __init__(self, ops: Ops, slot_count: int, feature_count: int, like: Activations) -> None:
        self._ops = ops
        self._feature_count = feature_count
        self.keys_values = ops.allocate_rows(slot_count, feature_count, like=like)

    def append(self, slots: slice, qkv: Activations) -> None:
        """Store the keys and values of a fused QKV projection, without its padding rows."""
        keys_values = self._ops.compact_memory(qkv, self._feature_count)
        self.keys_values[slots] = keys_values[: slots.stop - slots.start]


class CacheIndexTable:
    """Maps each row and decode step to a cache slot. All layers share one table."""

    def __init__(self, row_count: int) -> None:
        self.slots: IntArray = np.empty((row_count, 0), np.int64)  # (rows, steps)
        self._used_slot_count = 0
        # The slots and the length of each row's most recent opposite stream.
        self._last_opposite: tuple[IntArray, IntArray] | None = None

    @property
    def step_count(self) -> int:
        return int(self.slots.shape[1])

    def allocate_slots(self) -> slice:
        """Start a decode step: assign the next free slots to the rows, in order, and return them."""
        first_slot = self._used_slot_count
        self._used_slot_count += len(self.slots)
        self.slots = _append_slots(self.slots, first_slot)
        return slice(first_slot, self._used_slot_count)

    def reorder_rows(self, parent_rows: IntArray) -> None:
        """Give row i the slots of row `parent_rows[i]`."""
        self.slots = self.slots.take(parent_rows, axis=0)
        if self._last_opposite:
            slots, lengths = self._last_opposite
            self._last_opposite = slots[parent_rows], lengths[parent_rows]

    def build_self_attention(self, stream_count: int = 1, bias: FloatArray = NO_BIAS) -> CachedAttention:
        """Let each row attend to the slots of all `stream_count` consecutive rows of its hypothesis."""
        slots = self.slots.reshape(-1, stream_count * self.step_count)
        lengths = np.empty(len(slots), np.int64)
        lengths.fill(slots.shape[1])  # faster than `np.full`
        rows = np.arange(len(slots))
        return CachedAttention(slots, lengths, rows.repeat(stream_count) if stream_count > 1 else rows, bias)

    def build_opposite_attention(self, opposite_rows: IntArray) -> CachedAttention:
        """Let row i attend to the slots of row `opposite_rows[i]`.

        A row whose opposite stream has finished keeps attending to the slots from the previous call.
        """
        slots = self.slots[opposite_rows]
        is_unpaired = opposite_rows == NO_OPPOSITE
        lengths = np.where(is_unpaired, 0, self.step_count)
        if self._last_opposite and is_unpaired.any():
            last_slots, last_lengths = self._last_opposite
            slots[is_unpaired, : last_slots.shape[1]] = last_slots[is_unpaired]
            lengths[is_unpaired] = last_lengths[is_unpaired]
        self._last_opposite = slots, lengths
        return CachedAttention(slots, lengths, np.arange(len(slots)))


@kernel
def _append_slots(slots: IntArray, first_slot: int) -> IntArray:
    """Return `slots` with a new last column that counts up from `first_slot`."""
    row_count, step_count = slots.shape
    extended = np.empty((row_count, step_count + 1), np.int64)
    for row in range(row_count):
        for step in range(step_count):
            extended[row, step] = slots[row, step]
        extended[row, step_count] = first_slot + row
    return extended
