"""A server launcher, and an HTTP client that is light enough to share cores with the server."""

import asyncio
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self


@contextmanager
def start_server(*arguments: object) -> Iterator[tuple[int, subprocess.Popen[str]]]:
    """Run a Python program that prints its address to standard error, and yield its port and process."""
    with subprocess.Popen(
        [sys.executable, *map(str, arguments)], stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(filter(None, (re.search(r"http://[\d.]+:(\d+)", line) for line in server.stderr)))
            yield int(address[1]), server
        finally:
            server.terminate()
            sys.stderr.write(server.stderr.read())


class HttpClient:
    """One keep-alive connection."""

    @classmethod
    async def connect(cls, port: int) -> Self:
        client = cls()
        client.reader, client.writer = await asyncio.open_connection("127.0.0.1", port)
        return client

    def write_request(self, path: str, body: Any = None) -> None:
        content = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
        headers = f"{'GET' if body is None else 'POST'} {path} HTTP/1.1\r\nHost: localhost\r\n"
        headers += f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        self.writer.write(headers.encode() + content)

    async def send_request(self, path: str, body: Any = None) -> tuple[int, Any]:
        self.write_request(path, body)
        headers = await self.reader.readuntil(b"\r\n\r\n")
        size = int(re.search(rb"content-length: (\d+)", headers)[1])
        return int(headers[9:12]), json.loads(await self.reader.readexactly(size))
