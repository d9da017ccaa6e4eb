"""The mapping between a format's text unit and the segment that a translator receives."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from boustro.errors import BoustroError
from boustro.formats.sealed_pairs import restore_sealed_pairs
from boustro.formats.segment import (
    MARKER,
    MARKER_CHARS,
    CodeKind,
    Segment,
    SegmentCode,
    append_closing_code,
    append_code,
    format_marker,
    has_same_markers,
    parse_marker,
)
from boustro.formats.text_unit import (
    MAX_DEPTH,
    CodeRole,
    Fragment,
    InlineCode,
    TextUnit,
    join_visible_text,
    merge_adjacent_text,
    pair_codes,
)

# Line breaks, tabs and characters that are invalid in XML. Each is syntax in at least one format.
CONTROL_CHARACTER = r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]"
_RESERVED_CHARACTERS = re.compile(f"({CONTROL_CHARACTER}+)|[{MARKER_CHARS}]+")
_LAYOUT_WHITESPACE = re.compile(r"[ \t\r\n\f]+")
_UNPAIRED_KINDS: dict[CodeRole, CodeKind] = {"placeholder": "placeholder", "standalone": "standalone"}


@dataclass(slots=True, eq=False)
class _CodeNode:
    """One code or code pair of the segment, and the fragments that it replaces."""

    opening: list[Fragment]
    children: list["str | _CodeNode"] = field(default_factory=list)  # empty for an unpaired code
    closing: list[Fragment] = field(default_factory=list)
    kind: CodeKind = "standalone"  # of a node without children


type _Nodes = list[str | _CodeNode]


class SegmentMapping:
    """The `segment` of a `unit`, which is `None` if the unit has nothing to translate.

    A unit with a key has a segment even without letters, because a translation memory may translate it.
    """

    def __init__(self, unit: TextUnit) -> None:
        self.unit = unit
        self._prefix: list[Fragment] = []
        self._reversed_suffix: list[Fragment] = []
        self._codes: list[SegmentCode] = []
        self._fragments_by_code: list[list[Fragment]] = []
        self._sealed_indices: set[int] = set()  # of opening codes
        fragments = merge_adjacent_text(unit.fragments)
        nodes = self._strip_edges(self._build_tree(fragments, pair_codes(fragments), 0, len(fragments), 0))
        try:
            text = "".join(self._encode_nodes(nodes))
        except BoustroError as error:
            raise BoustroError(f"{unit.location}: {error}") from error
        self.segment = None
        self.has_letters = any(map(str.isalpha, text))
        if self.has_letters or (unit.key and MARKER.sub("", text).strip()):
            self.segment = Segment(text, tuple(self._codes), unit.syntaxes, unit.plural_count, unit.key)

    @property
    def has_markup(self) -> bool:
        return not all(isinstance(fragment, str) for fragment in self.unit.fragments)

    def encode_stored_translation(
        self, fragments: Sequence[Fragment], identify_code: Callable[[InlineCode], Hashable] = id
    ) -> str | None:
        """Return the coded text from which `restore_stored_translation` gives `fragments`, if there is one.

        `identify_code` returns equal values for a code of the unit and its counterpart in `fragments`.
        """

        def identify(fragment: Fragment) -> Hashable:
            return fragment if isinstance(fragment, str) else identify_code(fragment)

        def list_items(fragments: Iterable[Fragment]) -> list[Hashable]:
            """Return the codes, and the words between them."""
            return [
                item
                for fragment in merge_adjacent_text(fragments)
                for item in (fragment.split() if isinstance(fragment, str) else [identify(fragment)])
            ]

        indices: defaultdict[Hashable, deque[int]] = defaultdict(deque)  # of codes, by first fragment
        for index, code_fragments in enumerate(self._fragments_by_code):
            indices[identify(code_fragments[0])].append(index)

        def encode_characters(match: re.Match[str]) -> str:
            return format_marker(indices[match[0]].popleft()) if indices.get(match[0]) else match[0]

        def encode_fragment(fragment: Fragment) -> str:
            if isinstance(fragment, str):
                return _RESERVED_CHARACTERS.sub(encode_characters, fragment)
            if not (queue := indices.get(identify(fragment))):
                return ""  # it is outside the segment, or a later fragment of a code
            queue.rotate(-1)  # an added plural form repeats codes
            return format_marker(queue[-1])

        if not self.segment or MARKER.search(join_visible_text(fragments)):
            return None
        translation = "".join(map(encode_fragment, fragments))
        is_reversible = list_items(self.restore_stored_translation(translation)) == list_items(fragments)
        return translation if is_reversible else None

    def restore_stored_translation(self, translation: str) -> Sequence[Fragment]:
        """Like `restore_fragments`, but without markup, `translation` has its own outer whitespace."""
        if self.segment and not self.has_markup:
            return [self.segment.expand_codes(translation)]
        return self.restore_fragments(translation.strip())

    def restore_fragments(self, translation: str) -> Sequence[Fragment]:
        """Return the fragments of `translation`, which is coded text with the codes of the segment.

        The result is `unit.fragments` itself if `translation` equals the source.
        """
        if not self.segment or translation == self.segment.text:
            return self.unit.fragments
        if self._sealed_indices:
            translation = restore_sealed_pairs(self.segment, translation, self._sealed_indices)
        # Other plural forms repeat or drop codes. Ordered codes are then taken as they come.
        is_permutation = has_same_markers(translation, self.segment.text)
        ordered_indices = (index for index, code in enumerate(self._codes) if code.kind == "ordered")
        fragments = list(self._prefix)
        for part_index, part in enumerate(MARKER.split(translation)):
            if part_index % 2 == 0:
                fragments.append(part)
                continue
            code_index = parse_marker(part)
            if self._codes[code_index].kind == "ordered" and is_permutation:
                code_index = next(ordered_indices, code_index)
            fragments += self._fragments_by_code[code_index]
        return merge_adjacent_text([*fragments, *reversed(self._reversed_suffix)])

    def _build_tree(
        self, fragments: list[Fragment], closing_indices: dict[int, int], start: int, stop: int, depth: int
    ) -> _Nodes:
        """Nest `fragments[start:stop]`. `closing_indices` has the end of each pair by its start."""
        if depth > MAX_DEPTH:
            raise BoustroError(f"{self.unit.location}: markup is nested over {MAX_DEPTH} deep. Flatten it.")
        nodes: _Nodes = []
        while start < stop:
            fragment = fragments[start]
            end = closing_indices.get(start, start)
            if isinstance(fragment, str):
                nodes.append(fragment)
            elif end == start:
                nodes.append(_CodeNode([fragment], kind=_UNPAIRED_KINDS.get(fragment.role, "ordered")))
            elif fragment.is_verbatim:
                content = fragments[start : end + 1]
                nodes.append(_CodeNode(content, kind="standalone" if _is_balanced(content) else "ordered"))
            else:
                children = self._build_tree(fragments, closing_indices, start + 1, end, depth + 1)
                match children:
                    case [_CodeNode(opening, [_, *_] as grandchildren, closing)]:
                        # Two pairs around the same content share one pair of codes.
                        nodes.append(
                            _CodeNode([fragment, *opening], grandchildren, [*closing, fragments[end]])
                        )
                    case _ if any(isinstance(child, str) or child.children for child in children):
                        nodes.append(_CodeNode([fragment], children, [fragments[end]]))
                    case _:
                        nodes.append(_CodeNode(fragments[start : end + 1], kind=_combine_kinds(children)))
            start = end + 1
        return nodes

    def _strip_edges(self, nodes: _Nodes) -> _Nodes:
        """Move outer whitespace, outer ordered codes and pairs around everything to the prefix and suffix.

        Their position is the same in every language, so the translator does not need to see them.
        """
        content_indices = [index for index, node in enumerate(nodes) if not _is_edge_node(node)]
        if not content_indices:
            return []
        start, stop = content_indices[0], content_indices[-1] + 1
        self._prefix += _flatten_edge_nodes(nodes[:start])
        self._reversed_suffix += reversed(_flatten_edge_nodes(nodes[stop:]))
        nodes = nodes[start:stop]
        if isinstance(first := nodes[0], str):
            nodes[0] = stripped = first.lstrip()
            self._prefix.append(first.removesuffix(stripped))
        if isinstance(last := nodes[-1], str):
            nodes[-1] = stripped = last.rstrip()
            self._reversed_suffix.append(last.removeprefix(stripped))
        if len(nodes) > 1 or isinstance(outer_pair := nodes[0], str) or not outer_pair.children:
            return nodes
        self._prefix += outer_pair.opening
        self._reversed_suffix += reversed(outer_pair.closing)
        return self._strip_edges(outer_pair.children)

    def _encode_nodes(self, nodes: _Nodes) -> Iterator[str]:
        for node in nodes:
            if isinstance(node, str):
                text = _LAYOUT_WHITESPACE.sub(" ", node) if self.unit.is_wrapped else node
                yield _RESERVED_CHARACTERS.sub(self._encode_reserved_characters, text)
            elif not node.children:
                is_positional = any(
                    isinstance(code, InlineCode) and code.is_positional for code in node.opening
                )
                yield self._add_code(SegmentCode(node.kind, is_positional=is_positional), node.opening)
            else:
                if any(isinstance(code, InlineCode) and code.is_sealed for code in node.opening):
                    self._sealed_indices.add(len(self._codes))
                yield (opening_marker := self._add_code(SegmentCode("opening"), node.opening))
                yield from self._encode_nodes(node.children)
                self._fragments_by_code.append(node.closing)
                yield append_closing_code(self._codes, opening_marker)

    def _encode_reserved_characters(self, match: re.Match[str]) -> str:
        return self._add_code(SegmentCode("ordered" if match[1] else "standalone", match[0]), [match[0]])

    def _add_code(self, code: SegmentCode, fragments: list[Fragment]) -> str:
        self._fragments_by_code.append(fragments)
        return append_code(self._codes, code)


def _is_balanced(fragments: list[Fragment]) -> bool:
    roles = [fragment.role for fragment in fragments if isinstance(fragment, InlineCode)]
    return roles.count("open") == roles.count("close")


def _combine_kinds(nodes: _Nodes) -> CodeKind:
    """Return the kind of a pair around the unpaired codes `nodes`. It inherits their strictest rule."""
    kinds = {node.kind for node in nodes if isinstance(node, _CodeNode)}
    return "ordered" if "ordered" in kinds else "placeholder" if "placeholder" in kinds else "standalone"


def _is_edge_node(node: str | _CodeNode) -> bool:
    return node.isspace() if isinstance(node, str) else node.kind == "ordered"


def _flatten_edge_nodes(nodes: _Nodes) -> list[Fragment]:
    return [fragment for node in nodes for fragment in ([node] if isinstance(node, str) else node.opening)]
