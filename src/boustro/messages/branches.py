"""Turning the sentences of a message into segments, and their translations back into the message."""

import re
from collections.abc import Callable, Mapping
from typing import NamedTuple

from boustro.formats.segment import MARKER, MARKER_CHARS, Segment, SegmentCode, append_code, has_same_markers
from boustro.messages.accelerators import extract_accelerator, insert_accelerator
from boustro.messages.plural_rules import LanguagePair, format_ordinal
from boustro.messages.syntax_tree import (
    MessageSyntax,
    Pattern,
    Placeholder,
    QuotedText,
    Selection,
    Selector,
    split_outer_whitespace,
)

# Maps the translations of all branches to a serialized part of the message.
type Renderer = Callable[[list[str]], str]

# Text that the model must not lose: line breaks, and a currency or percent sign next to a placeholder.
_HIDDEN_TEXT = re.compile(rf"([\n\r\t][\n\r\t ]*+)|[$€£¥](?=[{MARKER_CHARS}])|(?<=[{MARKER_CHARS}])%(?!\w)")


class CountSample(NamedTuple):
    """A typical value of a plural's argument."""

    text: str
    selector: Selector | None = None  # `None` for a gettext plural


class BranchCollector:
    """Collects the branches of one message, which share one list of codes that extends the message's."""

    def __init__(self, segment: Segment, syntax: MessageSyntax, languages: LanguagePair) -> None:
        self._segment = segment
        self._syntax = syntax
        self._languages = languages
        self._codes = list(segment.codes)
        self._texts: list[str] = []
        self._quoted_texts: dict[str, str] = {}  # by marker
        self._renderers: dict[str, Renderer] = {}  # of syntax, by marker

    def build_segments(self) -> list[Segment]:
        codes = tuple(self._codes)
        return [Segment(text, codes, self._segment.syntaxes) for text in self._texts]

    def add_pattern(
        self, pattern: Pattern, samples: Mapping[str, CountSample], parent: Selector | None = None
    ) -> Renderer:
        """Add the branches of `pattern`. `samples` has the counts by argument name."""
        leading, content, trailing = split_outer_whitespace(pattern)
        source, ordinal_markers = self._encode_nodes(content, samples)
        accelerator = None
        if "ui" in self._segment.syntaxes:
            source, accelerator = extract_accelerator(source, self._languages.source)
        model_source = MARKER.sub(lambda match: ordinal_markers.get(match[0], match[0]), source)
        index = len(self._texts)
        if is_translated := any(map(str.isalpha, source)):
            self._texts.append(model_source)

        def render_pattern(translations: list[str]) -> str:
            text = translations[index].strip() if is_translated else model_source
            for marker, digits in ordinal_markers.items():
                text = self._restore_ordinal(text, source, marker, digits)
            if not text or not has_same_markers(text, source):
                text = source
            if accelerator:
                text = insert_accelerator(text, accelerator, source)
            return self._syntax.format_pattern(
                self._decode_text(leading + text + trailing, translations), parent
            )

        return render_pattern

    def _restore_ordinal(self, translation: str, source: str, marker: str, digits: str) -> str:
        """Replace `digits` by `marker`. A suffix that the model has copied becomes the target language's."""
        suffix = re.search(f"{marker}([a-z]+)", source)
        if suffix and (ordinal := format_ordinal(digits, self._languages.target)):
            period = r"\.?" if ordinal.endswith(".") else ""  # it also ends the sentence
            translation = re.sub(rf"(?<!\d){digits}{suffix[1]}(?![a-z]){period}", ordinal, translation)
        return re.sub(rf"(?<!\d){digits}(?!\d)", marker, translation)

    def _encode_nodes(self, nodes: Pattern, samples: Mapping[str, CountSample]) -> tuple[str, dict[str, str]]:
        """Return the coded text of `nodes`, and the digits that the model sees for each ordinal's marker.

        Those digits are ordinary text, so that the model translates the suffix of "5th".
        """
        parts = []
        ordinal_markers: dict[str, str] = {}
        visible_numbers = {
            number for node in nodes if isinstance(node, str) for number in re.findall(r"\d+", node)
        }
        for node in nodes:
            if isinstance(node, str):
                parts.append(node)
            elif isinstance(node, QuotedText):
                parts.append(self._add_quoted_text(SegmentCode("placeholder", node.text)))
            elif isinstance(node, Selection):
                parts.append(marker := append_code(self._codes, SegmentCode("placeholder")))
                self._renderers[marker] = self._add_selection(node, samples)
            else:
                sample = _find_sample(node, samples)
                parts.append(marker := self._add_placeholder(node, sample.text))
                is_ordinal = sample.selector and sample.selector.kind == "ordinal"
                if is_ordinal and sample.text.isdigit() and sample.text not in visible_numbers:
                    ordinal_markers[marker] = sample.text
                    visible_numbers.add(sample.text)
        text = _HIDDEN_TEXT.sub(
            lambda match: self._add_quoted_text(
                SegmentCode("ordered" if match[1] else "placeholder", match[0])
            ),
            "".join(parts),
        )
        return text, ordinal_markers

    def _add_placeholder(self, placeholder: Placeholder, sample_text: str) -> str:
        code = SegmentCode(
            "placeholder", placeholder.text, is_positional=placeholder.is_positional, sample_text=sample_text
        )
        marker = append_code(self._codes, code)
        self._renderers[marker] = lambda _: placeholder.text
        return marker

    def _add_quoted_text(self, code: SegmentCode) -> str:
        marker = append_code(self._codes, code)
        self._quoted_texts[marker] = code.text
        return marker

    def _add_selection(self, selection: Selection, samples: Mapping[str, CountSample]) -> Renderer:
        selector = selection.selector
        renderers = [
            self.add_pattern(
                variant.pattern,
                {**samples, selector.name: CountSample(variant.sample_text, selector)},
                selector,
            )
            for variant in selection.variants
        ]
        return lambda translations: self._syntax.format_selection(
            selection, [render(translations) for render in renderers]
        )

    def _decode_text(self, coded_text: str, translations: list[str]) -> list[str]:
        """Split `coded_text` into alternating text and syntax. The format's own markers are text."""
        groups: list[list[str]] = [[]]
        for part in MARKER.split(coded_text):
            if render := self._renderers.get(part):
                groups += [render(translations)], []
            else:
                groups[-1].append(self._quoted_texts.get(part, part))
        return ["".join(group) for group in groups]


def _find_sample(placeholder: Placeholder, samples: Mapping[str, CountSample]) -> CountSample:
    """Return the count that `placeholder` displays. The key "" is for any argument."""
    sample = samples.get(placeholder.name) or samples.get("")
    if not sample or not placeholder.can_be_count:
        return CountSample("")
    # With an offset, only `#` displays the count that the category describes.
    return CountSample("") if sample.selector and sample.selector.offset and not placeholder.scope else sample
