"""The pipeline's memory stage: reusing the matches of segments, branches and sentences, or finding guides."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from boustro.formats.segment import MARKER, Segment
from boustro.memory.adaptation.adapter import AdaptedTarget, MatchAdapter
from boustro.memory.adaptation.codes import list_plain_texts, list_positional_codes
from boustro.memory.match import EXACT_SIMILARITY, TRAINING, VARIANT_SIMILARITY, MemoryMatch
from boustro.memory.match_preparation import remove_accelerator, split_match
from boustro.memory.store import TranslationMemory
from boustro.messages.detection import expand_whitespace_codes
from boustro.messages.validation import has_same_syntax
from boustro.protection.glossary.masking import find_term_translations
from boustro.protection.placeholder_masking import MaskedSentence
from boustro.protection.span_detection import ProtectionConfig, detect_spans
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, TERM
from boustro.rule_based.dictionary import Dictionary
from boustro.translation.checks.copy_detection import is_translation_task
from boustro.translation.memory_views import MemoryView
from boustro.translation.results import Attribution, Candidate, remove_duplicates
from boustro.translation.sentence_joining import concatenate_texts

_MAX_GUIDE_COUNT = 3
_UNMASKED = MaskedSentence()


@dataclass(eq=False, slots=True)
class MemoryQuery:
    """A segment, a message branch or a sentence, and what the translation memory has for it."""

    segment: Segment
    config: ProtectionConfig
    parts: list[MemoryQuery] = field(default_factory=list)  # its branches or sentences
    match: MemoryMatch | None = None  # the one to show
    guides: Sequence[MemoryMatch] = ()  # unmasked, most similar first
    candidates: list[Candidate] = field(default_factory=list)  # the memory's translation, if it has one
    masked: MaskedSentence = field(default_factory=lambda: _UNMASKED)  # has the tags that `candidates` lack

    def add_part(self, branch: Segment, text: str) -> MemoryQuery:
        """Return the query for `branch`, or for its sentence `text`. It is this one for the whole text."""
        if text == self.segment.text:
            return self
        self.parts.append(MemoryQuery(replace(branch, text=text, key=None), self.config))
        return self.parts[-1]

    def walk_queries(self) -> Iterator[MemoryQuery]:
        yield self
        for part in self.parts:
            yield from part.walk_queries()

    def needs_model(self, n: int) -> bool:
        return len(self.candidates) < n

    def merge_candidates(self, candidates: list[Candidate], n: int) -> list[Candidate]:
        """Return the memory's translation and then the model's `candidates`, each with the match."""
        if self.candidates:
            score = max([0.0, *(candidate.score for candidate in candidates)])  # so that it also ranks first
            candidates = remove_duplicates([replace(self.candidates[0], score=score), *candidates])[:n]
        return [
            item if item.memory_match is self.match else replace(item, memory_match=self.match)
            for item in candidates
        ]

    def is_covered(self) -> bool:
        """Return whether the memory translates it, or each of its parts."""
        return bool(self.candidates) or (bool(self.parts) and all(part.is_covered() for part in self.parts))


@dataclass(frozen=True, kw_only=True)
class MemoryLookup:
    """The translation memory, bound to the options of one call."""

    get_views: Callable[[str], list[MemoryView]]  # for an inline task prefix
    glossary: Dictionary | None = None
    is_document: bool = False  # whether a translation is rejected unless it has its segment's syntax
    guides_by_training: bool = True  # whether fuzzy matches among the training pairs reach the model
    explains: bool = False
    hides_matches: bool = False  # see `Translator`
    thread_count: int = 1

    def resolve_queries(self, queries: Sequence[MemoryQuery]) -> list[MemoryQuery]:
        """Fill in `queries` and their parts, and return those that the memory translates."""
        queries_by_prefix = defaultdict(list)
        for query in queries:
            queries_by_prefix[query.config.task_prefix].append(query)
        for prefix, task_queries in queries_by_prefix.items():
            if views := self.get_views(prefix):
                self._resolve_task_queries(task_queries, views)
        return [query for root in queries for query in root.walk_queries() if query.candidates]

    def _resolve_task_queries(self, queries: list[MemoryQuery], views: list[MemoryView]) -> None:
        if not views[0].source_prefix:
            queries = [query for query in queries if not self._reuse_exact_match(query, views[0].memory)]
        texts_by_query = {
            query: list(filter(None, list_plain_texts(query.segment)))
            for root in queries
            for query in root.walk_queries()
        }
        texts = list(dict.fromkeys(text for texts in texts_by_query.values() for text in texts))
        results = [self._find_matches(view, texts) for view in views]
        roots = set(queries)
        for query, texts in texts_by_query.items():
            if matches := _merge_matches([result[text] for result in results for text in texts]):
                query.match = matches[0]
                query.guides = [_prepare_match(match, query) for match in matches if self._can_guide(match)]
                self._reuse_best_match(query, matches, is_whole=query in roots)
        for query in queries:
            _link_parts(query)

    def _find_matches(self, view: MemoryView, texts: list[str]) -> dict[str, list[MemoryMatch]]:
        """Return the best matches of each text, and then the best correction if none is among them."""
        results = view.find_matches(
            texts, _MAX_GUIDE_COUNT if self.guides_by_training else 1, self.thread_count
        )
        if 0 < len(newer := view.memory.exclude_training()) < len(view.memory):
            newer_results = view._replace(memory=newer).find_matches(texts, 1, self.thread_count)
            for matches, newer_matches in zip(results, newer_results, strict=True):
                matches += (match for match in newer_matches if match not in matches)
        return dict(zip(texts, results, strict=True))

    def _can_guide(self, match: MemoryMatch) -> bool:
        return (self.guides_by_training or match.layer != TRAINING) and not self.hides_matches

    def _reuse_exact_match(self, query: MemoryQuery, memory: TranslationMemory) -> bool:
        """Translate a whole segment by its key or its text, if possible. That needs no fuzzy search."""
        if not self._reuse_keyed_pair(query, memory):
            [match] = memory.find_exact_matches(list_plain_texts(query.segment)[:1])
            if match:
                self._reuse_best_match(query, [match], is_whole=True)
                # Each stored target is for another key, so the winner is arbitrary.
                if query.candidates and query.segment.key and memory.depends_on_context(match.source):
                    query.match = replace(match, similarity=VARIANT_SIMILARITY)
        return bool(query.candidates)

    def _reuse_keyed_pair(self, query: MemoryQuery, memory: TranslationMemory) -> bool:
        pair = query.segment.key and memory.find_keyed_pair(query.segment.key)
        if not pair or not self._has_terms(query, pair.coded_target):
            return False
        if self.hides_matches and not has_same_syntax(query.segment, pair.coded_target):
            return False
        [plain_match] = memory.find_exact_matches([pair.key.source])
        layer = plain_match.layer if plain_match else TRAINING
        match = MemoryMatch(pair.key.source, pair.target, EXACT_SIMILARITY, in_context=True, layer=layer)
        self._set_translation(query, match, pair.coded_target)
        return True

    def _reuse_best_match(self, query: MemoryQuery, matches: list[MemoryMatch], is_whole: bool) -> None:
        """Set the candidate of `query` from the first of `matches` that yields a valid translation."""
        segment = query.segment
        if not (segment.codes or segment.syntaxes or find_spans(segment.text, query.config.span_kinds)):
            # Only its variants can be adapted to plain text, and a source that has tags.
            matches = [
                item for item in matches if item.similarity >= VARIANT_SIMILARITY or "</" in item.source
            ]
            if not matches:
                return
        before, text, after = segment.text.partition(segment.text.strip())
        if before or after:
            segment = replace(segment, text=text)
        adapter = MatchAdapter(segment, query.config, _adapts_style(query.config))
        for match in matches:
            prepared = _prepare_match(match, query)
            adapted = adapter.adapt_pair(prepared.source, prepared.target)
            if not adapted:
                continue
            is_exact = adapted.is_exact and prepared is match
            if self._is_valid(segment, adapted, is_exact and is_whole) and self._has_terms(
                query, adapted.text
            ):
                is_reviewed = is_exact and not match.is_excerpt
                match = replace(match, similarity=EXACT_SIMILARITY if is_reviewed else VARIANT_SIMILARITY)
                query.masked = adapted.masked or query.masked
                self._set_translation(query, match, before + adapted.text + after)
                return

    def _is_valid(self, segment: Segment, adapted: AdaptedTarget, is_verbatim: bool) -> bool:
        """Return whether `adapted` can be merged. If it `is_verbatim`, it may have other line breaks."""
        text = adapted.text
        if adapted.masked:
            segment = replace(segment, text=adapted.masked.text)
        if is_verbatim and not self.is_document and not segment.codes:
            return True
        if not set(MARKER.findall(text)) <= set(MARKER.findall(segment.text)):
            return False
        if list_positional_codes(segment, text) != list_positional_codes(segment, segment.text):
            return False
        if is_verbatim and not self.hides_matches:
            text = expand_whitespace_codes(segment, text)
            segment = replace(segment, text=expand_whitespace_codes(segment, segment.text))
        return has_same_syntax(segment, text)

    def _has_terms(self, query: MemoryQuery, target: str) -> bool:
        """Return whether `target` has the translation of each glossary term of `query`."""
        if not self.glossary:
            return True
        spans = detect_spans(query.segment.codes, query.config, self.glossary, query.segment.text)
        return all(find_term_translations(span, target) for span in spans if span.kind == TERM)

    def _set_translation(self, query: MemoryQuery, match: MemoryMatch, text: str) -> None:
        explanation = []
        if self.explains:
            output, source = map(query.segment.expand_codes, (text.strip(), query.segment.text.strip()))
            explanation.append(Attribution(output, source, "translation memory", 1.0))
        query.match = match
        query.candidates = [
            Candidate(text, 0.0, "forward", 0.0, explanation=tuple(explanation), from_memory=True)
        ]


def _merge_matches(match_lists: list[list[MemoryMatch]]) -> list[MemoryMatch]:
    """Return the best matches, most similar first. Of those with one source, the first is kept."""
    if len(match_lists) == 1:
        return match_lists[0]
    match_by_source: dict[str, MemoryMatch] = {}
    for matches in match_lists:
        for match in matches:
            match_by_source.setdefault(match.source, match)
    return sorted(match_by_source.values(), key=lambda match: -match.similarity)[:_MAX_GUIDE_COUNT]


def _prepare_match(match: MemoryMatch, query: MemoryQuery) -> MemoryMatch:
    segment = query.segment
    return remove_accelerator(match, segment.text, query.config) if "ui" in segment.syntaxes else match


def _adapts_style(config: ProtectionConfig) -> bool:
    """Return false without protection, and for a task such as titles or correction."""
    is_task_unknown = not (config.lexicon or config.source_lang)
    return (
        config.split_sentences
        and LITERAL in config.span_kinds
        and (is_task_unknown or is_translation_task(config.lexicon, config.source_lang, config.target_lang))
    )


def _link_parts(query: MemoryQuery) -> None:
    """Pass the best guide of `query` down to the parts that have none, and the parts' matches up."""
    if not (parts := query.parts):
        return
    if query.guides and not all(part.guides for part in parts):
        texts = [list_plain_texts(part.segment)[0] for part in parts]
        for part, guide in zip(parts, split_match(query.guides[0], texts, query.config), strict=True):
            if guide and not part.guides:
                part.guides = [guide]
    for part in parts:
        _link_parts(part)
    if query.candidates:
        return
    matches = [part.match for part in parts if part.match]
    # A text that is assembled from matches is never exact, because nobody has reviewed it as a whole.
    if query.is_covered() or (not query.match and len(parts) == len(matches) == 1):
        query.match = MemoryMatch(
            concatenate_texts([match.source for match in matches]),
            concatenate_texts([match.target for match in matches]),
            min(VARIANT_SIMILARITY, matches[0].similarity),
            layer=matches[0].layer,
        )
