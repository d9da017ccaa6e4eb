"""Checking an output against its source, for omissions, changed negations and untranslated text."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from boustro.alignment.lexicon import Lexicon
from boustro.alignment.omission_scoring import OmissionScorer
from boustro.alignment.word_keys import measure_word_length, split_word_keys
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from boustro.text.edits import CharRange, TextEdit, apply_edits
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.negation import compare_negations, get_negation_finder
from boustro.text.words import has_alphanumeric, split_token
from boustro.translation.checks.copy_detection import is_translatable, is_translation_task
from boustro.translation.results import ADDED_NEGATION, OMISSION, UNTRANSLATED, Candidate

# A lower-ranked candidate must score this far below the omission threshold to be preferred. One that passes
# narrowly tends to mistranslate the word, which is worse than a flag.
_PREFERENCE_MARGIN = 1.0
_MAX_EXTRA_CANDIDATES = 8  # that are checked after the first n
_MIN_KNOWN_WORD_FRACTION = 0.85

# Without a lexicon, an output lacks a clause if it has fewer clauses and at most this fraction of the length.
_MAX_SHORTENED_LENGTH_RATIO = 0.6
_MIN_CLAUSE_WORD_COUNT = 3
_CLAUSE_SEPARATOR = re.compile(r"[,;:.!?]\s+(?=\S)|\s[-–]+\s|[—，；：、]")

_NEGATION_AUXILIARIES = ("do", "does", "did")  # English negation needs them, but they have no translation
_PLACEHOLDER_TOKENS = frozenset(map(str.casefold, (*PLACEHOLDER_TOKENS, *ASCII_PLACEHOLDER_TOKENS)))


class _Findings(NamedTuple):
    """The result of checking one output."""

    flag: str | None = None
    omitted_indices: Sequence[int] = ()  # in `split_word_keys` of the source
    dropped_negations: tuple[str, ...] = ()

    @property
    def changes_negation(self) -> bool:
        return self.flag == ADDED_NEGATION or bool(self.dropped_negations)


_ADEQUATE = _Findings()


class AdequacyChecker:
    """Checks the outputs of one model for one pair of languages. Any of the arguments may be unknown."""

    def __init__(self, lexicon: Lexicon | None, source_lang: str | None, target_lang: str | None) -> None:
        self._lexicon = lexicon
        self._is_translation_task = is_translation_task(lexicon, source_lang, target_lang)
        self._threshold = lexicon.omission_threshold if lexicon else None
        self._scorer = OmissionScorer(lexicon) if lexicon and self._threshold is not None else None
        if lexicon:
            source_lang = source_lang or lexicon.source_lang
            target_lang = target_lang or lexicon.target_lang
        self._source_negations = get_negation_finder(source_lang)
        self._output_negations = get_negation_finder(target_lang)

    def select_candidates(
        self,
        source: str,
        candidates: Iterable[Candidate],
        n: int,
        is_ranked: bool = True,
        original_text: str = "",
        translated_terms: Iterable[str] = (),
    ) -> list[Candidate]:
        """Return the best `n` of `candidates`, which translate the masked sentence `source`, flagged.

        If the first is flagged and `is_ranked`, a better one takes its place. `original_text` contains the
        sentence before masking, and provides the spelling of the omitted words. `translated_terms` are parts
        of `source` whose translations are already verified.
        """
        for term in translated_terms:
            source = apply_edits(
                source, [TextEdit(*char_range, "") for char_range in _find_term(source, term)]
            )
        source_words = split_word_keys(source)
        remaining = iter(candidates)
        checked = [
            (candidate, self._check_output(source, source_words, candidate.text))
            for candidate in islice(remaining, n)
        ]
        # The alternatives to a copy are nearly copies, which would pass the check.
        if is_ranked and checked and checked[0][1].flag in (OMISSION, ADDED_NEGATION):
            self._promote_alternative(source, source_words, checked, islice(remaining, _MAX_EXTRA_CANDIDATES))
        return [
            _apply_findings(*item, source, original_text) if item[1].flag else item[0] for item in checked[:n]
        ]

    def find_false_omissions(self, source: str, target: str) -> tuple[str, ...]:
        """Return the words of `source` that seem omitted from a trusted `target`, such as a new term."""
        findings = self._check_output(source, split_word_keys(source), target, _PREFERENCE_MARGIN)
        return () if findings.changes_negation else _get_source_words(source, findings.omitted_indices)

    def changes_negation(self, source: str, output: str) -> bool:
        """Return whether `output` adds a negation to `source`, or drops one."""
        return self._check_output(source, split_word_keys(source), output).changes_negation

    def _promote_alternative(
        self,
        source: str,
        source_words: Sequence[str],
        checked: list[tuple[Candidate, _Findings]],
        extra_candidates: Iterable[Candidate],
    ) -> None:
        """Move to the front the best candidate that is clearly complete, or else that keeps the negations."""
        best, best_findings = checked[0]
        alternatives = [*(candidate for candidate, _ in checked[1:]), *extra_candidates]
        omitted_words = [source_words[index] for index in best_findings.omitted_indices]
        promoted = None
        for candidate in alternatives:
            if not set(candidate.flags) <= set(best.flags):
                continue
            if not best_findings.changes_negation and not self._may_restore_word(
                omitted_words, best, candidate
            ):
                continue
            if self._check_output(source, source_words, candidate.text, _PREFERENCE_MARGIN) is _ADEQUATE:
                promoted = candidate, _ADEQUATE
                break
            if best_findings.changes_negation and not promoted:
                findings = self._check_output(source, source_words, candidate.text)
                if not findings.changes_negation and findings.flag != UNTRANSLATED:
                    promoted = candidate, findings
        if promoted:
            candidate, findings = promoted
            # Candidates are combined and listed by score, so it must not be lower than that of the next.
            others = [item for item in checked if item[0] is not candidate]
            checked[:] = [(replace(candidate, score=best.score), findings), *others]

    def _is_covered(self, source_words: Sequence[str]) -> bool:
        """Return false for a sentence that a pretrained model may know far better than its lexicon does."""
        if not self._lexicon or self._lexicon.is_vocabulary_complete:
            return True
        known_count = sum(map(self._lexicon.source_counts.__contains__, source_words))
        return known_count >= _MIN_KNOWN_WORD_FRACTION * len(source_words)

    def _may_restore_word(self, omitted_words: list[str], best: Candidate, other: Candidate) -> bool:
        """Return whether `other` has a counterpart of an omitted word. This is faster than checking it."""
        if not self._scorer:
            return True
        added_tokens = other.text.split()
        for token in best.text.split():
            if token in added_tokens:
                added_tokens.remove(token)
        added_words = split_word_keys(" ".join(added_tokens))
        return any(self._scorer.has_counterpart(word, added_words) for word in omitted_words)

    def _check_output(
        self, source: str, source_words: Sequence[str], output: str, margin: float = 0.0
    ) -> _Findings:
        output_words = split_word_keys(output)
        if output_words == source_words:
            is_untranslated = self._is_translation_task and is_translatable(source, self._lexicon)
            return _Findings(UNTRANSLATED) if is_untranslated else _ADEQUATE
        indices: Sequence[int] = ()
        if self._scorer and self._threshold is not None and self._is_covered(source_words):
            threshold = self._threshold - margin
            score, likely_indices = self._scorer.score_translation(source_words, output_words, threshold)
            if score > threshold:
                indices = [index for index in likely_indices if _is_reportable(source_words[index])]
        elif self._is_translation_task:
            indices = [
                index for index in _find_omitted_clause(source, output) if _is_reportable(source_words[index])
            ]
        if self._source_negations and self._output_negations:
            negations, is_added = compare_negations(
                source, output, self._source_negations, self._output_negations
            )
            if negations or is_added:
                return _Findings(ADDED_NEGATION if is_added else OMISSION, indices, negations)
        return _Findings(OMISSION, indices) if indices else _ADEQUATE


@lru_cache(8)
def get_adequacy_checker(
    lexicon: Lexicon | None, source_lang: str | None, target_lang: str | None
) -> AdequacyChecker:
    """Return a shared checker, whose caches outlast a call to the translator."""
    return AdequacyChecker(lexicon, source_lang, target_lang)


def _find_term(source: str, term: str) -> list[CharRange]:
    return LexicalConstraint(term, (term,), is_term=True).find_ranges(source)


def _get_source_words(source: str, indices: Iterable[int]) -> tuple[str, ...]:
    """Return the words at `indices` of `split_word_keys(source)`, with contractions made whole."""
    words: list[str] = []
    for token in source.split():
        if token.isascii() and token.isalpha():
            words.append(token)
            continue
        parts = [word.text for word in split_token(token) if has_alphanumeric(word.text)]
        is_contraction = len(parts) == 2 and parts[1][0] in "'’"
        words += ["".join(parts)] * 2 if is_contraction else parts
    return tuple(words[index] for index in indices)


def _is_reportable(word: str) -> bool:
    """Return whether `word` is neither a number nor a placeholder token, which masking verifies."""
    return word not in _PLACEHOLDER_TOKENS and any(map(str.isalpha, word))


def _find_omitted_clause(source: str, output: str) -> Sequence[int]:
    """Return the word indices of the last clause of `source`, if `output` has fewer and is much shorter."""
    clauses = _CLAUSE_SEPARATOR.split(source)
    if len(clauses) == 1 or len(_CLAUSE_SEPARATOR.split(output)) >= len(clauses):
        return ()
    source_length, output_length = _measure_length(source), _measure_length(output)
    if output_length > _MAX_SHORTENED_LENGTH_RATIO * source_length:
        return ()
    offsets = [0, *accumulate(len(split_word_keys(clause)) for clause in clauses)]
    ranges = [range(start, end) for start, end in pairwise(offsets)]
    # Models stop early far more often than they skip a clause.
    return next((indices for indices in reversed(ranges) if len(indices) >= _MIN_CLAUSE_WORD_COUNT), ())


def _measure_length(text: str) -> int:
    return sum(map(measure_word_length, split_word_keys(text)))


def _apply_findings(candidate: Candidate, findings: _Findings, source: str, original_text: str) -> Candidate:
    masked_words = _get_source_words(source, findings.omitted_indices)
    if findings.dropped_negations:
        other_words = (word for word in masked_words if word.lower() not in _NEGATION_AUXILIARIES)
        masked_words = (*findings.dropped_negations, *other_words)
    words = tuple(dict.fromkeys(_restore_spelling(word, original_text) for word in masked_words))
    flags = (*candidate.flags, findings.flag, OMISSION if words else None)
    return replace(candidate, flags=tuple(dict.fromkeys(filter(None, flags))), omitted_words=words)


def _restore_spelling(word: str, original_text: str) -> str:
    """Undo the truecasing of `word`."""
    if word in original_text:
        return word
    match = re.search(rf"(?<!\w){re.escape(word)}(?!\w)", original_text, re.IGNORECASE)
    return match[0] if match else word
