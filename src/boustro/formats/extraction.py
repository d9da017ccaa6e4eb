"""The interface of a translatable format, and the parts that text-based formats share.

The module of a translatable format has two functions:

- `extract_segments(source)` parses a `DocumentSource`, and returns a subclass of `Extraction`.
- `merge_translations(extraction, translations)` returns the content of the translated file. It does not
  read the file again, and it may modify `extraction`.

The translated file is validated by passing it to `extract_segments` too, as `DocumentSource.content`.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, NamedTuple, Self

from boustro.formats.io.text_files import BOM, read_bytes
from boustro.formats.registry import DocumentOptions, FileFormat, read_document_text
from boustro.formats.text_unit import Fragment, TextUnit
from boustro.text.edits import TextEdit, apply_edits

type FragmentRenderer = Callable[[Sequence[Fragment]], str]


@dataclass(frozen=True)
class TextFile:
    """The decoded content of a file."""

    text: str
    bom: str = ""  # not part of `text`
    is_utf8: bool = True  # of the input; the output always is

    @classmethod
    def from_string(cls, content: str) -> Self:
        return cls(content.removeprefix(BOM), BOM if content.startswith(BOM) else "")

    def encode_with_edits(self, edits: Iterable[TextEdit]) -> bytes:
        """Apply `edits`, and encode the result as UTF-8, which can represent any translation."""
        return (self.bom + apply_edits(self.text, edits)).encode()


@dataclass(frozen=True)
class DocumentSource:
    path: Path
    file_format: FileFormat
    options: DocumentOptions
    content: str | bytes | None = None  # replaces the content of the file; a string or UTF-8 if it is text
    notes: list[str] = field(default_factory=list)  # the format appends messages for the user
    original_name: str | None = None  # if `path` is a temporary copy
    is_output: bool = False  # only `Extraction.structure` is needed, so a format may omit the units

    @property
    def named_path(self) -> Path:
        """The path whose suffixes select a dialect of the format."""
        return Path(self.original_name or self.path)

    def read_bytes(self) -> bytes:
        if self.content is None:
            return read_bytes(self.path)
        return self.content.encode() if isinstance(self.content, str) else self.content

    def read_text_file(self) -> TextFile:
        if self.content is None:
            text, is_utf8 = read_document_text(self.path, self.file_format, self.options)
            return replace(TextFile.from_string(text), is_utf8=is_utf8)
        return TextFile.from_string(self.content if isinstance(self.content, str) else self.content.decode())


class DeclaredLanguage(NamedTuple):
    """A language that a bilingual file declares. The model must have it on the same side."""

    side: Literal["source", "target"]
    tag: str  # as spelled in the file
    location: str


class UnitMatch(NamedTuple):
    """The translation memory's most similar pair for a unit."""

    source: str
    target: str
    percent: int  # the similarity, rounded down
    # "exact" and "adapted" if the translation is `target`, and "machine" if it is a model's output.
    origin: Literal["exact", "adapted", "machine"]
    in_context: bool  # the pair has the unit's key
    needs_review: bool


@dataclass(frozen=True)
class UnitTranslations:
    """The translations of the units of an extraction. Iterating yields the `fragments` of each unit."""

    fragments: Sequence[Sequence[Fragment]]  # for an unchanged or rejected unit, its own `fragments` object
    notes: Mapping[int, Sequence[str]]  # for a reviewer, by unit index, each a sentence without a period
    rejected_indices: Collection[int]  # of the units whose translation failed validation
    matches: Mapping[int, UnitMatch]  # by unit index; a rejected unit has none

    def __iter__(self) -> Iterator[Sequence[Fragment]]:
        return iter(self.fragments)


@dataclass(frozen=True)
class Extraction:
    """The text units of a document. A subclass adds the state that its format needs for merging."""

    units: Sequence[TextUnit]
    declared_languages: Sequence[DeclaredLanguage] = field(default=(), kw_only=True)
    # What translation must not change, such as tags or timings. That of the translated file must be equal.
    structure: object = field(default=None, kw_only=True)

    def adapt_options_to_output(self, options: DocumentOptions) -> DocumentOptions:
        """Return the options with which to parse the translated file, given those of the input."""
        return options

    def select_changed[T](
        self, targets: Iterable[T], translations: UnitTranslations
    ) -> Iterator[tuple[T, Sequence[Fragment]]]:
        """Yield the target and the translation of each unit that changed. `targets` has one per unit."""
        for unit, target, fragments in zip(self.units, targets, translations, strict=True):
            if fragments is not unit.fragments:
                yield target, fragments


class TextRegion(NamedTuple):
    """A text unit, its character range in a text file, and the function that renders its translation."""

    unit: TextUnit
    start: int
    end: int
    render: FragmentRenderer


@dataclass(frozen=True)
class RegionExtraction(Extraction):
    """The extraction of a format whose translations replace character ranges of the file."""

    file: TextFile
    regions: Sequence[TextRegion]

    @classmethod
    def from_regions(cls, file: TextFile, regions: Iterable[TextRegion]) -> Self:
        regions = list(regions)
        return cls([region.unit for region in regions], file, regions)


def build_region_edits(extraction: RegionExtraction, translations: UnitTranslations) -> list[TextEdit]:
    return [
        TextEdit(region.start, region.end, region.render(fragments))
        for region, fragments in extraction.select_changed(extraction.regions, translations)
    ]


def merge_regions(extraction: RegionExtraction, translations: UnitTranslations) -> bytes:
    return extraction.file.encode_with_edits(build_region_edits(extraction, translations))


def render_fragments(fragments: Iterable[Fragment], escape: Callable[[str], str] = str) -> str:
    """Concatenate `fragments`, whose codes must have strings as markup. `escape` applies to the text."""
    return "".join(
        escape(fragment) if isinstance(fragment, str) else fragment.markup for fragment in fragments
    )
