import json
import logging
from dataclasses import fields, replace
from functools import partial
from math import inf
from types import SimpleNamespace

import pytest

import boustro
from boustro.decoding.guidance import GAP
from boustro.evaluation.evaluate import group_references
from boustro.memory.match import MemoryMatch
from boustro.model_io.hybrid import HybridBundle
from boustro.model_io.neural import NeuralBundle
from boustro.training import system_selection
from boustro.translation.guides import build_match_guides
from boustro.translation.loading import create_translator
from boustro.translation.sentence_translator import ModelInput
from support.factories import make_number_pairs

# Only the phrase model knows these words.
RARE_PAIRS = [("Eleven two.", "Elf zwei."), ("Three eleven.", "Drei elf."), ("Eleven.", "Elf.")]
TEXTS = ["Seven two nine.", "One ten."]


@pytest.fixture(scope="module")
def hybrid_bundle(numbers_model, tmp_path_factory):
    pairs = make_number_pairs(200, seed=1) + RARE_PAIRS
    out = tmp_path_factory.mktemp("hybrid") / "phrase"
    phrase = boustro.train(pairs, out=out, model="phrase", steps=1, memory=False, quiet=True).bundle
    values = {field.name: getattr(numbers_model.bundle, field.name) for field in fields(NeuralBundle)}
    return HybridBundle(**values | {"directory": None, "lexicon": None}, phrase=phrase, system="combined")


@pytest.mark.parametrize("system", ["phrase", "combined"])
def test_saved_system_translates_and_neural_options_select_the_transformer(
    hybrid_bundle, numbers_model, system, tmp_path
):
    replace(hybrid_bundle, system=system).save(tmp_path)
    model = boustro.load(tmp_path)
    assert model.translate(TEXTS) == ["Sieben zwei neun.", "Eins zehn."]
    assert ("Transformer0" in model.candidates(TEXTS[0])[0].features) == (system == "combined")
    for options in ({"direction": "backward"}, {"sample": True, "seed": 1}, {"rerank": "mbr"}):
        actual, expected = (item.candidates(TEXTS[0], 2, **options) for item in (model, numbers_model))
        assert [(item.text, item.score) for item in actual] == [(item.text, item.score) for item in expected]
    assert model.score(TEXTS[0], "Sieben.") == numbers_model.score(TEXTS[0], "Sieben.")
    assert boustro.load(tmp_path, tmp_path).translate(TEXTS) == numbers_model.translate(TEXTS)


def test_combination_returns_distinct_ranked_candidates_with_the_transformers_log_probs(hybrid_bundle):
    model = create_translator(hybrid_bundle)
    candidates = model.candidates("Four nine one six.", 10, protect=False, explain=True)
    assert len({candidate.text for candidate in candidates}) == len(candidates) > 4
    assert [item.score for item in candidates] == sorted((item.score for item in candidates), reverse=True)
    assert candidates[0].log_prob == pytest.approx(
        model.score("Four nine one six.", candidates[0].text), abs=0.1
    )
    assert [item.text for item in candidates[0].explanation][:2] == ["Vier", "neun"]


def test_tuned_combination_uses_a_word_that_only_the_phrase_model_knows(hybrid_bundle, numbers_model):
    dev_pairs = [
        (f"{source[:-1]} eleven.", f"{target[:-1]} elf.") for source, target in make_number_pairs(60, 2)
    ]
    tuner = system_selection.CombinationTuner(hybrid_bundle)
    assert tuner.tune_weights(group_references(dev_pairs)).exact > 90
    assert "elf" not in numbers_model.candidates("Five six eleven.")[0].text
    assert create_translator(tuner.bundle).candidates("Five six eleven.")[0].text == "Fünf sechs elf."


@pytest.mark.parametrize(
    ("scores", "source_count", "expected"),
    [
        ({"transformer": 40, "phrase": 35, "combined": 41}, 900, "transformer"),
        ({"transformer": 30, "phrase": 35, "combined": 35.2}, 900, "phrase"),
        ({"transformer": 30, "phrase": 35, "combined": 36}, 900, "combined"),
        ({"transformer": 30, "phrase": 35, "combined": 36}, 40, "phrase"),
        ({"transformer": 40, "phrase": 35, "combined": (40.5, 44)}, 900, "transformer"),
        ({"transformer": 40, "phrase": 39, "combined": 43}, 900, "combined"),
    ],
)
def test_combination_is_selected_only_for_a_clear_gain(
    hybrid_bundle, monkeypatch, caplog, scores, source_count, expected
):
    def evaluate_references(translator, references):
        score = scores[getattr(translator.bundle, "system", "transformer")]
        bleu, chrf = score if isinstance(score, tuple) else (score, score)
        return SimpleNamespace(bleu=bleu, chrf=chrf, sentences=len(references), sentences_per_second=1)

    monkeypatch.setattr(system_selection, "evaluate_references", evaluate_references)
    monkeypatch.setattr(system_selection.CombinationTuner, "tune_weights", evaluate_references)
    dev_references = {f"source {index}": ["target"] for index in range(source_count)}
    with caplog.at_level(logging.INFO, "boustro"):
        bundle, evaluation = system_selection.select_system(hybrid_bundle, dev_references, 1, "cpu", inf)
    assert getattr(bundle, "system", "transformer") == expected
    assert isinstance(bundle, HybridBundle) == (expected != "transformer")
    assert evaluation.bleu == scores[expected]
    assert all(f"BLEU {scores[system]:.1f}" in caplog.text for system in ("transformer", "phrase"))


@pytest.mark.parametrize(
    "change", [{"system": "best"}, {"weights": {"LM0": [1.0]}}, {"weights": {"LM9": []}}]
)
def test_invalid_hybrid_section_is_reported_as_corrupt(hybrid_bundle, tmp_path, change):
    hybrid_bundle.save(tmp_path)
    manifest = json.loads((tmp_path / "boustro.json").read_text())
    manifest["hybrid"] |= change
    (tmp_path / "boustro.json").write_text(json.dumps(manifest))
    with pytest.raises(boustro.BoustroError, match="is corrupt"):
        boustro.load(tmp_path)


def test_rescorer_does_not_replace_the_phrase_table_with_its_own(hybrid_bundle, tmp_path):
    hybrid_bundle.save(tmp_path / "hybrid")
    pairs = [("Twelve.", "Zwölf."), *make_number_pairs(20, seed=2)]
    out = tmp_path / "rescored"
    boustro.train(pairs, out=out, model="phrase", rescore=tmp_path / "hybrid", memory=False, quiet=True)
    assert boustro.load(out).bundle.model.has_source_word("twelve")


def test_export_to_moses_writes_the_phrase_model(hybrid_bundle, run_cli, tmp_path):
    hybrid_bundle.save(tmp_path / "hybrid")
    run_cli("export", tmp_path / "hybrid", "--to", "moses", "--out", tmp_path / "tables")
    assert "eleven ||| " in (tmp_path / "tables" / "phrase-table").read_text(encoding="utf-8")


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_match_guide_has_a_gap_for_the_word_that_the_input_changes(numbers_model, direction):
    bundle = numbers_model.bundle
    match = MemoryMatch("One two three four five six.", "Eins zwei drei vier fünf sechs.", 86)
    [[guide]] = build_match_guides(
        [ModelInput("One two nine four five six.", matches=(match,))],
        bundle.tokenizer,
        bundle.generation_config,
        partial(numbers_model.compute_token_log_probs, direction=direction),
        numbers_model.resolve_direction(direction).output_orders,
    )
    assert GAP in guide.tokens
    kept_text = bundle.tokenizer.decode(guide.tokens)
    assert "drei" not in kept_text
    assert kept_text.startswith("Eins") and kept_text.endswith("sechs.")
