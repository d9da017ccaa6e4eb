"""Measure how many spans and glossary terms are preserved, and the cost in time and BLEU.

    python benchmarks/protection_cost.py spans MODEL TEST [TEST_TARGET]
    python benchmarks/protection_cost.py glossary MODEL TEST TEST_TARGET TRAIN TRAIN_TARGET

The glossary has each word of the test sources that is in at most five training sources, with the word of
its reference that it is aligned to. Times are ratios of CPU time, as medians over seven alternating rounds.
A repaired line is one in which the constrained search failed to place a span or a term.
"""

import re
import sys
from collections import Counter
from statistics import median
from time import process_time

import boustro
from boustro.alignment.token_alignment import align_tokens, segment_words
from boustro.data.corpus import read_corpus
from boustro.evaluation.metrics import compute_corpus_scores
from boustro.protection.span_patterns import find_spans
from boustro.translation.results import REPAIRED

# Independent of the library's patterns: reStructuredText roles and code, format fields and URLs.
PLACEHOLDER = re.compile(r"(?::[\w:]+:)?``?[^`\s][^`]*`+|\{\w*\}|%(?:\(\w+\))?[sdr]\b|https?://[\w./-]*\w")
MAX_TERM_FREQUENCY = 5


def measure_slowdown(
    model: boustro.Translator, sources: list[str], baseline_options: dict, compared_options: dict
) -> float:
    def time_translation(options: dict) -> float:
        started = process_time()
        model.candidates(sources, 1, **options)
        return process_time() - started

    return median(time_translation(compared_options) / time_translation(baseline_options) for _ in range(7))


def report_preservation(
    name: str, model: boustro.Translator, pairs: list, expected: list[Counter], **options
) -> None:
    candidates = [
        candidate for [candidate] in model.candidates([source for source, _ in pairs], 1, **options)
    ]
    normalize = str.casefold if name.endswith("glossary") else str
    preserved_count = sum(
        min(count, normalize(candidate.text).count(normalize(text)))
        for candidate, counts in zip(candidates, expected, strict=True)
        for text, count in counts.items()
    )
    bleu = compute_corpus_scores(
        [candidate.text for candidate in candidates], [[target] for _, target in pairs]
    ).bleu
    repaired_count, total = (
        sum(REPAIRED in candidate.flags for candidate in candidates),
        sum(counts.total() for counts in expected),
    )
    print(
        f"{name}: {preserved_count:,} of {total:,} preserved, BLEU {bleu:.1f}, "
        f"{repaired_count} of {len(pairs):,} lines repaired"
    )


def benchmark_spans(model: boustro.Translator, *test: str) -> None:
    pairs = read_corpus(*test).get_usable_pairs()
    expected = [Counter(PLACEHOLDER.findall(source)) for source, _ in pairs]
    report_preservation("unprotected", model, pairs, expected, protect=False)
    report_preservation("protected", model, pairs, expected)
    for name, has_spans in (("plain lines", False), ("lines with spans", True)):
        if sources := [source for source, _ in pairs if bool(find_spans(source)) == has_spans]:
            slowdown = measure_slowdown(model, sources, {"protect": False}, {})
            print(f"{len(sources):,} {name} take {slowdown:.3f} times as long")


def benchmark_glossary(model: boustro.Translator, *files: str) -> None:
    pairs, train = read_corpus(*files[:2]).get_usable_pairs(), read_corpus(*files[2:]).get_usable_pairs()
    words = [(segment_words(source), segment_words(target)) for source, target in pairs + train]
    frequencies = Counter(
        word for source, _ in words[len(pairs) :] for word in set(source.casefold().split())
    )
    links, terms = align_tokens(words, 2), {}
    for index, (source, target) in enumerate(words[: len(pairs)]):
        link_counts = [Counter(link[side] for link in links[index]) for side in (0, 1)]
        for i, j in links[index]:
            term, translation = source.casefold().split()[i], target.split()[j]
            if (
                frequencies[term] <= MAX_TERM_FREQUENCY
                and link_counts[0][i] == link_counts[1][j] == 1
                and (term + translation).isalpha()
            ):
                terms.setdefault(term, translation)
    expected = [
        Counter(terms[word] for word in source.casefold().split() if word in terms)
        for source, _ in words[: len(pairs)]
    ]
    print(f"{len(terms):,} terms, in {sum(map(bool, expected)):,} lines")
    report_preservation("no glossary", model, pairs, expected)
    report_preservation("glossary", model, pairs, expected, glossary=terms)
    ratio = measure_slowdown(model, [source for source, _ in pairs], {}, {"glossary": terms})
    print(f"It takes {ratio:.2f} times as long")


if __name__ == "__main__":
    {"spans": benchmark_spans, "glossary": benchmark_glossary}[sys.argv[1]](
        boustro.load(sys.argv[2]), *sys.argv[3:]
    )
