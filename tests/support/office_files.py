"""Access to the parts of an OOXML package."""

import io
import zipfile


def read_package_parts(content):
    """Return the bytes of each part of a DOCX or XLSX file, by name."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}
