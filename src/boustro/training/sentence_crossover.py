"""Sentence crossover: synthetic sources made of the start of one sentence and the end of another."""

import random
from collections import defaultdict
from collections.abc import Sequence


def generate_crossover_sources(sources: Sequence[str], rng: random.Random) -> list[str]:
    """Return up to `len(sources)` distinct new sentences.

    Two sentences are joined at a word that they share, so that most results are fluent. Text without spaces
    yields none.
    """
    occurrences_by_word = defaultdict(list)
    for source in sources:
        words = source.split(" ")
        for index in range(1, len(words) - 1):
            occurrences_by_word[words[index]].append((words, index))
    crossover_points = [
        occurrence
        for occurrences in occurrences_by_word.values()
        if len(occurrences) > 1
        for occurrence in occurrences
    ]
    if not crossover_points:
        return []
    sentences = []
    for head_words, head_end in rng.choices(crossover_points, k=len(sources)):
        tail_words, tail_start = rng.choice(occurrences_by_word[head_words[head_end]])
        sentences.append(" ".join(head_words[:head_end] + tail_words[tail_start:]))
    existing_sources = set(sources)
    return [sentence for sentence in dict.fromkeys(sentences) if sentence not in existing_sources]
