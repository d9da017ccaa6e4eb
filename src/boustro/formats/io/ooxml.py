"""The container format of Word and Excel files."""

import io
import math
import posixpath
import zipfile
from collections.abc import Mapping
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.xml_files import Element, parse_xml, serialize_xml
from boustro.formats.io.zip_files import validate_zip

# A parsed tag takes far more memory than its bytes. Real text has under one tag per compressed byte.
MAX_TAGS_PER_BYTE = 10
_RATIO_EXEMPT_TAG_COUNT = 250_000


class OoxmlPackage:
    """A zip archive of parts that refer to each other through relationships. Part names are lowercase."""

    def __init__(self, path: Path, content: str | bytes | None = None) -> None:
        """Read the file at `path`, or else `content`, which is trusted output and so has no size limits."""
        self._path = path
        self._remaining_tag_count = math.inf
        if not isinstance(content, bytes):
            validate_zip(path)
            self._remaining_tag_count = max(_RATIO_EXEMPT_TAG_COUNT, MAX_TAGS_PER_BYTE * path.stat().st_size)
        with zipfile.ZipFile(io.BytesIO(content) if isinstance(content, bytes) else path) as archive:
            self._members = archive.infolist()
            self._parts = {member.filename.lower(): archive.read(member) for member in self._members}

    def __contains__(self, part_name: str) -> bool:
        return part_name in self._parts

    def parse_part(self, part_name: str) -> Element:
        if part_name not in self._parts:
            raise BoustroError(f"{self._path} lacks its part {part_name}. Save it again as .docx or .xlsx.")
        self._remaining_tag_count -= self._parts[part_name].count(b"<")
        if self._remaining_tag_count < 0:
            raise BoustroError(
                f"{self._path} has over {_RATIO_EXEMPT_TAG_COUNT:,} XML tags, and over {MAX_TAGS_PER_BYTE} "
                "for each byte of the file. Remove its empty paragraphs or cells, or split it."
            )
        return parse_xml(self._parts[part_name], f"{self._path}:{part_name}").getroot()

    def find_main_part(self) -> str:
        return next(iter(self.find_related_parts("", "officeDocument").values()), "_rels/.rels")

    def find_related_parts(self, part_name: str, *relationship_types: str) -> dict[str, str]:
        """Return the names of the parts that `part_name` refers to with those types, by relationship id."""
        directory, file_name = posixpath.split(part_name)
        relationships_part = posixpath.join(directory, "_rels", f"{file_name}.rels")
        if relationships_part not in self._parts:
            return {}
        related_parts = {}
        for relationship in self.parse_part(relationships_part).iterfind("{*}Relationship"):
            if relationship.get("Type", "").rpartition("/")[2] in relationship_types:
                target = posixpath.normpath(posixpath.join("/", directory, relationship.get("Target", "")))
                related_parts[relationship.get("Id", "")] = target[1:].lower()
        return related_parts

    def to_bytes(self, replaced_parts: Mapping[str, Element]) -> bytes:
        """Return the archive with new root elements for `replaced_parts`. All other parts are copied."""
        parts = self._parts | {part_name: serialize_xml(root) for part_name, root in replaced_parts.items()}
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for member in self._members:
                member_copy = zipfile.ZipInfo(member.filename, member.date_time)
                archive.writestr(member_copy, parts[member.filename.lower()], member.compress_type)
        return buffer.getvalue()
