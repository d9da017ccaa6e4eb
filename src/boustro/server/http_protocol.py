"""Uvicorn's HTTP protocol, with a timeout for the request line and headers."""

import asyncio

from uvicorn.protocols.http.h11_impl import H11Protocol

from boustro.server import middleware


class HeaderTimeoutProtocol(H11Protocol):
    """Closes a connection that starts no request in time. Uvicorn's keep-alive timer stops at any byte."""

    _header_timer: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._start_header_timer()

    def on_response_complete(self) -> None:
        self._header_timer.cancel()
        if not self.transport.is_closing():
            self._start_header_timer()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._header_timer.cancel()
        super().connection_lost(exc)

    def _start_header_timer(self) -> None:
        self._header_timer = self.loop.call_later(middleware.READ_TIMEOUT_SECONDS, self._close_if_idle)

    def _close_if_idle(self) -> None:
        if self.cycle is None or self.cycle.response_complete:
            self.transport.close()
