"""Unknown-token replacement: copying out-of-vocabulary text from a source to its output."""

from collections.abc import Callable, Sequence

from boustro.tokenization.base import REPLACEMENT_CHARACTER

_BOUNDARY = -1  # the neighbor of a sequence's first or last token


def replace_unknown_tokens(
    source: Sequence[int],
    unk_texts: Sequence[str],
    output: Sequence[int],
    unk_id: int,
    is_word_continuation: Callable[[int], bool],
) -> list[str]:
    """Return the text for each unknown token of `output`, given the `unk_texts` of those in `source`.

    Each takes the source's unknown token with the most neighbors in common. If no neighbor matches and both
    sides have equally many, they are paired in order. An unknown token that is followed by a word
    continuation needs the same continuation in the source. Without a match, the text is U+FFFD.
    """
    source_contexts = _find_unk_contexts(source, unk_id)
    output_contexts = _find_unk_contexts(output, unk_id)
    if not source_contexts:
        return [REPLACEMENT_CHARACTER] * len(output_contexts)
    can_pair_in_order = len(source_contexts) == len(output_contexts)
    used_indices: set[int] = set()
    replacements = []
    for before, after in output_contexts:
        match_counts = [sum((before == left, after == right)) for left, right in source_contexts]
        best = max(range(len(source_contexts)), key=lambda i: (match_counts[i], i not in used_indices))
        is_different_word = after not in (_BOUNDARY, source_contexts[best][1]) and is_word_continuation(after)
        if (match_counts[best] or can_pair_in_order) and not is_different_word:
            used_indices.add(best)
            replacements.append(unk_texts[best])
        else:
            replacements.append(REPLACEMENT_CHARACTER)
    return replacements


def _find_unk_contexts(tokens: Sequence[int], unk_id: int) -> list[tuple[int, int]]:
    """Return the left and right neighbor of each unknown token."""
    padded = [_BOUNDARY, *tokens, _BOUNDARY]
    return [(padded[index], padded[index + 2]) for index, token in enumerate(tokens) if token == unk_id]
