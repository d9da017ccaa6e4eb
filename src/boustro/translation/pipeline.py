"""The translation pipeline: parse, split sentences, look up the memory, mask, search, unmask and join.

Each stage runs once, on all texts of a call.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from typing import NamedTuple

from boustro.formats.segment import Segment
from boustro.messages.parsing import ParsedMessage, parse_message
from boustro.protection.clauses import has_clause_dash, restore_clauses, split_at_dash
from boustro.protection.placeholder_masking import (
    MaskedSentence,
)
from boustro.protection.punctuation import detach_fields
from boustro.protection.segmentation import SourceSentence, segment_text
from boustro.protection.span_detection import ProtectionConfig, find_segment_spans
from boustro.protection.tag_projection import build_contrastive_sources
from boustro.rule_based.dictionary import Dictionary
from boustro.text.scripts import is_cjk_text
from boustro.text.sentences import get_sentence_separator
from boustro.translation.memory_lookup import MemoryLookup, MemoryQuery
from boustro.translation.results import MESSAGE_SYNTAX, Candidate
from boustro.translation.sentence_joining import concatenate_texts, join_candidates
from boustro.translation.sentence_search import (
    PendingSentence,
    is_protected_translation,
    make_copy_candidate,
    prepare_sentence,
    search_sentences,
)
from boustro.translation.sentence_translator import SentenceTranslator
from boustro.translation.term_agreement import GuidedSentence, inflect_copied_terms
from boustro.translation.unmasking import unmask_candidate


@dataclass(eq=False, slots=True)
class _PendingText:
    """A segment or message branch, split into sentences."""

    segment: Segment
    query: MemoryQuery
    text: str  # without its task prefix
    sources: list[SourceSentence]
    queries: list[MemoryQuery]  # of each of `sources`
    sentences: list[PendingSentence] = field(default_factory=list)  # empty until `_mask_text` runs


class _PendingSegment(NamedTuple):
    query: MemoryQuery
    message: ParsedMessage | None
    texts: list[_PendingText]  # the branches of `message`, or else the segment


def translate_segments(
    translator: SentenceTranslator,
    segments: Sequence[Segment],
    n: int,
    glossary: Dictionary | None,
    memory: MemoryLookup | None = None,
) -> list[list[Candidate]]:
    """Return up to `n` candidates for each segment, with its codes, spans and `glossary` terms preserved."""
    pending_segments = [_split_segment(translator, segment, glossary) for segment in segments]
    reused_queries = memory.resolve_queries([item.query for item in pending_segments]) if memory else []
    sentences = [
        sentence
        for pending in pending_segments
        for text in pending.texts
        if pending.query.needs_model(n) and text.query.needs_model(n)
        for sentence in _mask_text(translator, text, n)
        if sentence.masked.has_words
    ]
    search_sentences(translator, sentences, n, glossary)
    _unmask_sentences(translator, [*sentences, *reused_queries])
    if translator.is_autoregressive and glossary:
        guided_sentences = [
            GuidedSentence(item.config.task_prefix + item.unguided.text, item.masked, item.candidates)
            for item in sentences
            if item.unguided
        ]
        inflect_copied_terms(translator.score_characters, guided_sentences)

    return [_join_branches(pending, n, translator.is_ranked) for pending in pending_segments]


def _split_segment(
    translator: SentenceTranslator, segment: Segment, glossary: Dictionary | None
) -> _PendingSegment:
    config = translator.get_protection_config(segment.text)
    if config.task_prefix:
        segment = replace(segment, text=segment.text[len(config.task_prefix) :])
    message = None
    if config.span_kinds or segment.syntaxes:
        message = parse_message(segment, config.target_lang, config.source_lang)
    query = MemoryQuery(segment, config)
    texts = []
    for branch in message.branches if message else [segment]:
        text, spans = find_segment_spans(branch, config, glossary, translator.copies_placeholders)
        sources = segment_text(text, spans, config.source_lang, config.split_sentences)
        branch_query = query.add_part(branch, branch.text)
        queries = [branch_query.add_part(branch, text[start:end]) for start, end, _ in sources]
        texts.append(_PendingText(branch, branch_query, text, sources, queries))
    return _PendingSegment(query, message, texts)


def _mask_text(translator: SentenceTranslator, pending: _PendingText, n: int) -> list[PendingSentence]:
    """Set and return the sentences of `pending`. Its sources become the parts that the model translates."""
    segment, text, config = pending.segment, pending.text, pending.query.config
    parts = [
        (part, query)
        for source, query in zip(pending.sources, pending.queries, strict=True)
        for part in ([source] if query.candidates else _split_sentence(text, source, config))
    ]
    pending.sources = [source for source, _ in parts]
    pending.queries = [query for _, query in parts]
    for source, query in parts:
        if query.needs_model(n):
            sentence = prepare_sentence(translator, segment, text, source, config)
            sentence.guides = query.guides
        else:
            sentence = PendingSentence(segment, config, MaskedSentence())
        pending.sentences.append(sentence)
    return pending.sentences


def _split_sentence(text: str, source: SourceSentence, config: ProtectionConfig) -> list[SourceSentence]:
    """Return the clauses of a sentence, without the fields that are copied."""
    body = text[source.start : source.end]
    if (source.spans or "(" in body) and is_protected_translation(config):
        source = detach_fields(text, source)
    # A pretrained model translates a sentence with a dash better as a whole.
    if (
        has_clause_dash(body)
        and config.lexicon
        and config.lexicon.is_vocabulary_complete
        and is_protected_translation(config)
    ):
        return split_at_dash(text, source)
    return [source]


def _unmask_sentences(translator: SentenceTranslator, sentences: list[PendingSentence | MemoryQuery]) -> None:
    """Unmask all candidates in place. The scores for tag projection are computed in one batch."""
    sentences = [sentence for sentence in sentences if not sentence.masked.is_plain]
    sources_by_sentence = [build_contrastive_sources(sentence.masked) for sentence in sentences]
    pairs = [
        (sentence.config.task_prefix + source, candidate.text)
        for sentence, sources in zip(sentences, sources_by_sentence, strict=True)
        for candidate in sentence.candidates
        for source in sources
    ]
    log_probs = iter(translator.score_characters(pairs) if pairs else ())
    for sentence, sources in zip(sentences, sources_by_sentence, strict=True):
        sentence.candidates = [
            unmask_candidate(
                sentence.segment, sentence.masked, candidate, list(islice(log_probs, len(sources)))
            )
            for candidate in sentence.candidates
        ]


def _join_sentences(pending: _PendingText, n: int, is_ranked: bool) -> list[Candidate]:
    """Combine the candidates of the sentences, with the untranslated text between and around them."""
    text, sources = pending.text, pending.sources
    if not pending.query.needs_model(n):
        return []
    if not sources:
        return [make_copy_candidate("" if text.isspace() else text)]
    candidates_by_sentence = [
        query.merge_candidates(sentence.candidates, n)
        for query, sentence in zip(pending.queries, pending.sentences, strict=True)
    ]
    if sources[0].end - sources[0].start == len(text):
        return candidates_by_sentence[0]

    def join_texts(outputs: list[str]) -> str:
        outputs = restore_clauses(text, sources, outputs, pending.query.config.target_lang)
        body = concatenate_texts(outputs, partial(_get_separator, text, sources))
        return text[: sources[0].start] + body + text[sources[-1].end :]

    return join_candidates(candidates_by_sentence, n, is_ranked, join_texts)


def _join_branches(pending: _PendingSegment, n: int, is_ranked: bool) -> list[Candidate]:
    query, message, texts = pending
    if not query.needs_model(n):
        return query.merge_candidates([], n)
    candidates_by_branch = [
        text.query.merge_candidates(_join_sentences(text, n, is_ranked), n) for text in texts
    ]
    if not message:
        return candidates_by_branch[0]
    candidates = join_candidates(candidates_by_branch, n, is_ranked, message.assemble)
    if message.is_incomplete:
        candidates = [replace(item, flags=(*item.flags, MESSAGE_SYNTAX)) for item in candidates]
    return query.merge_candidates(candidates, n)


def _get_separator(text: str, sources: list[SourceSentence], index: int, before: str, after: str) -> str:
    """Let the target's script decide on an ordinary gap after sentence `index`, and copy any other gap."""
    gap_start = sources[index].end
    gap = text[gap_start : sources[index + 1].start]
    is_ordinary_gap = gap == " " or (not gap and is_cjk_text(text[gap_start - 1]))
    return get_sentence_separator(before, after) if is_ordinary_gap else gap
