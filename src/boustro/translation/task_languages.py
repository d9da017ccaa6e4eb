"""The languages that the prefix of a multilingual model names."""

import re
from functools import lru_cache

from boustro.text.languages import parse_language_code

type Languages = tuple[str | None, str | None]  # source and target

_TRANSLATION_TASK = re.compile(
    r"translate (?:from )?(?P<source>.{1,40}?) (?:in)?to (?P<target>.{1,40}?) ?:?", re.IGNORECASE
)
_LANGUAGE_TAG = re.compile(r">>(?P<target>\w+)<<")


@lru_cache(256)
def resolve_task_languages(prefix: str, default: Languages) -> Languages:
    """Return the languages of a T5 task prefix or a Marian language tag. `default` fills in the others."""
    match = _TRANSLATION_TASK.fullmatch(prefix) or _LANGUAGE_TAG.fullmatch(prefix)
    if not match:
        return default
    source, target = (parse_language_code(match.groupdict().get(side, "")) for side in ("source", "target"))
    return _prefer_variety(source, default[0]), _prefer_variety(target, default[1])


def _prefer_variety(code: str | None, default: str | None) -> str | None:
    """Return `default` if `code` is unknown or names the same language, as `de` does for `de-CH`."""
    return default if code is None or (default and parse_language_code(default) == code) else code
