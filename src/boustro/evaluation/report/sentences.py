"""Selecting the example sentences of a report, and marking their differences from a reference."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import regex
from rapidfuzz.distance import Indel
from sacrebleu.metrics.chrf import CHRF

from boustro.evaluation.metrics import SentenceStatistics
from boustro.text.scripts import UNSPACED_CHARS

_EXAMPLE_COUNT = 5
_TOKEN_OR_SPACE = regex.compile(rf"\s+|(?:(?![{UNSPACED_CHARS}])[\p{{L}}\p{{M}}\p{{N}}])+|\X")


class ScoredOutput(NamedTuple):
    chrf: float
    output: str
    reference: str  # the one with the highest chrF


def score_outputs(statistics: SentenceStatistics) -> list[ScoredOutput]:
    metric = CHRF()

    def find_closest_reference(output: str, references: Sequence[str]) -> str:
        if len(references) == 1:
            return references[0]
        return max(references, key=lambda reference: metric.sentence_score(output, [reference]).score)

    return [
        ScoredOutput(chrf, output, find_closest_reference(output, references))
        for chrf, output, references in zip(
            statistics.sentence_chrf, statistics.hypotheses, statistics.references, strict=True
        )
    ]


def find_best_and_worst(outputs: Sequence[ScoredOutput]) -> tuple[list[int], list[int]]:
    """Return the indices of the best and of the worst outputs. Of equal scores, a longer one ranks higher."""
    ranked = sorted(
        range(len(outputs)), key=lambda index: (outputs[index].chrf, len(outputs[index].reference))
    )
    count = min(_EXAMPLE_COUNT, len(ranked) // 2)
    return ranked[::-1][: max(1, count)], ranked[:count]


def find_largest_disagreements(outputs_by_model: Sequence[Sequence[ScoredOutput]]) -> list[int]:
    """Return the indices of the sources on which the models' chrF differs most."""
    ranges = np.ptp([[output.chrf for output in outputs] for outputs in outputs_by_model], axis=0)
    return [index for index in np.argsort(-ranges, kind="stable")[:_EXAMPLE_COUNT].tolist() if ranges[index]]


def mark_differences(text: str, other_text: str) -> list[tuple[str, bool]]:
    """Split `text` into (fragment, differs).

    A fragment differs if its words are outside the longest common subsequence with `other_text`.
    """
    pieces: list[str] = _TOKEN_OR_SPACE.findall(text)
    token_indices = [index for index, piece in enumerate(pieces) if piece.strip()]
    other_tokens = [piece for piece in _TOKEN_OR_SPACE.findall(other_text) if piece.strip()]
    fragments = []
    position = 0
    for opcode in Indel.opcodes([pieces[index] for index in token_indices], other_tokens):
        if opcode.tag != "equal" and opcode.src_end > opcode.src_start:
            start = token_indices[opcode.src_start]
            end = token_indices[opcode.src_end - 1] + 1
            fragments += [("".join(pieces[position:start]), False), ("".join(pieces[start:end]), True)]
            position = end
    fragments.append(("".join(pieces[position:]), False))
    return [(fragment, differs) for fragment, differs in fragments if fragment]
