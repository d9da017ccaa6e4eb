import math
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from boustro.model_io.resolve import load_neural_bundle
from boustro.training.neural import search_tuning, validation


@pytest.fixture(scope="module")
def untuned_bundle():
    bundle = load_neural_bundle(Path(__file__).parents[3] / "saved" / "format-1" / "transformer")
    config = replace(
        bundle.generation_config, split_sentences=True, no_repeat_ngram_size=0, length_penalty=1.0
    )
    return replace(bundle, generation_config=config)


@pytest.mark.parametrize("helpful_options", [{}, {"no_repeat": 3}, {"no_repeat": 3, "length_penalty": 1.4}])
def test_decoding_options_that_help_become_the_defaults(untuned_bundle, monkeypatch, helpful_options):
    def evaluate_references(translator, references, beam=4, **overrides):
        config = translator.bundle.generation_config
        options = {
            "no_repeat": config.no_repeat_ngram_size,
            "length_penalty": config.length_penalty,
        } | overrides
        chrf = sum(options[name] == value for name, value in helpful_options.items())
        return SimpleNamespace(bleu=0, chrf=chrf, sentences_per_second=100)

    for module in (validation, search_tuning):
        monkeypatch.setattr(module, "evaluate_references", evaluate_references)
    dev_references = {f"Source {index}": ["eins"] for index in range(60)}
    validator = validation.Validator(
        untuned_bundle, dev_references, 1, math.inf, "cpu", replay_references={}, final_pass_count=1
    )
    tuned_bundle, _ = validator.select_final_model(1, untuned_bundle.weights)
    assert tuned_bundle.generation_config == replace(
        untuned_bundle.generation_config,
        no_repeat_ngram_size=helpful_options.get("no_repeat", 0),
        length_penalty=helpful_options.get("length_penalty", 1.0),
    )


@pytest.mark.parametrize(
    ("repetitive_output", "repetitive_reference_count", "expected_ngram_size"),
    [
        ("1 2 1 2", 1, 2),
        ("1 2 1 2", 10, 0),  # many of the repeated bigrams may then be correct
        ("1 2 3 1 2 3", 10, 3),
        ("1 2 1 3", 0, 0),
    ],
)
def test_ngrams_are_banned_if_outputs_repeat_them_more_than_references(
    untuned_bundle, repetitive_output, repetitive_reference_count, expected_ngram_size
):
    references = {
        str(index): ["3 4 3 4" if index < repetitive_reference_count else "3 4"] for index in range(100)
    }
    nbest_lists = [
        [SimpleNamespace(text=repetitive_output if index % 5 == 0 else "3")] for index in range(100)
    ]
    tokenizer = SimpleNamespace(encode_batch=lambda texts, *_, **__: [text.split() for text in texts])
    translator = SimpleNamespace(
        bundle=replace(untuned_bundle, tokenizer=tokenizer), candidates=lambda *_, **__: nbest_lists
    )
    search_tuning.tune_no_repeat_ngram_size(translator, references, references)
    assert translator.bundle.generation_config.no_repeat_ngram_size == expected_ngram_size
