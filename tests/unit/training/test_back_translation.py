"""The reverse phrase model, and monolingual text in the language model."""

from math import inf

import numpy as np
import pytest

from boustro.alignment.symmetrization import WordAlignments
from boustro.arrays import compute_offsets
from boustro.model_io.phrase import PhraseBundle
from boustro.phrase_based.estimation import estimate_phrase_model
from boustro.phrase_based.features import DEFAULT_WEIGHTS, flatten_weights
from boustro.phrase_based.preprocessing import PhrasePreprocessor
from boustro.text.words import split_words
from boustro.training.classic.aligned_corpus import AlignedCorpus
from boustro.training.classic.back_translation import back_translate, build_reverse_bundle
from boustro.training.classic.phrase import PhraseTraining
from boustro.translation.phrase import PhraseTranslator

# Each pair is aligned word by word. The last one is held out.
PAIRS = [
    ("the dog runs", "der hund läuft"),
    ("the bird runs", "der vogel rennt"),
    ("the bird sings", "der vogel singt"),
]


def create_training(monolingual=()):
    sources, targets = ([split_words(pair[side]) for pair in PAIRS] for side in (0, 1))
    links = np.array([(index, index) for words in sources for index in range(len(words))])
    alignments = WordAlignments(links, compute_offsets([len(words) for words in sources]))
    corpus = AlignedCorpus(PAIRS, sources, targets, alignments, training_count=2, is_masked=False)
    sentences = [*map(split_words, monolingual)]
    preprocessor = PhrasePreprocessor.from_pairs(PAIRS, "subwords")
    model = estimate_phrase_model(preprocessor, *corpus.select_pairs(include_held_out=False), sentences)
    bundle = PhraseBundle(model, flatten_weights(DEFAULT_WEIGHTS))
    return PhraseTraining(bundle, corpus, sentences, thread_count=1, refit_seconds=0)


def test_back_translation_omits_held_out_pairs_and_stops_at_the_deadline():
    reverse_bundle = build_reverse_bundle(create_training(), PAIRS[:2])
    texts = ["der hund rennt", "der hund singt"]
    expected = [("the dog runs", texts[0]), ("the dog singt", texts[1])]
    assert back_translate(reverse_bundle, texts, deadline=inf, thread_count=1) == expected
    assert back_translate(reverse_bundle, texts, deadline=-inf, thread_count=1) == []


@pytest.mark.parametrize("verb", ["läuft", "rennt"])
def test_monolingual_text_selects_among_translations_before_and_after_refitting(verb):
    training = create_training([f"Tom {verb}", f"{verb} Tom"])
    for bundle in (training.bundle, training.refit_bundle()):
        assert PhraseTranslator(bundle).translate("runs") == verb
