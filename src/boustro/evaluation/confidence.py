"""How well a model's confidence predicts the quality of its outputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import StatisticsError, correlation, fmean

from boustro.translation.results import Candidate


@dataclass(frozen=True)
class ConfidenceAnalysis:
    """Confidence compared with sentence-level chrF. A value is `None` if the outputs do not define it.

    - `correlation`: Spearman's rank correlation between confidence and chrF.
    - `reviewed`: the number of outputs that are marked for review.
    - `reviewed_chrf`, `other_chrf`: the mean chrF of those outputs, and of the others.
    """

    correlation: float | None
    reviewed: int
    reviewed_chrf: float | None
    other_chrf: float | None


def analyze_confidence(outputs: Sequence[Candidate], chrf_scores: Sequence[float]) -> ConfidenceAnalysis:
    """Analyze the model's own outputs. One from the translation memory shows nothing about its confidence."""
    chrf_scores = [
        score for output, score in zip(outputs, chrf_scores, strict=True) if not output.from_memory
    ]
    outputs = [output for output in outputs if not output.from_memory]
    try:
        spearman = correlation([output.confidence for output in outputs], chrf_scores, method="ranked")
    except StatisticsError:  # fewer than two outputs, or constant values
        spearman = None
    reviewed_scores = [score for output, score in zip(outputs, chrf_scores, strict=True) if output.review]
    other_scores = [score for output, score in zip(outputs, chrf_scores, strict=True) if not output.review]
    return ConfidenceAnalysis(
        correlation=spearman,
        reviewed=len(reviewed_scores),
        reviewed_chrf=fmean(reviewed_scores) if reviewed_scores else None,
        other_chrf=fmean(other_scores) if other_scores else None,
    )
