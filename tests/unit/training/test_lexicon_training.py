import json
import pickle
from collections import Counter
from dataclasses import replace

import pytest

import boustro
from boustro.alignment.aligned_words import align_pairs
from boustro.alignment.word_keys import split_word_keys
from boustro.model_io.model_directory import ModelBundle
from boustro.model_io.resolve import load_bundle
from boustro.text.words import has_alphanumeric, normalize_word, split_words
from boustro.training import lexicon_training
from boustro.training.lexicon_training import build_lexicon, needs_lexicon
from support.lexicon import get_sentence_lexicon, make_sentence_pairs, train_lexicon

CORRECTIONS = [("The dog sees a kettle.", "Der Welpe sieht ein Gefäß.")] * 2


def test_counts_and_translations():
    lexicon = get_sentence_lexicon()
    words = Counter(word for source, _ in make_sentence_pairs(600) for word in source[:-1].lower().split())
    assert lexicon.source_counts == words
    assert lexicon.get_source_count("DOG") == words["dog"]
    assert lexicon.get_translations("Dog")["hund"] == 1
    assert lexicon.get_translations("kettle") == {}
    assert lexicon.is_unknown("kettle")
    assert not lexicon.is_unknown("Window")


@pytest.mark.parametrize(
    "text",
    [
        "Straße, ΟΔΟΣ. Пёс... isn't l’eau (e.g. well-known) 3.5% _ x_y",
        "我喜欢Python和ﬁsh。 ᚠ, über-all ภาษาไทย 한국어. नहीं",
    ],
)
def test_word_keys_equal_the_words_that_are_aligned(text):
    expected = [normalize_word(word.text) for word in split_words(text) if has_alphanumeric(word.text)]
    assert split_word_keys(text) == expected


def test_a_strided_alignment_keeps_the_links_of_its_pairs():
    alignments = align_pairs(make_sentence_pairs(20), 1).alignments
    selected = alignments.take_pairs(range(0, len(alignments.offsets) - 1, 3))
    assert [selected[index] for index in range(7)] == [alignments[index] for index in range(0, 20, 3)]


@pytest.mark.parametrize("pairs", [[], [("!", "?")], CORRECTIONS])
def test_too_few_aligned_pairs_give_no_threshold(pairs):
    lexicon = build_lexicon(CORRECTIONS, align_pairs(pairs, 1), "en", "de")
    assert lexicon.omission_threshold is None
    assert lexicon.get_source_count("kettle") == 2


def test_a_large_corpus_is_counted_in_a_sample(monkeypatch):
    pairs = make_sentence_pairs(100)
    monkeypatch.setattr(lexicon_training, "_MAX_COUNTED_CHARACTERS", 0.6 * sum(len(s) for s, _ in pairs))
    assert train_lexicon(pairs).get_source_count("the") == 50


def test_only_sentence_translation_needs_a_lexicon():
    pairs = make_sentence_pairs(20)
    assert needs_lexicon(pairs, "en")
    assert not needs_lexicon([(f"{source} {source} {source}", "Ein Titel") for source, _ in pairs], "en")
    assert not needs_lexicon([("window", "W IH N D OW"), ("book", "B UH K")], "en")


def test_fine_tuning_adds_to_the_base_lexicon():
    base = get_sentence_lexicon()
    lexicon = train_lexicon(CORRECTIONS, base_model=ModelBundle(lexicon=base, target_lang="de"))
    assert lexicon.get_source_count("dog") == base.get_source_count("dog") + 2
    assert list(lexicon.get_translations("dog")) == ["hund", "welpe"]
    assert lexicon.get_translations("window") == base.get_translations("window")
    assert lexicon.omission_threshold == base.omission_threshold
    assert [lexicon.is_unknown(word) for word in ("window", "kettle", "spoon")] == [False, False, True]


def test_fine_tuning_for_another_language_keeps_only_the_source_vocabulary():
    base_model = ModelBundle(lexicon=get_sentence_lexicon(), target_lang="de")
    lexicon = train_lexicon([("The dog sleeps.", "Le chien dort.")], "en", "fr", base_model)
    assert not lexicon.is_unknown("window")
    assert lexicon.get_translations("window") == {}
    assert lexicon.omission_threshold is None


def test_no_word_is_unknown_after_fine_tuning_a_model_without_a_lexicon():
    assert not train_lexicon(CORRECTIONS, base_model=ModelBundle()).is_unknown("spoon")


def test_the_lexicon_is_saved_replaced_and_verified(tmp_path):
    pairs = make_sentence_pairs(400)
    bundle = boustro.train(pairs, out=tmp_path, model="rules", quiet=True, clean=False).bundle
    assert (bundle.lexicon.source_lang, bundle.lexicon.target_lang) == ("en", "de")  # not declared
    assert bundle.lexicon.omission_threshold is not None
    loaded = load_bundle(tmp_path).lexicon
    assert vars(loaded) == vars(pickle.loads(pickle.dumps(loaded))) == vars(bundle.lexicon)

    [path] = tmp_path.glob("lexicon-*.json")
    content = path.read_bytes()
    path.write_bytes(content[:-1])
    with pytest.raises(boustro.BoustroError, match=f"{path.name} does not match its checksum"):
        load_bundle(tmp_path)

    path.write_bytes(content)
    replace(bundle, lexicon=None).save(tmp_path)
    assert not path.exists()
    assert "lexicon" not in json.loads((tmp_path / "boustro.json").read_text())["files"]
    assert load_bundle(tmp_path).lexicon is None
