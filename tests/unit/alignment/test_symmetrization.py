"""Symmetrization, checked against its definition on sets of (target, source) links."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from boustro.alignment.symmetrization import SYMMETRIZATION_METHODS, UNALIGNED, symmetrize_alignments
from boustro.arrays import PackedSequences

MAX_LENGTH = 7
NEIGHBOR_OFFSETS = [(-1, 0), (0, -1), (1, 0), (0, 1), (-1, -1), (-1, 1), (1, -1), (1, 1)]


def compute_grow_diag_final_and(forward, backward):
    selected = forward & backward
    union = forward | backward

    def count_unaligned_words(link):
        return sum(all(link[side] != other[side] for other in selected) for side in (0, 1))

    previous_size = None
    while len(selected) != previous_size:
        previous_size = len(selected)
        for j, i in product(range(MAX_LENGTH), repeat=2):
            for row_offset, column_offset in NEIGHBOR_OFFSETS:
                link = j + row_offset, i + column_offset
                if (j, i) in selected and link in union and count_unaligned_words(link) > 0:
                    selected.add(link)
    for link in [*sorted(forward), *sorted(backward)]:
        if count_unaligned_words(link) == 2:
            selected.add(link)
    return selected


@given(st.randoms())
def test_each_method_matches_its_definition(rng):
    lengths = [(rng.randint(0, MAX_LENGTH), rng.randint(0, MAX_LENGTH)) for _ in range(3)]
    forwards = [[rng.randint(UNALIGNED, n - 1) for _ in range(m)] for n, m in lengths]
    backwards = [[rng.randint(UNALIGNED, m - 1) for _ in range(n)] for n, m in lengths]
    packed = PackedSequences.from_lists(forwards), PackedSequences.from_lists(backwards)
    alignments = {method: symmetrize_alignments(*packed, method) for method in SYMMETRIZATION_METHODS}
    for pair in range(len(lengths)):
        forward = {(j, i) for j, i in enumerate(forwards[pair]) if i != UNALIGNED}
        backward = {(j, i) for i, j in enumerate(backwards[pair]) if j != UNALIGNED}
        expected = {
            "grow-diag-final-and": compute_grow_diag_final_and(forward, backward),
            "intersection": forward & backward,
            "union": forward | backward,
            "forward": forward,
            "backward": backward,
        }
        for method in SYMMETRIZATION_METHODS:
            assert alignments[method][pair] == sorted((i, j) for j, i in expected[method])
