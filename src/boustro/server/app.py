"""The FastAPI application: routes, middleware, the web page and exception handlers."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.middleware.cors import CORSMiddleware
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from boustro.errors import BoustroError, use_parameter_formatter
from boustro.server.config import ServerOptions
from boustro.server.context import ServerContext
from boustro.server.downloads import DownloadStore
from boustro.server.error_responses import CLIENT_CLOSED_REQUEST, create_error_response
from boustro.server.metrics import ServerMetrics
from boustro.server.middleware import RequestLimitMiddleware
from boustro.server.model_registry import ModelRegistry
from boustro.server.routes.files import TranslateFileRequest, create_file_router
from boustro.server.routes.libretranslate import create_libretranslate_router
from boustro.server.routes.native import RESPONSE_COMPONENTS, NativeTranslateRequest, create_native_router
from boustro.server.routes.suggestions import create_suggestion_router
from boustro.server.scheduler import BatchScheduler
from boustro.server.workers import WorkerPool

_REQUEST_FIELDS = {*NativeTranslateRequest.model_fields, *TranslateFileRequest.model_fields}
_FIELDS_BY_KEYWORD = {"n": "nbest", "source_lang": "source", "target_lang": "target"}


class _Application(FastAPI):
    def openapi(self) -> dict[str, Any]:
        """Add the response schemas that are declared with msgspec, which FastAPI cannot inspect."""
        document = super().openapi()
        document["components"]["schemas"] |= RESPONSE_COMPONENTS
        return document


def create_app(registry: ModelRegistry, options: ServerOptions, worker_count: int, can_fork: bool) -> FastAPI:
    """Start the workers, and return the application. Its lifespan ends them."""
    translators = {name: model.translator for name, model in registry.models_by_name.items()}
    with use_parameter_formatter(format_request_field):  # forked workers inherit the formatter
        workers = WorkerPool(translators, worker_count, can_fork)
    metrics = ServerMetrics()
    context = ServerContext(options, registry, BatchScheduler(workers, metrics))

    @asynccontextmanager
    async def manage_lifespan(_app: FastAPI) -> AsyncIterator[None]:
        with use_parameter_formatter(format_request_field), closing(context.scheduler):
            yield

    app = _Application(
        title="boustro",
        version=version("boustro"),
        lifespan=manage_lifespan,
        docs=None,  # Swagger UI and ReDoc load scripts from a CDN
        telemetry={"tracing": False, "metrics": False, "logs": False},  # it would record query strings
        exception_handlers=dict.fromkeys([HTTPException, BoustroError, ClientDisconnect], _handle_error),
    )
    app.include_router(create_libretranslate_router(context))
    app.include_router(create_native_router(context))
    app.include_router(create_file_router(context, DownloadStore()))
    app.include_router(create_suggestion_router(context))

    @app.get("/metrics", response_class=Response, tags=["boustro"])
    async def get_metrics(request: Request) -> Response:
        """Return request counts and latencies in the Prometheus text format."""
        context.check_api_key(request, request.query_params)
        return Response(generate_latest(metrics.registry), media_type=CONTENT_TYPE_LATEST)

    app.frontend("/", directory=Path(__file__).with_name("static"), fallback=None)
    app.add_middleware(RequestLimitMiddleware, options=options, metrics=metrics)
    app.add_middleware(
        CORSMiddleware,
        allow_origins=["*"],  # RequestLimitMiddleware rejects foreign origins
        allow_methods=["GET", "POST"],
        allow_headers=["Authorization", "Content-Type"],
    )
    return app


def format_request_field(keyword: str, value: object) -> str:
    """Spell a Python keyword as a request field, or as a command-line flag if no request has that field.

    The web page looks for the words "the field" in an upload's error message.
    """
    name = _FIELDS_BY_KEYWORD.get(keyword, keyword)
    if name in _REQUEST_FIELDS:
        return f'the field "{name}"' if value is None else f'the field "{name}" set to {json.dumps(value)}'
    flag = name.replace("_", "-")
    if value is False:
        return f"--no-{flag}"
    return f"--{flag}" if value is None or value is True else f"--{flag} {value}"


async def _handle_error(_request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return create_error_response(error.status_code, error.detail, error.headers)
    status = CLIENT_CLOSED_REQUEST if isinstance(error, ClientDisconnect) else 400
    return create_error_response(status, str(error))
