"""Starting the server: bind the port, load and warm up the models, and run uvicorn."""

import gc
import logging
import os
import socket
from collections.abc import Sequence
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from boustro.backends.selection import resolve_device
from boustro.errors import BoustroError, format_parameter
from boustro.model_io.resolve import derive_model_names
from boustro.server.app import create_app
from boustro.server.config import ServerOptions
from boustro.server.http_protocol import HeaderTimeoutProtocol
from boustro.server.languages import load_language_detector
from boustro.server.model_registry import ModelRegistry
from boustro.system.resources import resolve_thread_count
from boustro.translation.loading import load

logger = logging.getLogger(__name__)

_SHUTDOWN_TIMEOUT_SECONDS = 5  # for requests in progress, after a termination signal


def run_server(
    models: Sequence[Path], options: ServerOptions, precision: str | None, threads: int | None, device: str
) -> None:
    """Serve `models` until a termination signal arrives."""
    # Bind first, so that a port in use is reported before the slow loading of the models.
    with _create_listener(options.host, options.port) as listener:
        translators = {
            name: load(path, precision=precision, threads=threads, device=device)
            for name, path in zip(derive_model_names(models), models, strict=True)
        }
        # Warm up, so that no request waits for kernels to compile or load.
        for translator in translators.values():
            translator.candidates(["One, two.", "One {placeholder} three."], 2, explain=True)
            translator.candidates("One, two.", 1, memory=[("One, two, three.", "1, 2, 3.")])  # for an update
        load_language_detector()
        gc.freeze()  # otherwise each forked worker would copy the pages that the collector touches

        registry = ModelRegistry(translators, options)
        can_fork = resolve_device(device) == "cpu"  # CUDA does not survive a fork
        app = create_app(registry, options, resolve_thread_count(threads), can_fork)
        server = uvicorn.Server(_create_uvicorn_config(app, options))
        _log_startup(registry, options, listener.getsockname()[1])
        server.run([listener])


def _create_uvicorn_config(app: FastAPI, options: ServerOptions) -> uvicorn.Config:
    logging.getLogger("python_multipart").setLevel(logging.CRITICAL)  # it may log input that it cannot parse
    return uvicorn.Config(
        app,
        log_level="critical",
        access_log=False,  # some clients put the text and the API key in the query string
        # Unlike httptools, h11 accepts a request line that long, and limits the total size of the headers.
        http=HeaderTimeoutProtocol,
        h11_max_incomplete_event_size=options.max_body_bytes,
        ws="none",
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )


def _create_listener(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        listener = socket.create_server(address[:2], family=family, backlog=2048)
    except (OSError, UnicodeError) as error:
        error_number = getattr(error, "errno", None) or 0  # negative for a failed name lookup
        reason = os.strerror(error_number) if error_number > 0 else "there is no such host"
        raise BoustroError(
            f"Cannot listen on {host}, port {port}: {reason}. "
            f"Specify another {format_parameter('port')} or {format_parameter('host')}."
        ) from error
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _log_startup(registry: ModelRegistry, options: ServerOptions, port: int) -> None:
    """Log the language pairs that each model serves, and the server's URL."""
    for name, model in registry.models_by_name.items():
        pairs = [
            f"{source} to {target}"
            for (source, target), task in registry.models_by_pair.items()
            if task.name == name
        ]
        if pairs:
            logger.info("%s: %s.", name, ", ".join(pairs))
        elif model.source_lang and model.target_lang:
            logger.info("%s: selected by `model` only.", name)
        else:
            logger.info(
                "%s: selected by `model` only. For LibreTranslate clients, pass %s and %s.",
                name,
                format_parameter("source_lang"),
                format_parameter("target_lang"),
            )
    if options.is_public:
        logger.warning(
            "Anyone who can reach this machine can use these models. Set %s to prevent that. Without a key, "
            "matches of the translation memory are not shown, and fuzzy ones do not guide translations.",
            format_parameter("api_key"),
        )
    host = f"[{options.host}]" if ":" in options.host else options.host
    logger.info("Serving at http://%s:%d/ until Ctrl-C.", host, port)
