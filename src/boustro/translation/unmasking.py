"""Restoring the protected spans, tags and punctuation of a sentence in its candidates."""

from dataclasses import replace

from boustro.arrays import FloatArray
from boustro.formats.segment import Segment
from boustro.protection.placeholder_masking import MaskedSentence, find_placeholders, unmask_output
from boustro.protection.punctuation import find_final_mark_edit, find_quote_edits
from boustro.protection.segmentation import SourceSentence
from boustro.protection.span_detection import ProtectionConfig
from boustro.protection.spans import LITERAL, TERM
from boustro.protection.tag_projection import project_tags
from boustro.text.edits import TextEdit, apply_edits
from boustro.text.truecasing import CAPITALIZED, apply_case
from boustro.translation.results import Attribution, Candidate


def unmask_candidate(
    segment: Segment, masked: MaskedSentence, candidate: Candidate, log_probs: list[FloatArray]
) -> Candidate:
    """Unmask a candidate for a sentence of `segment`. `log_probs` are those that `project_tags` takes."""
    matches = find_placeholders(masked, candidate.text).matches
    tag_edits = project_tags(masked, candidate.text, matches, log_probs) if log_probs else []
    return replace(
        candidate,
        text=unmask_output(masked, candidate.text, matches, tag_edits),
        explanation=tuple(_unmask_attribution(segment, masked, item) for item in candidate.explanation),
        omitted_words=tuple(_unmask_source_word(segment, masked, word) for word in candidate.omitted_words),
    )


def _unmask_source_word(segment: Segment, masked: MaskedSentence, word: str) -> str:
    """Restore the span in a `word` that is a placeholder token with a clitic, as in a possessive."""
    for placeholder in masked.placeholders:
        clitic = word.removeprefix(placeholder.model_text)
        if placeholder.is_substituted and clitic != word and not clitic[:1].isalnum():
            return segment.expand_codes(placeholder.source_text) + clitic
    return word


def _unmask_attribution(segment: Segment, masked: MaskedSentence, attribution: Attribution) -> Attribution:
    for placeholder in masked.placeholders:
        token = placeholder.model_text
        if not placeholder.is_substituted or token not in attribution.text + attribution.source:
            continue
        reason = attribution.reason
        if attribution.text == token:
            reason = "glossary" if placeholder.span.kind == TERM else "protected"
        attribution = replace(
            attribution,
            text=attribution.text.replace(token, segment.expand_codes(placeholder.span.text)),
            source=attribution.source.replace(token, segment.expand_codes(placeholder.source_text)),
            reason=reason,
        )
    return attribution


def restore_punctuation(
    segment: Segment, config: ProtectionConfig, masked: MaskedSentence, candidate: Candidate
) -> Candidate:
    """Give a masked `candidate` the source's final mark, and its quotes around placeholders."""
    text = candidate.text
    if masked.placeholders:
        text = apply_edits(text, find_quote_edits(masked, text))
    elif masked.text.endswith(".") and not masked.text.endswith(".."):  # most sentences
        return candidate
    is_message = bool(segment.syntaxes) or any(item.span.kind == LITERAL for item in masked.placeholders)
    if edit := find_final_mark_edit(masked.text, text, is_message, config.source_lang, config.target_lang):
        text = apply_edits(text, [edit])
        candidate = replace(
            candidate, explanation=_replace_explained_suffix(candidate, edit.end - edit.start, edit.text)
        )
    return candidate if text == candidate.text else replace(candidate, text=text)


def _replace_explained_suffix(candidate: Candidate, length: int, suffix: str) -> tuple[Attribution, ...]:
    """Return the explanation of `candidate`, with `suffix` in place of its last `length` characters."""
    items = list(candidate.explanation)
    while items and length >= len(items[-1].text):
        length -= len(items.pop().text)
    if items and length:
        items[-1] = replace(items[-1], text=items[-1].text[:-length])
    if items and suffix:
        items.append(Attribution(suffix, suffix, "protected"))
    return tuple(items)


def substitute_spans(text: str, sentence: SourceSentence) -> str:
    """Return the output for a sentence that has no words outside its spans. Only terms and numbers change."""
    edits = []
    for index, span in enumerate(sentence.spans):
        replacement = span.text
        if index == 0 and span.kind == TERM and text[span.start].isupper():
            [replacement] = apply_case([replacement], CAPITALIZED)
        edits.append(TextEdit(span.start - sentence.start, span.end - sentence.start, replacement))
    return apply_edits(text[sentence.start : sentence.end], edits)
