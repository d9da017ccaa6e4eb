"""The usage status of a term, as TBX dialects and the exports of terminology tools write it."""

import re
from collections.abc import Iterable
from enum import IntEnum


class TermStatus(IntEnum):
    """In order of preference."""

    PREFERRED = 0
    ADMITTED = 1
    REJECTED = 2


_STATUSES_BY_VALUE = {
    **dict.fromkeys(["preferred", "recommended", "bevorzugt"], TermStatus.PREFERRED),
    **dict.fromkeys(
        "deprecated superseded superceded obsolete outdated notrecommended forbidden prohibited rejected "  # noqa: SIM905
        "banned blacklisted notallowed notadmitted donotuse dontuse avoid nonterm "
        "verboten abgelehnt veraltet interdit prohibido".split(),
        TermStatus.REJECTED,
    ),
}
_STATUS_FIELD = re.compile(
    r"(?:term|concept|entry)?(?:(?:administrative|usage|approval)?(?:status|state)|normativeauthori[sz]ation|usage)"
)
_TRUE_VALUES = ("true", "yes", "y", "x", "1", "ja", "wahr")


def is_status_field(name: str) -> bool:
    """Return whether `name` is that of a field such as `usageStatus`, or of a flag such as `forbidden`."""
    return bool(_STATUS_FIELD.fullmatch(_normalize(name))) or _normalize(name) in _STATUSES_BY_VALUE


def parse_term_status(fields: Iterable[tuple[str, str]]) -> TermStatus:
    """Return the status that the (name, value) pairs give. Other fields and unknown values are ignored."""
    statuses = {
        _STATUSES_BY_VALUE.get(_normalize(name if value.strip().lower() in _TRUE_VALUES else value))
        for name, value in fields
        if is_status_field(name)
    }
    return max((status for status in statuses if status is not None), default=TermStatus.ADMITTED)


def _normalize(text: str) -> str:
    """Reduce `deprecatedTerm-admn-sts`, `x-deprecated`, `is_deprecated` and `Deprecated` to one string."""
    letters = re.sub(r"^(?:x-|is[_ ])|[\W_]", "", text[:100].strip().lower())
    return letters if letters == "nonterm" else letters.removesuffix("admnsts").removesuffix("term")
