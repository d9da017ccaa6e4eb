"""The phrase-based model: a phrase table and a language model, with decoding."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice, pairwise, starmap
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import Levenshtein

from boustro.arrays import BoolArray, Float64Array, IntArray
from boustro.phrase_based.features import FEATURE_COUNT, PHRASE_PENALTY
from boustro.phrase_based.forced_phrases import (
    FIRST_FORCED_ENTRY,
    ForcedPhrase,
    apply_forced_phrases,
    build_forced_phrases,
    find_last_ordered_words,
)
from boustro.phrase_based.language_model import (
    UNKNOWN_WORD,
    NgramLanguageModel,
    score_sentence,
)
from boustro.phrase_based.lemma_backoff import LemmaBackoff
from boustro.phrase_based.match_alignment import AlignedMatch, EncodedMatch, FuzzyMatch, align_match
from boustro.phrase_based.match_phrases import (
    MatchPhrases,
    add_match_phrases,
    build_match_phrases,
    compute_match_features,
)
from boustro.phrase_based.match_repair import MatchRepairer
from boustro.phrase_based.nbest import PhraseNbestList, extract_nbest
from boustro.phrase_based.ngram_trie import ABSENT
from boustro.phrase_based.phrase_options import COPY_ENTRY, look_up_phrases, score_options
from boustro.phrase_based.phrase_table import PhraseTable
from boustro.phrase_based.preprocessing import (
    PLACEHOLDER_WORD,
    PhrasePreprocessor,
    add_joiners,
    is_reordering_wall,
    isolate_placeholders,
    normalize_source_word,
    parse_joiners,
)
from boustro.phrase_based.stack_decoder import run_stack_search
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.text.words import Word, find_leading_spaces, normalize_word

MAX_MATCH_COUNT = 3  # fuzzy matches per sentence
_MAX_MATCH_WORDS = 300  # on either side
_MIN_TRAINING_SIMILARITY = 0.5  # a less similar training pair adds nothing to the table's phrases
_STACK_SIZE_PER_BEAM = 50  # so that one `beam` option suits neural and phrase-based models
_DISTORTION_LIMIT = 6
_MATCH_DISTORTION_LIMIT = 9  # for a sentence with a fuzzy match, whose phrases are longer
_NBEST_FACTOR = 20  # paths to examine for each requested distinct translation


class PhraseDecoderInput(NamedTuple):
    """A tokenized source sentence. The fields from `words` to `walls` have one item per word."""

    text: str
    words: list[Word]
    spaces: list[str]  # the whitespace before the word
    source_ids: IntArray  # ABSENT for an unknown word
    copy_ids: IntArray  # in the target vocabulary, or beyond its end for an unknown word
    walls: BoolArray
    forced_phrases: Sequence[ForcedPhrase]
    last_ordered_words: IntArray  # as for `run_stack_search`
    match_phrases: MatchPhrases | None
    unknown_words: list[Word]  # of the target IDs beyond the vocabulary
    backoff_indices: list[int]  # of the words that have the source ID of another form


class OutputPhrase(NamedTuple):
    """One phrase of a translation, which covers the source words from `start` to `end`."""

    start: int
    end: int
    entry: int  # in the phrase table, or COPY_ENTRY, MATCH_ENTRY or that of a forced phrase
    text: str  # including the whitespace before it


@dataclass(frozen=True)
class PhraseModel:
    """All that is estimated by counting. The feature weights are tuned and stored separately."""

    preprocessor: PhrasePreprocessor
    source_vocabulary: list[str]
    target_vocabulary: list[str]
    phrase_table: PhraseTable
    language_model: NgramLanguageModel

    @cached_property
    def _source_ids(self) -> dict[str, int]:
        return {token: word_id for word_id, token in enumerate(self.source_vocabulary)}

    @cached_property
    def _target_ids(self) -> dict[str, int]:
        return {token: word_id for word_id, token in enumerate(self.target_vocabulary)}

    @cached_property
    def _placeholder_words(self) -> dict[Word, Word]:
        """Maps each placeholder token to `PLACEHOLDER_WORD`, unless the model has learned it as text."""
        return {
            Word(token): PLACEHOLDER_WORD for token in PLACEHOLDER_TOKENS if token not in self._source_ids
        }

    def merge_placeholders(self, words: Iterable[Word]) -> list[Word]:
        """Replace each placeholder token among `words` with `PLACEHOLDER_WORD`."""
        return [self._placeholder_words.get(word, word) for word in words]

    def has_source_word(self, word: str) -> bool:
        return normalize_source_word(Word(word)) in self._source_ids

    def tokenize_target(self, text: str) -> list[Word]:
        """Tokenize `text`, and truecase its first word by unigram probability."""

        def get_unigram_log_prob(word: Word) -> float:
            word_id = self._target_ids.get(add_joiners(word))
            return -np.inf if word_id is None else float(self.language_model.log_probs[1 + word_id])

        [words] = self.preprocessor.tokenize_targets([text], get_unigram_log_prob)
        return words

    def compute_lm_log_prob(self, words: Sequence[Word]) -> float:
        return float(self.compute_lm_log_probs(words).sum())

    def compute_lm_log_probs(self, words: Sequence[Word]) -> Float64Array:
        """Return the language model's log probability of each word from `tokenize_target`, and of the end."""
        word_ids = [
            self._target_ids.get(add_joiners(word), UNKNOWN_WORD) for word in self.merge_placeholders(words)
        ]
        return score_sentence(self.language_model, np.array(word_ids, np.int64))

    def encode_source(
        self,
        text: str,
        constraints: Sequence[LexicalConstraint] = (),
        matches: Sequence[FuzzyMatch] = (),
        backoff: LemmaBackoff | None = None,
    ) -> PhraseDecoderInput:
        """Tokenize a sentence. `matches` are in descending order of similarity."""
        words = self.preprocessor.tokenize_source(text)
        merged_words = self.merge_placeholders(words)
        tokens = [*map(normalize_source_word, merged_words)]
        target_ids = self._target_ids
        unknown_ids: dict[Word, int] = {}

        def get_target_id(word: Word) -> int:
            return target_ids.get(add_joiners(word)) or unknown_ids.setdefault(
                word, len(target_ids) + len(unknown_ids)
            )

        known_tokens = [
            backoff.find_known_form(token) if backoff and token not in self._source_ids else token
            for token in tokens
        ]
        source_ids = self._get_source_ids(known_tokens)
        copy_ids = np.array([*map(get_target_id, merged_words)], np.int64)
        match_phrases = None
        if aligned_matches := [*self._align_matches(tokens, matches[:MAX_MATCH_COUNT], get_target_id)]:
            phrases = look_up_phrases(self.phrase_table, source_ids, copy_ids)
            repairer = MatchRepairer(tokens, phrases, self.phrase_table, self.language_model)
            match_phrases = build_match_phrases(repairer, aligned_matches)
        forced_phrases = []
        if constraints:
            forced_phrases = build_forced_phrases(
                "".join(word.text for word in words) if self.preprocessor.character_level_source else text,
                words,
                constraints,
                lambda output: [*map(get_target_id, self.tokenize_target(output.text))],
            )
        return PhraseDecoderInput(
            text=text,
            words=words,
            spaces=[""] * len(words)
            if self.preprocessor.character_level_source
            else find_leading_spaces(text, words),
            source_ids=source_ids,
            copy_ids=copy_ids,
            walls=np.array([*map(is_reordering_wall, tokens)], np.bool_),
            # Every option has the placeholders of its span, so they only constrain the order.
            forced_phrases=[item for item in forced_phrases if not self._is_copied_placeholder(item, words)],
            last_ordered_words=find_last_ordered_words(forced_phrases, len(words)),
            match_phrases=match_phrases,
            unknown_words=list(unknown_ids),
            backoff_indices=[index for index, token in enumerate(tokens) if known_tokens[index] != token],
        )

    def _get_source_ids(self, tokens: list[str]) -> IntArray:
        return np.array([self._source_ids.get(token, ABSENT) for token in tokens], np.int64)

    def _is_copied_placeholder(self, forced: ForcedPhrase, words: list[Word]) -> bool:
        is_copied = words[forced.start : forced.end] == [forced.output]
        return is_copied and forced.output in self._placeholder_words

    def _align_matches(
        self, input_tokens: list[str], matches: Sequence[FuzzyMatch], get_target_id: Callable[[Word], int]
    ) -> Iterator[AlignedMatch]:
        """Yield those of `matches` that are worth the time of an alignment."""
        for source, target, is_new in matches:
            source_words = isolate_placeholders(self.preprocessor.tokenize_source(source))
            tokens = [*map(normalize_source_word, self.merge_placeholders(source_words))]
            if (
                not is_new
                and Levenshtein.normalized_similarity(input_tokens, tokens) < _MIN_TRAINING_SIMILARITY
            ):
                continue
            target_words = isolate_placeholders(self.tokenize_target(target))
            if all(0 < len(words) <= _MAX_MATCH_WORDS for words in (source_words, target_words)):
                match = EncodedMatch(
                    source_tokens=tokens,
                    source_ids=self._get_source_ids(tokens),
                    target_ids=np.array(
                        [*map(get_target_id, self.merge_placeholders(target_words))], np.int64
                    ),
                    source_texts=[normalize_word(word.text) for word in source_words],
                    target_texts=[normalize_word(word.text) for word in target_words],
                    is_new=is_new,
                )
                yield align_match(match, self.phrase_table, self.language_model)

    def decode_sentence(
        self, sentence: PhraseDecoderInput, weights: Float64Array, nbest_size: int, beam_size: int
    ) -> PhraseNbestList:
        """Return up to `nbest_size` distinct translations."""
        table, language_model = self.phrase_table, self.language_model
        phrases = look_up_phrases(table, sentence.source_ids, sentence.copy_ids)
        if sentence.match_phrases:
            phrases = add_match_phrases(phrases, sentence.match_phrases)
        if sentence.forced_phrases:
            phrases = apply_forced_phrases(
                phrases, sentence.forced_phrases, sentence.copy_ids, partial(self._decode_target, sentence)
            )
        extra_features = np.zeros((0, FEATURE_COUNT))
        distortion_limit = _DISTORTION_LIMIT
        if sentence.match_phrases:
            distortion_limit = _MATCH_DISTORTION_LIMIT
            extra_features = compute_match_features(phrases, sentence.match_phrases)
        options = score_options(
            phrases, extra_features, len(sentence.words), table, language_model, weights, distortion_limit
        )
        stack_size = max(nbest_size, beam_size * _STACK_SIZE_PER_BEAM)
        graph = run_stack_search(
            options,
            language_model,
            weights,
            sentence.walls,
            sentence.last_ordered_words,
            stack_size,
            distortion_limit,
        )
        return extract_nbest(graph, options, table.scores, nbest_size, _NBEST_FACTOR * nbest_size)

    def _get_target_words(self, sentence: PhraseDecoderInput, word_ids: Iterable[int]) -> list[Word]:
        vocabulary = self.target_vocabulary
        return [
            parse_joiners(vocabulary[word_id])
            if word_id < len(vocabulary)
            else sentence.unknown_words[word_id - len(vocabulary)]
            for word_id in word_ids
        ]

    def _decode_target(self, sentence: PhraseDecoderInput, word_ids: list[int]) -> str:
        words = self._get_target_words(sentence, word_ids)
        separators = ["", *starmap(self.preprocessor.get_separator, pairwise(words))]
        return "".join(separator + word.text for separator, word in zip(separators, words, strict=False))

    def detokenize_phrases(
        self, sentence: PhraseDecoderInput, nbest: PhraseNbestList, rank: int
    ) -> list[OutputPhrase]:
        """Return the phrases of translation `rank`, with spacing and case restored.

        Copied words and forced phrases keep their spelling, and adjacent ones the whitespace between them.
        """
        word_ids = iter(nbest.words[rank].tolist())
        phrase_count = int(nbest.features[rank, PHRASE_PENALTY])
        phrases: list[OutputPhrase] = []
        previous_word = None
        for start, end, entry, length in nbest.phrases[rank, :phrase_count].tolist():
            phrase_ids = list(islice(word_ids, length))
            if entry == COPY_ENTRY:
                words = [sentence.words[start]]
            elif entry <= FIRST_FORCED_ENTRY:
                words = [sentence.forced_phrases[FIRST_FORCED_ENTRY - entry].output]
            else:
                words = self._get_target_words(sentence, phrase_ids)
                if PLACEHOLDER_WORD in words:
                    placeholders = filter(self._placeholder_words.__contains__, sentence.words[start:end])
                    words = [next(placeholders) if word == PLACEHOLDER_WORD else word for word in words]
            text = ""
            for word in words:
                if phrases and max(entry, phrases[-1].entry) <= COPY_ENTRY and phrases[-1].end == start:
                    text += sentence.spaces[start]
                elif previous_word:
                    text += self.preprocessor.get_separator(previous_word, word)
                text += word.text
                previous_word = word
            phrases.append(OutputPhrase(start, end, entry, text))
        texts = self.preprocessor.restore_case([phrase.text for phrase in phrases], sentence.text)
        return [OutputPhrase(*phrase[:3], text) for phrase, text in zip(phrases, texts, strict=True)]
