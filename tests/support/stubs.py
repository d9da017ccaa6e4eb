"""Stub translation functions, and helpers that run a document through one."""

import re

from boustro.documents.document import translate_document
from boustro.formats.registry import DocumentOptions

TAG_PATTERN = re.compile(r"</?[gx]\d+/?>")


def convert_to_uppercase(segment):
    """Convert the ASCII letters outside tags to upper case."""
    return re.sub(f"({TAG_PATTERN.pattern})|[a-z]+", lambda match: match[1] or match[0].upper(), segment)


def reverse_words(segment):
    """Reverse the order of the words and the outermost tags."""
    items = [match[0] for match in re.finditer(r"<(g\d+)>.*</\1>|<x\d+/>|[^\s<]+", segment)]
    return " ".join(reversed(items))


def translate_with_stub(path, transform=convert_to_uppercase, **options):
    return translate_document(path, lambda texts: list(map(transform, texts)), DocumentOptions(**options))


def translate_to_text(path, transform=convert_to_uppercase, **options):
    return translate_with_stub(path, transform, **options).content.decode()


def collect_segments(path, **options):
    """Return the segments that a translator would receive for the document."""
    segments = []

    def record_segment(segment):
        segments.append(segment)
        return segment

    translate_with_stub(path, record_segment, **options)
    return segments
