"""Plain text, with a text unit for each line ("text") or for each block of lines ("paragraphs")."""

from itertools import groupby

from boustro.formats.extraction import (
    DocumentSource,
    RegionExtraction,
    TextRegion,
    merge_regions,
    render_fragments,
)
from boustro.formats.io.line_offsets import split_lines
from boustro.formats.text_unit import TextUnit


def extract_segments(source: DocumentSource) -> RegionExtraction:
    file = source.read_text_file()
    lines = split_lines(file.text, r"\r?\n")
    is_wrapped = source.file_format.name == "paragraphs"
    if is_wrapped:
        blocks = [list(block) for _, block in groupby(lines, key=lambda line: not line.text.strip())]
    else:
        blocks = [[line] for line in lines]
    regions = []
    for block in blocks:
        start, end = block[0].start, block[-1].end
        unit = TextUnit([file.text[start:end]], f"{source.path}:{block[0].number}", is_wrapped)
        regions.append(TextRegion(unit, start, end, render_fragments))
    return RegionExtraction.from_regions(file, regions)


merge_translations = merge_regions
