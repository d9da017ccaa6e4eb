"""The tokenizers of imported Hugging Face checkpoints.

A model directory keeps the checkpoint's tokenizer files in one zip archive. The checkpoint's ids are shifted
past the reserved ids, except that its EOS token maps to `EOS_ID`, and its padding token to `UNK_ID`, which
decoding never generates.
"""

import io
import json
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Protocol

import msgspec
import numpy as np
import sentencepiece

from boustro.errors import BoustroError
from boustro.special_tokens import EOS_ID, RESERVED_ID_COUNT, UNK_ID
from boustro.tokenization.base import REPLACEMENT_CHARACTER, SPACE_MARK, Tokenizer

_TOKEN_IDS_FILE = "boustro-ids.json"
_TOKENIZER_FILES = frozenset({"tokenizer.json", "spiece.model", "source.spm", "target.spm", "vocab.json"})
_VOCAB_SIZE_MULTIPLE = 16
_LANGUAGE_TAG = re.compile(r"\s*(>>[^<>\s]+<<)\s*")
_BEFORE_EXPONENT = re.compile("(?<=[0-9])(?=[⁺⁻]?[⁰¹²³⁴-⁹])")
_BEFORE_FRACTION = re.compile("(?<=[0-9])(?=[¼-¾⅐-⅞])")
# Byte-level BPE writes a printable Latin-1 byte as itself, and the other bytes in order from U+0100.
_BYTE_LEVEL_TO_LATIN_1 = dict(enumerate([*range(0x21), *range(0x7F, 0xA1), 0xAD], 0x100))

type TokenizerFiles = Mapping[str, bytes]


@dataclass(frozen=True)
class CheckpointTokenIds:
    """The special tokens of a checkpoint, in the checkpoint's own numbering."""

    embedding_count: int
    eos_id: int
    pad_id: int | None
    bos_id: int | None = None  # prepended to every source and target
    blank_ids: Sequence[int] = ()  # the tokens that decode to no visible text

    @property
    def vocab_size(self) -> int:
        """The vocabulary size, in whole SIMD vectors so that the output layer needs no padded copy."""
        size = RESERVED_ID_COUNT + self.embedding_count
        return size + -size % _VOCAB_SIZE_MULTIPLE

    def to_model_id(self, checkpoint_id: int) -> int:
        if checkpoint_id == self.eos_id:
            return EOS_ID
        if checkpoint_id == self.pad_id:
            return UNK_ID
        return RESERVED_ID_COUNT + checkpoint_id


class _TokenIdsSchema(msgspec.Struct, forbid_unknown_fields=True):
    """The file `boustro-ids.json` in format 1. Its keys and their order are fixed."""

    rows: int
    end: int
    padding: int | None
    opening: int | None = None
    blank: list[int] = []


def _serialize_token_ids(ids: CheckpointTokenIds) -> bytes:
    schema = _TokenIdsSchema(ids.embedding_count, ids.eos_id, ids.pad_id, ids.bos_id, list(ids.blank_ids))
    # The separators of `json.dumps` are part of the archive, whose checksum names its file.
    return json.dumps(msgspec.to_builtins(schema)).encode()


def _parse_token_ids(content: bytes) -> CheckpointTokenIds:
    schema = msgspec.json.decode(content, type=_TokenIdsSchema)
    return CheckpointTokenIds(schema.rows, schema.end, schema.padding, schema.opening, schema.blank)


class _CheckpointTokenizer(Protocol):
    """An adapter for a tokenizer library. All ids are in the checkpoint's numbering."""

    vocabulary: dict[str, int]
    unk_id: int | None
    special_ids: set[int]
    has_language_tags: bool

    def encode(self, text: str, *, is_source: bool) -> list[int]: ...

    def find_token_texts(self, source: str) -> list[str]:
        """Return the text that each token of `source` covers."""

    def decode_pieces(self, pieces: list[str]) -> str: ...


class _TokenizerJsonAdapter:
    """Reads a `tokenizer.json` with the `tokenizers` library."""

    has_language_tags = False

    def __init__(self, files: TokenizerFiles) -> None:
        import tokenizers

        self._tokenizer = tokenizers.Tokenizer.from_buffer(files["tokenizer.json"])
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._tokenizer.encode_special_tokens = True  # "</s>" in the input is ordinary text
        self.vocabulary = self._tokenizer.get_vocab()
        self.unk_id = self.vocabulary.get("<unk>")
        added_tokens = self._tokenizer.get_added_tokens_decoder()
        self.special_ids = {token_id for token_id, token in added_tokens.items() if token.special}

    def encode(self, text: str, *, is_source: bool) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def find_token_texts(self, source: str) -> list[str]:
        # A Unigram model's piece is the normalized text. Offsets would give all of "½" for its slash.
        encoding = self._tokenizer.encode(source, add_special_tokens=False)
        return [
            source[start:end].strip() if piece == "<unk>" else piece.replace(SPACE_MARK, " ")
            for piece, (start, end) in zip(encoding.tokens, encoding.offsets, strict=True)
        ]

    def decode_pieces(self, pieces: list[str]) -> str:
        decoder = self._tokenizer.decoder
        return str(decoder.decode(pieces)) if decoder else " ".join(pieces)


class _SentencePieceAdapter:
    """Reads T5's `spiece.model`, or Marian's source and target models, which take ids from `vocab.json`."""

    def __init__(self, files: TokenizerFiles) -> None:
        is_marian = "spiece.model" not in files
        self.has_language_tags = is_marian
        self._source_processor, self._target_processor = (
            sentencepiece.SentencePieceProcessor(model_proto=files[name if is_marian else "spiece.model"])
            for name in ("source.spm", "target.spm")
        )
        if is_marian:
            self.vocabulary: dict[str, int] = json.loads(files["vocab.json"])
        else:
            pieces = self._source_processor.id_to_piece(list(range(self._source_processor.get_piece_size())))
            self.vocabulary = {piece: token_id for token_id, piece in enumerate(pieces)}
        self.unk_id: int | None = self.vocabulary["<unk>"]
        self.special_ids = {
            self.vocabulary[piece] for piece in ("<s>", "</s>", "<pad>") if piece in self.vocabulary
        }

    def encode(self, text: str, *, is_source: bool) -> list[int]:
        unk_id = self.vocabulary["<unk>"]
        return [self.vocabulary.get(piece, unk_id) for piece in self._split_pieces(text, is_source=is_source)]

    def find_token_texts(self, source: str) -> list[str]:
        return [piece.replace(SPACE_MARK, " ") for piece in self._split_pieces(source, is_source=True)]

    def decode_pieces(self, pieces: list[str]) -> str:
        return str(self._target_processor.decode_pieces(pieces)).replace(SPACE_MARK, " ") if pieces else ""

    def _split_pieces(self, text: str, *, is_source: bool) -> list[str]:
        processor = self._source_processor if is_source else self._target_processor
        tag = _LANGUAGE_TAG.match(text) if self.has_language_tags else None
        pieces: list[str] = processor.encode(text[tag.end() :] if tag else text, out_type=str)
        return [tag[1], *pieces] if tag else pieces


def _load_checkpoint_tokenizer(files: TokenizerFiles) -> _CheckpointTokenizer:
    return _TokenizerJsonAdapter(files) if "tokenizer.json" in files else _SentencePieceAdapter(files)


def pack_tokenizer(files: TokenizerFiles, ids: CheckpointTokenIds) -> bytes:
    """Validate a checkpoint's tokenizer `files`, and return the archive that `HuggingFaceTokenizer` loads.

    An error message continues "Cannot import NAME: ".
    """
    try:
        tokenizer = _load_checkpoint_tokenizer(files)
    except Exception as error:  # `tokenizers` raises no more specific type
        raise BoustroError(f"its tokenizer ({', '.join(files)}) is truncated or corrupt") from error
    visible_ids = {
        token_id
        for piece, token_id in tokenizer.vocabulary.items()
        if tokenizer.decode_pieces([piece]).strip()
    } - tokenizer.special_ids
    if max(*visible_ids, ids.eos_id) >= ids.embedding_count:
        raise BoustroError(f"its tokenizer or EOS token does not fit its {ids.embedding_count:,} embeddings")
    blank_ids = [
        token_id
        for token_id in range(ids.embedding_count)
        if token_id not in visible_ids and token_id != tokenizer.unk_id
    ]
    entries = {**files, _TOKEN_IDS_FILE: _serialize_token_ids(replace(ids, blank_ids=blank_ids))}
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, content in entries.items():
            writer.writestr(zipfile.ZipInfo(name), content)  # no timestamp, so the bytes are reproducible
    return archive.getvalue()


def _unpack_archive(content: bytes) -> dict[str, bytes]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return {
            name: archive.read(name)
            for name in archive.namelist()
            if name in _TOKENIZER_FILES or name == _TOKEN_IDS_FILE
        }


class HuggingFaceTokenizer(Tokenizer):
    """A checkpoint's tokenizer, with its ids mapped to the model's."""

    file_suffix = "zip"
    unk_id: int

    def __init__(self, serialized_model: bytes) -> None:
        self.serialized_model = serialized_model
        files = _unpack_archive(serialized_model)
        self.checkpoint_ids = ids = _parse_token_ids(files[_TOKEN_IDS_FILE])
        self._tokenizer = tokenizer = _load_checkpoint_tokenizer(files)
        self._bos_tokens = [] if ids.bos_id is None else [ids.to_model_id(ids.bos_id)]
        self.unk_id = UNK_ID if tokenizer.unk_id is None else ids.to_model_id(tokenizer.unk_id)

        visible_ids = set(range(ids.embedding_count)) - set(ids.blank_ids)
        self.blank_mask = np.ones(ids.vocab_size, np.bool_)
        self.blank_mask[list(map(ids.to_model_id, visible_ids))] = False

        self.pieces = [f"<boustro {model_id}>" for model_id in range(ids.vocab_size)]
        # These two omit the special tokens. No output shows one, so text that spells one is unknown text.
        self._text_pieces: dict[int, str] = {}  # by model id
        self._model_ids: dict[int, int] = {}  # by checkpoint id
        for piece, checkpoint_id in tokenizer.vocabulary.items():
            if checkpoint_id >= ids.embedding_count:
                continue
            model_id = ids.to_model_id(checkpoint_id)
            self.pieces[model_id] = piece
            is_special = checkpoint_id == ids.bos_id or checkpoint_id in tokenizer.special_ids
            if model_id >= RESERVED_ID_COUNT and not is_special:
                self._text_pieces[model_id] = piece
                self._model_ids[checkpoint_id] = model_id

        superscript, digit = (tokenizer.encode(text, is_source=True) for text in ("1²", "12"))
        self._normalizes_superscripts = superscript == digit

    def get_token_bytes(self) -> Sequence[bytes]:
        pieces = [self._text_pieces.get(token, "") for token in range(len(self))]
        if self._tokenizer.decode_pieces(["a", "Ġa"]) == "a a":  # byte-level BPE
            token_bytes = [
                piece.translate(_BYTE_LEVEL_TO_LATIN_1).encode("latin-1", "replace") for piece in pieces
            ]
        else:
            token_bytes = [piece.replace(SPACE_MARK, " ").encode() for piece in pieces]
        token_bytes[self.unk_id] = b"\xff"  # not UTF-8, so that no text matches it
        return token_bytes

    def encode(self, text: str) -> list[int]:
        return self._bos_tokens + self._encode_text(text, is_source=False)

    def encode_source(self, text: str) -> list[int]:
        return self._bos_tokens + self._encode_text(text, is_source=True)

    def decode(self, tokens: Sequence[int], unk_texts: Sequence[str] = ()) -> str:
        replacements = iter(unk_texts)
        pieces = (
            next(replacements, REPLACEMENT_CHARACTER)
            if token == self.unk_id
            else self._text_pieces.get(token)
            for token in tokens
        )
        return self._tokenizer.decode_pieces([piece for piece in pieces if piece])

    def find_unk_texts(self, source: str) -> list[str]:
        tokens = self._encode_text(source, is_source=True)
        texts = self._tokenizer.find_token_texts(self._escape_numbers(source))
        return [text for token, text in zip(tokens, texts, strict=True) if token == self.unk_id]

    def split_language_tag(self, source: str) -> tuple[str, str]:
        tag = _LANGUAGE_TAG.match(source) if self._tokenizer.has_language_tags else None
        if tag and tag[1] in self._tokenizer.vocabulary:
            return tag[1], source[tag.end() :]
        return "", source

    def validate_prefix(self, prefix: str) -> None:
        vocabulary = self._tokenizer.vocabulary
        if self._tokenizer.has_language_tags and _LANGUAGE_TAG.fullmatch(prefix) and prefix not in vocabulary:
            tags = ", ".join(sorted(filter(_LANGUAGE_TAG.fullmatch, vocabulary))) or "none"
            raise BoustroError(f"This model has no language tag {prefix}. It has {tags}.")

    def is_word_start(self, token: int) -> bool:
        return self.pieces[token].startswith((SPACE_MARK, "Ġ"))  # Ġ is a space in byte-level BPE

    def is_character_start(self, token: int) -> bool:
        return not self._tokenizer.decode_pieces([self.pieces[token]]).startswith(REPLACEMENT_CHARACTER)

    def get_files(self) -> dict[str, bytes]:
        files = _unpack_archive(self.serialized_model)
        del files[_TOKEN_IDS_FILE]
        return files

    def _encode_text(self, text: str, *, is_source: bool) -> list[int]:
        checkpoint_ids = self._tokenizer.encode(self._escape_numbers(text), is_source=is_source)
        return [self._model_ids.get(checkpoint_id, self.unk_id) for checkpoint_id in checkpoint_ids]

    def _escape_numbers(self, text: str) -> str:
        """Separate exponents and fractions, which normalization would merge: 10⁶ to 106, and 1½ to 11/2."""
        if not self._normalizes_superscripts or text.isascii():
            return text
        return _BEFORE_EXPONENT.sub("^", _BEFORE_FRACTION.sub(" ", text))
