"""Training a phrase-based model, and translating, scoring and exporting with it."""

import json
import random
import shutil
import subprocess
import sys
import unicodedata
from collections import Counter

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import boustro
from boustro import BoustroError
from boustro.formats.io.text_files import read_lines
from support.factories import make_number_pairs

NOUNS = {"dog": "Hund", "tree": "Baum", "table": "Tisch", "bird": "Vogel", "car": "Wagen"}
ADJECTIVES = {"red": "rot", "old": "alt", "small": "klein", "new": "neu"}
VERBS = {"sees": "sieht", "finds": "findet", "hears": "hört"}
TERMINATORS = {".": ".", "!": " !"}
SOURCE_VOCABULARY = ["the", *NOUNS, *ADJECTIVES, *VERBS, *TERMINATORS, '"', "“", "”"]


def make_noun_phrase(rng):
    noun = rng.choice([*NOUNS])
    adjectives = rng.sample([*ADJECTIVES], rng.randint(0, 1))
    return " ".join(["the", *adjectives, noun]), " ".join(
        ["der", NOUNS[noun], *map(ADJECTIVES.get, adjectives)]
    )


def make_synthetic_pairs(count, seed):
    """Return pairs whose target language has German words, postnominal adjectives and a space before "!"."""
    rng = random.Random(seed)
    pairs = []
    for _ in range(count):
        source_subject, target_subject = make_noun_phrase(rng)
        source_object, target_object = make_noun_phrase(rng)
        verb = rng.choice([*VERBS])
        terminator = rng.choice([*TERMINATORS])
        if rng.random() < 0.3:
            source_object, target_object = f'"{source_object}"', f"„{target_object}“"
        source = f"{source_subject} {verb} {source_object}{terminator}"
        target = f"{target_subject} {VERBS[verb]} {target_object}{TERMINATORS[terminator]}"
        pairs.append(("T" + source[1:], "D" + target[1:]))
    return pairs


@pytest.fixture(scope="module")
def model_directory(build_once):
    def train_model(path):
        boustro.train(make_synthetic_pairs(600, seed=0), out=path, model="phrase", memory=False, quiet=True)

    return build_once("synthetic-phrase-model", train_model)


@pytest.fixture(scope="module")
def model(model_directory):
    return boustro.load(model_directory)


def test_learns_vocabulary_word_order_case_and_spacing(model):
    sources, expected = zip(*make_synthetic_pairs(200, seed=1), strict=True)
    assert model.translate(sources) == list(expected)
    assert model.translate(sources, threads=1, beam=1) == list(expected)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("The dog sees Zoë.", "Der Hund sieht Zoë."),
        ("the old tree", "der Baum alt"),
        ("THE DOG SEES THE OLD TREE.", "DER HUND SIEHT DER BAUM ALT."),
        (
            "The dog finds https://example.org/a_b?x=1&y=2.",
            "Der Hund findet https://example.org/a_b?x=1&y=2.",
        ),
        (
            "The dog finds €18.40 (v2.10.3) 🎉👩‍👩‍👧 <s> ￭.",
            "Der Hund findet €18.40 (v2.10.3) 🎉👩‍👩‍👧 <s> ￭.",
        ),
        ("The dog sees the (old) tree - the car.", "Der Hund sieht der (alt) Baum - der Wagen."),
        ("iPhone sees the dog.", "iPhone sieht der Hund."),
        (
            "The dog sees the car. The bird hears the dog.\n\nThe tree",
            "Der Hund sieht der Wagen. Der Vogel hört der Hund.\n\nDer Baum",
        ),
        ("  ", ""),
    ],
)
def test_translates_untokenized_text(model, source, expected):
    assert model.translate(source) == expected


def is_out_of_vocabulary(text):
    normalized = unicodedata.normalize("NFKC", text.replace("\N{SOFT HYPHEN}", "")).casefold()
    return not any(word in normalized for word in SOURCE_VOCABULARY)


def count_characters(text):
    """Count the characters other than whitespace, ignoring case."""
    return Counter("".join(text.upper().split()))


@given(st.lists(st.text(max_size=30).filter(is_out_of_vocabulary) | st.sampled_from([*NOUNS]), max_size=4))
@example(["dog", "Zoë", "tree"])
def test_unknown_characters_are_copied_alone_and_next_to_known_words(model, pieces):
    expected = " ".join(NOUNS.get(piece, piece) for piece in pieces)
    output = model.translate(" ".join(pieces), protect=False)  # delimiters would protect a known word
    assert count_characters(output) == count_characters(expected)


def test_very_long_line_is_translated_completely(model):
    assert model.translate("the dog sees the old tree " * 800, beam=1).split().count("alt") == 800


@pytest.mark.parametrize(
    "source", ["The old dog sees the tree.", "The dog sees the car. The red bird hears the dog."]
)
def test_candidates_are_distinct_and_scored_by_weighted_features(model, model_directory, source):
    weights = json.loads((model_directory / "boustro.json").read_bytes())["weights"]
    candidates = model.candidates(source, n=10)
    assert len({candidate.text for candidate in candidates}) == 10
    assert candidates[0].text == model.translate(source)
    scores = [candidate.score for candidate in candidates]
    assert scores == sorted(scores, reverse=True)
    for candidate in candidates:
        expected = sum(
            weight * value
            for name in weights
            for weight, value in zip(weights[name], candidate.features[name], strict=True)
        )
        assert candidate.score == pytest.approx(expected)


def test_explanation_covers_the_source_and_the_target(model):
    [candidate] = model.candidates("The old dog sees Zoë.", n=1, explain=True)
    attributions = candidate.explanation
    assert "".join(item.text for item in attributions).replace(" ", "") == candidate.text.replace(" ", "")
    assert sorted("".join(item.source for item in attributions).replace(" ", "")) == sorted(
        "TheolddogseesZoë."
    )
    assert [item.source for item in attributions if "copied" in item.reason] == ["Zoë"]
    [verb_attribution] = [item for item in attributions if "sees" in item.source]
    assert verb_attribution.confidence > 0.9


def test_correct_target_scores_above_wrong_and_shuffled_targets(model):
    targets = ["Der Hund sieht der Baum.", "Der Vogel hört der Tisch.", "Baum der sieht Hund der."]
    correct_score, *other_scores = model.score(["The dog sees the tree."] * 3, targets)
    assert max(other_scores) < correct_score < 0


def test_single_word_pairs_give_a_character_level_model(tmp_path):
    rng = random.Random(0)
    to_cyrillic = str.maketrans("abdkmo", "абдкмо")
    words = ["".join(rng.choices("abdkmo", k=rng.randint(3, 8))) for _ in range(420)]
    training_words, test_words = words[:400], words[400:]
    pairs = [(word, word.translate(to_cyrillic)) for word in training_words]
    model = boustro.train(pairs, out=tmp_path, model="phrase", quiet=True)
    assert model.translate(test_words) == [word.translate(to_cyrillic) for word in test_words]


@pytest.mark.parametrize("kind", ["phrase", "rules"])
@pytest.mark.parametrize(
    "pairs", [[("Hello", "Hallo")], [("a b", "x")], [("?", "！")] * 3, [("我们", "We do")]]
)
def test_minimal_corpus_gives_a_model(pairs, kind, tmp_path):
    boustro.train(pairs, out=tmp_path, model=kind, quiet=True)
    assert "Жук" in boustro.load(tmp_path).translate(f"{pairs[0][0]} Жук")


def test_rescorer_is_saved_with_the_model_and_reranks_by_its_weight(
    numbers_directory, numbers_model, tmp_path
):
    boustro.train(
        make_number_pairs(150, 0),
        out=tmp_path,
        model="phrase",
        rescore=numbers_directory,
        memory=False,
        quiet=True,
    )
    manifest_path = tmp_path / "boustro.json"
    manifest = json.loads(manifest_path.read_bytes())
    sources = [source for source, _ in make_number_pairs(30, 5)]

    def load_with_neural_weight(weight):
        manifest["rescoring_weights"] = manifest["weights"] | {"Neural0": [weight]}
        manifest_path.write_text(json.dumps(manifest))
        return boustro.load(tmp_path)

    assert load_with_neural_weight(0).translate(sources) == load_with_neural_weight(9).translate(
        sources, rerank="none"
    )
    for source, candidates in zip(
        sources, load_with_neural_weight(1e5).candidates(sources, n=5), strict=True
    ):
        expected = numbers_model.score(
            [source] * len(candidates), [candidate.text for candidate in candidates]
        )
        assert [candidate.features["Neural0"][0] for candidate in candidates] == pytest.approx(
            expected, abs=1e-3
        )
        assert expected[0] > max(expected) - 1e-2


def test_evaluate_command(run_cli, write_file, model_directory):
    write_file(
        "test.tsv", "".join(f"{source}\t{target}\n" for source, target in make_synthetic_pairs(20, seed=2))
    )
    [scores] = json.loads(run_cli("evaluate", model_directory, "--data", "test.tsv", "--json").stdout)
    assert scores["exact"] == 100


def test_moses_nbest_format_lists_the_features(run_cli, model_directory):
    result = run_cli("translate", model_directory, "--format", "moses", "--nbest", 2, stdin="The dog\n")
    first_line, _ = result.stdout.splitlines()
    assert first_line.startswith("0 ||| Der Hund ||| TranslationModel0= ")
    assert " LM0= -" in first_line


def test_exports_to_moses_but_not_to_ctranslate2(run_cli, tmp_path, model_directory):
    run_cli("export", model_directory, "--to", "moses", "--out", "moses")
    rows = [line.split(" ||| ") for line in (tmp_path / "moses/phrase-table").read_text("utf-8").splitlines()]
    probs = {(source, target): list(map(float, values.split())) for source, target, values in rows}
    assert probs["dog", "Hund"] == pytest.approx([1] * 4, abs=0.1)
    assert ("“", "„￭") in probs
    assert "\tHund\t" in (tmp_path / "moses/lm.arpa").read_text("utf-8")
    result = run_cli(
        "export", model_directory, "--to", "ctranslate2", "--out", "ctranslate2", expect_success=False
    )
    assert "cannot be exported to ctranslate2" in result.stderr


def test_training_does_not_import_torch(tmp_path):
    code = "import boustro, sys; boustro.train([('a b', 'x y')], out='model', model='phrase')"
    code += "; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True)


@pytest.mark.parametrize(
    ("name", "value"),
    [("sample", True), ("direction", "backward"), ("rerank", "mbr"), ("prefix", "to German")],
)
def test_neural_translation_option_is_rejected(model, name, value):
    with pytest.raises(BoustroError, match=f"does not support `{name}="):
        model.translate("The dog", **{name: value})


def test_unknown_option_is_rejected(model):
    with pytest.raises(BoustroError, match="no option 'beams'"):
        model.translate("The dog", beams=3)


def test_neural_training_option_is_rejected(tmp_path):
    with pytest.raises(BoustroError, match="`width` is only for neural"):
        boustro.train([("a", "b")], out=tmp_path, model="phrase", width=64)


def test_ensemble_is_rejected(model_directory):
    with pytest.raises(BoustroError, match="is a phrase model"):
        boustro.load(model_directory, model_directory)


def test_corrupt_tables_are_detected(model_directory, tmp_path):
    directory = shutil.copytree(model_directory, tmp_path / "copy")
    [tables_path] = directory.glob("phrases-*")
    tables_path.write_bytes(tables_path.read_bytes()[:-1] + b"?")
    with pytest.raises(BoustroError, match="corrupt"):
        boustro.load(directory)


@pytest.mark.parametrize(("kind", "min_bleu"), [("phrase", 25), ("rules", 18)])
def test_bleu_on_multi30k(kind, min_bleu, shared_data, tmp_path):
    directory = shared_data / "multi30k"
    sources, targets = (read_lines(directory / f"train.{language}.gz")[:5000] for language in ("en", "de"))
    model = boustro.train(list(zip(sources, targets, strict=True)), out=tmp_path, model=kind, quiet=True)
    assert boustro.evaluate(model, directory / "val.en", directory / "val.de").bleu > min_bleu


def test_term_of_an_added_pair_is_used_in_a_similar_sentence(model):
    memory = [("The old dog sees the red car.", "Der Köter alt sieht der Wagen rot.")]
    [candidate] = model.candidates("The old dog finds the red car.", n=1, memory=memory, explain=True)
    assert candidate.text == "Der Köter alt findet der Wagen rot."
    assert any("Köter" in item.text and "memory match" in item.reason for item in candidate.explanation)


def test_training_masks_literals_and_splits_sentences(tmp_path):
    pairs = [
        (
            f"The {noun} sees ``x{index}``. The {noun} hears.",
            f"Der {target} sieht ``x{index}``. Der {target} hört.",
        )
        for index, (noun, target) in enumerate(NOUNS.items())
    ]
    model = boustro.train(pairs, out=tmp_path, model="phrase", quiet=True)
    assert {"<placeholder>", "``"} & set(model.bundle.model.source_vocabulary) == {"<placeholder>"}
    assert model.translate("The dog sees ``y``.", memory=False) == "Der Hund sieht ``y``."


def test_unknown_word_is_translated_as_a_known_form_of_its_lemma_and_flagged(tmp_path):
    words = {"file": "Datei", "print": "drucken", "save": "speichern", "folder": "Ordner"}
    pairs = [*words.items(), ("save file", "Datei speichern"), ("print folder", "Ordner drucken")]
    model = boustro.train(pairs, out=tmp_path, model="phrase", source_lang="en", memory=False, quiet=True)
    [inflected], [unrelated] = model.candidates(["save files", "save prince"], 1)
    assert "Datei" in inflected.text
    assert (inflected.flags, inflected.unknown_words) == (("unknown_word",), ("files",))
    assert "prince" in unrelated.text
