"""The check on an export's output directory."""

from pathlib import Path

from boustro.errors import BoustroError, format_parameter


def require_empty_directory(directory: Path) -> None:
    """Raise unless `directory` is absent or empty."""
    if directory.exists() and (not directory.is_dir() or any(directory.iterdir())):
        raise BoustroError(
            f"{directory} already exists. Set {format_parameter('out')} to a new or empty directory."
        )
