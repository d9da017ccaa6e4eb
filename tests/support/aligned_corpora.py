"""Synthetic corpora for the tests of word alignment, phrase tables and language models."""

import random
from collections import defaultdict
from itertools import pairwise

import numpy as np

from boustro.alignment.error_rate import GoldAlignment
from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import PackedSequences, compute_offsets
from boustro.phrase_based.language_model import RESERVED_WORDS
from boustro.phrase_based.ngram_trie import format_ngrams


def make_gold_aligned_pairs(pair_count):
    """Return pairs with local reordering, and their gold alignments. Some links are 2-to-1 or 1-to-2."""

    def spell_concepts(concepts, prefix, two_word_digit):
        return [
            (f"{prefix}{concept}{suffix}", concept)
            for concept in concepts
            for suffix in ("ab" if concept % 10 == two_word_digit else "a")
        ]

    rng = random.Random(0)
    pairs, gold_alignments = [], []
    for _ in range(pair_count):
        concepts = rng.sample(range(60), rng.randint(3, 8))
        reordered = sorted(concepts, key=lambda concept: concepts.index(concept) + rng.uniform(0, 2))
        source = spell_concepts(concepts, "s", two_word_digit=0)
        target = spell_concepts(reordered, "t", two_word_digit=1)
        pairs.append(([word for word, _ in source], [word for word, _ in target]))
        links = {(i, j) for i, (_, a) in enumerate(source) for j, (_, b) in enumerate(target) if a == b}
        gold_alignments.append(GoldAlignment(links, links))
    return pairs, gold_alignments


def make_random_aligned_corpus(rng, pair_count, max_length, vocabulary_size=4):
    """Return sources, targets and a set of random links for each pair."""
    source_words = range(vocabulary_size)
    target_words = range(len(RESERVED_WORDS), len(RESERVED_WORDS) + vocabulary_size)
    sources = [rng.choices(source_words, k=rng.randint(1, max_length)) for _ in range(pair_count)]
    targets = [rng.choices(target_words, k=rng.randint(1, max_length)) for _ in range(pair_count)]
    link_sets = [
        {(rng.randrange(len(source)), rng.randrange(len(target))) for _ in range(rng.randint(0, len(source)))}
        for source, target in zip(sources, targets, strict=True)
    ]
    return sources, targets, link_sets


def pack_aligned_corpus(sources, targets, link_sets):
    links = np.array([link for link_set in link_sets for link in sorted(link_set)], np.int64).reshape(-1, 2)
    alignments = WordAlignments(links, compute_offsets([len(link_set) for link_set in link_sets]))
    return PackedSequences.from_lists(sources), PackedSequences.from_lists(targets), alignments


def unpack_phrase_table(table, vocabulary_size):
    """Return a dict from each source phrase to a list of (target phrase, scores)."""
    sources = format_ngrams(table.child_offsets, table.last_words, list(map(str, range(vocabulary_size))))
    translations = defaultdict(list)
    for source, (start, end) in zip(sources, pairwise(table.entry_offsets), strict=True):
        for entry in range(start, end):
            target = table.target_words[table.target_offsets[entry] : table.target_offsets[entry + 1]]
            scores = table.scores[entry].astype(float)
            translations[tuple(map(int, source.split()))].append((tuple(target.tolist()), scores))
    return translations


def make_zipfian_sentences(count, vocabulary_size, seed):
    rng = random.Random(seed)
    words = range(len(RESERVED_WORDS), vocabulary_size)
    return [rng.choices(words, [word**-2 for word in words], k=rng.randint(1, 9)) for _ in range(count)]
