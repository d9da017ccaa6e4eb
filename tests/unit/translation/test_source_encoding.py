from dataclasses import replace

import pytest

from boustro import BoustroError
from boustro.translation.source_encoding import encode_source, encode_source_chunks, encode_training_sources
from support.stub_translators import TOKENIZER, StubTranslator, copy_source

BUNDLE = StubTranslator(copy_source).bundle
CONFIG = BUNDLE.generation_config


def test_translation_scoring_and_training_encode_a_source_identically():
    config = CONFIG.with_prefix("seldom")
    expected = TOKENIZER.encode_source("seldom Good night")
    [chunk] = encode_source_chunks("Good night", BUNDLE.tokenizer, config)
    assert list(chunk.tokens) == expected
    assert encode_source("Good night", TOKENIZER, config) == expected
    assert encode_training_sources(["Good night"], TOKENIZER, "seldom", threads=1) == [expected]


def test_truncation_keeps_the_prefix():
    tokens = encode_source("no ab no", TOKENIZER, CONFIG.with_prefix("seldom"), max_length=3)
    assert TOKENIZER.decode(tokens) == "seldom no ab"


def test_inline_task_prefix_is_encoded_once():
    config = replace(CONFIG, task_configs={"seldom": CONFIG.with_prefix("seldom")})
    assert TOKENIZER.decode(encode_source("seldom no", TOKENIZER, config)) == "seldom no"


def test_every_chunk_of_a_long_sentence_fits_and_starts_with_the_prefix():
    chunks = encode_source_chunks("no " * 200, BUNDLE.tokenizer, CONFIG.with_prefix("seldom"))
    words = [TOKENIZER.decode(chunk.tokens).split() for chunk in chunks]
    assert max(len(chunk.tokens) for chunk in chunks) <= CONFIG.max_source_length
    assert {chunk_words[0] for chunk_words in words} == {"seldom"}
    assert [word for chunk_words in words for word in chunk_words[1:]] == ["no"] * 200


def test_prefix_that_leaves_no_room_for_the_text_is_rejected():
    with pytest.raises(BoustroError, match="prefix has 61 tokens"):
        encode_source_chunks("no", BUNDLE.tokenizer, CONFIG.with_prefix("ab " * 61))
