"""The kernels of the inverted index: writing posting lists, and searching them by edit distance.

The features of a text are its tokens and bigrams, hashed into buckets. A search counts, for each record, the
features that it shares with the query, from the rarest one until a budget of postings is spent. It then
computes the edit distance to the records with the best counts.
"""

import numpy as np
from numpy.typing import NDArray

from boustro.arrays import BoolArray, Float64Array, IntArray
from boustro.memory.tokens import TokenArray, combine_hashes, is_punctuation_token
from boustro.system.simd import inline_kernel, kernel

NO_RECORD = -1
_NO_BUCKET = -1
_MAX_QUERY_TOKENS = 4096  # the edit distance is quadratic, so a longer text has no fuzzy matches
_MAX_FEATURE_COUNT = 255  # per query, so that a count fits in a byte
_SCORE_LEVEL_COUNT = 256
_SCORED_PER_CANDIDATE = 2  # the minimum number of records that are scored, for each one that is compared
_BLOCK_BITS = 64


@inline_kernel
def _get_bucket(tokens: TokenArray, start: int, end: int, feature_index: int, bucket_count: int) -> int:
    """Return the bucket of one of the `2 * (end - start) + 1` features of `tokens[start:end]`.

    Odd features are tokens. Even ones are bigrams, including the two with the ends of the text. Punctuation
    alone is no feature.
    """
    index = start + feature_index // 2
    boundary = np.int64(-1)  # its class bits are those of punctuation
    token = np.int64(tokens[index]) if index < end else boundary
    if feature_index % 2:
        previous = np.int64(boundary - 1)
    else:
        previous = np.int64(tokens[index - 1]) if index > start else boundary
    if is_punctuation_token(token) and is_punctuation_token(previous):  # type: ignore[arg-type]
        return _NO_BUCKET
    return combine_hashes(combine_hashes(0, previous), token) & (bucket_count - 1)  # type: ignore[arg-type]


@kernel
def add_postings(
    tokens: TokenArray,
    offsets: IntArray,
    first_record: int,
    is_indexed: BoolArray,
    first_bucket: int,
    end_bucket: int,
    last_records: NDArray[np.int32],
    cursors: IntArray,
    postings: NDArray[np.uint32],
) -> None:
    """Advance the cursor of each bucket in a range, once per record that has a feature in it.

    Each record is written at the cursor, unless `postings` is empty, as it is in a pass that only counts.
    """
    for index in range(len(offsets) - 1):
        record = first_record + index
        if not is_indexed[record]:
            continue
        start, end = offsets[index], offsets[index + 1]
        for feature_index in range(2 * (end - start) + 1):
            bucket = _get_bucket(tokens, start, end, feature_index, len(cursors))
            if first_bucket <= bucket < end_bucket and last_records[bucket] != record:
                last_records[bucket] = record
                if len(postings):
                    postings[cursors[bucket]] = record
                cursors[bucket] += 1


@inline_kernel
def _find_slot(slot_tokens: IntArray, token: int) -> int:
    """Return the slot of `token` in an open-addressing table, or else an empty slot, which has -1."""
    mask = len(slot_tokens) - 1
    slot = (token >> 2) & mask
    # One comparison, which is predictable: the minimum is 0 both for an empty slot and for a hit.
    while min(slot_tokens[slot] + 1, abs(slot_tokens[slot] - token)) > 0:
        slot = (slot + 1) & mask
    return slot


@inline_kernel
def _compute_distance(
    slot_tokens: IntArray, position_masks: IntArray, query_length: int, text: TokenArray, deltas: IntArray
) -> int:
    """Return the Levenshtein distance from the query to `text`, by Myers's bit-vector algorithm.

    `position_masks[slot]` has a bit for each position of that slot's token in the query. `deltas` is scratch.
    """
    block_count = position_masks.shape[1]
    for block in range(block_count):
        deltas[block, 0], deltas[block, 1] = -1, 0
    last_bit = (query_length - 1) % _BLOCK_BITS
    distance = query_length
    for token in text:
        slot = _find_slot(slot_tokens, token)
        plus_carry, minus_carry = 1, 0
        horizontal_plus = horizontal_minus = 0
        for block in range(block_count):
            vertical_plus, vertical_minus = deltas[block, 0], deltas[block, 1]
            matches = position_masks[slot, block] | minus_carry
            diagonal = (
                (((matches & vertical_plus) + vertical_plus) ^ vertical_plus) | matches | vertical_minus
            )
            horizontal_plus = vertical_minus | ~(diagonal | vertical_plus)
            horizontal_minus = diagonal & vertical_plus
            shifted_plus = (horizontal_plus << 1) | plus_carry
            deltas[block, 0] = (horizontal_minus << 1) | minus_carry | ~(diagonal | shifted_plus)
            deltas[block, 1] = shifted_plus & diagonal
            plus_carry, minus_carry = (horizontal_plus >> 63) & 1, (horizontal_minus >> 63) & 1
        distance += ((horizontal_plus >> last_bit) & 1) - ((horizontal_minus >> last_bit) & 1)
    return distance


@inline_kernel
def _count_shared_features(
    buckets: IntArray,
    bucket_offsets: IntArray,
    postings: NDArray[np.uint32],
    posting_budget: int,
    counts: NDArray[np.uint8],
    records: IntArray,
) -> int:
    """Count the postings of the rarest `buckets` per record, list those records, and return their number.

    A row of `buckets` is a bucket and its size. The sizes are overwritten.
    """
    record_count = 0
    for _ in range(_MAX_FEATURE_COUNT):
        rarest = -1
        for index in range(len(buckets)):
            if buckets[index, 1] > 0 and (rarest < 0 or buckets[index, 1] < buckets[rarest, 1]):
                rarest = index
        if rarest < 0 or (record_count and buckets[rarest, 1] > posting_budget):
            break
        bucket = buckets[rarest, 0]
        for record in postings[bucket_offsets[bucket] : bucket_offsets[bucket + 1]][:posting_budget]:
            if record >= len(counts):
                return -1
            records[record_count] = record
            record_count += counts[record] == 0
            counts[record] += 1
            posting_budget -= 1
        for index in range(len(buckets)):
            if buckets[index, 0] == bucket:
                buckets[index, 1] = 0
    return record_count


@inline_kernel
def _collect_counts(
    counts: NDArray[np.uint8], records: IntArray, record_counts: IntArray, min_kept: int
) -> int:
    """Move the count of each of `records` to `record_counts`, and return how many records are kept.

    Those with a single shared feature, which are the majority, are dropped if `min_kept` others remain.
    """
    repeated_count = 0
    for record in records:
        repeated_count += counts[np.uint32(record)] > 1
    min_count = 2 if repeated_count >= min_kept else 1
    kept_count = 0
    for record in records:
        count = counts[np.uint32(record)]
        counts[np.uint32(record)] = 0
        records[kept_count], record_counts[kept_count] = record, count
        kept_count += count >= min_count
    return kept_count


@kernel
def search_postings(
    query_tokens: TokenArray,
    query_offsets: IntArray,
    tokens: TokenArray,
    token_offsets: IntArray,
    bucket_offsets: IntArray,
    postings: NDArray[np.uint32],
    posting_budget: int,
    candidate_count: int,
    min_similarity: float,
    counts: NDArray[np.uint8],
    best_records: IntArray,
    best_similarities: Float64Array,
) -> bool:
    """Fill a row of `best_records` and `best_similarities` per query, best first.

    `counts` has a zero per record, and the two outputs start as `NO_RECORD` and zero. Returns false if the
    index is corrupt. Offsets from the index are only used in slices, which clamp them.
    """
    records = np.empty(posting_budget + 1, np.int64)
    levels = np.empty(posting_budget + 1, np.int64)
    level_sizes = np.empty(_SCORE_LEVEL_COUNT, np.int64)
    for query_index in range(len(query_offsets) - 1):
        start, end = query_offsets[query_index], query_offsets[query_index + 1]
        length = end - start
        if not 0 < length <= _MAX_QUERY_TOKENS:
            continue
        buckets = np.empty((2 * length + 1, 2), np.int64)
        for index in range(len(buckets)):
            bucket = _get_bucket(query_tokens, start, end, index, len(bucket_offsets) - 1)
            buckets[index, 0] = bucket
            buckets[index, 1] = (
                0 if bucket == _NO_BUCKET else bucket_offsets[bucket + 1] - bucket_offsets[bucket]
            )
        record_count = _count_shared_features(
            buckets, bucket_offsets, postings, posting_budget, counts, records
        )
        if record_count < 0:
            return False

        record_count = _collect_counts(
            counts, records[:record_count], levels, _SCORED_PER_CANDIDATE * candidate_count
        )

        # Score the records by their counts and lengths, and find the level that the best ones reach.
        for level in range(_SCORE_LEVEL_COUNT):
            level_sizes[level] = 0
        scale = (_SCORE_LEVEL_COUNT - 1) * length / min(len(buckets), _MAX_FEATURE_COUNT)
        for index in range(record_count):
            record = records[index]
            record_length = token_offsets[record + 1] - token_offsets[record]
            if not 0 <= record_length <= len(tokens):
                return False
            shorter, longer = min(length, record_length), max(length, record_length)
            level = min(int(scale * levels[index] / (2 * longer - shorter)) + 1, _SCORE_LEVEL_COUNT - 1)
            levels[index] = level if 100 * shorter >= min_similarity * longer else 0
            level_sizes[levels[index]] += 1
        min_level, tie_count = _SCORE_LEVEL_COUNT - 1, candidate_count
        while min_level > 1 and level_sizes[min_level] < tie_count:
            tie_count -= level_sizes[min_level]
            min_level -= 1

        slot_count, block_count = 16, (length + _BLOCK_BITS - 1) // _BLOCK_BITS
        while slot_count < 8 * length:
            slot_count *= 2
        slot_tokens = np.empty(slot_count, np.int64)
        position_masks = np.empty((slot_count, block_count), np.int64)
        deltas = np.empty((block_count, 2), np.int64)
        for slot in range(slot_count):
            slot_tokens[slot] = -1
            for block in range(block_count):
                position_masks[slot, block] = 0
        for position in range(length):
            slot = _find_slot(slot_tokens, query_tokens[start + position])
            slot_tokens[slot] = query_tokens[start + position]
            position_masks[slot, position // _BLOCK_BITS] |= 1 << (position % _BLOCK_BITS)

        for index in range(record_count):
            if levels[index] < min_level or (levels[index] == min_level and tie_count == 0):
                continue
            tie_count -= levels[index] == min_level
            record = records[index]
            text = tokens[token_offsets[record] : token_offsets[record + 1]]
            longer = max(length, len(text))
            distance = _compute_distance(slot_tokens, position_masks, length, text, deltas)
            similarity = 100 * (longer - distance) / longer
            if similarity >= min_similarity and similarity > 0:
                _insert_result(best_records[query_index], best_similarities[query_index], record, similarity)
    return True


@inline_kernel
def _insert_result(records: IntArray, similarities: Float64Array, record: int, similarity: float) -> None:
    """Insert a result into sorted arrays, and drop the worst. The later record wins a tie."""
    for rank in range(len(records)):
        if similarity > similarities[rank] or (similarity == similarities[rank] and record > records[rank]):
            records[rank], record = record, records[rank]
            similarities[rank], similarity = similarity, similarities[rank]
