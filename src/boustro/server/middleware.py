"""The middleware for all requests: origin checks, queue and body limits, metrics and error logging."""

import asyncio
import logging
import traceback
from time import perf_counter

from fastapi import HTTPException
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from boustro.server.config import ServerOptions
from boustro.server.error_responses import create_error_response, create_overload_error
from boustro.server.hosts import is_loopback, parse_hostname
from boustro.server.metrics import ServerMetrics

logger = logging.getLogger(__name__)

UPLOAD_PATH = "/translate_file"
READ_TIMEOUT_SECONDS = 60  # for the headers of a request, and again for its body
_MULTIPART_OVERHEAD_BYTES = 10_000
_SECURITY_HEADERS = [
    (b"x-content-type-options", b"nosniff"),
    (b"content-security-policy", b"default-src 'self'; base-uri 'none'; frame-ancestors 'none'"),
]


class RequestLimitMiddleware:
    """Rejects foreign origins and requests over a limit, and turns unexpected exceptions into status 500."""

    def __init__(self, app: ASGIApp, options: ServerOptions, metrics: ServerMetrics) -> None:
        self._app = app
        self._options = options
        self._metrics = metrics
        self._allowed_hosts = {parse_hostname(origin) for origin in options.allow_origin}
        self._listens_on_loopback = is_loopback(options.host)
        self._queue_length = 0
        metrics.queue_length.set_function(lambda: self._queue_length)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        start_time = perf_counter()
        status = 0  # until the response starts

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                message["headers"] = [*message["headers"], *_SECURITY_HEADERS]
            await send(message)

        is_queued = scope["method"] == "POST"
        if is_queued:
            self._queue_length += 1
        try:
            headers = Headers(scope=scope)
            self._check_origin(headers)
            if is_queued and self._queue_length > (max_queue := self._options.max_queue):
                raise create_overload_error(f"its queue is limited to {max_queue:,} requests (--max-queue)")
            await self._app(scope, self._limit_body(receive, scope["path"], headers), send_with_headers)
        except (Exception, asyncio.CancelledError) as error:
            http_error = _convert_to_http_error(error)
            if not status:
                response = create_error_response(
                    http_error.status_code, http_error.detail, http_error.headers
                )
                await response(scope, receive, send_with_headers)
        finally:
            if is_queued:
                self._queue_length -= 1
            route = getattr(scope.get("route"), "path", "other")
            self._metrics.request_count.labels(route, status).inc()
            self._metrics.request_seconds.labels(route).observe(perf_counter() - start_time)

    def _check_origin(self, headers: Headers) -> None:
        """Without an API key, keep the web sites that the user visits from querying a private model."""
        if self._options.api_key or "*" in self._allowed_hosts:
            return
        host = headers.get("host", "localhost")
        origin = headers.get("origin", "")
        addresses = []
        if self._listens_on_loopback:  # DNS rebinding: a site can resolve its own name to this machine
            addresses.append(host)
        # Browser extensions and desktop applications use other schemes, and are allowed.
        if origin.startswith(("http:", "https:", "null")) and origin.partition("//")[2] != host:
            addresses.append(origin)
        for hostname in map(parse_hostname, addresses):
            if not is_loopback(hostname) and hostname not in self._allowed_hosts:
                raise HTTPException(
                    403,
                    f"Requests from or to {hostname[:100]!r} need a server with --api-key or --allow-origin.",
                )

    def _limit_body(self, receive: Receive, path: str, headers: Headers) -> Receive:
        """Wrap `receive` to enforce a size limit and a timeout on the request body."""
        if path == UPLOAD_PATH:
            max_bytes = (self._options.max_file_megabytes << 20) + _MULTIPART_OVERHEAD_BYTES
            flag = "--max-file-megabytes"
        else:
            max_bytes = self._options.max_body_bytes
            flag = "--max-characters"
        # Without a deadline, a slow client would hold its queue slot indefinitely.
        deadline = asyncio.get_running_loop().time() + READ_TIMEOUT_SECONDS
        received_bytes = 0
        is_complete = False

        def check_size(byte_count: int) -> None:
            if byte_count > max_bytes:
                raise HTTPException(413, f"The request exceeds the limit of {max_bytes:,} bytes ({flag}).")

        async def receive_within_limits() -> Message:
            nonlocal received_bytes, is_complete
            if is_complete:
                return await receive()
            try:
                async with asyncio.timeout_at(deadline):
                    message = await receive()
            except TimeoutError:
                raise HTTPException(
                    408, f"The request body did not arrive within {READ_TIMEOUT_SECONDS} s."
                ) from None
            received_bytes += len(message.get("body", b""))
            is_complete = not message.get("more_body")
            check_size(received_bytes)
            return message

        if (content_length := headers.get("content-length", "")).isdecimal():
            check_size(int(content_length))
        return receive_within_limits


def _convert_to_http_error(error: BaseException) -> HTTPException:
    """Return the error to respond with, and log `error` if it is unexpected."""
    if isinstance(error, HTTPException):
        return error
    if isinstance(error, asyncio.CancelledError):
        return HTTPException(503, "The server is shutting down.")
    # The exception's message is not logged, because it may quote a user's text.
    frames = "".join(traceback.format_tb(error.__traceback__))
    logger.error("A request failed with %s:\n%s", type(error).__name__, frames)
    return HTTPException(500, "Internal server error. The server's log has the traceback.")
