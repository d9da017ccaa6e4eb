import numpy as np
import pytest

from boustro.formats.segment import Segment
from boustro.protection.placeholder_masking import mask_sentence
from boustro.protection.segmentation import SourceSentence
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, ProtectedSpan
from boustro.protection.tag_projection import build_contrastive_sources
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from boustro.text.source_truecasing import truecase_known_words
from boustro.translation.results import Candidate
from boustro.translation.unmasking import unmask_candidate

TRANSLATIONS = {"a": "ein", "big": "großer", "dog": "Hund", "runs": "läuft", "with": "mit"}


@pytest.mark.parametrize("tokens", [PLACEHOLDER_TOKENS, ASCII_PLACEHOLDER_TOKENS, ()])
def test_placeholder_tokens_never_run_out(tokens):
    unprotected_text = " ".join((*PLACEHOLDER_TOKENS, *ASCII_PLACEHOLDER_TOKENS))
    text = "@ " * 40 + unprotected_text
    spans = [ProtectedSpan(offset, offset + 1, LITERAL, "@") for offset in range(0, 80, 2)]
    masked = mask_sentence(text, SourceSentence(0, len(text), spans), tokens, None)
    model_texts = {placeholder.model_text for placeholder in masked.placeholders}
    assert len(model_texts - set(unprotected_text.split())) == 40


def translate_words(text):
    return " ".join(TRANSLATIONS.get(word.lower(), word) for word in text.split())


@pytest.mark.parametrize(
    ("text", "model_input", "expected"),
    [
        ("A BIG DOG runs", "A big dog runs", "ein GROSSER HUND läuft"),
        ("a BIG dog RUNS with NASA", "a big dog runs with NASA", "ein GROSSER Hund LÄUFT mit NASA"),
        ("a <b>BIG dog</b> runs", "a big dog runs", "ein <b>GROSSER Hund</b> läuft"),
        ("a DOG {name} RUNS with", "a dog ᚠ runs with", "ein HUND {name} LÄUFT mit"),
    ],
)
def test_translation_of_emphasized_words_is_in_capitals(text, model_input, expected):
    masked = mask_sentence(
        text,
        SourceSentence(0, len(text), find_spans(text)),
        PLACEHOLDER_TOKENS,
        lambda fragments: truecase_known_words(fragments, lambda word: word.lower() in TRANSLATIONS),
    )
    assert masked.text == model_input
    output = translate_words(masked.text)
    log_probs = [
        np.array(
            [
                0.0 if word in translate_words(source).split() else -5.0
                for word in output.split()
                for _ in word
            ]
        )
        for source in build_contrastive_sources(masked)
    ]
    candidate = unmask_candidate(Segment(text), masked, Candidate(output, 0, "forward", 0), log_probs)
    assert candidate.text == expected
