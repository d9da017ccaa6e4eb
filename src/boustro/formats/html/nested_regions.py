"""The regions of HTML and Markdown, where a code can contain text of its own, such as an `alt` attribute."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from boustro.formats.extraction import Extraction, FragmentRenderer, TextFile, UnitTranslations
from boustro.formats.text_unit import Fragment, InlineCode, TextUnit
from boustro.text.edits import TextEdit, apply_edits


class MarkupRegion(NamedTuple):
    """A character range, which `render` replaces given the fragments of all `units`.

    A region without units is always replaced.
    """

    units: Sequence[TextUnit]
    start: int
    end: int
    render: FragmentRenderer

    @classmethod
    def from_replacement(cls, start: int, end: int, text: str) -> "MarkupRegion":
        return cls((), start, end, lambda _: text)

    def shift(self, offset: int) -> "MarkupRegion":
        return self._replace(start=self.start + offset, end=self.end + offset)


@dataclass(frozen=True, slots=True, eq=False)
class CompositeCode(InlineCode):
    """A code whose markup has `regions` to translate. Their offsets refer to the markup."""

    regions: Sequence[MarkupRegion] = ()


@dataclass(frozen=True)
class MarkupExtraction(Extraction):
    file: TextFile
    regions: Sequence[MarkupRegion]

    def build_edits(self, translations: UnitTranslations) -> list[TextEdit]:
        fragments_by_unit_id = dict(self.select_changed(map(id, self.units), translations))
        return list(_build_edits(self.regions, fragments_by_unit_id))


def iterate_units(regions: Iterable[MarkupRegion]) -> Iterator[TextUnit]:
    """Yield each unit, followed by the units inside its codes."""
    for region in regions:
        for unit in region.units:
            yield unit
            for fragment in unit.fragments:
                if isinstance(fragment, CompositeCode):
                    yield from iterate_units(fragment.regions)


def _build_edits(
    regions: Iterable[MarkupRegion], fragments_by_unit_id: Mapping[int, Sequence[Fragment]]
) -> Iterator[TextEdit]:
    for region in regions:
        fragments = [
            _translate_code(fragment, fragments_by_unit_id)
            for unit in region.units
            for fragment in fragments_by_unit_id.get(id(unit), unit.fragments)
        ]
        if not region.units or fragments != [item for unit in region.units for item in unit.fragments]:
            yield TextEdit(region.start, region.end, region.render(fragments))


def _translate_code(fragment: Fragment, fragments_by_unit_id: Mapping[int, Sequence[Fragment]]) -> Fragment:
    if isinstance(fragment, CompositeCode) and (
        edits := list(_build_edits(fragment.regions, fragments_by_unit_id))
    ):
        return replace(fragment, markup=apply_edits(fragment.markup, edits), regions=())
    return fragment
