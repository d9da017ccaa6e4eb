"""The tokenizer of trained models: lossless SentencePiece BPE with byte fallback."""

from __future__ import annotations

import io
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

import numpy as np
import sentencepiece

from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT, UNK_ID
from boustro.tokenization.base import SPACE_MARK, Tokenizer

_RESERVED_CHARACTERS = " \0\t\n\r▁▅"  # SentencePiece reserves these, or reads them as boundaries
_INVISIBLE_CHARACTER = re.compile("[\u00ad\u200b\u200e\u200f\u2060\ufeff]")
_FIRST_BYTE_ID = RESERVED_ID_COUNT
_FIRST_SUBWORD_ID = _FIRST_BYTE_ID + 256
MIN_VOCAB_SIZE = _FIRST_SUBWORD_ID + 2  # room for the space and one character


class SentencePieceTokenizer(Tokenizer):
    """The vocabulary holds the reserved ids, then the 256 bytes, then the subwords."""

    file_suffix = "model"

    def __init__(self, serialized_model: bytes) -> None:
        self.serialized_model = serialized_model
        self._processor = sentencepiece.SentencePieceProcessor(model_proto=serialized_model)
        self.pieces: list[str] = self._processor.id_to_piece(list(range(self._processor.get_piece_size())))
        self._token_bytes = [
            *[b""] * RESERVED_ID_COUNT,
            *(bytes([value]) for value in range(256)),
            *(piece.replace(SPACE_MARK, " ").encode() for piece in self.pieces[_FIRST_SUBWORD_ID:]),
        ]
        self.blank_mask = np.array([not data.decode(errors="replace").strip() for data in self._token_bytes])

    def get_token_bytes(self) -> Sequence[bytes]:
        return self._token_bytes

    def encode(self, text: str) -> list[int]:
        first_part, *later_parts = text.split(SPACE_MARK)
        if first_part or not later_parts:
            tokens: list[int] = self._processor.encode(first_part)
        else:
            tokens = [_FIRST_BYTE_ID + ord(" ")]
        for part in later_parts:
            # A literal ▁ is encoded as bytes, or it would decode to a space. NUL merges with nothing, so it
            # isolates the dummy prefix that SentencePiece adds, and those two tokens can be dropped.
            tokens += [_FIRST_BYTE_ID + value for value in SPACE_MARK.encode()]
            tokens += self._processor.encode("\0" + part)[2:]
        return tokens

    def encode_source(self, text: str) -> list[int]:
        """Encode `text`, normalizing spaces, invisible marks and accents if that needs fewer byte tokens."""
        tokens = self.encode(text)
        if not _has_byte_tokens(tokens):
            return tokens
        visible_text = re.sub(r"[^\S\n\t]", " ", _INVISIBLE_CHARACTER.sub("", text))
        normalized_tokens = self.encode(unicodedata.normalize("NFC", visible_text).strip())
        return min(tokens, normalized_tokens, key=_count_byte_tokens)

    def encode_batch(self, texts: Sequence[str], thread_count: int, *, is_source: bool) -> list[list[int]]:
        """Encode on SentencePiece's threads, then re-encode the few texts that need special handling."""
        encode = self.encode_source if is_source else self.encode
        batch = self._processor.encode(list(texts), num_threads=thread_count)
        return [
            encode(text) if SPACE_MARK in text or (is_source and _has_byte_tokens(tokens)) else tokens
            for text, tokens in zip(texts, batch, strict=True)
        ]

    def decode(self, tokens: Sequence[int], unk_texts: Sequence[str] = ()) -> str:
        """Decode `tokens`. Invalid UTF-8 is dropped, or becomes U+FFFD if the text would be blank."""
        data = b"".join([self._token_bytes[token] for token in tokens]).removeprefix(b" ")
        text = data.decode(errors="ignore")
        return text if text.strip() else data.decode(errors="replace")

    def is_word_start(self, token: int) -> bool:
        return self._token_bytes[token].startswith(b" ")

    def is_character_start(self, token: int) -> bool:
        return self._token_bytes[token][0] & 0xC0 != 0x80  # not a UTF-8 continuation byte

    def get_files(self) -> dict[str, bytes]:
        return {"sentencepiece.model": self.serialized_model}


def _has_byte_tokens(tokens: list[int]) -> bool:
    return min(tokens, default=_FIRST_SUBWORD_ID) < _FIRST_SUBWORD_ID


def _count_byte_tokens(tokens: list[int]) -> int:
    return sum(token < _FIRST_SUBWORD_ID for token in tokens)


def collect_alphabet(texts: Sequence[str]) -> list[str]:
    """Return the characters that get a token, most frequent first. Singletons are left to byte fallback."""
    counts = Counter("".join(texts))
    return [
        character
        for character, count in counts.most_common()
        if count > 1 and character not in _RESERVED_CHARACTERS
    ]


def train_tokenizer(
    texts: Sequence[str], max_vocab_size: int, *, nfkc: bool = False, thread_count: int = 1
) -> Tokenizer:
    """Train a BPE vocabulary. It is smaller than `max_vocab_size` if `texts` allow no more merges."""
    if nfkc:
        texts = sentencepiece.SentencePieceNormalizer(rule_name="nfkc").normalize(list(texts))
    # SentencePiece fails if the characters outnumber the vocabulary, so the rarest are replaced by spaces.
    alphabet = set(collect_alphabet(texts)[: max_vocab_size - MIN_VOCAB_SIZE + 1])
    replacements = {ord(character): " " for character in set("".join(texts)) - alphabet}
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text.translate(replacements) or " " for text in texts),
        model_writer=model,
        model_type="bpe",
        vocab_size=max_vocab_size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        byte_fallback=True,
        normalization_rule_name="nfkc" if nfkc else "identity",
        remove_extra_whitespaces=False,
        max_sentence_length=1 << 20,
        unk_id=UNK_ID,
        eos_id=EOS_ID,
        bos_id=FORWARD_BOS_ID,
        bos_piece="<forward>",
        control_symbols=["<backward>"],
        num_threads=thread_count,
        minloglevel=2,
    )
    return SentencePieceTokenizer(model.getvalue())
