"""Extracting the segments of the documents that clients send.

Extraction is a step of its own, so a document's size and language are known before a model runs, and no
thread is blocked while the scheduler translates the segments.
"""

import zipfile
from contextlib import suppress
from pathlib import Path

from boustro.documents.document import ExtractedDocument, extract_document
from boustro.errors import BoustroError
from boustro.formats.registry import DocumentOptions
from boustro.formats.segment import MARKER
from boustro.server.config import ServerOptions

_MAX_DECOMPRESSION_FACTOR = 10  # relative to `max_file_megabytes`


def extract_html_fragment(markup: str, document_options: DocumentOptions) -> ExtractedDocument:
    """Extract the segments of the request field `q`. No file is read."""
    return extract_document(Path("q.html"), document_options, "q", markup)


def extract_upload(
    path: Path, document_options: DocumentOptions, display_name: str, limits: ServerOptions
) -> ExtractedDocument:
    """Extract the segments of an uploaded file, within the limits on decompressed size and characters."""
    max_megabytes = _MAX_DECOMPRESSION_FACTOR * limits.max_file_megabytes
    if _get_decompressed_size(path) > max_megabytes << 20:
        raise BoustroError(
            f"The file decompresses to more than the limit of {max_megabytes} MB (--max-file-megabytes)."
        )
    document = extract_document(path, document_options, display_name)
    if sum(map(len, document.segments)) > limits.max_file_characters:
        raise BoustroError(
            f"The file exceeds the limit of {limits.max_file_characters:,} characters (--max-file-megabytes)."
        )
    return document


def join_plain_text(document: ExtractedDocument) -> str:
    """Return the text of `document` without its inline codes, for language detection."""
    return MARKER.sub("", " ".join(segment.text for segment in document.segments))


def _get_decompressed_size(path: Path) -> int:
    """Return the total size of a zip archive's members, or 0 for any other file."""
    with suppress(Exception), zipfile.ZipFile(path) as archive:  # the format's reader reports corruption
        return sum(member.file_size for member in archive.infolist())
    return 0
