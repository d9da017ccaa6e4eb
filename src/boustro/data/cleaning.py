"""Corpus cleaning: filters for noisy pairs, each applied only if it suits the task."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from math import log
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
import regex
from numpy.typing import NDArray
from rapidfuzz.fuzz import ratio

from boustro.arrays import BoolArray, FloatArray, IntArray
from boustro.data.corpus import Corpus, Pair
from boustro.data.task_detection import is_sentence_aligned
from boustro.errors import BoustroError, format_parameter
from boustro.formats.headers import is_probable_header
from boustro.system.spooled_list import sample_evenly, spool_items, take_items
from boustro.text.scripts import UNSPACED_CHARS
from boustro.text.words import split_words

_SAMPLE_SIZE = 1000  # pairs from which the task is inferred
_MAX_INSPECTED_LENGTH = 500  # characters of a side

_MAX_TERM_WORDS = 3
_MIN_TERM_FRACTION = 0.8  # of the sources, for a corpus to be a word list
_MIN_EDIT_SIMILARITY = 70  # percent, for a target to count as its source with a few edits
# Two characters of an unspaced script count as one word.
_WORD = regex.compile(rf"[{UNSPACED_CHARS}]{{2}}|" r"(?<!\S)[\p{Pi}\"¿¡(]*[\p{L}\p{M}'’]++(?=\p{P}*(?!\S))")

_MIN_LENGTH_SAMPLE_SIZE = 5
_LENGTH_SMOOTHING_BYTES = 15  # added to both lengths, because the ratio varies most for short texts
_MIN_LOG_RATIO_TOLERANCE = log(2.5)
_MAX_RATIO_DEVIATIONS = 8  # median absolute deviations, which is over 5 standard deviations

_EXAMPLE_COUNT = 3
_MAX_EXAMPLE_LENGTH = 50

# The filters read only these few bytes per pair, because the text may not fit in memory.
_PAIR_FEATURES = np.dtype(
    [
        ("pair_hash", np.int64),
        ("source_hash", np.int64),
        ("log_length_ratio", np.float32),
        ("has_blank_side", np.bool_),
        ("is_copy", np.bool_),
        ("is_untranslated", np.bool_),
        ("is_in_dev", np.bool_),
    ]
)


@dataclass(frozen=True)
class CleaningFinding:
    """The pairs that one filter matched."""

    description: str  # completes "pair(s) ..."
    indices: IntArray  # into the corpus
    keep_reason: str = ""  # empty if the pairs are dropped

    def format_report(self, corpus: Corpus) -> str:
        summary = f"{len(self.indices):,} pair(s) {self.description}"
        heading = f"Kept {summary}, as {self.keep_reason}:" if self.keep_reason else f"Dropped {summary}:"
        examples = [format_example(corpus, index) for index in self.indices[:_EXAMPLE_COUNT].tolist()]
        return "\n".join([heading, *examples])


class CleaningResult(NamedTuple):
    """The retained pairs, and a finding for each filter that matched any pair."""

    pairs: Sequence[Pair]
    findings: list[CleaningFinding]


def clean_corpus(corpus: Corpus, dev: Iterable[Pair] = (), enabled: bool = True) -> CleaningResult:
    """Filter `corpus`. A dropped pair is reported once, under the first filter that drops it.

    If not `enabled`, only the pairs with a blank side are dropped, and the other findings are just reported.
    """
    corpus.require_usable()
    pairs = corpus.pairs
    dev_sources = {source for source, _ in dev}
    features = np.fromiter(
        (_compute_features(pair, dev_sources) for pair in pairs), _PAIR_FEATURES, len(pairs)
    )
    is_retained = np.ones(len(pairs), np.bool_)
    findings: list[CleaningFinding] = []
    disabled_reason = "" if enabled else "cleaning is off"

    def apply_filter(description: str, matches: BoolArray, keep_reason: str = "") -> None:
        if len(indices := np.flatnonzero(matches & is_retained)):
            findings.append(CleaningFinding(description, indices, keep_reason))
            if not keep_reason:
                is_retained[indices] = False

    apply_filter("with a blank side", features["has_blank_side"])
    apply_filter("that may be a header", _find_headers(corpus), disabled_reason)
    apply_filter("that repeat an earlier one", _find_duplicates(features, is_retained), disabled_reason)

    has_only_terms = is_word_list(_sample_pairs(pairs, is_retained))
    non_copy_sample = _sample_pairs(pairs, is_retained & ~features["is_copy"])
    copy_reason = ""
    if has_only_terms:
        copy_reason = "this is a word list"
    elif _is_editing_task(non_copy_sample):
        copy_reason = "targets here are close to their sources"
    apply_filter("left untranslated", features["is_untranslated"], disabled_reason or copy_reason)

    # The length of a title, or of an abbreviation's expansion, is unrelated to that of its source.
    if (
        len(non_copy_sample) >= _MIN_LENGTH_SAMPLE_SIZE
        and not has_only_terms
        and is_sentence_aligned(non_copy_sample, corpus.languages[0])
    ):
        is_outlier = _find_length_outliers(features["log_length_ratio"], non_copy_sample)
        apply_filter("with badly mismatched lengths", is_outlier & ~features["is_copy"], disabled_reason)
    apply_filter("whose source is in the dev set", features["is_in_dev"], disabled_reason)

    if not is_retained.any():
        raise BoustroError(
            f"Cleaning leaves no pairs of {corpus.name}: it drops {len(findings[-1].indices):,} "
            f"{findings[-1].description}. Use other data, or {format_parameter('clean', False)} to keep them."
        )
    return CleaningResult(spool_items(compress(pairs, is_retained.tobytes())), findings)


def clear_headers(corpus: Corpus) -> Corpus:
    """Return `corpus` with a blank pair in place of each probable header, so that all indices stay valid."""
    is_header = _find_headers(corpus)
    if not is_header.any():
        return corpus
    pairs = (("", "") if flag else pair for pair, flag in zip(corpus.pairs, is_header, strict=True))
    return replace(corpus, pairs=spool_items(pairs))


def format_example(corpus: Corpus, index: int) -> str:
    """Return an indented line with the location and the truncated sides of the pair at `index`."""
    source, target = (
        side if len(side) <= _MAX_EXAMPLE_LENGTH else side[: _MAX_EXAMPLE_LENGTH - 3] + "..."
        for side in corpus.pairs[index]
    )
    return f"  {corpus.format_location(index)}: {source!r} -> {target!r}"


def is_word_list(pairs: Sequence[Pair]) -> bool:
    """Return whether most sources are terms: a few words without the final punctuation of a sentence."""
    sources = [
        split_words(source[:_MAX_INSPECTED_LENGTH]) for source, _ in sample_evenly(pairs, _SAMPLE_SIZE)
    ]
    term_fraction = fmean(len(words) <= _MAX_TERM_WORDS and not words[-1].joins_left for words in sources)
    return term_fraction >= _MIN_TERM_FRACTION


def _compute_features(pair: Pair, dev_sources: set[str]) -> tuple[int | float, ...]:
    """Return a record of `_PAIR_FEATURES`."""
    source, target = pair
    is_copy = source == target
    return (
        hash(pair),
        hash(source),
        _compute_log_length_ratio(source, target),
        not all(pair),
        is_copy,
        is_copy and _has_several_words(source),
        source in dev_sources,
    )


def _sample_pairs(pairs: Sequence[Pair], is_eligible: BoolArray) -> list[Pair]:
    indices = np.flatnonzero(is_eligible)
    return take_items(pairs, indices[:: max(1, len(indices) // _SAMPLE_SIZE)].tolist())


def _find_headers(corpus: Corpus) -> BoolArray:
    """Flag the first pair of each headerless table if it looks like a header."""
    is_header = np.zeros(len(corpus.pairs), np.bool_)
    for offset, part in zip(corpus.compute_part_offsets(), corpus.parts, strict=True):
        is_header[offset] = part.is_headerless and is_probable_header(corpus.pairs, offset, part.pair_count)
    return is_header


def _find_duplicates(features: NDArray[np.void], is_eligible: BoolArray) -> BoolArray:
    """Flag the redundant copies of each eligible pair.

    One copy is retained, unless the source has other targets too. Then a frequent target must still outnumber
    a rare one, so floor(log2(count)) + 1 copies are retained: 2 of 3, and 10 of 1,000.
    """
    order = np.lexsort((features["pair_hash"], features["source_hash"]))  # stable, so copies keep their order
    order = order[is_eligible[order]]
    # A group is a run of equal pairs in `order`.
    group_starts = np.flatnonzero(np.append(True, np.diff(features["pair_hash"][order]) != 0))
    group_sizes = np.diff(group_starts, append=len(order))
    shares_source_with_next = np.diff(features["source_hash"][order[group_starts]]) == 0
    has_other_targets = np.append(shares_source_with_next, False) | np.append(False, shares_source_with_next)
    retained_ends = group_starts + np.where(has_other_targets, np.frexp(group_sizes)[1], 1)
    is_duplicate = np.zeros(len(features), np.bool_)
    is_duplicate[order] = np.arange(len(order)) >= retained_ends.repeat(group_sizes)
    return is_duplicate


def _has_several_words(text: str) -> bool:
    """Return false for a single name, number, address or placeholder, which a correct target copies."""
    return len(_WORD.findall(text[:_MAX_INSPECTED_LENGTH])) > 1


def _is_editing_task(non_copy_sample: Sequence[Pair]) -> bool:
    """Return whether targets resemble their sources, as in spelling correction, truecasing or copying."""
    if not non_copy_sample:
        return True
    similarities = (
        ratio(source[:_MAX_INSPECTED_LENGTH].casefold(), target[:_MAX_INSPECTED_LENGTH].casefold())
        for source, target in non_copy_sample
    )
    return median(similarities) >= _MIN_EDIT_SIMILARITY


def _compute_log_length_ratio(source: str, target: str) -> float:
    # UTF-8 bytes measure content about equally in every script.
    source_length = len(source.encode()) + _LENGTH_SMOOTHING_BYTES
    target_length = len(target.encode()) + _LENGTH_SMOOTHING_BYTES
    return log(target_length / source_length)


def _find_length_outliers(log_ratios: FloatArray, sample: Sequence[Pair]) -> BoolArray:
    """Flag the `log_ratios` that are far from the median of `sample`."""
    sample_ratios = [_compute_log_length_ratio(*pair) for pair in sample]
    median_ratio = median(sample_ratios)
    median_deviation = median(abs(log_ratio - median_ratio) for log_ratio in sample_ratios)
    tolerance = max(_MIN_LOG_RATIO_TOLERANCE, _MAX_RATIO_DEVIATIONS * median_deviation)
    is_outlier: BoolArray = np.abs(log_ratios - median_ratio) > tolerance
    return is_outlier
