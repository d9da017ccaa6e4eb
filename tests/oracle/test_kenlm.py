"""The exported ARPA file, checked with KenLM's `query` program."""

import re
import subprocess
import sys
from math import log
from pathlib import Path

import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.phrase_based.language_model import (
    RESERVED_WORDS,
    estimate_language_model,
    format_arpa_lines,
    score_sentence,
)
from support.aligned_corpora import make_zipfian_sentences

VOCABULARY_SIZE = 60
KENLM_QUERY = Path(sys.executable).with_name("kenlm-query")


@pytest.mark.skipif(not KENLM_QUERY.exists(), reason="KenLM is not built: run `make kenlm`")
@pytest.mark.parametrize("sentence_count", [2, 2000])
def test_kenlm_gives_the_same_log_probs(sentence_count, write_file):
    out_of_vocabulary_id = VOCABULARY_SIZE
    words = [*RESERVED_WORDS, *(f"wört{i}" for i in range(len(RESERVED_WORDS), out_of_vocabulary_id + 1))]
    sentences = make_zipfian_sentences(sentence_count, VOCABULARY_SIZE, seed=0)
    model = estimate_language_model(PackedSequences.from_lists(sentences), VOCABULARY_SIZE)
    arpa_path = write_file("lm.arpa", "".join(format_arpa_lines(model, words[:VOCABULARY_SIZE])))

    test_sentences = [*make_zipfian_sentences(200, VOCABULARY_SIZE, seed=1), [3, out_of_vocabulary_id, 4]]
    text = "".join(" ".join(words[word_id] for word_id in sentence) + "\n" for sentence in test_sentences)
    result = subprocess.run(
        [KENLM_QUERY, arpa_path], input=text, capture_output=True, encoding="utf-8", check=True
    )
    expected = [float(value) * log(10) for value in re.findall(r"=\d+ \d+ (\S+)\t", result.stdout)]
    log_probs = np.concatenate([score_sentence(model, np.array(sentence)) for sentence in test_sentences])
    assert log_probs == pytest.approx(expected, abs=1e-4)
