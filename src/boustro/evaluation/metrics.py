"""Corpus-level metrics, from 0 to 100, on detokenized text in reading order."""

from collections.abc import Callable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, Self

import numpy as np
import regex
from rapidfuzz.distance import LCSseq
from sacrebleu.metrics.bleu import BLEU
from sacrebleu.metrics.chrf import CHRF

from boustro.arrays import Float64Array
from boustro.errors import BoustroError
from boustro.system.spooled_list import sample_evenly
from boustro.text.scripts import UNSPACED_CHARS

type RatioTerms = tuple[float, int]  # a sentence's contribution to a numerator and a denominator
type WindowSelector = Callable[[list[str]], list[str]]

WORD_TOKENIZER = "13a"  # sacreBLEU's tokenizer for scripts with spaces

_WINDOW_SELECTORS: dict[str, WindowSelector] = {
    "first4": lambda tokens: tokens[:4],
    "middle4": lambda tokens: tokens[max(0, len(tokens) // 2 - 2) :][:4],
    "last4": lambda tokens: tokens[::-1][:4],
}
_WORD = regex.compile(rf"(?=[{UNSPACED_CHARS}])\X|(?:(?![{UNSPACED_CHARS}])[\p{{L}}\p{{M}}\p{{N}}])+")
_CHARACTER = regex.compile(r"(?!\s)\X")
_SCRIPT_SAMPLE_SIZE = 2000  # texts


@dataclass(frozen=True)
class CorpusScores:
    """The corpus-level metrics. `Evaluation` describes each field."""

    bleu: float
    chrf: float
    rouge_l: float
    exact: float
    first4: float
    middle4: float
    last4: float
    signature: str
    chrf_signature: str
    units: str


class SentenceStatistics:
    """The sufficient statistics of every metric, per sentence.

    Extracting them is slow, so the corpus, its subsets and its bootstrap samples are all scored from these.
    """

    def __init__(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> None:
        """`references[i]` holds all references for `hypotheses[i]`. The best match among them counts."""
        if len(hypotheses) != len(references) or not hypotheses:
            raise BoustroError(
                f"Cannot score {len(hypotheses)} hypotheses against {len(references)} references."
            )
        if not all(group and not isinstance(group, str) for group in references):
            raise BoustroError("Each hypothesis needs a list of one or more references.")
        self.hypotheses = hypotheses
        self.references = references
        self._tokenizer_name = choose_bleu_tokenizer([group[0] for group in references])
        self._sacrebleu_metrics: dict[str, Any] = {
            "bleu": BLEU(tokenize=self._tokenizer_name, force=True),
            "chrf": CHRF(),
        }
        reference_streams = list(zip_longest(*references))
        # sacreBLEU has no public access to sentence statistics. Its own significance tests call this too.
        statistics = {
            name: metric._extract_corpus_statistics(hypotheses, reference_streams)
            for name, metric in self._sacrebleu_metrics.items()
        }
        statistics |= _compute_ratio_statistics(hypotheses, references, self._tokenizer_name)
        self._statistics = {name: np.array(rows, np.float64) for name, rows in statistics.items()}

    def select_sentences(self, indices: Sequence[int]) -> Self:
        """Return the statistics of a subset, which keeps the tokenizer of the whole test set."""
        subset = copy(self)
        subset.hypotheses = [self.hypotheses[index] for index in indices]
        subset.references = [self.references[index] for index in indices]
        subset._statistics = {name: rows[indices] for name, rows in self._statistics.items()}
        return subset

    def compute_weighted_scores(self, weights: Float64Array) -> dict[str, Float64Array]:
        """Return each metric for each row of `weights`, which gives how many times each sentence counts."""
        return {name: self._score_totals(name, weights @ rows) for name, rows in self._statistics.items()}

    def compute_scores(self) -> CorpusScores:
        scores = self.compute_weighted_scores(np.ones((1, len(self.hypotheses))))
        return CorpusScores(
            **{name: float(score) for name, [score] in scores.items()},
            signature=str(self._sacrebleu_metrics["bleu"].get_signature()),
            chrf_signature=str(self._sacrebleu_metrics["chrf"].get_signature()),
            units="words" if self._tokenizer_name == WORD_TOKENIZER else "characters",
        )

    @property
    def sentence_chrf(self) -> list[float]:
        return [float(score) for score in self._score_totals("chrf", self._statistics["chrf"])]

    def _score_totals(self, metric_name: str, totals: Float64Array) -> Float64Array:
        """Compute a metric from each row of summed statistics."""
        if metric := self._sacrebleu_metrics.get(metric_name):
            return np.minimum(100, [metric._compute_score_from_stats(row).score for row in totals.tolist()])
        return 100 * totals[:, 0] / np.maximum(totals[:, 1], 1)


def compute_corpus_scores(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> CorpusScores:
    return SentenceStatistics(hypotheses, references).compute_scores()


def compute_bleu_statistics(hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> Float64Array:
    """Return each hypothesis's n-gram matches, n-gram totals and reference length, for tuning."""
    bleu = BLEU(tokenize=choose_bleu_tokenizer([group[0] for group in references]), force=True)
    rows = np.array(bleu._extract_corpus_statistics(hypotheses, list(zip_longest(*references))), np.float64)
    return np.roll(rows[:, 1:], -1, axis=1)  # sacreBLEU's rows start with the two lengths


def choose_bleu_tokenizer(texts: Sequence[str]) -> str:
    """Return the name of sacreBLEU's tokenizer for the script of `texts`.

    The script decides, because a language code can be missing or wrong.
    """
    sample = "\n".join(sample_evenly(texts, _SCRIPT_SAMPLE_SIZE))
    unspaced_count = len(regex.findall(f"[{UNSPACED_CHARS}]", sample))
    if unspaced_count <= 0.2 * len(_WORD.findall(sample)):
        return WORD_TOKENIZER
    if len(regex.findall(r"[\p{Hiragana}\p{Katakana}]", sample)) > 0.05 * unspaced_count:
        return "ja-mecab"
    return "zh" if len(regex.findall(r"\p{Han}", sample)) > unspaced_count / 2 else "char"


def get_unit_splitter(tokenizer_name: str) -> Callable[[str], list[str]]:
    """Return the function that splits a text into words, or into characters for an unspaced script.

    Punctuation stays on its word. As a token, the final period would inflate the accuracy at the end.
    """
    return str.split if tokenizer_name == WORD_TOKENIZER else _CHARACTER.findall


def compute_positional_accuracy(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], max_positions: int
) -> list[list[float]]:
    """Return the accuracy at each position counted from the start, and at each counted from the end.

    Each list has `max_positions` values, or fewer if no reference is that long.
    """
    split_units = get_unit_splitter(choose_bleu_tokenizer([group[0] for group in references]))
    pairs = [
        (split_units(hypothesis), list(map(split_units, group)))
        for hypothesis, group in zip(hypotheses, references, strict=True)
    ]

    def compute_accuracy(step: int, position: int) -> float:
        counts = [
            _count_matches(hypothesis, group, lambda tokens: tokens[::step][position : position + 1])
            for hypothesis, group in pairs
        ]
        return 100 * sum(matches for matches, _ in counts) / max(1, sum(total for _, total in counts))

    position_count = min(max_positions, max(len(reference) for _, group in pairs for reference in group))
    return [[compute_accuracy(step, position) for position in range(position_count)] for step in (1, -1)]


def _compute_ratio_statistics(
    hypotheses: Sequence[str], references: Sequence[Sequence[str]], tokenizer_name: str
) -> dict[str, list[RatioTerms]]:
    """Return the sentence statistics of the metrics that are a ratio of two sums."""
    pairs = list(zip(hypotheses, references, strict=True))

    def tokenize_for_rouge(text: str) -> list[str]:
        words: list[str] = _WORD.findall(text.casefold()) if tokenizer_name == WORD_TOKENIZER else []
        # A text of punctuation alone has no words, but can still be correct.
        return words or _CHARACTER.findall(text.casefold())

    def compute_best_rouge_l(hypothesis: str, group: Sequence[str]) -> float:
        tokens = tokenize_for_rouge(hypothesis)
        return max(_compute_rouge_l(tokens, tokenize_for_rouge(reference)) for reference in group)

    statistics: dict[str, list[RatioTerms]] = {
        "rouge_l": [(compute_best_rouge_l(hypothesis, group), 1) for hypothesis, group in pairs],
        "exact": [(1 if hypothesis in group else 0, 1) for hypothesis, group in pairs],
    }
    split_units = get_unit_splitter(tokenizer_name)
    for name, select_window in _WINDOW_SELECTORS.items():
        statistics[name] = [
            _count_matches(split_units(hypothesis), map(split_units, group), select_window)
            for hypothesis, group in pairs
        ]
    return statistics


def _compute_rouge_l(hypothesis: list[str], reference: list[str]) -> float:
    """Return the F1 of the longest common subsequence."""
    return 2 * LCSseq.similarity(hypothesis, reference) / max(1, len(hypothesis) + len(reference))


def _count_matches(
    hypothesis: list[str], references: Iterable[list[str]], select_window: WindowSelector
) -> RatioTerms:
    """Return the number of matching positions and the window length, for the best reference."""
    hypothesis_window = select_window(hypothesis)
    counts = [
        (sum(map(str.__eq__, hypothesis_window, window)), len(window))
        for window in map(select_window, references)
    ]
    return max(counts, key=lambda count: (count[0] / max(1, count[1]), count[1]))
