"""Phrase extraction, checked against a test of every source span and target span."""

from itertools import product

from hypothesis import given
from hypothesis import strategies as st

from boustro.phrase_based.phrase_extraction import DISCONTINUOUS, MONOTONE, SWAP, extract_phrases
from support.aligned_corpora import make_random_aligned_corpus, pack_aligned_corpus


def enumerate_spans(length, max_length):
    return [
        range(start, end)
        for start in range(length)
        for end in range(start + 1, min(length, start + max_length) + 1)
    ]


def enumerate_consistent_phrases(source_length, target_length, links, max_length):
    """Yield the source span, the target span and both orientations of each phrase pair."""
    padded_links = links | {(-1, -1), (source_length, target_length)}

    def classify_orientation(monotone_link, swap_link):
        presence = monotone_link in padded_links, swap_link in padded_links
        return {(True, False): MONOTONE, (False, True): SWAP}.get(presence, DISCONTINUOUS)

    for source, target in product(
        enumerate_spans(source_length, max_length), enumerate_spans(target_length, max_length)
    ):
        memberships = {(i in source, j in target) for i, j in links}
        if memberships - {(False, False)} == {(True, True)}:
            previous_orientation = classify_orientation(
                (source.start - 1, target.start - 1), (source.stop, target.start - 1)
            )
            next_orientation = classify_orientation(
                (source.stop, target.stop), (source.start - 1, target.stop)
            )
            yield source, target, (previous_orientation, next_orientation)


@given(st.randoms(), st.integers(1, 7))
def test_extraction_matches_brute_force(rng, max_length):
    corpus = make_random_aligned_corpus(rng, pair_count=2, max_length=8)
    expected = []
    source_offset = target_offset = 0
    for source, target, links in zip(*corpus, strict=True):
        for source_span, target_span, orientations in enumerate_consistent_phrases(
            len(source), len(target), links, max_length
        ):
            starts = source_offset + source_span.start, target_offset + target_span.start
            expected.append((*starts, len(source_span), len(target_span), *orientations))
        source_offset += len(source)
        target_offset += len(target)
    occurrences = extract_phrases(*pack_aligned_corpus(*corpus), max_length)
    assert sorted(zip(*(column.tolist() for column in occurrences), strict=True)) == sorted(expected)


def test_swap_is_detected_if_the_next_word_has_links_on_both_sides():
    corpus = pack_aligned_corpus([[0, 1, 2, 3]], [[4, 5]], [{(1, 0), (0, 1), (3, 1)}])
    occurrences = extract_phrases(*corpus, max_length=1)
    assert occurrences.source_starts.tolist() == [1]
    assert occurrences.next_orientations.tolist() == [SWAP]
