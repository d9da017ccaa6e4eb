"""Validating a zip archive before a library opens it."""

import zipfile
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.text_files import MAX_FILE_BYTES, check_decompressed_size

MAX_ZIP_MEMBERS = 10_000


def validate_zip(path: Path) -> None:
    """Raise if the archive is corrupt, or exceeds the limits on member count and decompressed size."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
            size = sum(member.file_size for member in members)
            if len(members) > MAX_ZIP_MEMBERS:
                raise BoustroError(f"{path} has more than {MAX_ZIP_MEMBERS:,} parts. Split the file.")
            if size > MAX_FILE_BYTES:
                raise BoustroError(
                    f"{path} decompresses to more than {MAX_FILE_BYTES >> 20} MB. Split the file."
                )
            check_decompressed_size(path, size)
            # Some libraries read past the size that a member declares. `testzip` stops there, so an
            # understated size fails the checksum.
            if corrupt_member := archive.testzip():
                raise zipfile.BadZipFile(f"{corrupt_member} is corrupt")
    except BoustroError:
        raise
    except OSError as error:
        raise BoustroError(f"Cannot read {path}: {error.strerror or error}.") from error
    except Exception as error:  # each compression method has its own exception types
        raise BoustroError(
            f"{path} is not a valid {path.suffix or 'Office'} file ({error}). "
            "Save it again, with no password."
        ) from error
