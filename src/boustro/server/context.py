"""What the routes share: parsing and validating request fields, and cancelling work on disconnect."""

import asyncio
import hmac
import re
from collections.abc import Coroutine, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import parse_qsl

from fastapi import HTTPException, Request
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json

from boustro.errors import BoustroError
from boustro.server.config import ServerOptions
from boustro.server.error_responses import CLIENT_CLOSED_REQUEST, ErrorResponse
from boustro.server.model_registry import ModelRegistry
from boustro.server.scheduler import BatchScheduler

JSON_MEDIA_TYPE = "application/json"
FORM_MEDIA_TYPE = "application/x-www-form-urlencoded"
MULTIPART_MEDIA_TYPE = "multipart/form-data"
_MAX_FIELD_COUNT = 30  # in addition to the texts
_TEXT_FIELDS = ("q", "text")
_DISCONNECT_POLL_SECONDS = 0.2


@dataclass(frozen=True)
class ServerContext:
    """The state that route handlers use."""

    options: ServerOptions
    registry: ModelRegistry
    scheduler: BatchScheduler

    async def parse_request[T: BaseModel](self, request: Request, request_model: type[T]) -> T:
        """Check the API key, and validate the fields of a JSON body, or of a form and the query string.

        A null or empty field counts as absent, except for an empty `text`.
        """
        fields = await (
            _read_json_fields(request) if _is_json_request(request) else self._read_form_fields(request)
        )
        self.check_api_key(request, fields)
        present_fields = {
            name: value
            for name, value in fields.items()
            if value is not None and (value != "" or name == "text")
        }
        try:
            return request_model.model_validate(present_fields)
        except ValidationError as error:
            first_error = error.errors()[0]
            field_name = str(first_error["loc"][0])[:40]
            raise BoustroError(f"Invalid request: {field_name}: {first_error['msg']}.") from None

    def check_api_key(self, request: Request, fields: Mapping[str, Any]) -> None:
        """Require the API key. A server without one ignores any key, since some clients always send one."""
        if not (expected_key := self.options.api_key):
            return
        key = fields.get("api_key") or request.headers.get("authorization", "").partition(" ")[2]
        if not key:
            raise HTTPException(400, "This server needs its key, as api_key or as a bearer token.")
        if not hmac.compare_digest(str(key).encode(errors="replace"), expected_key.encode(errors="replace")):
            raise HTTPException(403, "The API key is wrong.")

    def validate_texts(self, value: str | Sequence[str]) -> list[str]:
        """Return the texts of a field as a list, after checking the limits on their count and length."""
        texts = [value] if isinstance(value, str) else list(value)
        _check_limit(len(texts), self.options.max_texts, "texts", "--max-texts")
        _check_limit(sum(map(len, texts)), self.options.max_characters, "characters", "--max-characters")
        return texts

    def check_beam_limit(self, value: int, unit: str) -> None:
        _check_limit(value, self.options.max_beam, unit, "--max-beam")

    async def _read_form_fields(self, request: Request) -> dict[str, Any]:
        """Return the fields of the form and the query string. A repeated text field becomes a list."""
        max_count = _MAX_FIELD_COUNT + self.options.max_texts
        query_items = _parse_urlencoded(request.scope["query_string"], max_count)
        if _get_media_type(request) == MULTIPART_MEDIA_TYPE:
            form = await request.form(
                max_files=1, max_fields=max_count, max_part_size=self.options.max_body_bytes
            )
            return _merge_form_fields(form.multi_items(), query_items)
        body = await request.body()
        if body.startswith(b"{"):
            raise BoustroError(
                f"The body looks like JSON. Send it with the header Content-Type: {JSON_MEDIA_TYPE}."
            )
        return _merge_form_fields(_parse_urlencoded(body, max_count), query_items)


def describe_route(
    request_model: type[BaseModel], *media_types: str, response_schema: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the decorator arguments that document, in OpenAPI, a route that parses its own body."""
    content = {media_type: {"schema": request_model.model_json_schema()} for media_type in media_types}
    responses: dict[str, Any] = {"4XX": {"model": ErrorResponse}}
    if response_schema:
        responses["200"] = {"content": {JSON_MEDIA_TYPE: {"schema": response_schema}}}
    return {"openapi_extra": {"requestBody": {"content": content, "required": True}}, "responses": responses}


def _is_json_request(request: Request) -> bool:
    return _get_media_type(request).endswith("json")


def normalize_form_text(request: Request, text: str) -> str:
    """Return `text` without the CRLF line breaks and the final one that a form adds. JSON is unchanged."""
    return text if _is_json_request(request) else re.sub(r"\r\n?", "\n", text).removesuffix("\n")


async def cancel_on_disconnect[T](request: Request, coroutine: Coroutine[Any, Any, T]) -> T:
    """Await `coroutine`, and cancel it if the client disconnects first."""
    task = asyncio.ensure_future(coroutine)
    try:
        while True:
            await asyncio.wait([task], timeout=_DISCONNECT_POLL_SECONDS)
            if task.done():
                return task.result()
            if await request.is_disconnected():
                raise HTTPException(CLIENT_CLOSED_REQUEST, "The client disconnected.")
    finally:
        task.cancel()


def _check_limit(value: int, limit: int, unit: str, flag: str) -> None:
    if value > limit:
        raise BoustroError(f"The request exceeds the limit of {limit:,} {unit} ({flag}).")


def _get_media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


async def _read_json_fields(request: Request) -> dict[str, Any]:
    try:
        fields = from_json(await request.body(), allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        raise BoustroError(f"The body is not valid JSON: {error}.") from None
    if not isinstance(fields, dict):
        raise BoustroError("The body must be a JSON object.")
    return fields


def _parse_urlencoded(content: bytes, max_field_count: int) -> list[tuple[str, str]]:
    """Parse strict UTF-8. Starlette would read curl's raw UTF-8 as Latin-1, and replace invalid bytes."""
    try:
        return parse_qsl(
            content.decode(), keep_blank_values=True, errors="strict", max_num_fields=max_field_count
        )
    except UnicodeError:
        raise BoustroError("The fields are not valid UTF-8.") from None
    except ValueError:
        raise BoustroError(
            f"The request exceeds the limit of {max_field_count:,} fields (--max-texts)."
        ) from None


def _merge_form_fields(*item_lists: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Merge lists of (name, value) items. A later list overrides an earlier one, but no text is dropped."""
    fields: dict[str, Any] = {}
    texts_by_name: dict[str, list[Any]] = {}
    for items in item_lists:
        values_by_name: dict[str, Any] = {}
        for name, value in items:
            if name in _TEXT_FIELDS:
                texts_by_name.setdefault(name, []).append(value)
            elif value != "" and values_by_name.setdefault(name, value) != value:
                raise BoustroError(f"Invalid request: {name[:40]} is repeated with different values.")
        fields |= values_by_name
    return fields | {name: texts if len(texts) > 1 else texts[0] for name, texts in texts_by_name.items()}
