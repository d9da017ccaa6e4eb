"""Building a memory index out of core: only a few numbers per record stay in RAM."""

import mmap
import zlib
from array import array
from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, pairwise
from tempfile import SpooledTemporaryFile
from typing import IO

import msgspec
import numpy as np
from numpy.typing import NDArray

from boustro.arrays import BoolArray, IntArray, compute_offsets
from boustro.data.corpus import LanguagePair, Pair
from boustro.data.sentence_pairs import split_sentence_pair
from boustro.formats.segment import KeyedPair
from boustro.memory.index_format import IndexWriter, compute_source_hash, encode_key
from boustro.memory.postings import NO_RECORD, add_postings
from boustro.memory.tokens import TokenArray, tokenize_texts
from boustro.system.temporary_files import create_storage_error

_MAX_IN_MEMORY_BYTES = 8 << 20
_BATCH_SIZE = 1024  # records
_MIN_BUCKET_BITS, _MAX_BUCKET_BITS = 12, 22
_POSTINGS_PER_PASS = 1 << 24
_MAX_PASS_COUNT = 16  # keeps the time linear

_SENTENCE, _PAIR, _KEYED_PAIR, _KEY_MARKER = range(4)  # kinds of record; the higher one wins a conflict

# The source, target, kind, source hash, parent hash and timestamp.
type _Record = tuple[str, str, int, int, int, int]


def build_index(
    dated_pairs: Iterable[tuple[Pair, int]], keyed_pairs: Iterable[KeyedPair], languages: LanguagePair
) -> bytes | mmap.mmap:
    """Return the content of an index. A large one is mapped from a temporary file."""
    records = chain(_generate_records(dated_pairs, languages), _generate_keyed_records(keyed_pairs))
    with (
        SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as stream,
        SpooledTemporaryFile(_MAX_IN_MEMORY_BYTES) as token_file,
    ):
        try:
            _IndexBuilder(token_file).write_index(records, IndexWriter(stream))
        except OSError as error:
            raise create_storage_error(error) from error
        if stream.seek(0, 2) > _MAX_IN_MEMORY_BYTES:
            return mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        stream.seek(0)
        return stream.read()


def _generate_records(dated_pairs: Iterable[tuple[Pair, int]], languages: LanguagePair) -> Iterator[_Record]:
    for pair, timestamp in dated_pairs:
        source, target = map(str.strip, pair)
        if source and target:
            parent_hash = compute_source_hash(source)
            yield source, target, _PAIR, parent_hash, parent_hash, timestamp
            for sentence, translation in split_sentence_pair(source, target, *languages):
                yield sentence, translation, _SENTENCE, compute_source_hash(sentence), parent_hash, timestamp


def _generate_keyed_records(keyed_pairs: Iterable[KeyedPair]) -> Iterator[_Record]:
    for pair in keyed_pairs:
        parent_hash = compute_source_hash(pair.key.source)
        key_text, key_hash = encode_key(*pair.key)
        yield key_text, msgspec.json.encode(pair).decode(), _KEYED_PAIR, key_hash, parent_hash, 0
        marker_text, marker_hash = encode_key(pair.key.source)
        yield marker_text, "", _KEY_MARKER, marker_hash, parent_hash, 0


class _IndexBuilder:
    def __init__(self, token_file: IO[bytes]) -> None:
        self._token_file = token_file
        self._batch_offsets = [0]  # the first record of each batch, and the end
        self._text_offsets = array("q", [0])
        self._token_offsets = array("q", [0])
        # These have one item per record.
        self._checksums = array("I")
        self._kinds = array("B")
        self._timestamps = array("q")
        self._source_hashes = array("q")
        self._parent_hashes = array("q")
        self._pair_hashes = array("q")
        self._variant_keys = array("q")

    def write_index(self, records: Iterable[_Record], writer: IndexWriter) -> None:
        writer.write_array(map(self._add_batch, batched(records, _BATCH_SIZE)))
        for values in (self._text_offsets, self._checksums, self._parent_hashes):
            writer.write_array([values])
            del values[:]
        for kind in (_PAIR, _KEYED_PAIR):
            writer.write_array([np.flatnonzero(np.asarray(self._kinds) == kind).astype(np.uint32).data])
        is_indexed = self._write_lookup_tables(writer)
        writer.write_array(tokens.data for _, tokens, _ in self._read_token_batches())
        writer.write_array([self._token_offsets])
        self._write_postings(writer, is_indexed)
        writer.write_header()

    def _add_batch(self, records: Sequence[_Record]) -> bytes:
        """Add `records`, and return their text."""
        texts = []
        for source, target, kind, source_hash, parent_hash, timestamp in records:
            encoded_source = source.encode()
            text = encoded_source + target.encode()
            start = self._text_offsets[-1]
            self._text_offsets.extend((start + len(encoded_source), start + len(text)))
            self._checksums.append(zlib.crc32(text))
            self._kinds.append(kind)
            self._timestamps.append(timestamp)
            self._source_hashes.append(source_hash)
            self._parent_hashes.append(parent_hash)
            self._pair_hashes.append(hash((source_hash, target, kind)))
            texts.append(text)
        tokens, offsets, variant_keys = tokenize_texts(
            [source if kind in (_PAIR, _SENTENCE) else "" for source, _, kind, *_ in records]
        )
        self._token_file.write(tokens.tobytes())
        self._token_offsets.frombytes((offsets[1:] + self._token_offsets[-1]).tobytes())
        self._variant_keys.frombytes(variant_keys.tobytes())
        self._batch_offsets.append(len(self._checksums))
        return b"".join(texts)

    def _write_lookup_tables(self, writer: IndexWriter) -> BoolArray:
        """Write the records by source hash and by variant key, and flag the winner of each source."""
        pair_hashes, source_hashes = np.asarray(self._pair_hashes), np.asarray(self._source_hashes)
        timestamps, kinds = np.asarray(self._timestamps), np.asarray(self._kinds)
        _, pair_ids, pair_counts = np.unique(pair_hashes, return_inverse=True, return_counts=True)
        # The sort is stable, so reversing it puts the last of otherwise equal records first.
        records = np.lexsort((pair_counts[pair_ids], timestamps, kinds, ~source_hashes))[::-1]
        sorted_hashes = source_hashes[records]
        writer.write_array([sorted_hashes.data])
        writer.write_array([records.astype(np.uint32).data])

        is_winner = np.zeros(len(records), np.bool_)
        is_winner[records[:1]] = is_winner[records[1:][sorted_hashes[1:] != sorted_hashes[:-1]]] = True
        winners = np.flatnonzero(is_winner)
        variant_keys = np.asarray(self._variant_keys)
        winners = winners[np.lexsort((timestamps[winners], ~variant_keys[winners]))[::-1]]
        writer.write_array([variant_keys[winners].data])
        writer.write_array([winners.astype(np.uint32).data])
        return is_winner

    def _read_token_batches(self) -> Iterator[tuple[int, TokenArray, IntArray]]:
        """Yield the first record, the tokens and the token offsets of each batch."""
        self._token_file.seek(0)
        for first_record, end_record in pairwise(self._batch_offsets):
            offsets = np.asarray(self._token_offsets[first_record : end_record + 1])
            offsets -= offsets[0]
            content = self._token_file.read(offsets[-1] * np.dtype(np.uint32).itemsize)
            yield first_record, np.frombuffer(content, np.uint32), offsets

    def _write_postings(self, writer: IndexWriter, is_indexed: BoolArray) -> None:
        """Write the postings by a counting sort, with one pass over the tokens per range of buckets."""
        bucket_bits = self._token_offsets[-1].bit_length()
        bucket_count = 1 << max(_MIN_BUCKET_BITS, min(bucket_bits, _MAX_BUCKET_BITS))

        def run_pass(first_bucket: int, end_bucket: int, cursors: IntArray, size: int) -> NDArray[np.uint32]:
            postings = np.empty(size, np.uint32)
            last_records = np.full(bucket_count, NO_RECORD, np.int32)
            for first_record, tokens, offsets in self._read_token_batches():
                add_postings(
                    tokens,
                    offsets,
                    first_record,
                    is_indexed,
                    first_bucket,
                    end_bucket,
                    last_records,
                    cursors,
                    postings,
                )
            return postings

        sizes = np.zeros(bucket_count, np.int64)
        run_pass(0, bucket_count, sizes, 0)
        offsets = compute_offsets(sizes)
        writer.write_array([offsets.data])
        pass_size = max(_POSTINGS_PER_PASS, offsets[-1] // _MAX_PASS_COUNT + 1)
        first_buckets = np.searchsorted(offsets, np.arange(0, offsets[-1], pass_size)).tolist()
        writer.write_array(
            run_pass(first, end, offsets[:-1] - offsets[first], offsets[end] - offsets[first]).data
            for first, end in pairwise([*first_buckets, bucket_count])
        )
