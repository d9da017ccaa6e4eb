"""Preserving the punctuation that belongs to a message's layout, which models trained on prose rewrite."""

import re
from collections.abc import Iterator

from boustro.protection.placeholder_masking import MaskedSentence, find_placeholders
from boustro.protection.segmentation import SourceSentence
from boustro.protection.spans import LITERAL
from boustro.text.edits import TextEdit
from boustro.text.sentences import is_sentence_boundary
from boustro.text.source_truecasing import is_title_case
from boustro.text.words import has_alphanumeric, split_words

_MAX_LABEL_WORD_COUNT = 6  # a longer line of plain text is taken for a sentence that lacks its period
_LANGUAGES_WITHOUT_PERIOD = ("th", "lo")
_FIELD_SEPARATOR = ": "
_PERIODS = (".", "。")
_ELLIPSES = ("...", "…")
_COLONS = (":", "：")
_FINAL_MARKS = "".join((*_PERIODS, *_ELLIPSES, *_COLONS, ", "))
# Not an ordinal, which some languages write with a period, and no quote or bracket after a sentence's end.
_UNPUNCTUATED_END = re.compile(r"""[\w%](?<!\d[eºª])(?<!\d(?:st|nd|rd|th|er))[)"'”’]{0,2}\Z""")
_PARENTHESIZED = re.compile(r"\((?=[^\s()])(?=[^()]{0,80}?[^\W\d])[^()]*+(?<=\S)\)")
_FINAL_DATE = re.compile(r"\d\. \d\d?\.\Z")  # as in "12. 2."
_CLOSING_QUOTES = {  # by opening quote
    '"': '"', "'": "'", "“": "”", "‘": "’", "„": "“”", "‚": "‘’", "”": "”", "«": "»", "»": "«»", "‹": "›",
    "›": "‹", "「": "」", "『": "』", "《": "》",
}  # fmt: skip
_QUOTE = f"[{''.join((*_CLOSING_QUOTES, *_CLOSING_QUOTES.values()))}]"
_QUOTE_BEFORE = re.compile(rf"(?<![A-Za-z])({_QUOTE})\s?\Z")  # not the apostrophe of l'
_QUOTE_AFTER = re.compile(rf"\s?({_QUOTE})")


def detach_fields(text: str, sentence: SourceSentence) -> SourceSentence:
    """Exclude from `sentence` a literal that a colon sets off, as in `%s: cannot open: %s`.

    Parentheses around the whole sentence are excluded too.
    """
    start, end, spans = sentence
    if _PARENTHESIZED.fullmatch(text, start, end) and all(
        start < span.start < span.end < end for span in spans
    ):
        sentence = SourceSentence(start := start + 1, end := end - 1, spans)
    if not spans or _FIELD_SEPARATOR not in text[start:end]:
        return sentence
    first, last = spans[0], spans[-1]
    if first.kind == LITERAL and first.start == start and text.startswith(_FIELD_SEPARATOR, first.end, end):
        start = end - len(text[first.end + 1 : end].lstrip())
    if last.kind == LITERAL and last.end == end and text.endswith(_FIELD_SEPARATOR, start, last.start):
        end = last.start - 1
    return SourceSentence(start, end, [span for span in spans if start <= span.start < end])


def find_quote_edits(masked: MaskedSentence, output: str) -> Iterator[TextEdit]:
    """Yield edits that restore the source's quotes around each placeholder whose `output` has no pair."""
    if not any(_get_enclosing_quotes(masked, item.start, item.model_text) for item in masked.placeholders):
        return
    edited_end = 0
    for start, end, placeholder in find_placeholders(masked, output).matches:
        quotes = _get_enclosing_quotes(masked, placeholder.start, placeholder.model_text)
        if not quotes or placeholder.span.kind != LITERAL:
            continue
        before = _QUOTE_BEFORE.search(output, max(edited_end, start - 2), start)
        after = _QUOTE_AFTER.match(output, end)
        if before and after and after[1] in _CLOSING_QUOTES.get(before[1], ""):
            edited_end = after.end()
            continue
        # A quote beyond a space belongs to another quotation, unless it completes the placeholder's.
        opening_start = before.start() if before and before.end(1) == start else start
        edited_end = after.end() if after and (after.start(1) == end or opening_start < start) else end
        lacks_space = edited_end > end + 1 and output[edited_end : edited_end + 1].isalnum()
        yield TextEdit(opening_start, start, quotes[0])
        yield TextEdit(end, edited_end, f"{quotes[1]} " if lacks_space else quotes[1])


def _get_enclosing_quotes(masked: MaskedSentence, start: int, token: str) -> str:
    """Return the pair of quotes directly around the `token` at `start`, or ""."""
    end = start + len(token)
    opening, closing = masked.text[max(0, start - 1) : start], masked.text[end : end + 1]
    return opening + closing if closing and closing in _CLOSING_QUOTES.get(opening, "") else ""


def find_final_mark_edit(
    source: str, output: str, is_message: bool, source_lang: str | None, target_lang: str | None
) -> TextEdit | None:
    """Return an edit if `output` lost the final colon or ellipsis of `source`, or added a period to a label.

    A `source` without final punctuation is a label if `is_message`, or if it is short or in Title Case.
    """
    body = output.rstrip(_FINAL_MARKS)
    if source.endswith(tuple(":?!…")) and output.endswith(source[-1] + "."):
        return TextEdit(len(output) - 1, len(output), "")
    if marks := next(filter(source.endswith, (_ELLIPSES, _COLONS)), None):
        if not body or output.endswith(marks):
            return None
        return TextEdit(len(body), len(output), source[len(source.rstrip("".join(marks))) :])
    if not body or output[len(body) :] not in _PERIODS or not _UNPUNCTUATED_END.search(source[-4:]):
        return None
    if (source_lang or "").partition("-")[0] in _LANGUAGES_WITHOUT_PERIOD:
        return None
    word_count = sum(has_alphanumeric(word.text) for word in split_words(source))
    is_label = is_message or word_count <= _MAX_LABEL_WORD_COUNT or is_title_case(source)
    if is_label and not ends_with_abbreviation(output, target_lang):
        return TextEdit(len(body), len(output), "")
    return None


def ends_with_abbreviation(text: str, language: str | None) -> bool:
    if _FINAL_DATE.search(text[-8:]):
        return True
    return text[-3:-1].isalpha() and text[-1] == "." and not is_sentence_boundary(text, "Xxx", language)
