"""The options and limits of the server. The command line imports this module, so it must stay cheap."""

from collections.abc import Sequence
from dataclasses import dataclass

from boustro.decoding.options import MAX_BEAM
from boustro.errors import BoustroError, format_parameter
from boustro.option_fields import declare_option, validate_options
from boustro.server.hosts import is_loopback, parse_hostname

API_KEY_VARIABLE = "BOUSTRO_API_KEY"
_LIMIT_BOUNDS = (1, 100_000_000)


@dataclass(frozen=True)
class ServerOptions:
    """The options of `boustro serve`."""

    host: str = declare_option("127.0.0.1", "The address to listen on.")
    port: int = declare_option(5000, "The port to listen on; 0 picks a free one.", bounds=(0, 65535))
    api_key: str | None = declare_option(
        None, f"The key that clients must send. By default, ${API_KEY_VARIABLE}.", metavar="KEY"
    )
    allow_origin: Sequence[str] = declare_option(
        (), "An origin that may call a server without a key; may be repeated.", metavar="URL"
    )
    suggestions: bool = declare_option(
        False, "Accept corrections at POST /suggest, and save them in the model's directory."
    )
    source_lang: str | None = declare_option(
        None, "The source language of models that record none.", metavar="CODE"
    )
    target_lang: str | None = declare_option(
        None, "The target language of models that record none.", metavar="CODE"
    )
    max_characters: int = declare_option(
        50_000, "The maximum number of characters in the texts of one request.", bounds=_LIMIT_BOUNDS
    )
    max_texts: int = declare_option(1000, "The maximum number of texts in one request.", bounds=_LIMIT_BOUNDS)
    max_file_megabytes: int = declare_option(
        10, "The maximum size of an uploaded file.", bounds=_LIMIT_BOUNDS
    )
    max_beam: int = declare_option(
        16, "The maximum beam size. It also limits n-best lists and alternatives.", bounds=(1, MAX_BEAM)
    )
    max_queue: int = declare_option(
        256,
        "The maximum number of requests being read, queued or run; further ones get status 429.",
        bounds=_LIMIT_BOUNDS,
    )

    def __post_init__(self) -> None:
        validate_options(self)
        # An unset shell variable expands to an empty key, which must not leave the server unprotected.
        if self.api_key is not None and not self.api_key.strip():
            raise BoustroError("The API key is empty. Specify one, or omit it for a server without a key.")
        if self.api_key and not (self.api_key.isascii() and self.api_key.isprintable()):
            raise BoustroError("The API key must be printable ASCII, because it may be sent in a header.")
        if not self.host:
            raise BoustroError(
                f"{format_parameter('host')} is empty. Specify an address, or 0.0.0.0 for all interfaces."
            )
        if self.suggestions and self.is_public:
            raise BoustroError(
                f"With {format_parameter('suggestions', True)}, anyone who can reach this server could "
                f"change its translations. Set {format_parameter('api_key')}, or omit "
                f"{format_parameter('host')} and {format_parameter('allow_origin')}."
            )

    @property
    def is_public(self) -> bool:
        """Whether other machines need no key: directly, through a proxy, or by a page in a local browser."""
        hosts = [self.host, *map(parse_hostname, self.allow_origin)]
        return not self.api_key and not all(map(is_loopback, hosts))

    @property
    def max_body_bytes(self) -> int:
        """The limit for a request without a file: 12 bytes per JSON-escaped character, plus a glossary."""
        return 12 * self.max_characters + 400_000

    @property
    def max_file_characters(self) -> int:
        return 200_000 * self.max_file_megabytes
