"""Eviction and expiry of translated files."""

import asyncio

from boustro.server import downloads


def test_downloads_are_evicted_over_capacity_and_expire(monkeypatch):
    monkeypatch.setattr(downloads, "RETENTION_SECONDS", 0.01)
    monkeypatch.setattr(downloads, "_MAX_FILE_COUNT", 2)

    async def add_files_and_wait(store):
        names = [store.add_file(b"text", "a.txt") for _ in range(3)]
        assert list(store.downloads_by_name) == names[1:]
        await asyncio.sleep(0.05)
        assert not store.downloads_by_name

    asyncio.run(add_files_and_wait(downloads.DownloadStore()))
