"""The interface that neural, phrase-based and rule-based models share."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, ClassVar, overload

from boustro.decoding.options import MAX_BEAM, SCORING_OPTIONS, TranslationOptions
from boustro.errors import BoustroError, format_parameter, require_range, require_text
from boustro.formats.columns import ColumnSelector
from boustro.formats.segment import Segment
from boustro.memory.loading import load_memory
from boustro.model_io.model_directory import ModelBundle
from boustro.option_fields import get_option_specs, materialize_iterators
from boustro.protection.glossary.loading import load_glossary
from boustro.protection.span_detection import ProtectionConfig
from boustro.system.resources import resolve_thread_count
from boustro.translation.memory_lookup import MemoryLookup
from boustro.translation.memory_views import MemoryView, select_views
from boustro.translation.pipeline import translate_segments
from boustro.translation.results import Candidate, describe_flags
from boustro.translation.sentence_translator import SentenceTranslator

type SourceText = str | Segment  # for a segment, the output is coded text


class Translator(ABC):
    """A loaded model of any kind, as returned by `load`, `train` and `distill`. It is thread-safe.

    Each method takes one text or an iterable of texts. Prefer an iterable: its texts are batched and use
    every core. An invalid text or option raises `BoustroError`.
    """

    bundle: ModelBundle
    default_review_threshold: ClassVar[float]  # for a model that has no dev set result
    # If true, matches are still reused, but a result neither shows one nor is guided by one.
    hides_matches = False
    _threads = 1  # the default of the option `threads`

    @overload
    def translate(self, text: str, **options: Any) -> str: ...
    @overload
    def translate(self, text: Iterable[str], **options: Any) -> list[str]: ...
    def translate(self, text: str | Iterable[str], **options: Any) -> str | list[str]:
        """Return the best output for `text`: a string for a string, and a list for an iterable.

        `options` are the fields of `TranslationOptions`; `None` selects an option's default. `glossary`
        may be a path, a mapping from terms to translations, or a list of such pairs. `memory` may be a path,
        a list of pairs or `False`. A model that splits sentences keeps the line breaks inside a text. Each
        flag of an output (see `Candidate`) is issued as a `UserWarning`.
        """
        texts = [text] if isinstance(text, str) else text
        best = [candidates[0] for candidates in self.candidates(texts, 1, **options)]
        for text_number, candidate in enumerate(best, 1):
            for message in describe_flags(candidate):
                warnings.warn(f"Text {text_number}: {message}.", stacklevel=2)
        return best[0].text if isinstance(text, str) else [candidate.text for candidate in best]

    @overload
    def candidates(self, text: str, n: int = 4, **options: Any) -> list[Candidate]: ...
    @overload
    def candidates(self, text: Iterable[SourceText], n: int = 4, **options: Any) -> list[list[Candidate]]: ...
    def candidates(
        self, text: str | Iterable[SourceText], n: int = 4, **options: Any
    ) -> list[Candidate] | list[list[Candidate]]:
        """Return up to `n` distinct `Candidate`s for `text`, best first; for an iterable, a list per text.

        `options` are those of `translate`. The beam is widened to `n` if it is smaller. Samples that are
        not reranked are returned in the order drawn. `explain=True` fills in each `explanation`.
        """
        require_range(format_parameter("n"), n, 1, MAX_BEAM)
        resolved = self._resolve_translation_options(options)
        sentence_translator = self._create_sentence_translator(resolved)
        glossary = None
        if resolved.glossary is not None:
            glossary = load_glossary(resolved.glossary, *self.resolve_languages(resolved.prefix))
        threshold = self._get_review_threshold(resolved)
        texts = _to_text_list(text)
        segments = [item if isinstance(item, Segment) else Segment.from_text(item) for item in texts]
        memory = MemoryLookup(
            get_views=self._bind_memory_views(resolved),
            glossary=glossary,
            is_document=any(isinstance(item, Segment) for item in texts),
            guides_by_training=self.bundle.guides_by_matches,
            explains=resolved.explain,
            hides_matches=self.hides_matches,
            thread_count=resolve_thread_count(resolved.threads or self._threads),
        )
        nbest_lists = translate_segments(sentence_translator, segments, n, glossary, memory)
        results = []
        for item, segment, candidates in zip(texts, segments, nbest_lists, strict=True):
            if segment.codes and item is not segment:
                candidates = [replace(other, text=segment.expand_codes(other.text)) for other in candidates]
            if self.hides_matches:
                candidates = [replace(other, memory_match=None, from_memory=False) for other in candidates]
            results.append([_mark_for_review(candidate, threshold) for candidate in candidates])
        return results[0] if isinstance(text, str) else results

    @overload
    def score(self, source: str, target: str, **options: Any) -> float: ...
    @overload
    def score(self, source: Iterable[str], target: Iterable[str], **options: Any) -> list[float]: ...
    def score(
        self, source: str | Iterable[str], target: str | Iterable[str], **options: Any
    ) -> float | list[float]:
        """Return log p(target | source): a float for two strings, and a list for two iterables.

        It is the natural log, summed over the target's tokens and its end token. With both directions it
        is the mean of the two. `options` are `prefix`, `direction` and `precision`. A rule-based model
        cannot score.
        """
        sources = _to_text_list(source)
        targets = _to_text_list(target)
        if len(sources) != len(targets):
            raise BoustroError(f"There are {len(sources)} sources but {len(targets)} targets.")
        resolved = self._resolve_options(_select_provided(options, SCORING_OPTIONS))
        scores = self._score_pairs(list(zip(sources, targets, strict=True)), resolved)
        return scores[0] if isinstance(source, str) else scores

    def resolve_languages(self, prefix: str | None = None) -> tuple[str | None, str | None]:
        """Return the source and target language, or `None` if unknown. A task `prefix` can select them."""
        return self.bundle.source_lang, self.bundle.target_lang

    def uses_memory(self, **options: Any) -> bool:
        """Return whether a translation with `options` searches a translation memory."""
        return bool(self._bind_memory_views(self._resolve_translation_options(options))(""))

    def _resolve_translation_options(self, options: Mapping[str, Any]) -> TranslationOptions:
        provided = _select_provided(materialize_iterators(options), get_option_specs(TranslationOptions))
        memory = provided.pop("memory", None)  # it does not depend on the kind of model
        resolved = self._resolve_options(provided)
        return resolved if memory is None else replace(resolved, memory=memory)

    def _bind_memory_views(self, options: TranslationOptions) -> Callable[[str], list[MemoryView]]:
        """Load the memories, and return a function from a text's inline task prefix to the views for it."""
        bundle, pairs = self.bundle, options.memory
        if pairs is False or options.returns_raw_samples:
            return lambda _: []
        own = bundle.get_current_memory()
        if own and not bundle.uses_training_memory:
            own = own.exclude_training()
        generation_config = getattr(bundle, "generation_config", None)  # only a neural model has prefixes
        trained_prefix = generation_config.source_prefix if generation_config else ""

        @cache
        def get_views(inline_prefix: str) -> list[MemoryView]:
            prefix = (inline_prefix or (trained_prefix if options.prefix is None else options.prefix)).strip()
            added = None
            if not (pairs is None or pairs is True):
                source_lang, target_lang = self.resolve_languages(prefix)
                added = load_memory(
                    pairs, ColumnSelector(None, None, source_lang, target_lang, bundle.columns)
                )
            return select_views(own, added, prefix, trained_prefix)

        get_views("")  # reports an unreadable file even if there is no text
        return get_views

    def _get_review_threshold(self, options: TranslationOptions) -> float:
        threshold = self.bundle.low_confidence_threshold
        return self.default_review_threshold if threshold is None else threshold

    def _create_protection_config(self, options: TranslationOptions) -> ProtectionConfig:
        bundle = self.bundle
        source_lang, target_lang = self.resolve_languages(options.prefix)
        return ProtectionConfig(
            span_kinds=bundle.protected_span_kinds if options.protect else (),
            checks_adequacy=options.protect,
            unprotected_number_patterns=bundle.unprotected_number_patterns,
            source_lang=source_lang,
            target_lang=target_lang,
            lexicon=bundle.lexicon,
        )

    @abstractmethod
    def _resolve_options(self, provided: dict[str, Any]) -> TranslationOptions:
        """Validate the options that the caller provided, and fill in the model's defaults."""

    @abstractmethod
    def _create_sentence_translator(self, options: TranslationOptions) -> SentenceTranslator:
        """Bind the model and `options` to the interface that the translation pipeline calls."""

    @abstractmethod
    def _score_pairs(self, pairs: list[tuple[str, str]], options: TranslationOptions) -> list[float]: ...


def _select_provided(options: Mapping[str, Any], valid_names: Collection[str]) -> dict[str, Any]:
    """Return the options that are not `None`, and reject unknown names."""
    if unknown_names := [name for name in options if name not in valid_names]:
        raise BoustroError(
            f"There is no option {min(unknown_names)!r}. Use {', '.join(sorted(valid_names))}."
        )
    return {name: value for name, value in options.items() if value is not None}


def _mark_for_review(candidate: Candidate, threshold: float) -> Candidate:
    if candidate.flags or candidate.confidence < threshold:
        return replace(candidate, review=True)
    return candidate


def _to_text_list(text: str | Iterable[SourceText]) -> list[Any]:
    texts = list(text) if isinstance(text, Iterable) and not isinstance(text, str | bytes) else [text]
    for text_number, item in enumerate(texts, 1):
        if not isinstance(item, Segment):
            require_text(item, f"Text {text_number}")
    return texts
