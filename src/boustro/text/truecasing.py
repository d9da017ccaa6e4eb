"""Truecasing: a model sees each word in its most frequent case, and its output is recased from the source."""

import re
from collections import Counter
from collections.abc import Callable, Sequence

from boustro.text.words import Word, has_alphanumeric

type WordFrequency = Callable[[Word], float]

# These values are saved in boustro.json.
CASES = UPPERCASE, CAPITALIZED, LOWERCASE, CASELESS = "upper", "capital", "lower", "caseless"

_MIN_UPPERCASE_LETTERS = 4  # for a text to count as all caps; fewer may be an abbreviation
_PRIOR_FRACTION = 0.1  # the pseudo-count for keeping the source's case, as a fraction of the pairs
_WORD = re.compile(r"[^\W_]\S*")


def detect_case(text: str) -> str:
    """Return `UPPERCASE` for text in all caps, and otherwise the case of its first letter or digit."""
    if text.isupper() and sum(map(str.isupper, text)) >= _MIN_UPPERCASE_LETTERS:
        return UPPERCASE
    first_character = next(filter(str.isalnum, text), "")
    if first_character.istitle():
        return CAPITALIZED
    return LOWERCASE if first_character.islower() else CASELESS


def apply_case(pieces: Sequence[str], case: str) -> list[str]:
    """Recase the consecutive `pieces` of one text.

    Nothing is lowercased. URLs and email addresses are unchanged, and a word like iPhone is not capitalized.
    """
    if case == UPPERCASE:
        return [piece if _is_address(piece) else piece.upper() for piece in pieces]
    recased = list(pieces)
    if case != CAPITALIZED:
        return recased
    for index, piece in enumerate(pieces):
        if match := _WORD.search(piece):
            word = match[0]
            if not (_is_address(word) or word[1:2].isupper()):
                recased[index] = piece[: match.start()] + word[0].title() + piece[match.start() + 1 :]
            break
    return recased


def _is_address(word: str) -> bool:
    return "://" in word or "www." in word or "@" in word


def learn_case_mapping(pairs: Sequence[tuple[str, str]]) -> dict[str, str]:
    """Map each case of a source to the most frequent case of its target."""
    pseudo_count = int(_PRIOR_FRACTION * len(pairs))
    target_counts = {
        case: Counter({CAPITALIZED if case == CASELESS else case: pseudo_count}) for case in CASES
    }
    for source, target in pairs:
        target_counts[detect_case(source)][detect_case(target)] += 1
    return {case: counts.most_common(1)[0][0] for case, counts in target_counts.items()}


def truecase_first_words(sentences: Sequence[list[Word]], get_frequency: WordFrequency | None = None) -> None:
    """Lowercase the initial of each sentence's first word, in place, if that form is more frequent.

    By default, `get_frequency` counts a form's occurrences in `sentences` other than as the first word.
    """
    first_indices = [
        next((index for index, word in enumerate(words) if has_alphanumeric(word.text)), len(words))
        for words in sentences
    ]
    if get_frequency is None:
        non_initial_counts = Counter(
            word.text
            for words, first_index in zip(sentences, first_indices, strict=True)
            for word in words[first_index + 1 :]
        )
        get_frequency = lambda word: non_initial_counts[word.text]  # noqa: E731
    for words, first_index in zip(sentences, first_indices, strict=True):
        if first_index < len(words):
            word = words[first_index]
            lowercased = word._replace(text=word.text[0].lower() + word.text[1:])
            words[first_index] = max(word, lowercased, key=get_frequency)
