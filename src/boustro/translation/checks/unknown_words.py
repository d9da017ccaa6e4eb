"""Flagging the source words that a model was not trained on, and that protection does not copy."""

from dataclasses import replace

from boustro.alignment.lexicon import Lexicon
from boustro.protection.placeholder_masking import MaskedSentence
from boustro.protection.word_shapes import WORD, ShapeClassifier
from boustro.translation.results import UNKNOWN_WORD, UNTRANSLATED, Candidate


def flag_unknown_words(
    masked: MaskedSentence, candidates: list[Candidate], lexicon: Lexicon
) -> list[Candidate]:
    """Return `candidates` with a flag for the unknown words of `masked` that no other flag reports.

    A model with subwords often translates an inflection or a compound of known words, so such a word only
    counts if the output has it untranslated.
    """
    # With too few pairs for an omission threshold, most sentences have an unknown word.
    if not lexicon.is_vocabulary_complete or lexicon.omission_threshold is None:
        return candidates
    text = masked.unprotected_text if masked.placeholders else masked.text
    if all(map(lexicon.source_counts.__contains__, text.lower().rstrip(".").replace(",", " ").split())):
        return candidates  # this is much faster than finding the words
    words = [word for word in dict.fromkeys(WORD.findall(text)) if lexicon.is_unknown(word)]
    if not words:
        return candidates
    classifier = ShapeClassifier(text, lexicon.get_source_count)

    def is_doubtful(word: str, output: str) -> bool:
        if word not in output:
            return not classifier.is_derived(word)
        # A copy may be a name, unless the lexicon can tell names, which are then masked.
        return word.islower() or bool(lexicon.copied_shapes) or (word.istitle() and text.startswith(word))

    def flag_candidate(candidate: Candidate) -> Candidate:
        unknown_words = tuple(
            word
            for word in words
            if word in candidate.unknown_words
            or (word not in candidate.omitted_words and is_doubtful(word, candidate.text))
        )
        if not unknown_words or UNTRANSLATED in candidate.flags:
            return candidate
        flags = tuple(dict.fromkeys((*candidate.flags, UNKNOWN_WORD)))
        return replace(candidate, flags=flags, unknown_words=unknown_words)

    return list(map(flag_candidate, candidates))
