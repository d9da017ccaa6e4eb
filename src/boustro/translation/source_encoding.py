"""Source text to the tokens that a neural model reads: prefix, tokenize, and truncate or split.

Translation, scoring, evaluation and training all encode their sources here.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from math import ceil

from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.guidance import Guide
from boustro.errors import BoustroError
from boustro.text.chunking import split_evenly
from boustro.text.lexical_constraints import LexicalConstraint, distribute_constraints
from boustro.tokenization.base import Tokenizer
from boustro.translation.results import SOURCE_TRUNCATED

_MIN_BODY_TOKENS = 4  # a prefix must leave room for this many tokens of text


@dataclass(frozen=True, slots=True)
class SourceChunk:
    """The input of one search: a sentence, a part of a long sentence, or a document-level text."""

    tokens: tuple[int, ...]  # including the prefix
    flags: tuple[str, ...] = ()
    unknown_texts: tuple[str, ...] = ()  # the text of each unknown token
    prefix_length: int = 0  # in tokens
    constraints: tuple[LexicalConstraint, ...] = ()
    text: str = ""  # set only if there are constraints
    guides: tuple[Guide, ...] = ()


def split_prefix(text: str, tokenizer: Tokenizer, config: GenerationConfig) -> tuple[GenerationConfig, str]:
    """Return the generation config that applies to `text`, and the text without an inline prefix.

    A text may start with a language tag or, if `config` has no prefix, with that of one of its tasks.
    Otherwise `config` itself is returned.
    """
    language_tag, text = tokenizer.split_language_tag(text.strip())
    if language_tag:
        return replace(config, source_prefix=language_tag), text
    if not config.source_prefix:
        for prefix, task_config in config.task_configs.items():
            if text.startswith(f"{prefix} "):
                return task_config, text.removeprefix(f"{prefix} ")
    return config, text


def encode_source(
    text: str, tokenizer: Tokenizer, config: GenerationConfig, max_length: int | None = None
) -> list[int]:
    """Encode `text` with its prefix as one sequence, truncated to `max_length` tokens."""
    config, body = split_prefix(text, tokenizer, config)
    return tokenizer.encode_source(_prepend_prefix(config.source_prefix, body))[:max_length]


def encode_training_sources(
    texts: Iterable[str], tokenizer: Tokenizer, prefix: str, threads: int
) -> list[list[int]]:
    """Encode `texts` with `prefix` in parallel, untruncated: their lengths define the generation config."""
    return tokenizer.encode_batch([_prepend_prefix(prefix, text) for text in texts], threads, is_source=True)


def split_long_sentence(tokens: list[int], tokenizer: Tokenizer, max_length: int) -> list[list[int]]:
    """Split a sentence of over `max_length` tokens into chunks of about half that, between words."""
    if len(tokens) <= max_length:
        return [tokens] if tokens else []
    chunk_count = ceil(2 * len(tokens) / max_length)
    return split_evenly(tokens, chunk_count, [tokenizer.is_word_start, tokenizer.is_character_start])


@lru_cache(4)
def _encode_prefix(tokenizer: Tokenizer, prefix: str) -> tuple[int, ...]:
    """Return the tokens that start every chunk. Even an empty `prefix` may have a BOS token."""
    return tuple(tokenizer.encode_source(prefix))


def encode_source_chunks(text: str, tokenizer: Tokenizer, config: GenerationConfig) -> list[SourceChunk]:
    """Split a long sentence, or truncate a long document. Every chunk starts with the prefix."""
    config, text = split_prefix(text, tokenizer, config)
    if not text:
        return []
    prefixed_text = _prepend_prefix(config.source_prefix, text)
    prefix_tokens = list(_encode_prefix(tokenizer, config.source_prefix))
    prefix_length = len(prefix_tokens)
    if prefix_length > config.max_source_length - _MIN_BODY_TOKENS:
        raise BoustroError(
            f"The prefix has {prefix_length:,} tokens, and this model's maximum source length is "
            f"{config.max_source_length:,}. Shorten it."
        )
    tokens = tokenizer.encode_source(prefixed_text)
    flags: tuple[str, ...] = ()
    if config.split_sentences:
        bodies = split_long_sentence(
            tokens[prefix_length:], tokenizer, config.max_source_length - prefix_length
        )
    else:
        bodies = [tokens[prefix_length : config.max_source_length]]
        if len(tokens) > config.max_source_length:
            flags = (SOURCE_TRUNCATED,)
    if (unknown_id := tokenizer.unk_id) is None or unknown_id not in tokens:
        return [
            SourceChunk((*prefix_tokens, *body), flags=flags, prefix_length=prefix_length) for body in bodies
        ]
    unknown_texts = iter(tokenizer.find_unk_texts(prefixed_text))
    prefix_unknown_texts = tuple(islice(unknown_texts, prefix_tokens.count(unknown_id)))
    return [
        SourceChunk(
            (*prefix_tokens, *body),
            flags=flags,
            unknown_texts=(*prefix_unknown_texts, *islice(unknown_texts, body.count(unknown_id))),
            prefix_length=prefix_length,
        )
        for body in bodies
    ]


def attach_constraints(
    chunks: list[SourceChunk], text: str, constraints: Sequence[LexicalConstraint], tokenizer: Tokenizer
) -> list[SourceChunk]:
    """Give each of the `chunks` of `text` the `constraints` whose source text it contains."""
    if not constraints:
        return chunks
    if len(chunks) == 1 and SOURCE_TRUNCATED not in chunks[0].flags:
        return [replace(chunks[0], constraints=tuple(constraints), text=text)]
    texts = [tokenizer.decode(chunk.tokens, chunk.unknown_texts) for chunk in chunks]
    return [
        replace(chunk, constraints=chunk_constraints, text=chunk_text)
        for chunk, chunk_text, chunk_constraints in zip(
            chunks, texts, distribute_constraints(constraints, texts), strict=True
        )
    ]


def _prepend_prefix(prefix: str, text: str) -> str:
    return f"{prefix} {text}" if prefix else text
