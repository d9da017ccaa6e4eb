"""Keeping unpaired codes on their side of a pair that restricts its content, such as a content control."""

from collections.abc import Collection, Iterator

from boustro.formats.segment import Segment, find_markers
from boustro.text.edits import TextEdit, apply_edits


def restore_sealed_pairs(segment: Segment, translation: str, sealed_indices: Collection[int]) -> str:
    """Undo each move of a standalone code or placeholder into or out of a pair of `sealed_indices`.

    A code that entered a pair moves behind it, and one that left a pair moves to its end.
    """
    source_scopes = {
        index: scope for _, index, scope in _iterate_scopes(segment, segment.text, sealed_indices)
    }
    markers = list(_iterate_scopes(segment, translation, sealed_indices))
    closing_offsets = {segment.codes[index].partner_index: offset for offset, index, _ in markers}
    edits = []
    for offset, index, scope in markers:
        expected_scope = source_scopes[index]
        if scope == expected_scope or segment.codes[index].kind not in ("standalone", "placeholder"):
            continue
        start = offset - translation.endswith(" ", 0, offset)  # the code takes its space along
        edits.append(TextEdit(start, offset + 1, ""))
        if scope[: len(expected_scope)] == expected_scope:
            insertion_offset = closing_offsets[scope[len(expected_scope)]] + 1
        else:
            insertion_offset = closing_offsets[expected_scope[-1]]
        edits.append(TextEdit(insertion_offset, insertion_offset, translation[start : offset + 1]))
    return apply_edits(translation, edits).strip()


def _iterate_scopes(
    segment: Segment, coded_text: str, sealed_indices: Collection[int]
) -> Iterator[tuple[int, int, tuple[int, ...]]]:
    """Yield the offset and the index of each code, and the sealed pairs around it, outermost first."""
    scope: tuple[int, ...] = ()
    for offset, index in find_markers(coded_text):
        if segment.codes[index].partner_index in sealed_indices:
            scope = scope[:-1]
        yield offset, index, scope
        if index in sealed_indices:
            scope += (index,)
