"""Induction of a bilingual dictionary from a word-aligned corpus."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from boustro.alignment.symmetrization import WordAlignments
from boustro.alignment.word_ids import assign_word_ids
from boustro.arrays import IntArray, PackedSequences
from boustro.phrase_based.ngram_trie import ROOT, build_ngram_trie
from boustro.phrase_based.phrase_extraction import (
    PhrasePairCounts,
    count_phrase_pairs,
    count_target_phrases,
    extract_phrases,
)
from boustro.rule_based.dictionary import DELETION_MARKER, DictionaryEntry
from boustro.text.words import Word, get_word_separator, has_alphanumeric, normalize_word

type _Ngram = tuple[int, ...]

_MAX_PHRASE_LENGTH = 4  # words on either side
# A multiword entry needs this many occurrences, and this fraction of its source's occurrences.
_MIN_COUNT, _MIN_FRACTION = 3, 0.3
# A word is deleted if it is unaligned this many times, and in this fraction of its occurrences.
_MIN_UNALIGNED_COUNT, _MIN_UNALIGNED_FRACTION = 20, 0.6
_UNTRANSLATED = -1  # not a word ID


class _InducedTranslation(NamedTuple):
    target: _Ngram
    source_count: int
    example_start: int  # the token index of one occurrence of the source


type _Lexicon = dict[_Ngram, _InducedTranslation]


def induce_entries(
    sources: Sequence[list[Word]], targets: Sequence[list[Word]], alignments: WordAlignments, spacing: int
) -> list[DictionaryEntry]:
    """Return entries for words and for non-compositional phrases, in descending order of source frequency."""
    source_ids, source_vocabulary = assign_word_ids(
        [normalize_word(word.text) for word in words] for words in sources
    )
    target_ids, target_vocabulary = assign_word_ids(targets)
    lexicon = _induce_lexicon(source_ids, target_ids, alignments, len(source_vocabulary))
    source_words = list(chain.from_iterable(sources))
    form_counts = Counter(word.text for word in source_words)
    most_frequent_forms = {normalize_word(form): form for form, _ in reversed(form_counts.most_common())}
    entries = []
    for ngram, translation in sorted(lexicon.items(), key=lambda item: -item[1].source_count):
        example = source_words[translation.example_start : translation.example_start + len(ngram)]
        source = [word._replace(text=most_frequent_forms[normalize_word(word.text)]) for word in example]
        target = [target_vocabulary[word_id] for word_id in translation.target]
        is_ascii_character = len(source) == 1 and len(source[0].text.encode()) == 1
        if is_ascii_character and translation.source_count < _MIN_COUNT:
            continue
        if _is_valid_entry(source, target):
            target_text = _join_words(target, spacing) or DELETION_MARKER
            entries.append(DictionaryEntry(_join_words(source, spacing=1), target_text, {}))
    return entries


def _induce_lexicon(
    sources: PackedSequences, targets: PackedSequences, alignments: WordAlignments, vocabulary_size: int
) -> _Lexicon:
    """Choose a translation for each source word, and for phrases in order of length."""
    source_indices, target_indices = alignments.to_token_indices(sources, targets)
    trie = build_ngram_trie(sources, vocabulary_size, _MAX_PHRASE_LENGTH)
    node_counts = np.bincount(trie.nodes_at[trie.nodes_at > ROOT])
    word_counts = node_counts[1:]

    # A target with an unaligned word at an edge is unreliable. A source may have one: ice cream -> Eis.
    occurrences = extract_phrases(sources, targets, alignments, _MAX_PHRASE_LENGTH)
    is_aligned = np.bincount(target_indices, minlength=len(targets.tokens)) > 0
    starts, lengths = occurrences.target_starts, occurrences.target_lengths
    occurrences = occurrences.select_rows(is_aligned[starts] & is_aligned[starts + lengths - 1])

    # The most frequent link is the fallback for a word that is only extracted within longer phrases.
    lexicon = _find_most_frequent_links(sources, targets, source_indices, target_indices, word_counts)
    target_phrases = count_target_phrases(occurrences, targets)
    for length, nodes_at in enumerate(trie.nodes_at, 1):
        rows = np.flatnonzero(occurrences.source_lengths == length)
        pairs = count_phrase_pairs(occurrences, rows, nodes_at, *target_phrases)
        _add_phrases(lexicon, pairs, length, sources, targets, node_counts)
        if length == 1:
            lexicon |= _find_deleted_words(sources, source_indices, word_counts)
    return lexicon


def _find_most_frequent_links(
    sources: PackedSequences,
    targets: PackedSequences,
    source_indices: IntArray,
    target_indices: IntArray,
    word_counts: IntArray,
) -> _Lexicon:
    source_words, target_words = sources.tokens[source_indices], targets.tokens[target_indices]
    keys, first_links, counts = np.unique(
        source_words << 32 | target_words, return_index=True, return_counts=True
    )
    lexicon: _Lexicon = {}
    for link in first_links[_select_most_frequent(keys >> 32, counts)].tolist():
        word = int(source_words[link])
        lexicon[word,] = _InducedTranslation(
            (int(target_words[link]),), word_counts[word], source_indices[link]
        )
    return lexicon


def _find_deleted_words(
    sources: PackedSequences, aligned_indices: IntArray, word_counts: IntArray
) -> _Lexicon:
    """Return an empty translation for each word that is mostly unaligned."""
    unaligned_indices = np.flatnonzero(np.bincount(aligned_indices, minlength=len(sources.tokens)) == 0)
    words, first_rows, counts = np.unique(
        sources.tokens[unaligned_indices], return_index=True, return_counts=True
    )
    is_deleted = counts >= np.maximum(_MIN_UNALIGNED_COUNT, _MIN_UNALIGNED_FRACTION * word_counts[words])
    example_starts = unaligned_indices[first_rows[is_deleted]]
    return {
        (word,): _InducedTranslation((), word_counts[word], start)
        for word, start in zip(words[is_deleted].tolist(), example_starts.tolist(), strict=True)
    }


def _add_phrases(
    lexicon: _Lexicon,
    pairs: PhrasePairCounts,
    length: int,
    sources: PackedSequences,
    targets: PackedSequences,
    node_counts: IntArray,
) -> None:
    """Add each source's most frequent translation, unless it is rare or shorter entries produce it."""
    rows = _select_most_frequent(pairs.source_nodes, pairs.counts)
    if length > 1:
        min_counts = np.maximum(_MIN_COUNT, _MIN_FRACTION * node_counts[pairs.source_nodes[rows]])
        rows = rows[pairs.counts[rows] >= min_counts]
    examples = pairs.examples.select_rows(rows)
    for source_start, target_start, target_length, source_count in zip(
        examples.source_starts.tolist(),
        examples.target_starts.tolist(),
        examples.target_lengths.tolist(),
        node_counts[pairs.source_nodes[rows]].tolist(),
        strict=True,
    ):
        source = tuple(sources.tokens[source_start : source_start + length].tolist())
        target = tuple(targets.tokens[target_start : target_start + target_length].tolist())
        if length == 1 or target != _translate_compositionally(source, lexicon):
            lexicon[source] = _InducedTranslation(target, source_count, source_start)


def _select_most_frequent(group_ids: IntArray, counts: IntArray) -> IntArray:
    """Return the index of the item with the highest count in each group."""
    order: IntArray = np.lexsort((-counts, group_ids))
    return order[np.flatnonzero(np.diff(group_ids[order], prepend=-1))]


def _translate_compositionally(source: _Ngram, lexicon: _Lexicon) -> _Ngram:
    """Translate `source` by longest match from the left, as dictionary lookup would."""
    if not source:
        return ()
    length = next((length for length in range(len(source), 1, -1) if source[:length] in lexicon), 1)
    prefix = source[:length]
    target = lexicon[prefix].target if prefix in lexicon else (_UNTRANSLATED,)
    return target + _translate_compositionally(source[length:], lexicon)


def _is_valid_entry(source: list[Word], target: list[Word]) -> bool:
    """Reject numbers, which are copied, and cells that a spreadsheet would read as quoted or as a formula.

    Punctuation is only accepted at an edge if one mark translates to a different mark.
    """
    if any(word.text[0].isdigit() for word in source) or any('"' in word.text for word in source + target):
        return False
    is_alphanumeric = [
        has_alphanumeric(word.text) for word in (source[0], source[-1], *target[:1], *target[-1:])
    ]
    is_punctuation_mapping = (
        len(source) == len(target) == 1 and not any(is_alphanumeric) and source[0].text != target[0].text
    )
    return all(is_alphanumeric) or is_punctuation_mapping


def _join_words(words: list[Word], spacing: int) -> str:
    if not words:
        return ""
    return words[0].text + "".join(
        get_word_separator(left, right, spacing) + right.text for left, right in pairwise(words)
    )
