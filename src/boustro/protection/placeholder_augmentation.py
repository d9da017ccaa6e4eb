"""Training data augmentation that teaches a model to copy placeholder tokens."""

import random
from array import array
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain, compress, count

from boustro.alignment.aligned_words import AlignedWords
from boustro.data.corpus import Pair
from boustro.protection.pair_masking import mask_text, pair_by_key
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, NUMBER, ProtectedSpan
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.system.spooled_list import take_items
from boustro.text.edits import CharRange, TextEdit
from boustro.text.words import find_word_ranges, split_words

type AlignedRanges = tuple[CharRange, CharRange]  # in the source and in the target

# This fraction of the pairs gets a masked copy. In a small corpus, the minimum count applies instead, up to
# the maximum fraction.
_COPY_FRACTION = 0.08
_MIN_COPY_COUNT = 1500
_MAX_COPY_FRACTION = 0.25
_MAX_COPY_LENGTH = 400  # characters on either side
_MASKED_WORD_COUNTS = (1, 1, 2, 2, 3, 5)  # sampled uniformly for each copy
_MAX_TERM_FREQUENCY = 0.003  # relative; a more frequent source word is a function word, not a term
_MAX_USES_PER_TOKEN = 3  # in one pair


def create_masked_copies(
    pairs: Sequence[Pair],
    corpus_size: int,
    max_aligned_pairs: int,
    align_indices: Callable[[list[int]], AlignedWords],
) -> tuple[list[Pair], AlignedWords | None]:
    """Return copies of some masked `pairs` with a few more words masked, for a corpus of `corpus_size` pairs.

    Those words come from a word alignment of up to `max_aligned_pairs` pairs, which is returned too.
    `align_indices` returns the alignment of the pairs at the given indices.
    """
    rng = random.Random(0)
    is_eligible = (
        max(map(len, pair)) <= _MAX_COPY_LENGTH and not any(map(_has_placeholder_token, pair))
        for pair in pairs
    )
    eligible_indices = array("q", compress(count(), is_eligible))
    indices = rng.sample(eligible_indices, min(len(eligible_indices), max_aligned_pairs))
    if not indices:
        return [], None
    aligned = align_indices(indices)
    copy_count = int(
        max(_COPY_FRACTION * corpus_size, min(_MIN_COPY_COUNT, _MAX_COPY_FRACTION * corpus_size))
    )
    copies = []
    for pair, terms in _find_aligned_terms(take_items(pairs, indices[:copy_count]), aligned):
        if terms:
            term_count = min(len(terms), rng.choice(_MASKED_WORD_COUNTS))
            copies.append(_mask_pair(pair, rng.sample(terms, term_count), rng))
    return copies, aligned


def _has_placeholder_token(text: str) -> bool:
    return not text.isascii() and any(token in text for token in PLACEHOLDER_TOKENS)


def _find_aligned_terms(
    pairs: Sequence[Pair], aligned: AlignedWords
) -> Iterator[tuple[Pair, list[AlignedRanges]]]:
    """Yield `pairs`, which are the first of `aligned`, with their rare words that align one-to-one."""
    source_keys, target_keys, alignments = aligned
    word_counts = Counter(chain.from_iterable(source_keys))
    # The median is a lower bound because every word of a tiny vocabulary is frequent.
    median_count = sorted(word_counts.values())[len(word_counts) // 2]
    max_count = max(_MAX_TERM_FREQUENCY * word_counts.total(), median_count)
    for index, pair in enumerate(pairs):
        source_ranges, target_ranges = (find_word_ranges(text, split_words(text)) for text in pair)
        terms = [
            (source_ranges[i], target_ranges[j])
            for i, j in _select_one_to_one_links(alignments[index])
            if word_counts[source_keys[index][i]] <= max_count
            and source_keys[index][i].isalnum()
            and target_keys[index][j].isalnum()
        ]
        yield pair, terms


def _select_one_to_one_links(links: list[tuple[int, int]]) -> list[tuple[int, int]]:
    source_link_counts = Counter(i for i, _ in links)
    target_link_counts = Counter(j for _, j in links)
    return [(i, j) for i, j in links if source_link_counts[i] == target_link_counts[j] == 1]


def mask_shared_spans(pair: Pair, kinds: Sequence[str], rng: random.Random) -> Pair:
    """Mask the spans that both sides contain, except numbers, and remove the paired tags."""
    source, target = pair
    source_spans = [span for span in find_spans(source, kinds) if span.kind != NUMBER]
    if not source_spans:
        return pair
    target_spans = find_spans(target, kinds)
    shared_spans = pair_by_key(
        # Translation does not show the model a leading tag or mark.
        (
            (span.text, span)
            for span in source_spans
            if not span.is_paired_tag and (span.kind == LITERAL or span.start > 0)
        ),
        ((span.text, span) for span in target_spans if not span.is_paired_tag),
    )
    shared_ranges = [((span.start, span.end), (other.start, other.end)) for span, other in shared_spans]
    return _mask_pair(pair, shared_ranges, rng, (source_spans, target_spans))


def _mask_pair(
    pair: Pair,
    aligned_ranges: list[AlignedRanges],
    rng: random.Random,
    spans_by_side: tuple[Sequence[ProtectedSpan], Sequence[ProtectedSpan]] = ((), ()),
) -> Pair:
    """Put a random placeholder token at each of `aligned_ranges`, and remove the paired tags among the spans.

    A side that would become blank is left unchanged.
    """
    tokens = rng.sample(PLACEHOLDER_TOKENS, len(PLACEHOLDER_TOKENS)) * _MAX_USES_PER_TOKEN
    masked_sides = []
    for side, text in enumerate(pair):
        edits = [
            TextEdit(*ranges[side], token) for ranges, token in zip(aligned_ranges, tokens, strict=False)
        ]
        masked_sides.append(mask_text(text, edits, spans_by_side[side]))
    return masked_sides[0], masked_sides[1]
