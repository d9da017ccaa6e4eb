"""`boustro serve`."""

import os
from typing import Any

from boustro.cli.flags import add_flags, derive_flags, extract_options
from boustro.cli.options import DeviceFlag, ModelsArgument
from boustro.decoding.options import TranslationOptions
from boustro.server.config import API_KEY_VARIABLE, ServerOptions


@add_flags(derive_flags(TranslationOptions, "precision", "threads"), derive_flags(ServerOptions))
def run_serve_command(
    models: ModelsArgument,
    device: DeviceFlag = "cpu",
    *,
    precision: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Serve models over HTTP: a web page, the LibreTranslate API, and a native API."""
    from boustro.server.run import run_server

    # Typer's `envvar` would treat an empty variable as unset, and start the server without a key.
    if options["api_key"] is None:
        options["api_key"] = os.environ.get(API_KEY_VARIABLE)
    run_server(models, ServerOptions(**extract_options(ServerOptions, options)), precision, threads, device)
