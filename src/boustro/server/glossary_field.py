"""The request field `glossary`, which all translation routes take."""

from typing import Annotated

from pydantic import BeforeValidator, Field, StringConstraints
from pydantic_core import from_json

_MAX_TERM_COUNT = 5000
_MAX_TERM_LENGTH = 200  # as in LibreTranslate; it bounds how much longer an output can be than its source

_Term = Annotated[str, StringConstraints(strip_whitespace=True, max_length=_MAX_TERM_LENGTH)]


def _decode_terms(value: object) -> object:
    """Decode the JSON string of a form. A string must never reach the translator, which would open it."""
    if isinstance(value, str):
        try:
            value = from_json(value)
        except ValueError as error:
            raise ValueError(f'expected a JSON object such as {{"dog": "Hund"}} ({error})') from None
    return None if value == {} else value


GlossaryField = Annotated[
    Annotated[dict[_Term, _Term], Field(max_length=_MAX_TERM_COUNT)] | None,
    BeforeValidator(_decode_terms),
    Field(description="Source terms and their required translations. In a form, the object is JSON-encoded."),
]
