"""Translating the clauses on either side of a dash separately, because a small model merges or drops them."""

import re
from collections.abc import Sequence
from itertools import pairwise, takewhile

from boustro.protection.names import is_common_word
from boustro.protection.segmentation import SourceSentence

_CLAUSE_DASH = re.compile(" [-–—] ")
_MIN_CLAUSE_WORD_COUNT = 3


def has_clause_dash(text: str) -> bool:
    return bool(_CLAUSE_DASH.search(text))


def split_at_dash(text: str, sentence: SourceSentence) -> list[SourceSentence]:
    """Split `sentence` at its only dash, if that is between two clauses."""
    start, end, spans = sentence
    dashes = list(_CLAUSE_DASH.finditer(text, start, end))
    if len(dashes) != 1:  # two enclose a parenthesis
        return [sentence]
    left_end, right_start = dashes[0].span()
    left, right = text[start:left_end], text[right_start:end]
    left_spans = [span for span in spans if span.end <= left_end]
    right_spans = [span for span in spans if span.start >= right_start]
    if (
        min(len(left.split()), len(right.split())) < _MIN_CLAUSE_WORD_COUNT
        or not (left[-1].isalpha() and right[0].isalpha())  # as in a range or a subtraction
        or len(left_spans) + len(right_spans) < len(spans)
        or any((span.partner_start or 0) >= right_start for span in left_spans)
    ):
        return [sentence]
    return [SourceSentence(start, left_end, left_spans), SourceSentence(right_start, end, right_spans)]


def restore_clauses(
    text: str, sources: Sequence[SourceSentence], outputs: Sequence[str], target_lang: str | None
) -> list[str]:
    """Return `outputs` without the period before a dash and the capital after it that the model added."""
    restored = list(outputs)
    for index, (left, right) in enumerate(pairwise(sources)):
        if _CLAUSE_DASH.fullmatch(text, left.end, right.start) and text[left.end - 1].isalpha():
            restored[index] = restored[index].rstrip(".。")
            output = restored[index + 1]
            word = "".join(takewhile(str.isalpha, output))
            if (
                text[right.start].islower()
                and word.istitle()
                and word != "I"
                and is_common_word(word, target_lang)
            ):
                restored[index + 1] = word.lower() + output[len(word) :]
    return restored
