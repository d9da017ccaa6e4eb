"""The base of the phrase-based and rule-based translators, which decode forward, sentence by sentence."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import fields
from functools import partial
from itertools import batched
from math import ceil
from operator import itemgetter
from typing import Any, ClassVar

import numpy as np

from boustro.arrays import FloatArray
from boustro.decoding.options import TranslationOptions
from boustro.errors import BoustroError, format_parameter
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.system.resources import resolve_thread_count
from boustro.text.chunking import split_evenly
from boustro.text.lexical_constraints import distribute_constraints
from boustro.text.source_truecasing import truecase_known_words
from boustro.text.words import find_leading_spaces, split_words
from boustro.translation.lazy_candidates import LazyCandidates, join_chunk_results
from boustro.translation.results import Candidate
from boustro.translation.sentence_translator import ModelInput, SentenceTranslator
from boustro.translation.translator import Translator

_MAX_CHUNK_WORDS = 200
_CHUNKS_PER_BATCH = 1024
SUPPORTED_OPTIONS = frozenset({"beam", "glossary", "protect", "explain", "precision", "threads"})
# Any other option is accepted only with the value that describes what a classic model does anyway.
_NEUTRAL_VALUES = {option.name: option.default for option in fields(TranslationOptions)} | {
    "direction": "forward",
    "rerank": "none",
    "prefix": "",
}


class ClassicTranslator(Translator):
    """A translator that passes each distinct sentence to its subclass, and joins the results."""

    kind: ClassVar[str]

    @abstractmethod
    def _translate_sentences(
        self, sentences: list[ModelInput], n: int, options: TranslationOptions
    ) -> list[LazyCandidates]: ...

    @abstractmethod
    def _score_words(self, source: str, target: str) -> list[tuple[str, float]]:
        """Return each word of `target` with a log score of how well `source` accounts for it."""

    @abstractmethod
    def _can_translate_term(self, source: str, target: str) -> bool:
        """Return whether the model can translate the term `source` as `target` without masking."""

    @abstractmethod
    def _is_known_word(self, word: str) -> bool:
        """Return whether the model has a translation for the source word, in any case."""

    def _resolve_options(self, provided: dict[str, Any]) -> TranslationOptions:
        for name, value in provided.items():
            if name not in SUPPORTED_OPTIONS and value != _NEUTRAL_VALUES[name]:
                raise BoustroError(
                    f"A {self.kind} model does not support {format_parameter(name, value)}, "
                    "which is for neural models. Omit it."
                )
        resolve_thread_count(provided.get("threads"))  # validates it
        return TranslationOptions(**provided)

    def _create_sentence_translator(self, options: TranslationOptions) -> SentenceTranslator:
        protection_config = self._create_protection_config(options)
        return SentenceTranslator(
            translate=partial(self._translate_texts, options=options),
            get_protection_config=lambda _: protection_config,
            score_characters=self._score_characters,
            placeholder_tokens=PLACEHOLDER_TOKENS,
            truecase=partial(truecase_known_words, is_known=self._is_known_word),
            can_translate_term=self._can_translate_term,
        )

    def _score_characters(self, pairs: list[tuple[str, str]]) -> list[FloatArray]:
        """Divide the score of each target word equally among its characters."""
        results = []
        for source, target in pairs:
            words = [(len(word.strip()), score) for word, score in self._score_words(source, target)]
            scores = [score / length for length, score in words for _ in range(length)]
            results.append(np.array(scores, np.float32))
        return results

    def _translate_texts(
        self, inputs: list[ModelInput], n: int, options: TranslationOptions
    ) -> list[Iterable[Candidate]]:
        chunks_by_text = [self._split_into_chunks(item) for item in inputs]
        distinct_chunks = dict.fromkeys(chunk for chunks in chunks_by_text for chunk in chunks)
        candidates_by_chunk: dict[ModelInput, LazyCandidates] = {}
        for batch in batched(distinct_chunks, _CHUNKS_PER_BATCH):
            results = self._translate_sentences(list(batch), n, options)
            candidates_by_chunk.update(zip(batch, results, strict=True))
        return [
            join_chunk_results([candidates_by_chunk[chunk] for chunk in chunks], n, "forward")
            for chunks in chunks_by_text
        ]

    def _split_into_chunks(self, model_input: ModelInput) -> list[ModelInput]:
        """Split a very long sentence evenly, at a space if there is one within twice the chunk size."""
        sentence = model_input.text
        if len(sentence) <= _MAX_CHUNK_WORDS or len(words := split_words(sentence)) <= _MAX_CHUNK_WORDS:
            return [model_input]
        spaced_words = list(zip(find_leading_spaces(sentence, words), words, strict=True))
        chunk_count = ceil(len(words) / _MAX_CHUNK_WORDS)
        texts = [
            "".join(space + word.text for space, word in chunk).strip()
            for chunk in split_evenly(spaced_words, chunk_count, [itemgetter(0)], search_forward=True)
        ]
        return list(map(ModelInput, texts, distribute_constraints(model_input.constraints, texts)))
