"""Which HTML elements are inline, and which content is translated."""

import html
import re
from collections import Counter
from dataclasses import dataclass

from boustro.formats.html.tokens import HtmlText, HtmlToken, split_names
from boustro.text.languages import are_conflicting_languages, normalize_language_tag

# As in a browser, any other element is inline, including a custom element.
BLOCK_ELEMENTS = split_names(
    "address area article aside audio base blockquote body button canvas caption center col colgroup "
    "datalist dd details dialog dir div dl dt embed fieldset figcaption figure footer form frame frameset "
    "h1 h2 h3 h4 h5 h6 head header hgroup hr html iframe label legend li link main map marquee menu meta "
    "meter nav noembed noframes noscript object ol optgroup option p param plaintext pre progress script "
    "search section select style summary table tbody td template textarea tfoot th thead title tr track ul "
    "video xmp"
)
_CODE_ELEMENTS = split_names(
    "code iframe kbd listing math noembed noframes plaintext pre rp rt samp script style svg textarea "
    "tt var xmp"
)
# For each element whose end tag is optional, the start tags that close it.
_IMPLICITLY_CLOSED_BY = {
    "p": split_names(
        "address article aside blockquote dd details div dl dt fieldset figure footer form h1 h2 h3 h4 h5 "
        "h6 header hr li main nav ol p pre section table td th tr ul"
    ),
    "li": split_names("li"),
    "option": split_names("option optgroup"),
    "tr": split_names("tr"),
    **dict.fromkeys(["rt", "rp"], split_names("rb rp rt")),
    **dict.fromkeys(["td", "th"], split_names("td th tr")),
    **dict.fromkeys(["dd", "dt"], split_names("dd dt")),
}
_BRANCH_ATTRIBUTES = split_names("v-if v-else-if v-else v-for v-slot slot *ngswitchcase *ngswitchdefault")
_SERVER_TAG = re.compile(r"(?!(?:o|st\d):)\w+:|ng-template\Z|router-view\Z")  # not Microsoft Office's
_ICON_FONT = re.compile(r"material[- ](?:icons|symbols)|google-symbols|f7-icons|ligature-symbols")
_ICON_NAME = re.compile(r"(?<![a-z])(?:(?:glyph|dash)?icons?|fa[bdlrs]?|bi|mdi|lsf|symbols?)(?![a-z])")
_LIGATURE = re.compile(r"[a-z0-9_-]*")
_HANDLE = re.compile(r"[#@＃]\w[\w.@-]*|(?:https?://|www\.)\S+")  # a hashtag, a mention or an address
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:[-_]\w+)*")
_MAX_LOOKAHEAD = 16  # tokens


@dataclass(slots=True, eq=False)
class Element:
    """An open element, with the state that it inherits or overrides."""

    name: str = ""
    is_enabled: bool = True  # by the `translate` attribute
    is_in_source_lang: bool = True
    is_opaque: bool = False  # code, an icon or a handle, or inside one
    is_inline: bool = True
    is_menu: bool = False
    is_icon: bool = False
    is_handle: bool = False
    has_translatable_attributes: bool = True
    verbatim_root: "Element | None" = None  # the outermost element of the untranslated range that this is in
    is_interrupted: bool = False  # on a verbatim root: it has a translated descendant

    @property
    def is_translatable(self) -> bool:
        return self.is_enabled and self.is_in_source_lang and not self.is_opaque


def is_inline(token: HtmlToken) -> bool:
    """Return whether a tag can be inside a sentence. A server-side tag can if it has no content."""
    return (
        token.name not in BLOCK_ELEMENTS
        and (token.kind == "void" or not _SERVER_TAG.match(token.name))
        and _BRANCH_ATTRIBUTES.isdisjoint(token.attributes)
    )


def get_declared_language(token: HtmlToken) -> str | None:
    value = token.get_value("lang") or token.get_value("xml:lang")
    is_language = _LANGUAGE_TAG.fullmatch(value) and token.name not in ("script", "style", "template")
    return normalize_language_tag(value) if is_language else None


class ElementStack:
    """The open elements, with the implicit end tags of HTML."""

    def __init__(self, source_lang: str | None) -> None:
        self.source_lang = source_lang  # if unknown, that of the root element
        self._elements = [Element()]
        self._counts: Counter[str] = Counter()  # makes an unmatched end tag take constant time

    @property
    def current(self) -> Element:
        return self._elements[-1]

    def process_token(self, page: HtmlText, index: int) -> Element:
        """Update the stack, and return the element that token `index` opens, closes or is inside."""
        token = page.tokens[index]
        if token.kind == "end":
            while self._counts[token.name]:
                if (element := self._pop_element()).name == token.name:
                    return element
        if token.kind not in ("start", "void"):
            return self.current
        while token.name in _IMPLICITLY_CLOSED_BY.get(self.current.name, ()):
            self._pop_element()
        element = self.create_element(token, None if self.current.is_opaque else _peek_text(page, index))
        if token.kind == "start":
            self._elements.append(element)
            self._counts[element.name] += 1
        return element

    def close_unfinished_elements(self) -> None:
        """Close the elements that cannot enclose the Markdown that follows an HTML block."""
        while self.current.is_opaque or self.current.name == "p":
            self._pop_element()

    def create_element(self, token: HtmlToken, text: str | None) -> Element:
        """Return the element that `token` opens. `text` is its content, or `None` if that is unknown."""
        parent = self.current
        element = Element(token.name, parent.is_enabled, parent.is_in_source_lang, is_inline=is_inline(token))
        element.is_menu = parent.is_menu or token.name in ("nav", "menu")
        if token.attributes:
            self._apply_attributes(element, token)
        element.has_translatable_attributes = element.is_translatable and not parent.is_opaque
        if token.kind == "start" and element.is_inline and not parent.is_opaque:
            element.is_icon = _is_icon(token, text)
            element.is_handle = bool(text and _HANDLE.fullmatch(text))
        element.is_opaque = (
            parent.is_opaque or element.is_icon or element.is_handle or token.name in _CODE_ELEMENTS
        )
        if not element.is_translatable:
            element.verbatim_root = parent.verbatim_root or element
        elif parent.verbatim_root:
            parent.verbatim_root.is_interrupted = True
        return element

    def _apply_attributes(self, element: Element, token: HtmlToken) -> None:
        element.is_menu |= token.get_value("role") in ("navigation", "menu", "menubar", "tablist")
        if token.get_value("translate") == "no" or "notranslate" in token.get_value("class").split():
            element.is_enabled = False
        elif "translate" in token.attributes and token.get_value("translate") in ("yes", ""):
            element.is_enabled = True
        if language := get_declared_language(token):
            if token.name == "html":  # often boilerplate, so it never prevents translation
                self.source_lang = self.source_lang or language
            elif self.source_lang:
                element.is_in_source_lang = not are_conflicting_languages(language, self.source_lang)

    def _pop_element(self) -> Element:
        self._counts[self.current.name] -= 1
        return self._elements.pop()


def _peek_text(page: HtmlText, index: int) -> str | None:
    """Return the text of the inline element that starts at token `index`, or `None` if it is long."""
    name = page.tokens[index].name
    if name in BLOCK_ELEMENTS:
        return None
    texts = []
    depth = 0
    for token in page.tokens[index : index + _MAX_LOOKAHEAD]:
        if token.kind == "text":
            texts.append(page.text[token.start : token.end])
        elif token.name == name:
            depth += {"start": 1, "end": -1}.get(token.kind, 0)
            if not depth:
                return html.unescape("".join(texts)).strip()
    return None


def _is_icon(token: HtmlToken, text: str | None) -> bool:
    """Return whether an element is an icon, whose text is a ligature that the font replaces by a glyph."""
    class_names = token.get_value("class")
    if token.name.endswith("-icon") or _ICON_FONT.search(f"{class_names} {token.get_value('style')}"):
        return True
    is_empty_or_ligature = text is not None and _LIGATURE.fullmatch(text)
    if not is_empty_or_ligature or token.name == "a":
        return False
    # In `<span class="icon-label">save</span>`, the text is a label.
    is_label = text and re.search("label|text|title|caption|with|has", class_names)
    return bool(_ICON_NAME.search(f"{token.name} {class_names}")) and not is_label
