"""What a translator returns: candidates, with their flags and explanations."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from boustro.memory.match import EXACT_SIMILARITY, MemoryMatch

SOURCE_TRUNCATED = "source_cut"
LENGTH_LIMIT = "length_limit"
UNKNOWN_TEXT = "unknown_text"
REPAIRED = "mended"
OMISSION = "omission"
ADDED_NEGATION = "added_negation"
UNTRANSLATED = "untranslated"
UNKNOWN_WORD = "unknown_word"
MESSAGE_SYNTAX = "message_syntax"
FLAG_MESSAGES = {
    SOURCE_TRUNCATED: "the source exceeds the model's maximum length and was truncated",
    LENGTH_LIMIT: "the output was stopped at the length limit",
    UNKNOWN_TEXT: "the output lacks some characters that the model has no token for",
    REPAIRED: "the model dropped or duplicated a placeholder, number or term, so it may be misplaced",
    OMISSION: "the output seems to lack a translation of {words}",
    ADDED_NEGATION: "the output has a negation that the source lacks",
    UNTRANSLATED: "the output is a copy of the source",
    UNKNOWN_WORD: "the model was not trained on {words}, so check the translation",
    MESSAGE_SYNTAX: "the message's plural or select syntax is invalid or incomplete, so check it",
}


@dataclass(frozen=True, slots=True)
class Attribution:
    """One item of `Candidate.explanation`: a part of the output and the source text that produced it.

    - `text`: a word for a neural model, a phrase for a phrase model, and an entry for a rules model.
      It is empty if the source text was dropped.
    - `source`: the source text. It is empty if no part of the source accounts for `text`.
    - `reason`: how often the phrase occurred in training, or the lines of the entry and the rules.
    - `confidence`: the probability of the word or phrase, or `None` for a rules model.
    """

    text: str
    source: str
    reason: str = ""
    confidence: float | None = None


@dataclass(frozen=True, slots=True)
class Candidate:
    """One output for a text, as returned by `Translator.candidates`.

    - `text`: the output.
    - `score`: the value that candidates are ranked by. For a neural model it is by default the log
      probability per token, and with `rerank="mbr"` the expected chrF. For a text of several sentences
      it is the mean over the sentences.
    - `direction`: the direction that generated it: "forward", "backward" or "middle".
    - `log_prob`: its total log probability. A phrase model gives its model score, and a rules model 0.
    - `flags`: any of "source_cut" (the source was truncated), "length_limit" (the output was stopped at
      the length limit), "unknown_text" (characters outside the vocabulary are missing), "mended"
      (a protected span or glossary term was repaired, and may be misplaced), "omission" (a source word
      has no counterpart), "added_negation" (only the output has a negation), "untranslated" (the output is
      a copy of the source), "unknown_word" (a source word is not in the training data) and "message_syntax"
      (the plural or select syntax is invalid or incomplete).
    - `omitted_words`: with the flag "omission", the source words that have no counterpart.
    - `unknown_words`: with the flag "unknown_word", the source words that are not in the training data.
    - `confidence`: from 0 to 1. It is comparable only among the outputs of one model.
    - `review`: true if it has a flag, or if its confidence is in the lowest fifth of the model's dev set.
    - `explanation`: with `explain=True`, an item for each part of the output, with `text`, `source`,
      `reason` and `confidence`.
    - `features`: for a phrase model, the feature values by name.
    - `memory_match`: the most similar pair of the translation memory, as a `MemoryMatch`, or `None`.
    - `from_memory`: true if `text` is that pair's target, unchanged or adapted, and not a model's output.
      If each sentence has such a pair, `memory_match` is their concatenation, with a similarity under 100.
    """

    text: str
    score: float
    direction: str
    log_prob: float
    flags: tuple[str, ...] = ()
    confidence: float = 1.0
    review: bool = False
    explanation: tuple[Attribution, ...] = ()
    features: Mapping[str, tuple[float, ...]] = field(default_factory=dict, compare=False)
    omitted_words: tuple[str, ...] = ()
    unknown_words: tuple[str, ...] = ()
    memory_match: MemoryMatch | None = None
    from_memory: bool = False

    @property
    def is_exact_match(self) -> bool:
        match = self.memory_match
        return self.from_memory and match is not None and match.similarity == EXACT_SIMILARITY


def remove_duplicates(candidates: Iterable[Candidate]) -> list[Candidate]:
    """Keep the first of the candidates that have the same text."""
    candidate_by_text: dict[str, Candidate] = {}
    for candidate in candidates:
        candidate_by_text.setdefault(candidate.text, candidate)
    return list(candidate_by_text.values())


def describe_flags(candidate: Candidate) -> list[str]:
    """Return a message for each flag of `candidate`, without a final period."""
    words_by_flag = {OMISSION: candidate.omitted_words, UNKNOWN_WORD: candidate.unknown_words}
    return [
        FLAG_MESSAGES[flag].format(words=", ".join(f'"{word}"' for word in words_by_flag.get(flag, ())))
        for flag in candidate.flags
    ]
