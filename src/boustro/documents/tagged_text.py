"""A segment as a string with tags, for a translation function that takes only strings.

A pair of codes becomes `<g1>text</g1>`, and any other code becomes `<x2/>`.
"""

import re
from collections.abc import Iterator

from boustro.formats.segment import MARKER_CHARS, Segment, parse_marker

_TAG = re.compile(r"(</?[gx]\d+/?>)")
_MARKER_OR_TAG = re.compile(f"([{MARKER_CHARS}])|{_TAG.pattern}")
_ROOT = ""  # the parent of the top-level tags


class TaggedText:
    """The tagged `text` of a segment. Text that looks like a tag is replaced by a tag too."""

    def __init__(self, segment: Segment) -> None:
        self._coded_text_by_tag: dict[str, str] = {}
        self._child_tags: dict[str, dict[str, None]] = {_ROOT: {}}  # an ordered set for each opening tag
        stack = [_ROOT]
        tag_count = 0

        def register_tag(match: re.Match[str]) -> str:
            nonlocal tag_count
            kind = segment.codes[parse_marker(match[1])].kind if match[1] else "standalone"
            if kind == "closing":
                tag = _format_closing_tag(stack.pop())
            else:
                tag_count += 1
                tag = f"<g{tag_count}>" if kind == "opening" else f"<x{tag_count}/>"
                self._child_tags[stack[-1]][tag] = None
            if kind == "opening":
                self._child_tags[tag] = {}
                stack.append(tag)
            self._coded_text_by_tag[tag] = match[0]
            return tag

        self.text = _MARKER_OR_TAG.sub(register_tag, segment.text)

    def parse_translation(self, translation: str) -> tuple[str, bool]:
        """Return `translation` as coded text, and whether its tags needed no repair."""
        parts = _TAG.split(translation)
        if not "".join(parts[::2]).strip():
            return "", True
        repaired_parts = list(self._repair_tags(parts))
        coded_text = "".join(self._coded_text_by_tag.get(part, part) for part in repaired_parts)
        return coded_text, repaired_parts == parts

    def _repair_tags(self, parts: list[str]) -> Iterator[str]:
        """Yield `parts`, which alternate between text and tags, with each tag once and inside its parent.

        A missing or misplaced tag is emitted at the end of its parent.
        """
        stack = [_ROOT]
        seen_tags = set()

        def close_tag(tag: str) -> Iterator[str]:
            for child_tag in self._child_tags.get(tag, ()):
                if child_tag not in seen_tags:
                    yield child_tag
                    yield from close_tag(child_tag)
            if tag.startswith("<g"):
                yield _format_closing_tag(tag)

        for index, part in enumerate(parts):
            if index % 2 == 0:
                yield part
                continue
            if part in self._child_tags[stack[-1]] and part not in seen_tags:
                seen_tags.add(part)
                if part in self._child_tags:
                    stack.append(part)
                yield part
            while part in map(_format_closing_tag, stack):
                yield from close_tag(stack.pop())
        while stack:
            yield from close_tag(stack.pop())


def _format_closing_tag(opening_tag: str) -> str:
    return f"</{opening_tag[1:]}"
