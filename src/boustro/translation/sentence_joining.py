"""Joining the candidates for the parts of a text into candidates for the text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import pairwise
from statistics import fmean
from typing import Any

from boustro.text.sentences import get_sentence_separator
from boustro.translation.results import Candidate, remove_duplicates

# Returns the text between chunk `index` and the next, given (index, its output, the next output).
type SeparatorFunction = Callable[[int, str, str], str]


def concatenate_texts(texts: Sequence[str], get_separator: SeparatorFunction | None = None) -> str:
    """Join consecutive outputs. By default, their script decides whether a space separates them."""
    parts = [texts[0]]
    for index, (before, after) in enumerate(pairwise(texts)):
        separator = (
            get_separator(index, before, after) if get_separator else get_sentence_separator(before, after)
        )
        parts += separator, after
    return "".join(parts)


def join_candidates(
    candidates_by_chunk: list[list[Candidate]],
    n: int,
    is_ranked: bool = True,
    join_texts: Callable[[list[str]], str] = concatenate_texts,
) -> list[Candidate]:
    """Combine the candidates for a text's chunks into up to `n` distinct candidates for the text.

    If not `is_ranked`, the candidates are samples, and the i-th samples of all chunks are combined.
    """
    if len(candidates_by_chunk) == 1:
        return [
            _replace_text(candidate, join_texts([candidate.text])) for candidate in candidates_by_chunk[0]
        ]
    if is_ranked:
        combinations = _find_best_combinations(candidates_by_chunk, n)
    else:
        combinations = [
            [candidates[index % len(candidates)] for candidates in candidates_by_chunk] for index in range(n)
        ]
    return remove_duplicates(_concatenate_candidates(combination, join_texts) for combination in combinations)


def _replace_text(candidate: Candidate, text: str) -> Candidate:
    return candidate if text == candidate.text else replace(candidate, text=text)


def _find_best_combinations(candidates_by_chunk: list[list[Candidate]], n: int) -> list[list[Candidate]]:
    """Return the `n` choices of one candidate per chunk that have the highest total score."""
    # A path is a linked list: (total score, the last chunk's candidate, the path for the earlier chunks).
    paths: list[tuple[float, Any, Any]] = [(0.0, None, None)]
    for candidates in candidates_by_chunk:
        extended = [
            (path[0] + candidate.score, candidate, path) for path in paths for candidate in candidates
        ]
        paths = sorted(extended, key=lambda path: -path[0])[:n]
    combinations = []
    for _, candidate, previous_path in paths:
        combination = []
        while candidate is not None:
            combination.append(candidate)
            _, candidate, previous_path = previous_path
        combinations.append(combination[::-1])
    return combinations


def _concatenate_candidates(candidates: list[Candidate], join_texts: Callable[[list[str]], str]) -> Candidate:
    """Concatenate consecutive outputs. Score, confidence and features are means, and `log_prob` a sum."""
    feature_maps = [candidate.features for candidate in candidates if candidate.features]
    mean_features = {
        name: tuple(
            sum(values) / len(candidates)
            for values in zip(*(features[name] for features in feature_maps), strict=True)
        )
        for name in (feature_maps[0] if feature_maps else ())
    }
    return Candidate(
        join_texts([candidate.text for candidate in candidates]),
        score=fmean(candidate.score for candidate in candidates),
        direction=candidates[0].direction,
        log_prob=sum(candidate.log_prob for candidate in candidates),
        flags=tuple(sorted({flag for candidate in candidates for flag in candidate.flags})),
        confidence=fmean(
            [candidate.confidence for candidate in candidates],
            weights=[len(candidate.text) + 1 for candidate in candidates],
        ),
        explanation=tuple(item for candidate in candidates for item in candidate.explanation),
        features=mean_features,
        omitted_words=tuple(dict.fromkeys(word for item in candidates for word in item.omitted_words)),
        unknown_words=tuple(dict.fromkeys(word for item in candidates for word in item.unknown_words)),
        from_memory=all(candidate.from_memory for candidate in candidates),
    )
