"""The JSON form of an evaluation, which `boustro evaluate` prints and a model directory records.

The field names and their order are a public format. They are declared apart from the runtime classes so
that renaming an attribute cannot change it.
"""

from typing import Any

import msgspec

from boustro.evaluation.confidence import ConfidenceAnalysis
from boustro.evaluation.evaluate import Evaluation, HypothesesEvaluation, SubsetScores
from boustro.evaluation.label_leakage import LabelLeakage


class ConfidenceJson(msgspec.Struct):
    """How well confidence predicts sentence-level chrF."""

    correlation: float | None
    reviewed: int
    reviewed_chrf: float | None
    other_chrf: float | None


class LeakageJson(msgspec.Struct):
    """The loss per token in each quarter of a synchronous stream."""

    true_partner: list[float | None]
    generated_partner: list[float | None]


class ScoresJson(msgspec.Struct):
    """The metrics on a test set, or on a part of it."""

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
    sentences: int


class EvaluationJson(ScoresJson):
    """The results of one system on one test set. What needs a model is null for another system's output."""

    flagged: int | None = None
    sentences_per_second: float | None = None
    low_confidence: float | None = None
    confidence: ConfidenceJson | None = None
    leak: LeakageJson | None = None
    exact_matches: float | None = None
    without_exact_matches: ScoresJson | None = None


def serialize_evaluation(evaluation: Evaluation | HypothesesEvaluation) -> dict[str, Any]:
    """Return the `EvaluationJson` object for `evaluation`, as a value for `json.dumps`."""
    row = EvaluationJson(**msgspec.structs.asdict(_convert_scores(evaluation)))
    if subset := evaluation.without_exact_matches:
        row.without_exact_matches = _convert_scores(subset)
    if isinstance(evaluation, Evaluation):
        row.flagged = evaluation.flagged
        row.sentences_per_second = evaluation.sentences_per_second
        row.low_confidence = float(evaluation.low_confidence)
        row.confidence = _convert_confidence(evaluation.confidence) if evaluation.confidence else None
        row.leak = _convert_leakage(evaluation.leak) if evaluation.leak else None
        row.exact_matches = evaluation.exact_matches
    result: dict[str, Any] = msgspec.to_builtins(row)
    return result


def _convert_scores(scores: Evaluation | SubsetScores) -> ScoresJson:
    return ScoresJson(
        bleu=scores.bleu,
        chrf=scores.chrf,
        rouge_l=scores.rouge_l,
        exact=scores.exact,
        first4=scores.first4,
        middle4=scores.middle4,
        last4=scores.last4,
        signature=scores.signature,
        chrf_signature=scores.chrf_signature,
        units=scores.units,
        sentences=scores.sentences,
    )


def _convert_confidence(analysis: ConfidenceAnalysis) -> ConfidenceJson:
    return ConfidenceJson(
        correlation=analysis.correlation,
        reviewed=analysis.reviewed,
        reviewed_chrf=analysis.reviewed_chrf,
        other_chrf=analysis.other_chrf,
    )


def _convert_leakage(leakage: LabelLeakage) -> LeakageJson:
    return LeakageJson(true_partner=leakage.true_partner, generated_partner=leakage.generated_partner)
