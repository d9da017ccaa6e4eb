"""Translated files under unguessable names. They stay in memory, so a killed server leaves none behind."""

import asyncio
import secrets
from pathlib import Path
from typing import NamedTuple

RETENTION_SECONDS = 30 * 60
# Above either limit, the oldest files are evicted early.
_MAX_FILE_COUNT = 2000
_MAX_TOTAL_BYTES = 1 << 30


class StoredDownload(NamedTuple):
    content: bytes
    filename: str  # suggested to the client
    expiry_timer: asyncio.TimerHandle


class DownloadStore:
    """Keeps each file for `RETENTION_SECONDS`. Use it on the event loop only."""

    def __init__(self) -> None:
        self.downloads_by_name: dict[str, StoredDownload] = {}  # oldest first

    def add_file(self, content: bytes, filename: str) -> str:
        """Store `content`, and return the random name to download it by."""
        name = secrets.token_hex(16) + Path(filename).suffix
        expiry_timer = asyncio.get_running_loop().call_later(RETENTION_SECONDS, self._remove_file, name)
        self.downloads_by_name[name] = StoredDownload(content, filename, expiry_timer)
        while self._is_over_capacity():
            self._remove_file(next(iter(self.downloads_by_name)))
        return name

    def _is_over_capacity(self) -> bool:
        total_bytes = sum(len(download.content) for download in self.downloads_by_name.values())
        return len(self.downloads_by_name) > _MAX_FILE_COUNT or total_bytes > _MAX_TOTAL_BYTES

    def _remove_file(self, name: str) -> None:
        self.downloads_by_name.pop(name).expiry_timer.cancel()
