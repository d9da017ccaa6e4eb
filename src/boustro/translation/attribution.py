"""Occlusion-based attribution: an output word comes from the source words whose removal makes it improbable.

Attention weights would be cheaper, but some models have none, and in the others they are often misaligned.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate, batched, islice, pairwise
from math import ceil
from typing import NamedTuple

import numpy as np

from boustro.arrays import FloatArray
from boustro.decoding.directions import DecodingOrder, Tokens
from boustro.special_tokens import MAX_TOKENS
from boustro.text.scripts import is_unspaced
from boustro.text.words import has_alphanumeric
from boustro.tokenization.base import Tokenizer
from boustro.translation.results import Attribution, Candidate
from boustro.translation.source_encoding import SourceChunk

type PairScorer = Callable[[Sequence[tuple[Tokens, Tokens]]], list[list[FloatArray]]]

_MAX_OCCLUSIONS = 64  # a longer source is occluded several words at a time
_MIN_LOG_PROB_DROP = 0.5
_MIN_FRACTION_OF_MAX_DROP = 0.7


class _TokenRange(NamedTuple):
    start: int
    end: int
    text: str  # with a leading space if it starts a word


def explain_candidate(
    candidate: Candidate,
    chunk: SourceChunk,
    tokenizer: Tokenizer,
    score_pairs: PairScorer,
    orders: Sequence[DecodingOrder],
) -> Candidate:
    """Return `candidate` with an explanation: the source words and the probability of each output word."""
    source = chunk.tokens
    target = tokenizer.encode(candidate.text)[:MAX_TOKENS]
    if not target:
        return candidate
    occlusions = _choose_occlusions(chunk, tokenizer)
    sources = [source, *(source[:start] + source[end:] for start, end, _ in occlusions)]
    scores = score_pairs([(variant, target) for variant in sources])
    log_probs = np.array([average_decoding_orders(by_order, orders, len(target)) for by_order in scores])

    attributions = []
    for start, end, text in _group_into_words(target, 0, tokenizer.find_unk_texts(candidate.text), tokenizer):
        log_prob, *occluded_log_probs = log_probs[:, start:end].sum(axis=1).tolist()
        max_drop = log_prob - min(occluded_log_probs, default=log_prob)
        min_drop = max(_MIN_LOG_PROB_DROP, _MIN_FRACTION_OF_MAX_DROP * max_drop)
        source_words = [
            occlusion.text.strip()
            for occlusion, occluded_log_prob in zip(occlusions, occluded_log_probs, strict=True)
            if log_prob - occluded_log_prob >= min_drop
        ]
        attributions.append(
            Attribution(text.strip(), " ".join(source_words), confidence=float(np.exp(log_prob)))
        )
    return replace(candidate, explanation=tuple(attributions))


def average_decoding_orders(
    log_probs_by_order: Sequence[FloatArray], orders: Sequence[DecodingOrder], token_count: int
) -> FloatArray:
    """Return each token's log probability in reading order, averaged over the decoding orders."""
    mean = np.zeros(token_count, np.float32)
    for order, log_probs in zip(orders, log_probs_by_order, strict=True):
        in_decoding_order = log_probs.reshape(order.stream_count, -1).T.ravel()[:token_count]
        mean[list(order.to_generation_order(range(token_count)))] += in_decoding_order / len(orders)
    return mean


def distribute_over_characters(
    token_values: FloatArray, tokens: Tokens, text: str, tokenizer: Tokenizer
) -> FloatArray:
    """Divide each token's value among the characters of `text` that it covers, except spaces."""
    token_edges = [
        *accumulate((tokenizer.count_visible_characters(token) + 1e-3 for token in tokens), initial=0)
    ]
    character_count = len("".join(text.split()))
    character_edges = np.arange(character_count + 1) * (token_edges[-1] / max(character_count, 1))
    cumulative = np.interp(character_edges, token_edges, [*accumulate(token_values.tolist(), initial=0)])
    character_values: FloatArray = (cumulative[1:] - cumulative[:-1]).astype(np.float32)
    return character_values


def _choose_occlusions(chunk: SourceChunk, tokenizer: Tokenizer) -> list[_TokenRange]:
    """Return the ranges of source tokens to remove in turn. The prefix is never removed."""
    prefix_unknown_count = chunk.tokens[: chunk.prefix_length].count(tokenizer.unk_id)
    unknown_texts = chunk.unknown_texts[prefix_unknown_count:]
    words = _group_into_words(chunk.tokens, chunk.prefix_length, unknown_texts, tokenizer)
    return [
        _TokenRange(group[0].start, group[-1].end, "".join(word.text for word in group))
        for group in batched(words, max(1, ceil(len(words) / _MAX_OCCLUSIONS)))
    ]


def _group_into_words(
    tokens: Tokens, first_index: int, unknown_texts: Sequence[str], tokenizer: Tokenizer
) -> list[_TokenRange]:
    """Group tokens into words and punctuation marks. Character-level and unspaced text stays in tokens."""
    pieces = _decode_pieces(tokens, first_index, unknown_texts, tokenizer)
    is_character_level = all(len(piece.text.strip()) <= 1 for piece in pieces) and not any(
        " " in piece.text for piece in pieces[1:]
    )
    words: list[_TokenRange] = []
    for piece in pieces:
        previous_text = words[-1].text if words else "."
        continues_word = (
            _is_word_character(piece.text[:1])
            and _is_word_character(previous_text[-1:])
            and not (is_character_level or is_unspaced(previous_text[-1:]) or is_unspaced(piece.text))
        )
        if continues_word or not previous_text.strip():
            words[-1] = _TokenRange(words[-1].start, piece.end, previous_text + piece.text)
        else:
            words.append(piece)
    return words


def _decode_pieces(
    tokens: Tokens, first_index: int, unknown_texts: Sequence[str], tokenizer: Tokenizer
) -> list[_TokenRange]:
    """Decode each token from `first_index` on, keeping the byte tokens of one character together."""
    starts = [
        index
        for index in range(first_index, len(tokens))
        if index == first_index or tokenizer.is_character_start(tokens[index])
    ]
    remaining_unknown_texts = iter(unknown_texts)
    pieces = []
    for start, end in pairwise([*starts, len(tokens)]):
        piece_tokens = tuple(tokens[start:end])
        replacements = list(islice(remaining_unknown_texts, piece_tokens.count(tokenizer.unk_id)))
        text = tokenizer.decode(list(piece_tokens), replacements).strip()
        pieces.append(_TokenRange(start, end, f" {text}" if tokenizer.is_word_start(tokens[start]) else text))
    return pieces


def _is_word_character(character: str) -> bool:
    return has_alphanumeric(character) or character in ("'", "’")
