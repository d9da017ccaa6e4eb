"""The JSON form of translations and search traces.

The field names and their order are a public format. They are declared apart from the runtime classes so
that renaming an attribute cannot change it. The `serialize_*` functions return values for `json.dumps`.
"""

from __future__ import annotations

from collections.abc import Sequence
from math import floor
from typing import TYPE_CHECKING, Any

import msgspec

from boustro.memory.match import MemoryMatch
from boustro.translation.results import Candidate, describe_flags

if TYPE_CHECKING:
    from boustro.translation.trace import DecodedTrace

_SCORE_DECIMALS = 6
_CONFIDENCE_DECIMALS = 4


class AttributionJson(msgspec.Struct):
    """A part of an output and the source text that produced it."""

    text: str
    source: str
    reason: str
    confidence: float | None


class MemoryMatchJson(msgspec.Struct):
    """The most similar pair of the translation memory. `similarity` is from 0 to 100."""

    source: str
    target: str
    similarity: float


class CandidateJson(msgspec.Struct, omit_defaults=True):
    """One output. `notes` has a message for each flag. The keys that follow `flags` are absent if empty."""

    text: str
    score: float
    direction: str
    confidence: float
    review: bool
    flags: list[str]
    omitted_words: list[str] = []
    notes: list[str] = []
    explanation: list[AttributionJson] = []
    memory_match: MemoryMatchJson | None = None
    from_memory: bool = False


class TranslationJson(msgspec.Struct, omit_defaults=True):
    """A source and its best output. `candidates` is present only if several outputs were requested."""

    source: str
    text: str
    score: float
    direction: str
    confidence: float
    review: bool
    flags: list[str]
    omitted_words: list[str] = []
    notes: list[str] = []
    explanation: list[AttributionJson] = []
    memory_match: MemoryMatchJson | None = None
    from_memory: bool = False
    candidates: list[CandidateJson] = []


class TracedHypothesisJson(msgspec.Struct):
    """A hypothesis at one step. The text between `head` and `tail` has not been generated yet."""

    direction: str
    head: str
    tail: str
    log_prob: float
    finished: bool


class RankedOutputJson(msgspec.Struct):
    """A finished hypothesis with its final score."""

    text: str
    direction: str
    score: float


class TraceJson(msgspec.Struct):
    """The hypotheses at each step of the search for `source`, and the final ranking."""

    source: str
    text: str
    steps: list[list[TracedHypothesisJson]]
    ranking: list[RankedOutputJson]


def serialize_translation(source: str, candidates: Sequence[Candidate], nbest: int) -> dict[str, Any]:
    """Return the `TranslationJson` object for `source`. `nbest` is the number of outputs requested."""
    row = TranslationJson(source=source, **msgspec.structs.asdict(_convert_candidate(candidates[0])))
    if nbest > 1:
        row.candidates = [_convert_candidate(candidate) for candidate in candidates]
    result: dict[str, Any] = msgspec.to_builtins(row)
    return result


def serialize_trace(trace: DecodedTrace) -> dict[str, Any]:
    """Return the `TraceJson` object for `trace`."""
    steps = [
        [
            TracedHypothesisJson(
                direction=hypothesis.direction,
                head=hypothesis.head,
                tail=hypothesis.tail,
                log_prob=float(hypothesis.log_prob),
                finished=hypothesis.finished,
            )
            for hypothesis in step
        ]
        for step in trace.steps
    ]
    ranking = [
        RankedOutputJson(text=output.text, direction=output.direction, score=float(output.score))
        for output in trace.ranking
    ]
    result: dict[str, Any] = msgspec.to_builtins(
        TraceJson(source=trace.source, text=trace.text, steps=steps, ranking=ranking)
    )
    return result


def _convert_match(match: MemoryMatch) -> MemoryMatchJson:
    similarity = floor(match.similarity * 10) / 10  # rounding could make a fuzzy match 100
    return MemoryMatchJson(match.source, match.target, similarity)


def _convert_candidate(candidate: Candidate) -> CandidateJson:
    # msgspec rejects NumPy scalars, hence float().
    return CandidateJson(
        text=candidate.text,
        score=float(round(candidate.score, _SCORE_DECIMALS)),
        direction=candidate.direction,
        confidence=float(round(candidate.confidence, _CONFIDENCE_DECIMALS)),
        review=candidate.review,
        flags=list(candidate.flags),
        omitted_words=list(candidate.omitted_words),
        notes=describe_flags(candidate),
        explanation=[
            AttributionJson(
                text=item.text, source=item.source, reason=item.reason, confidence=item.confidence
            )
            for item in candidate.explanation
        ],
        memory_match=_convert_match(candidate.memory_match) if candidate.memory_match else None,
        from_memory=candidate.from_memory,
    )
