"""The HTML attributes that translation changes: those that users read, and the language and its direction."""

from collections.abc import Iterator

from babel import Locale, UnknownLocaleError

from boustro.formats.html.elements import BLOCK_ELEMENTS, get_declared_language
from boustro.formats.html.nested_regions import MarkupRegion
from boustro.formats.html.tokens import HtmlAttribute, HtmlToken, split_names
from boustro.text.languages import are_conflicting_languages, normalize_language_tag

_GLOBAL_ATTRIBUTES = split_names(
    "alt title placeholder aria-label aria-description aria-placeholder aria-roledescription aria-valuetext"
)
_ELEMENT_ATTRIBUTES = {"track": None, "table": "summary", "th": "abbr", "td": "abbr"}
_META_NAMES = split_names(
    "description keywords og:title og:description og:image:alt twitter:title twitter:description "
    "twitter:image:alt dc.title dc.description"
)


def find_text_attributes(token: HtmlToken) -> Iterator[HtmlAttribute]:
    if token.name not in ("link", "style"):  # their `title` identifies a set of style sheets
        extra_name = _get_extra_attribute_name(token)
        for name, attribute in token.attributes.items():
            if name in _GLOBAL_ATTRIBUTES or name == extra_name:
                yield attribute


def _get_extra_attribute_name(token: HtmlToken) -> str | None:
    if token.name == "meta":
        return (
            "content"
            if _META_NAMES.intersection(map(token.get_value, ("name", "property", "itemprop")))
            else None
        )
    if token.name == "input":
        # A form sends the value of a named submit button to the server.
        is_label = token.get_value("type") == "submit" and "name" not in token.attributes
        return "value" if is_label or token.get_value("type") in ("button", "reset") else None
    return _ELEMENT_ATTRIBUTES.get(token.name, "label")  # of an option or a component


def find_language_regions(
    token: HtmlToken, source_lang: str | None, target_lang: str | None
) -> Iterator[MarkupRegion]:
    """Yield the replacements for `lang`, `xml:lang` and `dir` in the start tag of a translated element."""
    if not (target_lang := target_lang and normalize_language_tag(target_lang)):
        return
    if (
        token.get_value("http-equiv") == "content-language"
        and token.get_value("content").replace("-", "").isalpha()
    ):
        yield _replace_value(token.attributes["content"], target_lang)
    language = get_declared_language(token)
    is_root = token.name == "html"
    if not is_root and not source_lang:
        return
    if language and (are_conflicting_languages(language, target_lang) or "-" in target_lang):
        for name in ("lang", "xml:lang"):
            if token.get_value(name):
                yield _replace_value(token.attributes[name], target_lang)
    direction = _get_direction(target_lang)
    if not direction or (not is_root and direction == _get_direction(source_lang or "")):
        return
    if "dir" not in token.attributes:
        if direction == "rtl" and (is_root or language):
            yield MarkupRegion.from_replacement(token.attributes_end, token.attributes_end, ' dir="rtl"')
    # On an inline element, `dir` isolates something like a phone number.
    elif token.get_value("dir") in {"ltr", "rtl"} - {direction} and (
        language or token.name in BLOCK_ELEMENTS
    ):
        yield _replace_value(token.attributes["dir"], direction)


def _replace_value(attribute: HtmlAttribute, value: str) -> MarkupRegion:
    return MarkupRegion.from_replacement(attribute.start, attribute.end, value)


def _get_direction(language_tag: str) -> str | None:
    try:
        return Locale.parse(language_tag, sep="-").text_direction
    except (UnknownLocaleError, ValueError):
        return None
