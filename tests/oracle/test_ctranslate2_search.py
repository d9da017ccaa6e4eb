"""Beam search against CTranslate2, on an exported model."""

import pytest

import boustro
from support.factories import make_number_pairs


def test_ctranslate2_gives_the_same_texts_and_scores(run_cli, numbers_directory, tmp_path):
    import ctranslate2
    import sentencepiece

    run_cli("export", numbers_directory, "--to", "ctranslate2", "--out", "ct2")
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(tmp_path / "ct2/sentencepiece.model"))
    sources = [source for source, _ in make_number_pairs(50, 3)]
    oracle = ctranslate2.Translator(str(tmp_path / "ct2"), compute_type="float32")
    expected = oracle.translate_batch(
        tokenizer.encode(sources, out_type=str), beam_size=4, return_scores=True
    )
    actual = boustro.load(numbers_directory, precision="float32").candidates(sources, 1, direction="forward")
    assert [best.text for [best] in actual] == [tokenizer.decode(result.hypotheses[0]) for result in expected]
    expected_scores = [result.scores[0] for result in expected]
    assert [best.score for [best] in actual] == pytest.approx(expected_scores, abs=1e-3)
