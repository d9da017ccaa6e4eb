import numpy as np

from boustro.backends.cpu.ops import CpuOps
from boustro.backends.interface import NO_OPPOSITE
from boustro.decoding.teacher_forcing import pack_sources
from boustro.models.kv_cache import CacheIndexTable
from boustro.special_tokens import FORWARD_BOS_ID
from support.factories import MODEL_CONFIGS, make_random_weights


def list_attended_slots(pattern):
    return [pattern.index_table[row, : pattern.lengths[row]].tolist() for row in pattern.table_rows]


def test_reordering_beams_changes_the_index_table_and_not_the_cache():
    config = MODEL_CONFIGS["transformer"]
    model = config.build_model(CpuOps(make_random_weights(config), "int8"))
    state = model.encode(pack_sources([[9, 8, 30], [7]]), 5)
    model.decode_step(np.array([FORWARD_BOS_ID] * 2), state)
    buffer = state.kv_caches[0].keys_values
    first_step_entries = buffer[:2].copy()
    state.reorder_beams(np.array([1, 1, 0]), np.full(3, NO_OPPOSITE))
    model.decode_step(np.array([7, 8, 9]), state)
    assert state.kv_caches[0].keys_values is buffer
    assert (buffer[:2] == first_step_entries).all()
    assert state.index_table.slots.tolist() == [[1, 2], [1, 3], [0, 4]]


def test_interleaved_rows_attend_to_the_slots_of_both_streams():
    table = CacheIndexTable(2)
    table.allocate_slots()
    assert table.allocate_slots() == slice(2, 4)
    assert list_attended_slots(table.build_self_attention()) == [[0, 2], [1, 3]]
    assert list_attended_slots(table.build_self_attention(2)) == [[0, 2, 1, 3]] * 2


def test_row_keeps_attending_to_a_finished_opposite_stream():
    table = CacheIndexTable(2)
    table.allocate_slots()
    assert list_attended_slots(table.build_opposite_attention(np.array([1, 0]))) == [[1], [0]]
    table.reorder_rows(np.array([0]))
    table.allocate_slots()
    assert list_attended_slots(table.build_opposite_attention(np.array([NO_OPPOSITE]))) == [[1]]
