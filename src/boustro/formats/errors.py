"""Errors of the readers that a caller handles. Importing this module loads no reader."""

from boustro.errors import BoustroError


class NoTranslationsError(BoustroError):
    """A well-formed file has no text in a second language."""
