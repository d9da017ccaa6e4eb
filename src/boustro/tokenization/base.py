"""The tokenizer interface."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from itertools import batched, chain
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from boustro.special_tokens import PLACEHOLDER_TOKENS

SPACE_MARK = "▁"  # SentencePiece's symbol for a space
REPLACEMENT_CHARACTER = "\ufffd"  # the output for a generated unknown token that has no replacement


class Tokenizer(ABC):
    """Converts between text and token ids, and describes the tokens of its vocabulary."""

    file_suffix: ClassVar[str]  # of the tokenizer file in a model directory

    serialized_model: bytes  # the content of that file
    pieces: list[str]  # a unique name for each token id
    blank_mask: NDArray[np.bool_]  # true for the tokens that decode to no visible text
    unk_id: int | None = None  # `None` if every text can be encoded

    def __len__(self) -> int:
        return len(self.pieces)

    @abstractmethod
    def get_token_bytes(self) -> Sequence[bytes]:
        """Return the UTF-8 bytes that each token adds to a text. A special token adds none."""

    @abstractmethod
    def encode(self, text: str) -> list[int]:
        """Encode a target, without the reserved BOS and EOS tokens."""

    @abstractmethod
    def encode_source(self, text: str) -> list[int]:
        """Encode a source, without the EOS token."""

    def encode_batch(self, texts: Sequence[str], thread_count: int, *, is_source: bool) -> list[list[int]]:
        """Apply `encode_source` or `encode` to `texts` in parallel."""
        encode = self.encode_source if is_source else self.encode
        chunk_size = len(texts) // thread_count + 1
        with ThreadPoolExecutor(thread_count) as pool:
            chunks = pool.map(lambda chunk: list(map(encode, chunk)), batched(texts, chunk_size))
            return list(chain.from_iterable(chunks))

    @abstractmethod
    def decode(self, tokens: Sequence[int], unk_texts: Sequence[str] = ()) -> str:
        """Decode `tokens`, replacing the unknown tokens by `unk_texts` in order."""

    @abstractmethod
    def is_word_start(self, token: int) -> bool: ...

    @abstractmethod
    def is_character_start(self, token: int) -> bool:
        """Return false for a token that starts in the middle of a UTF-8 sequence."""

    @abstractmethod
    def get_files(self) -> dict[str, bytes]:
        """Return the tokenizer's files by name, as other libraries read them."""

    def count_visible_characters(self, token: int) -> int:
        """Count the characters that `token` starts, excluding surrounding whitespace."""
        if (count := self._visible_character_counts.get(token)) is None:
            count = len(self.decode([token], ["?"]).strip()) if self.is_character_start(token) else 0
            self._visible_character_counts[token] = count
        return count

    @cached_property
    def _visible_character_counts(self) -> dict[int, int]:
        return {}

    @cached_property
    def placeholder_token_ids(self) -> list[set[int]]:
        """For each of `PLACEHOLDER_TOKENS`, the ids of the pieces that contain it."""
        sentinels = frozenset(PLACEHOLDER_TOKENS)
        pieces = {token: piece for token, piece in enumerate(self.pieces) if not sentinels.isdisjoint(piece)}
        return [
            {token for token, piece in pieces.items() if sentinel in piece} for sentinel in PLACEHOLDER_TOKENS
        ]

    def find_unk_texts(self, source: str) -> list[str]:
        """Return the text of each unknown token in the encoding of `source`."""
        return []

    def split_language_tag(self, source: str) -> tuple[str, str]:
        """Split `source` into its leading language tag and the remainder. The tag is "" if there is none."""
        return "", source

    def validate_prefix(self, prefix: str) -> None:
        """Raise if `prefix` is a language tag that the vocabulary lacks."""
        return
