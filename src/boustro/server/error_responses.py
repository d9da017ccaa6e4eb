"""Error responses: a status code and a JSON object with the message."""

import json
from collections.abc import Mapping

from fastapi import HTTPException, Response
from pydantic import BaseModel

CLIENT_CLOSED_REQUEST = 499  # nginx's status code; it only appears in the metrics


class ErrorResponse(BaseModel):
    error: str


def create_error_response(status: int, message: str, headers: Mapping[str, str] | None = None) -> Response:
    # json.dumps escapes to ASCII, which matters because a message may quote a lone surrogate.
    return Response(json.dumps({"error": message}), status, headers, "application/json")


def create_overload_error(reason: str) -> HTTPException:
    return HTTPException(429, f"The server is busy: {reason}. Try again shortly.", {"Retry-After": "1"})
