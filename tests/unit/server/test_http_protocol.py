"""The timeout for request headers, against a local uvicorn server."""

import asyncio
import socket

import pytest
import uvicorn

from boustro.server import middleware
from boustro.server.http_protocol import HeaderTimeoutProtocol

TIMEOUT_SECONDS = 0.2
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"


async def respond_after_the_timeout(scope, receive, send):
    await asyncio.sleep(1.5 * TIMEOUT_SECONDS)
    await send({"type": "http.response.start", "status": 204, "headers": []})
    await send({"type": "http.response.body"})


@pytest.mark.parametrize(
    ("data", "response_count"), [(b"", 0), (REQUEST[:-2], 0), (REQUEST + REQUEST[:-2], 1)], ids=str
)
def test_connection_without_complete_headers_is_closed(monkeypatch, data, response_count):
    monkeypatch.setattr(middleware, "READ_TIMEOUT_SECONDS", TIMEOUT_SECONDS)
    config = uvicorn.Config(
        respond_after_the_timeout,
        http=HeaderTimeoutProtocol,
        lifespan="off",
        log_config=None,
        timeout_keep_alive=60,
    )

    async def read_until_closed(listener):
        server = uvicorn.Server(config)
        task = asyncio.create_task(server.serve([listener]))
        reader, writer = await asyncio.open_connection(*listener.getsockname())
        writer.write(data)
        try:
            return await asyncio.wait_for(reader.read(), 20)
        finally:
            writer.close()
            server.should_exit = True
            await task

    with socket.create_server(("127.0.0.1", 0)) as listener:
        assert asyncio.run(read_until_closed(listener)).count(b"204 No Content") == response_count
