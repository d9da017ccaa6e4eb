"""The pipeline's search stage: building the model inputs of a sentence, and selecting among the results."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from boustro.formats.segment import Segment
from boustro.memory.match import TRAINING, MemoryMatch
from boustro.memory.match_preparation import mask_match
from boustro.memory.post_edits import PostEditor, select_edited_match
from boustro.protection.glossary.masking import guide_term
from boustro.protection.placeholder_masking import (
    MaskedSentence,
    is_valid_output,
    mask_sentence,
    repair_output,
)
from boustro.protection.segmentation import SourceSentence
from boustro.protection.span_detection import ProtectionConfig
from boustro.protection.spans import TERM
from boustro.rule_based.dictionary import Dictionary
from boustro.translation.checks.adequacy import get_adequacy_checker
from boustro.translation.checks.copy_detection import is_translation_task
from boustro.translation.checks.unknown_words import flag_unknown_words
from boustro.translation.label_casing import LowercaseLabel, build_lowercase_label
from boustro.translation.results import REPAIRED, Attribution, Candidate, remove_duplicates
from boustro.translation.sentence_translator import ModelInput, SentenceTranslator
from boustro.translation.unmasking import restore_punctuation, substitute_spans


@dataclass(eq=False, slots=True)
class PendingSentence:
    """A sentence on its way through the pipeline."""

    segment: Segment  # that it is a part of
    config: ProtectionConfig
    masked: MaskedSentence
    # With glossary terms, the sentence as the model would see it without the glossary. It is searched in the
    # same batch, and its output is preferred if it has the terms, because it inflects them by itself.
    unguided: MaskedSentence | None = None
    lowercase_label: LowercaseLabel | None = None  # also searched in the same batch
    guides: Sequence[MemoryMatch] = ()  # unmasked
    edited_match: MemoryMatch | None = None  # masked; the inputs of a `PostEditor` are in the same batch
    candidates: list[Candidate] = field(default_factory=list)  # masked until the pipeline unmasks them


def is_protected_translation(config: ProtectionConfig) -> bool:
    """Return false without protection, and for a task such as titles, pronunciation or correction."""
    is_translation = is_translation_task(config.lexicon, config.source_lang, config.target_lang)
    return is_translation and config.split_sentences and bool(config.span_kinds)


def prepare_sentence(
    translator: SentenceTranslator,
    segment: Segment,
    text: str,
    source: SourceSentence,
    config: ProtectionConfig,
) -> PendingSentence:
    truecase = translator.truecase if config.span_kinds else None
    masked = mask_sentence(text, source, translator.placeholder_tokens, truecase)
    if not source.spans and not config.span_kinds:  # such a task may be about digits or symbols
        masked.has_words = True
    if not masked.has_words:  # the model is skipped
        return PendingSentence(
            segment, config, masked, candidates=[make_copy_candidate(substitute_spans(text, source))]
        )
    if not any(span.kind == TERM for span in source.spans):
        label = None
        if config.lexicon and config.span_kinds and translator.is_ranked:
            label = build_lowercase_label(masked.text, config.lexicon, translator.count_tokens)
        return PendingSentence(segment, config, masked, lowercase_label=label)
    guided_spans = [
        guide_term(
            span,
            text[span.start : span.end],
            translator.can_translate_term,
            translator.copies_placeholders,
            translator.can_copy_term,
        )
        if span.kind == TERM
        else span
        for span in source.spans
    ]
    guided = mask_sentence(text, source._replace(spans=guided_spans), translator.placeholder_tokens, truecase)
    return PendingSentence(segment, config, guided, masked)


def make_copy_candidate(text: str) -> Candidate:
    return Candidate(text, score=0.0, direction="forward", log_prob=0.0, confidence=1.0)


def search_sentences(
    translator: SentenceTranslator, sentences: list[PendingSentence], n: int, glossary: Dictionary | None
) -> None:
    """Set up to `n` masked candidates of each of `sentences`. All their inputs are searched in one batch."""
    inputs = [item for sentence in sentences for item in _build_inputs(translator, sentence, glossary)]
    results = iter(translator.translate(inputs, n))
    for sentence in sentences:
        _select_candidates(sentence, results, n, translator.is_ranked)
        if is_protected_translation(sentence.config):
            _finalize_candidates(sentence)


def _build_inputs(
    translator: SentenceTranslator, sentence: PendingSentence, glossary: Dictionary | None
) -> Iterator[ModelInput]:
    config, masked, unguided = sentence.config, sentence.masked, sentence.unguided

    def mask_guides(like: MaskedSentence) -> tuple[MemoryMatch, ...]:
        return tuple(
            mask_match(guide, sentence.segment, like, config, glossary, translator.copies_placeholders)
            for guide in sentence.guides
        )

    constraints = tuple(item.constraint for item in masked.placeholders)
    matches = mask_guides(masked)
    yield ModelInput(config.task_prefix + masked.text, constraints, matches)
    if sentence.lowercase_label:
        yield ModelInput(config.task_prefix + sentence.lowercase_label.text, constraints, matches)
    if unguided:
        constraints = tuple(item.constraint for item in unguided.placeholders if item.span.kind != TERM)
        yield ModelInput(config.task_prefix + unguided.text, constraints, mask_guides(unguided))
    elif matches and config.split_sentences and translator.is_ranked:
        sentence.edited_match = select_edited_match(matches)
        if sentence.edited_match:
            yield ModelInput(config.task_prefix + sentence.edited_match.source)
            yield ModelInput(config.task_prefix + masked.text, constraints)


def _select_candidates(
    sentence: PendingSentence, results: Iterator[Iterable[Candidate]], n: int, is_ranked: bool
) -> None:
    """Set the candidates of `sentence` from the next `results`, which has one for each of its inputs."""
    candidates = next(results)
    if sentence.lowercase_label:
        candidates = sentence.lowercase_label.choose_candidates(candidates, next(results))
    if unguided := sentence.unguided:
        unguided_candidates = list(next(results))
        if is_valid_output(unguided, unguided_candidates[0].text):
            sentence.masked, candidates = unguided, unguided_candidates
    sentence.candidates = _check_candidates(sentence, candidates, n, is_ranked)
    if match := sentence.edited_match:  # after the checks, whose lexicon lacks the words of a correction
        _apply_post_edits(sentence, match, next(results), next(results), n)


def _check_candidates(
    sentence: PendingSentence, candidates: Iterable[Candidate], n: int, is_ranked: bool
) -> list[Candidate]:
    """Return the best `n` of `candidates`, with valid placeholders and with their adequacy flags."""
    config, masked = sentence.config, sentence.masked
    if masked.placeholders:
        candidates = _filter_valid_candidates(masked, candidates)
    if not (config.split_sentences and config.checks_adequacy):  # a title or a summary omits words by design
        return list(islice(candidates, n))
    checker = get_adequacy_checker(config.lexicon, config.source_lang, config.target_lang)
    visible_terms = [
        item.model_text for item in masked.placeholders if item.span.kind == TERM and not item.is_substituted
    ]
    # The lexicon lacks the translations of a pair that the model was not trained on.
    for guide in sentence.guides:
        if guide.layer != TRAINING:
            visible_terms += checker.find_false_omissions(guide.source, guide.target)
    return checker.select_candidates(
        masked.text, candidates, n, is_ranked, sentence.segment.text, visible_terms
    )


def _apply_post_edits(
    sentence: PendingSentence,
    match: MemoryMatch,
    originals: Iterable[Candidate],
    unguided_candidates: Iterable[Candidate],
    n: int,
) -> None:
    """Repeat the edits of `match` in the best candidate of `sentence`. See `PostEditor` for the arguments."""
    config, source = sentence.config, sentence.masked.text
    unguided = _check_candidates(sentence, unguided_candidates, n, is_ranked=True)
    editor = PostEditor(match, (item.text for item in originals), source, unguided[0].text)
    if editor.ignores_source_difference(sentence.candidates[0].text):
        sentence.candidates = unguided
    best = sentence.candidates[0]
    text = editor.apply_edits(best.text)
    if text == best.text or not is_valid_output(sentence.masked, text):
        return
    checker = get_adequacy_checker(config.lexicon, config.source_lang, config.target_lang)
    if checker.changes_negation(source, text) and not checker.changes_negation(source, best.text):
        return
    explanation = (Attribution(text, source, "edited like a memory match"),) if best.explanation else ()
    edited = replace(best, text=text, explanation=explanation)
    sentence.candidates = remove_duplicates([edited, *sentence.candidates])[:n]


def _finalize_candidates(sentence: PendingSentence) -> None:
    """Restore the source's punctuation in the candidates, and flag unknown words."""
    config, masked = sentence.config, sentence.masked
    candidates = [restore_punctuation(sentence.segment, config, masked, item) for item in sentence.candidates]
    if len(candidates) > 1:
        candidates = remove_duplicates(candidates)
    # A rule-based model's dictionary may have grown since training.
    if config.lexicon and not config.dictionary:
        candidates = flag_unknown_words(masked, candidates, config.lexicon)
    sentence.candidates = candidates


def _filter_valid_candidates(masked: MaskedSentence, candidates: Iterable[Candidate]) -> Iterator[Candidate]:
    """Yield the candidates that have each placeholder once. If there is none, yield all of them repaired."""
    invalid_candidates = []
    has_valid_candidate = False
    for candidate in candidates:
        if is_valid_output(masked, candidate.text):
            has_valid_candidate = True
            yield candidate
        else:
            invalid_candidates.append(candidate)
    if not has_valid_candidate:
        yield from (_repair_candidate(masked, candidate) for candidate in invalid_candidates)


def _repair_candidate(masked: MaskedSentence, candidate: Candidate) -> Candidate:
    return replace(
        candidate,
        text=repair_output(masked, candidate.text),
        flags=(*candidate.flags, REPAIRED),
        confidence=candidate.confidence / 2,
    )
