"""Selecting the pairs of the model's and the caller's translation memory that apply to a task."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from boustro.memory.match import MIN_SIMILARITY, MemoryMatch
from boustro.memory.store import TranslationMemory


class MemoryView(NamedTuple):
    """The pairs of `memory` whose sources start with `source_prefix`."""

    memory: TranslationMemory
    source_prefix: str = ""

    def find_matches(self, texts: Sequence[str], count: int, thread_count: int) -> list[list[MemoryMatch]]:
        """Return up to `count` matches for each of `texts`, without `source_prefix`."""
        prefix = self.source_prefix
        results = self.memory.find_matches(
            [prefix + text for text in texts], count, thread_count=thread_count
        )
        return list(map(self._remove_prefix, texts, results)) if prefix else results

    def _remove_prefix(self, text: str, matches: list[MemoryMatch]) -> list[MemoryMatch]:
        from boustro.memory.tokens import compute_similarity  # imports Numba

        return [
            replace(match, source=source, similarity=similarity)
            for match in matches
            if (source := match.source.removeprefix(self.source_prefix)) != match.source
            and (similarity := compute_similarity(text, source)) >= MIN_SIMILARITY
        ]


def select_views(
    own: TranslationMemory | None, added: TranslationMemory | None, prefix: str, trained_prefix: str
) -> list[MemoryView]:
    """Return the views to search for the task `prefix`, of which the earlier wins a conflict.

    The caller's `added` pairs always apply. For another task than `trained_prefix`, the model's `own` pairs
    apply only if their sources start with `prefix`.
    """
    combined = reduce(TranslationMemory.combine, filter(None, (own, added)), TranslationMemory())
    if prefix == trained_prefix:
        return [MemoryView(combined)] if combined else []
    views = [MemoryView(added)] if added else []
    return [*views, MemoryView(combined, f"{prefix} ")] if combined and prefix else views
