"""Masking the protected spans of a sentence with placeholder tokens, and unmasking the model's output."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, count, islice
from typing import NamedTuple

import regex

from boustro.protection.glossary.masking import find_term_translations, restore_term_case
from boustro.protection.numbers.localization import find_garbled_numbers, get_output_number
from boustro.protection.segmentation import SourceSentence
from boustro.protection.spans import LITERAL, NUMBER, TAG, TERM, ProtectedSpan, split_around_spans
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.edits import CharRange, TextEdit, apply_edits
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.scripts import CJK_MAIN_BLOCK_CHARS, SPACED_ALPHANUMERIC_CHARS, is_cjk_text, is_unspaced
from boustro.text.sentences import get_sentence_separator
from boustro.text.source_truecasing import UPPERCASE_RUN
from boustro.text.truecasing import CAPITALIZED, apply_case, detect_case
from boustro.text.words import has_alphanumeric

# Recases the consecutive parts of a sentence without changing their lengths, or returns `None`.
type Truecaser = Callable[[list[str]], list[str] | None]

_PLACEHOLDER_TOKEN = re.compile("|".join(PLACEHOLDER_TOKENS))
_ANY_PLACEHOLDER_TOKEN = re.compile(rf"X\d+|{_PLACEHOLDER_TOKEN.pattern}")
# Emphasized words are truecased and enclosed in this pair of tags, which unmasking turns back into capitals.
_UPPERCASE_TAGS = "\0uppercase", "\0/uppercase"
_MAX_UPPERCASE_PAIRS = 6  # per sentence; each costs two scoring passes
_SUFFIX = regex.compile(rf"(?V1)[a-z]{{1,3}}(?![{SPACED_ALPHANUMERIC_CHARS}]|_)")  # as in 1st or {n}px
_INSERTION_POINT = re.compile(
    rf"(?<![\d\s])\s+|\s+(?![\d\s])|(?<=[{CJK_MAIN_BLOCK_CHARS}])(?=\w)|(?<=\w)(?=\W*$)|^"
)


class Placeholder(NamedTuple):
    """A span as it appears in a masked sentence."""

    span: ProtectedSpan
    source_text: str
    model_text: str  # a placeholder token, or the text that the model sees
    start: int  # in the masked sentence
    # Whether masking inserted a space to separate `model_text` from an adjacent word.
    is_padded_left: bool = False
    is_padded_right: bool = False

    @property
    def is_substituted(self) -> bool:
        """Whether the model copies `model_text`, which unmasking replaces."""
        return not self.span.accepted_forms

    @property
    def constraint(self) -> LexicalConstraint:
        if self.is_substituted:
            return LexicalConstraint(self.model_text, (self.model_text,), is_ordered=self.span.is_positional)
        return LexicalConstraint(self.model_text, self.span.accepted_forms, is_term=self.span.kind == TERM)


class TagPair(NamedTuple):
    """The tags that were removed around the range `start:end` of a masked sentence.

    Pairs are listed in post-order, so the pairs nested in one directly precede it.
    """

    start: int
    end: int
    opening: str | None  # `None` if that tag is in another sentence
    closing: str | None
    first_nested_index: int  # this pair's own index if none is nested in it
    replaces_space: bool = False  # whether the closing tag separated two words


class PlaceholderMatch(NamedTuple):
    """The range of a placeholder in an output."""

    start: int
    end: int
    placeholder: Placeholder


class PlaceholderSearchResult(NamedTuple):
    """How an output differs from having each placeholder exactly once."""

    matches: list[PlaceholderMatch]  # in output order
    missing: list[Placeholder]
    surplus_ranges: list[CharRange]  # duplicated and hallucinated placeholders


@dataclass
class MaskedSentence:
    """The model's input for a sentence, and what is needed to unmask its output."""

    text: str = ""
    placeholders: list[Placeholder] = field(default_factory=list)
    tag_pairs: list[TagPair] = field(default_factory=list)
    is_truecased: bool = False  # whether the source was in all caps and `text` is not
    has_words: bool = False  # other than the placeholders

    @cached_property
    def unprotected_text(self) -> str:
        edits = ((item.start, item.start + len(item.model_text), " ") for item in self.placeholders)
        return apply_edits(self.text, edits)

    @property
    def is_plain(self) -> bool:
        """Whether an output needs no unmasking."""
        return not (self.placeholders or self.tag_pairs or self.is_truecased)


def mask_sentence(
    text: str,
    sentence: SourceSentence,
    placeholder_tokens: Sequence[str],
    truecase: Truecaser | None,
) -> MaskedSentence:
    """Mask a `sentence` of `text`. Paired tags are removed, and other spans become placeholders."""
    if not sentence.spans and (body := text[sentence.start : sentence.end])[1:].islower():
        return MaskedSentence(body, has_words=True)
    spans = list(_extend_spans_over_suffixes(text, sentence))
    source_gaps = split_around_spans(text, spans, sentence.start, sentence.end)
    gaps = (truecase(source_gaps) if truecase else None) or source_gaps
    masked = MaskedSentence(
        is_truecased=gaps != source_gaps and "".join(source_gaps).isupper(),
        has_words=any(map(str.isalpha, "".join(gaps))),
    )
    _append_gap(masked, gaps[0], source_gaps[0])
    # The text that the model sees, as far as it is known. A placeholder must differ from all of it.
    visible_texts = [
        *gaps,
        *(span.model_text or text[span.start : span.end] for span in spans if span.accepted_forms),
    ]
    unused_tokens = _generate_unused_tokens(placeholder_tokens, visible_texts)
    unpaired_starts = {span.start for span in spans if not span.is_paired_tag}
    open_pairs: list[TagPair] = []
    for span, next_gap, next_source_gap in zip(spans, gaps[1:], source_gaps[1:], strict=True):
        offset = len(masked.text)
        follows_word = _is_spaced_alphanumeric(masked.text[-1:])
        precedes_word = _is_spaced_alphanumeric(next_gap[:1])
        if span.partner_start is not None and span.partner_start > span.start:
            open_pairs.append(TagPair(offset, offset, span.text, None, len(masked.tag_pairs)))
        elif span.is_paired_tag:
            tag_pair = open_pairs.pop() if open_pairs else TagPair(0, 0, None, None, 0)
            masked.tag_pairs.append(tag_pair._replace(end=offset, closing=span.text))
        elif span.kind == TAG and follows_word:
            separates_words = precedes_word or span.end in unpaired_starts
            _attach_tag_to_last_word(masked, span.text, open_pairs, separates_words)
        else:
            source_text = text[span.start : span.end]
            if span.accepted_forms:
                masked.placeholders.append(
                    Placeholder(span, source_text, span.model_text or source_text, offset)
                )
                masked.text += span.model_text or source_text
            else:
                token = (
                    span.model_text if _is_distinct(span.model_text, visible_texts) else next(unused_tokens)
                )
                visible_texts.append(token)
                _append_token(masked, span, source_text, token, follows_word, precedes_word)
        _append_gap(masked, next_gap, next_source_gap)
    masked.tag_pairs += [tag_pair._replace(end=len(masked.text)) for tag_pair in reversed(open_pairs)]
    return masked


def _append_gap(masked: MaskedSentence, gap: str, source_gap: str) -> None:
    """Append the truecased text between two spans, and a tag pair for each run that lost its capitals."""
    offset = len(masked.text)
    masked.text += gap
    if gap == source_gap or masked.is_truecased:
        return
    pair_count = sum(pair.opening == _UPPERCASE_TAGS[0] for pair in masked.tag_pairs)
    runs = (
        run for run in UPPERCASE_RUN.finditer(source_gap) if run[0][1:] != gap[run.start() + 1 : run.end()]
    )
    for run in islice(runs, _MAX_UPPERCASE_PAIRS - pair_count):
        start, end = offset + run.start(), offset + run.end()
        if start == 0 and run[0][1] == " ":  # the capital of "A" is no emphasis
            start += 2
        masked.tag_pairs.append(TagPair(start, end, *_UPPERCASE_TAGS, len(masked.tag_pairs)))


def _generate_unused_tokens(placeholder_tokens: Sequence[str], visible_texts: list[str]) -> Iterator[str]:
    """Yield the `placeholder_tokens` that are not in `visible_texts`, and then endlessly X1, X2 and so on."""
    used_tokens = set(_ANY_PLACEHOLDER_TOKEN.findall(" ".join(visible_texts)))
    for token in chain(placeholder_tokens, (f"X{number}" for number in count(1))):
        if token not in used_tokens:
            used_tokens.add(token)
            yield token


def _is_distinct(proxy: str, visible_texts: list[str]) -> bool:
    constraint = LexicalConstraint(proxy, (proxy,))
    return bool(proxy) and not any(proxy in text and constraint.find_ranges(text) for text in visible_texts)


def _extend_spans_over_suffixes(text: str, sentence: SourceSentence) -> Iterator[ProtectedSpan]:
    """Yield the spans of `sentence`, each masked literal or number extended over a short suffix."""
    limits = [*(span.start for span in sentence.spans[1:]), sentence.end]
    for span, limit in zip(sentence.spans, limits, strict=False):
        can_have_suffix = span.kind in (LITERAL, NUMBER) and not span.accepted_forms and "\\" not in span.text
        suffix = _SUFFIX.match(text, span.end, limit) if can_have_suffix else None
        yield span._replace(end=suffix.end(), text=span.text + suffix[0]) if suffix else span


def _is_spaced_alphanumeric(character: str) -> bool:
    return character.isalnum() and not is_unspaced(character)


def _attach_tag_to_last_word(
    masked: MaskedSentence, tag: str, open_pairs: list[TagPair], replaces_space: bool
) -> None:
    """Record an unpaired `tag`, such as a footnote, as the closing tag of a pair around the last word."""
    tag_pairs = masked.tag_pairs
    min_start, min_index = (open_pairs[-1].start, open_pairs[-1].first_nested_index) if open_pairs else (0, 0)
    start = max(masked.text.rfind(" ") + 1, min_start)
    first_nested_index = len(tag_pairs)
    # Widen the new pair to enclose the pairs that overlap the word, so that all stay nested.
    while first_nested_index > min_index:
        previous = tag_pairs[first_nested_index - 1]
        if previous.end <= start or previous.opening is None:
            break
        start = min(start, previous.start)
        first_nested_index = previous.first_nested_index
    tag_pairs.append(TagPair(start, len(masked.text), "", tag, first_nested_index, replaces_space))
    if replaces_space:
        masked.text += " "


def _append_token(
    masked: MaskedSentence, span: ProtectedSpan, source_text: str, token: str, pad_left: bool, pad_right: bool
) -> None:
    if pad_left:
        masked.text += " "
    masked.placeholders.append(Placeholder(span, source_text, token, len(masked.text), pad_left, pad_right))
    masked.text += f"{token} " if pad_right else token


def find_placeholders(masked: MaskedSentence, output: str) -> PlaceholderSearchResult:
    """Match each placeholder to its occurrence in `output` nearest to its relative source position."""
    matches: list[PlaceholderMatch] = []
    missing: list[Placeholder] = []
    surplus = [match.span() for match in _PLACEHOLDER_TOKEN.finditer(output) if match[0] not in masked.text]

    def exclude_matched(ranges: Iterable[CharRange]) -> list[CharRange]:
        return [
            (start, end)
            for start, end in ranges
            if all(end <= match.start or match.end <= start for match in matches)
        ]

    def find_unmatched_ranges(placeholder: Placeholder) -> list[CharRange]:
        expected_start = placeholder.start / len(masked.text) * len(output)
        ranges = exclude_matched(_find_placeholder_ranges(placeholder, output))
        return sorted(ranges, key=lambda char_range: abs(char_range[0] - expected_start))

    # Longest first, because a short placeholder may occur inside a long one.
    placeholders = sorted(masked.placeholders, key=lambda item: -len(item.constraint.forms[0]))
    for placeholder in placeholders:
        if ranges := find_unmatched_ranges(placeholder):
            matches.append(PlaceholderMatch(*ranges[0], placeholder))
        else:
            missing.append(placeholder)
    for placeholder in placeholders:
        if placeholder.is_substituted or placeholder.span.kind != TERM:  # an unmasked term may be repeated
            # The source may have the same text outside a span, as in `3 printers for 3D`.
            unprotected_count = len(placeholder.constraint.find_ranges(masked.unprotected_text))
            ranges = find_unmatched_ranges(placeholder)[unprotected_count:]
            for start, end in (*ranges, *exclude_matched(_find_garbled_ranges(masked, placeholder, output))):
                if all(end <= other_start or other_end <= start for other_start, other_end in surplus):
                    surplus.append((start, end))
    return PlaceholderSearchResult(sorted(matches), missing, sorted(exclude_matched(surplus)))


def _find_garbled_ranges(masked: MaskedSentence, placeholder: Placeholder, output: str) -> list[CharRange]:
    is_sample_count = placeholder.is_substituted and placeholder.model_text.isdecimal()
    if not is_sample_count and (placeholder.span.kind != NUMBER or placeholder.is_substituted):
        return []
    return find_garbled_numbers(placeholder.span, masked.unprotected_text, output)


def _find_placeholder_ranges(placeholder: Placeholder, output: str) -> list[CharRange]:
    if placeholder.span.kind == TERM and not placeholder.is_substituted:
        return find_term_translations(placeholder.span, output)
    return placeholder.constraint.find_ranges(output)


def is_valid_output(masked: MaskedSentence, output: str) -> bool:
    """Return whether `output` has each placeholder once, with the positional ones in their source order."""
    matches, missing, surplus_ranges = find_placeholders(masked, output)
    return not missing and not surplus_ranges and _restore_positional_order(masked, matches) == matches


def _restore_positional_order(
    masked: MaskedSentence, matches: list[PlaceholderMatch]
) -> list[PlaceholderMatch]:
    """Reassign the matches of `%s` and `{}` in source order, because a program fills those by position."""
    positional = (item for item in masked.placeholders if item.span.is_positional)
    reordered = []
    for match in matches:
        expected = next(positional) if match.placeholder.span.is_positional else match.placeholder
        is_equivalent = expected.source_text == match.placeholder.source_text
        reordered.append(match if is_equivalent else match._replace(placeholder=expected))
    return reordered


def repair_output(masked: MaskedSentence, output: str) -> str:
    """Edit `output` so that `is_valid_output` holds, where the search could not achieve that."""
    for placeholder in masked.placeholders:  # a garbled copy shows where a number belongs
        for start, end in _find_garbled_ranges(masked, placeholder, output):
            _, missing, surplus_ranges = find_placeholders(masked, output)
            if (start, end) in surplus_ranges and (placeholder in missing or output[start:end].isalpha()):
                output = output[:start] + placeholder.constraint.forms[0] + output[end:]
                break
    for start, end in reversed(find_placeholders(masked, output).surplus_ranges):
        before, after = output[:start], output[end:]
        output = (before.rstrip(" ") if after[:1] in " .," else before) + after
    output = output.strip()
    for placeholder in sorted(find_placeholders(masked, output).missing, key=lambda item: item.start):
        output = _insert_token(output, placeholder.constraint.forms[0], placeholder.start / len(masked.text))
    matches = _restore_positional_order(masked, find_placeholders(masked, output).matches)
    return apply_edits(
        output, [TextEdit(start, end, item.model_text) for start, end, item in matches if item.is_substituted]
    )


def _insert_token(output: str, token: str, relative_position: float) -> str:
    """Insert `token` at the word boundary nearest to `relative_position`, which is from 0 to 1."""
    expected_offset = relative_position * (len(output) + len(token))
    boundaries = (match.start() for match in _INSERTION_POINT.finditer(output))
    offset = min(boundaries, key=lambda boundary: abs(boundary - expected_offset))
    before, after = output[:offset], output[offset:]
    if before:
        return before + get_sentence_separator(before, "") + token + after
    return f"{token} {after}" if after else token


def unmask_output(
    masked: MaskedSentence, output: str, matches: Sequence[PlaceholderMatch], tag_edits: Sequence[TextEdit]
) -> str:
    """Replace the `matches` in `output` by their spans, apply `tag_edits`, and restore all caps.

    `tag_edits` must be in output order.
    """
    edits = list(_convert_uppercase_tags(output, matches, tag_edits))
    tag_edits = [edit for edit in tag_edits if edit.text not in _UPPERCASE_TAGS]
    boundary_counts = Counter(offset for start, end, _ in (*tag_edits, *matches) for offset in (start, end))

    def can_remove_space(boundary: int, new_boundary: int) -> bool:
        """Return whether a space lies between the two offsets, and no other edit touches it."""
        is_space = output[min(boundary, new_boundary) : max(boundary, new_boundary)] == " "
        return is_space and boundary_counts[boundary] == 1 and not boundary_counts[new_boundary]

    for match in matches:
        start, end, placeholder = match
        text = _get_unmasked_text(match, output)
        # A model may put spaces around a placeholder token, which a Chinese or Japanese term does not take.
        term = text if placeholder.span.kind == TERM and placeholder.is_substituted else ""
        joins_left = is_cjk_text(term[:1]) and is_cjk_text(output[:start].removesuffix(" ")[-1:])
        joins_right = is_cjk_text(term[-1:]) and is_cjk_text(output[end + 1 : end + 2])
        if (placeholder.is_padded_left or joins_left) and can_remove_space(start, start - 1):
            start -= 1
        if (placeholder.is_padded_right or joins_right) and can_remove_space(end, end + 1):
            end += 1
        edits.append(TextEdit(start, end, text))
    return apply_edits(output, edits, str.upper if masked.is_truecased else str)


def _convert_uppercase_tags(
    output: str, matches: Sequence[PlaceholderMatch], tag_edits: Sequence[TextEdit]
) -> Iterator[TextEdit]:
    """Yield `tag_edits`, with each pair of uppercase tags replaced by edits of the letters between them."""
    uppercase_start = 0
    for edit in tag_edits:
        if edit.text == _UPPERCASE_TAGS[0]:
            uppercase_start = edit.start
        elif edit.text == _UPPERCASE_TAGS[1]:
            for offset in range(uppercase_start, edit.start):
                if output[offset].islower() and not any(start <= offset < end for start, end, _ in matches):
                    yield TextEdit(offset, offset + 1, output[offset].upper())
        else:
            yield edit


def _get_unmasked_text(match: PlaceholderMatch, output: str) -> str:
    start, end, placeholder = match
    if not placeholder.is_substituted:
        if placeholder.span.kind == NUMBER:
            return get_output_number(placeholder.span, placeholder.source_text, output[start:end])
        if placeholder.span.kind == TERM:
            return restore_term_case(placeholder.span, output, start, end)
        return output[start:end]
    if placeholder.span.kind != TERM:
        return placeholder.span.text
    is_first_word = not has_alphanumeric(output[:start])
    if is_first_word and CAPITALIZED in (detect_case(placeholder.source_text), detect_case(output)):
        return apply_case([placeholder.span.text], CAPITALIZED)[0]
    return placeholder.span.text
