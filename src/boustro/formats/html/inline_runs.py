"""Splitting a run of text and inline markup into text units: at statements, and between adjacent labels."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import regex

from boustro.formats.html.templates import CodeName
from boustro.formats.html.tokens import split_names
from boustro.formats.text_unit import (
    MAX_DEPTH,
    Fragment,
    InlineCode,
    has_letters,
    join_visible_text,
    pair_codes,
)
from boustro.text.scripts import is_unspaced

_STATEMENT_NAMES = (CodeName.BOUNDARY, CodeName.BLOCK_START, CodeName.BLOCK_END)
_FORMATTING_ELEMENTS = {
    *split_names("b big cite del dfn em font i ins mark q ruby s small strike strong sub sup u"),
    *[("em",), ("strong",), ("s",)],  # Markdown's delimiters, which never pair with a tag
}
_SEPARATOR = re.compile(r"[|¦·•‣▪»›→>/]")
_SENTENCE_PUNCTUATION = re.compile(r"[.,;!?。，、！？]")
_SENTENCE_TERMINATORS = tuple(".!?:。！？：")
_WORD_END = regex.compile(r"(?:\p{L}\p{Ll}{2}|\d)\Z")
_CAPITALIZED_WORD = regex.compile(r"\p{Lu}(?:\p{Ll}| \p{L})")
_SUFFIX = re.compile(r"[a-z]{1,3}")
_MIN_LABEL_LENGTH = 3  # a shorter element that touches the next one is a prefix or a drop capital


class _Element(NamedTuple):
    start: int  # the index of the opening code
    end: int  # the index after the closing code
    code: InlineCode
    text: str


def split_run(fragments: Sequence[Fragment], is_menu: bool = False) -> list[list[Fragment]]:
    """Partition `fragments` into parts that are translated separately. `is_menu` is true inside `<nav>`.

    A statement is a part of its own, unless it is replaced by a code of a pair.
    """
    if all(isinstance(fragment, str) for fragment in fragments):
        return [list(fragments)]
    run = _pair_conditional_phrase(list(fragments))
    cuts = {0, len(run)}
    for index, fragment in enumerate(run):
        if _is_statement(fragment) or _is_block_expression(run, index):
            cuts.update((index, index + 1))
    for start, end in pairwise(sorted(cuts)):
        cuts.update(start + cut for cut in _find_label_cuts(run[start:end], is_menu))
    for start, end in pairwise(sorted(cuts)):
        cuts.update(start + cut for cut in _find_unpaired_tag_cuts(run[start:end]))
    return [run[start:end] for start, end in pairwise(sorted(cuts))]


def _is_statement(fragment: Fragment) -> bool:
    return (
        isinstance(fragment, InlineCode) and fragment.role == "ordered" and fragment.name in _STATEMENT_NAMES
    )


def _is_block_expression(run: list[Fragment], index: int) -> bool:
    """Return whether `run[index]` is an expression on a line of its own, before a capital."""
    before, after = run[index - 1] if index else "\n", run[index + 1] if index + 1 < len(run) else ""
    return (
        isinstance(code := run[index], InlineCode)
        and code.role == "placeholder"
        and isinstance(before, str)
        and isinstance(after, str)
        and before.rstrip(" \t").endswith("\n")
        and after.lstrip(" \t\r").startswith("\n")
        and after.lstrip()[:1].isupper()
    )


def _find_tags(run: Sequence[Fragment]) -> Iterator[tuple[int, InlineCode]]:
    for index, fragment in enumerate(run):
        if isinstance(fragment, InlineCode) and fragment.role in ("open", "close"):
            yield index, fragment


def _pair_conditional_phrase(run: list[Fragment]) -> list[Fragment]:
    """Make a pair of a block inside a sentence, as in `is {% if a %}not {% endif %}open`.

    That needs a sentence with one block of one branch, because pairs can change their order.
    """
    statements = [
        (index, code)
        for index, code in enumerate(run)
        if isinstance(code, InlineCode) and _is_statement(code)
    ]
    for position in range(len(statements) - 1):
        (start, opening), (end, closing) = statements[position : position + 2]
        if (opening.name, closing.name) != (CodeName.BLOCK_START, CodeName.BLOCK_END):
            continue
        previous_index = statements[position - 1][0] if position else -1
        before, content = run[previous_index + 1 : start], run[start + 1 : end]
        follows_pair = previous_index >= 0 and not _is_statement(run[previous_index])
        if follows_pair or not has_letters(before) or not has_letters(content):
            continue
        text_before, text = join_visible_text(before), join_visible_text(content)
        is_balanced = 2 * len(pair_codes(content)) == len(list(_find_tags(content)))
        if is_balanced and text.lstrip()[:1].islower():
            is_suffix = text_before[-1].isalpha() and bool(_SUFFIX.fullmatch(text))
            run[start] = replace(opening, role="open", is_verbatim=is_suffix, is_sealed=True)
            run[end] = replace(closing, role="close", name=CodeName.BLOCK_START)
    return run


def _find_label_cuts(run: list[Fragment], is_menu: bool) -> Iterator[int]:
    """Yield the cuts around sibling elements that are a list of labels rather than a sentence."""
    pairs = pair_codes(run)
    if not pairs:
        return
    yield from _find_missing_spaces(run)
    ranges = [(0, len(run), 0)]
    while ranges:
        start, end, depth = ranges.pop()
        elements = _find_child_elements(run, pairs, start, end)
        if len(elements) > 1 and _is_label_list(run, elements, is_menu):
            yield from (index for element in elements for index in (element.start, element.end))
        elif len(elements) > 1:
            continue
        if depth < MAX_DEPTH:
            ranges += [
                (item.start + 1, item.end - 1, depth + 1) for item in elements if not item.code.is_verbatim
            ]


def _find_child_elements(run: list[Fragment], pairs: dict[int, int], start: int, end: int) -> list[_Element]:
    """Return the outermost elements of `run[start:end]` that have letters and follow its last sentence.

    The result is empty if other text is between or after them, or if they continue a sentence.
    """
    elements: list[_Element] = []
    is_in_sentence = False
    while start < end:
        stop = pairs.get(start, start) + 1
        if has_letters(content := run[start:stop]):
            if isinstance(code := run[start], str):
                elements = []
                is_in_sentence = not code.rstrip().endswith(_SENTENCE_TERMINATORS)
            elif not is_in_sentence:
                elements.append(_Element(start, stop, code, join_visible_text(content)))
        start = stop
    return elements


def _is_label_list(run: list[Fragment], elements: list[_Element], is_menu: bool) -> bool:
    names = {element.code.name for element in elements}
    junctions = [
        (left, join_visible_text(run[left.end : right.start]), right) for left, right in pairwise(elements)
    ]
    if names == {"a"} or all(_SEPARATOR.search(gap) for _, gap, _ in junctions):
        return True
    if any(_is_inside_word(*junction) or _is_running_text(*junction) for junction in junctions):
        return False
    texts = [element.text.strip() for element in elements]
    is_formatting = names <= _FORMATTING_ELEMENTS
    if all(not text[0].islower() and not is_unspaced(text) for text in texts):
        return is_menu or not is_formatting or not any(gap for _, gap, _ in junctions)
    if is_menu or is_formatting:
        return not is_formatting
    is_uniform = len({element.code.markup for element in elements}) == 1
    if not is_uniform and all(_are_touching_phrases(*junction) for junction in junctions):
        return True
    return is_uniform and not texts[0][0].isupper() and not _SENTENCE_PUNCTUATION.search("".join(texts))


def _is_inside_word(left: _Element, gap: str, right: _Element) -> bool:
    if gap or is_unspaced(left.text[-1]) or not (left.text[-1].isalpha() and right.text[0].isalpha()):
        return False
    return len(left.text) < _MIN_LABEL_LENGTH and not _CAPITALIZED_WORD.match(right.text)


def _are_touching_phrases(left: _Element, gap: str, right: _Element) -> bool:
    """Return whether only a style sheet separates two elements, as in a heading and its caption."""
    junction = left.text[-1] + gap + right.text[0]
    is_same_name = left.code.name == right.code.name
    is_phrase = " " in right.text and (not is_same_name or not _SENTENCE_PUNCTUATION.search(right.text))
    return is_phrase and junction.isalpha() and not is_unspaced(junction)


def _is_running_text(left: _Element, gap: str, right: _Element) -> bool:
    """Return whether the space between two elements is inside one of them, as word processors export it."""
    return (
        not gap
        and left.text.endswith(" ") != right.text.startswith(" ")
        and "\n" not in left.text + right.text
    )


def _find_missing_spaces(run: list[Fragment]) -> Iterator[int]:
    """Yield a cut where only a style sheet separates two words, as in `<span>New</span>Red balls`.

    A deletion and its replacement are separate words too.
    """
    texts = [(index, text) for index, text in enumerate(run) if isinstance(text, str) and text]
    for (left_index, left), (right_index, right) in pairwise(texts):
        is_revision = [code.name for _, code in _find_tags(run[left_index:right_index])] == ["del", "ins"]
        if is_revision or (_WORD_END.search(left[-3:]) and _CAPITALIZED_WORD.match(right)):
            tags = [code for _, code in _find_tags(run[left_index:right_index])]
            if len(tags) == right_index - left_index - 1 and any(
                tag.name not in _FORMATTING_ELEMENTS or len(tags) > 1 for tag in tags
            ):
                yield left_index + 1 + sum(tag.role == "close" for tag in tags)


def _find_unpaired_tag_cuts(run: list[Fragment]) -> Iterator[int]:
    """Yield the cuts around each tag whose partner is elsewhere, so that it cannot move into a pair."""
    if pairs := pair_codes(run):
        stack: list[int] = []  # the ends of the enclosing pairs
        for index, code in _find_tags(run):
            if index in pairs:
                stack.append(pairs[index])
            elif stack and stack[-1] == index:
                stack.pop()
            elif not stack and code.name != CodeName.SHORTCODE:
                yield from (index, index + 1)
