"""Masking the same spans on both sides of a pair, for training data and for translation memory matches."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from boustro.protection.spans import ProtectedSpan
from boustro.text.edits import TextEdit, apply_edits


def pair_by_key[A, B](
    items: Iterable[tuple[Hashable, A]], others: Iterable[tuple[Hashable, B]]
) -> list[tuple[A, B]]:
    """Pair each of `items` with the first unpaired one of `others` that has its key, if there is one."""
    others_by_key: dict[Hashable, deque[B]] = defaultdict(deque)
    for key, other in others:
        others_by_key[key].append(other)
    return [(item, others_by_key[key].popleft()) for key, item in items if others_by_key[key]]


def mask_text(text: str, edits: Iterable[TextEdit], spans: Iterable[ProtectedSpan]) -> str:
    """Apply `edits`, and remove the paired tags among `spans`. A text never becomes blank."""
    tag_edits = [TextEdit(span.start, span.end, "") for span in spans if span.is_paired_tag]
    return apply_edits(text, [*edits, *tag_edits]).strip() or text
