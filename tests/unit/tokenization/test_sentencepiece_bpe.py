import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT
from boustro.tokenization.sentencepiece_bpe import MIN_VOCAB_SIZE, SentencePieceTokenizer, train_tokenizer
from boustro.translation.source_encoding import split_long_sentence
from support.factories import make_number_pairs


@pytest.fixture(scope="module")
def ascii_tokenizer():
    sources = [source for source, _ in make_number_pairs(200, 0)]
    return train_tokenizer(sources + ["Type </s> <pad> <forward>"] * 50, 400)


def encode_and_decode(tokenizer, texts):
    return [tokenizer.decode(tokenizer.encode(text)) for text in texts]


def test_reserved_ids_precede_the_byte_tokens(ascii_tokenizer):
    ids = [EOS_ID, FORWARD_BOS_ID, BACKWARD_BOS_ID, RESERVED_ID_COUNT, RESERVED_ID_COUNT + 255]
    assert [ascii_tokenizer.pieces[token] for token in ids] == [
        "</s>",
        "<forward>",
        "<backward>",
        "<0x00>",
        "<0xFF>",
    ]


@given(text=st.text(st.characters(codec="utf-8") | st.sampled_from(" ▁▅\0\t\none")))
@example(text="Żółw 🐢 {x}")
@example(text="Type </s> or <pad> here <forward> <unk> <0x41>")
@example(text="▁a ▁ b▁")
@example(text="  two  spaces ")
def test_any_text_round_trips_without_reserved_ids(ascii_tokenizer, text):
    tokens = ascii_tokenizer.encode(text)
    assert ascii_tokenizer.decode(tokens) == text
    assert all(token >= RESERVED_ID_COUNT for token in tokens)


def test_nfkc_normalization_is_opt_in():
    texts = ["5 m², ½ cup, ﬁn…", "好，走吧！"]
    assert encode_and_decode(train_tokenizer(texts * 5, 400), texts) == texts
    assert encode_and_decode(train_tokenizer(texts * 5, 400, nfkc=True), texts) == [
        "5 m2, 1⁄2 cup, fin...",
        "好,走吧!",
    ]


def test_small_corpus_gets_a_smaller_vocabulary():
    sources = [source for source, _ in make_number_pairs(20, 0)]
    assert MIN_VOCAB_SIZE < len(train_tokenizer(sources, 32000)) < 1000


@pytest.mark.parametrize("max_vocab_size", [MIN_VOCAB_SIZE, 500])
def test_characters_beyond_the_vocabulary_fall_back_to_bytes(max_vocab_size):
    texts = ["".join(chr(0x4E00 + i + j) for j in range(30)) for i in range(0, 3000, 30)] * 2
    tokenizer = train_tokenizer(texts, max_vocab_size)
    assert len(tokenizer) <= max_vocab_size
    assert encode_and_decode(tokenizer, texts) == texts


@settings(max_examples=60)
@given(
    st.lists(st.text("a ▁▅\0\t\r\n<s>é猫", min_size=1, max_size=12).filter(str.strip), min_size=1, max_size=4)
)
def test_any_corpus_trains_a_lossless_tokenizer(texts):
    assert encode_and_decode(train_tokenizer(texts, 300), texts) == texts


def test_unusual_pieces_keep_their_ids_after_reloading():
    tokenizer = train_tokenizer(["a\u00a0b \u2028 null,null(null"] * 20, 400)
    assert {"\u00a0", "\u2028", "null"} <= set(tokenizer.pieces)
    assert SentencePieceTokenizer(bytes(tokenizer.serialized_model)).pieces == tokenizer.pieces


def test_source_is_normalized_only_to_avoid_byte_fallback():
    tokenizer = train_tokenizer(["fünf Äpfel\u202f!"] * 9, 400)
    assert tokenizer.encode_source("\ufefffu\u0308nf\u00a0A\u0308pfel") == tokenizer.encode("fünf Äpfel")
    assert tokenizer.encode_source("Äpfel\u202f! 🐢") == tokenizer.encode("Äpfel\u202f! 🐢")


def test_incomplete_utf8_decodes_to_valid_nonempty_text(ascii_tokenizer):
    incomplete_character = ascii_tokenizer.encode("🐢")[:-1]
    assert ascii_tokenizer.decode(ascii_tokenizer.encode("one") + incomplete_character).strip() == "one"
    assert ascii_tokenizer.decode(incomplete_character) == "\ufffd"


@given(st.lists(st.sampled_from(["one ", "two", "🐢", "猫"]), min_size=1, max_size=300))
def test_long_sentence_is_split_at_character_boundaries(ascii_tokenizer, words):
    tokens = ascii_tokenizer.encode("".join(words))
    chunks = split_long_sentence(tokens, ascii_tokenizer, 64)
    assert [token for chunk in chunks for token in chunk] == tokens
    assert all(0 < len(chunk) <= 64 and ascii_tokenizer.is_character_start(chunk[0]) for chunk in chunks)
