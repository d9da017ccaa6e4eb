"""The states of XLIFF targets: those that new translations get, and those that show a missing review."""

from collections.abc import Sequence

from boustro.formats.extraction import UnitMatch
from boustro.formats.io.xml_files import Element, get_namespace

TOOL_NAME = "boustro"
UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
FINISHED_STATES = ("final", "signed-off", "reviewed")
_UNFINISHED_STATE_PREFIXES = (*UNTRANSLATED_STATES, "needs-", "rejected")
# From the least to the most reliable origin.
QUALIFIER_BY_ORIGIN = {"machine": "mt-suggestion", "adapted": "fuzzy-match", "exact": "exact-match"}
_REVIEW_SUBSTATE = f"{TOOL_NAME}:needs-review"
_FUZZY_SUBSTATE = f"{TOOL_NAME}:fuzzy-match"
_EXACT_SUBSTATE = f"{TOOL_NAME}:exact-match"


def mark_v1_target(target: Element, matches: Sequence[UnitMatch | None], is_complete: bool) -> None:
    """Give `target` the state of the least reliable of its new sentences, each of which has one of `matches`.

    Unless `is_complete`, it also has sentences that were not written.
    """
    qualifiers = {QUALIFIER_BY_ORIGIN[match.origin if match else "machine"] for match in matches or [None]}
    if not is_complete:
        qualifiers.add(target.get("state-qualifier", ""))
    is_final = is_complete and matches and all(match and not match.needs_review for match in matches)
    target.set("state", "translated" if is_final else "needs-review-translation")
    target.set("state-qualifier", next(item for item in QUALIFIER_BY_ORIGIN.values() if item in qualifiers))


def mark_v2_segment(segment: Element, match: UnitMatch | None) -> None:
    substate = _REVIEW_SUBSTATE
    if match and not match.needs_review:
        substate = _EXACT_SUBSTATE
    elif match and match.origin == "adapted":
        substate = _FUZZY_SUBSTATE
    segment.attrib.update({"state": "translated", "subState": substate})


def mark_trados_segment(status: Element, match: UnitMatch | None) -> None:
    """Set the attributes of a <seg>. The match of a model's output becomes its previous origin."""
    status.set("conf", "Translated" if match and not match.needs_review else "Draft")
    status.attrib.update({"origin": "mt", "origin-system": TOOL_NAME})
    for attribute in ("percent", "text-match"):
        status.attrib.pop(attribute, "")
    for previous_origin in status.findall("{*}prev-origin"):
        status.remove(previous_origin)
    if match:
        element = status
        if match.origin == "machine":
            status.insert(0, element := status.makeelement(get_namespace(status) + "prev-origin"))
        element.attrib.update({"origin": "tm", "origin-system": TOOL_NAME, "percent": str(match.percent)})


def is_unfinished(unit: Element, state: str, status: Element | None) -> bool:
    """Return whether a target with `state` awaits a review. `status` is its <segment>, or a <seg> of Trados.

    A tool updates only the attributes that it knows, so any one of them can confirm the target.
    """
    if unit.get("approved") == "yes" or state in FINISHED_STATES:
        return False
    if status is not None:
        if status.get("subState") in (_REVIEW_SUBSTATE, _FUZZY_SUBSTATE):
            return True
        if level := status.get("conf"):
            return level.startswith("Rejected") or (level == "Draft" and state != "translated")
    return state.startswith(_UNFINISHED_STATE_PREFIXES)
