"""Token bans, penalties and top-k selection for one search step.

`generated` holds the tokens so far, with shape (hypotheses, steps, streams). Other arrays have one row per
decoder row: one stream of one hypothesis.
"""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from boustro.arrays import BoolArray, IntArray
from boustro.backends.interface import Prediction, TopKResult
from boustro.decoding.beam_step import NO_TOKEN
from boustro.decoding.constraints import GenerationConstraints


def pad_token_lists(token_lists: Sequence[Sequence[int]]) -> IntArray:
    """Return an array with a row for each of `token_lists`, padded with NO_TOKEN."""
    width = max(map(len, token_lists))
    return np.array([[*tokens, *[NO_TOKEN] * (width - len(tokens))] for tokens in token_lists], np.int64)


def find_banned_tokens(
    generated: IntArray, blank_mask: BoolArray, no_repeat_ngram_size: int, constraints: GenerationConstraints
) -> IntArray | None:
    """Return the tokens that each row may not generate next, padded with NO_TOKEN, or `None` for no bans."""
    step = generated.shape[1]
    banned = None
    if step == 1 and (starts_blank := blank_mask[generated]).any():
        # A stream may not start with two blank tokens.
        banned = np.where(starts_blank.reshape(-1, 1), np.flatnonzero(blank_mask), NO_TOKEN)
    elif 0 < no_repeat_ngram_size <= step:
        banned = _find_repeated_ngram_endings(generated, no_repeat_ngram_size)
    if not constraints.bad_token_sequences and not constraints.begin_suppress_tokens:
        return banned
    constrained = _find_bad_sequence_endings(generated, constraints)
    return constrained if banned is None else np.concatenate([banned, constrained], axis=1)


def _find_repeated_ngram_endings(generated: IntArray, ngram_size: int) -> IntArray:
    """Return the tokens that would complete an n-gram that the hypothesis already has."""
    _, step, stream_count = generated.shape
    rows = _flatten_streams(generated)
    ngrams = sliding_window_view(rows, ngram_size, axis=1)
    if stream_count == 2:  # the opposite stream's n-grams count too, reversed
        ngrams = np.concatenate([ngrams, ngrams[np.arange(len(rows)) ^ 1, :, ::-1]], axis=1)
    matches_prefix = (ngrams[:, :, :-1] == rows[:, None, step - ngram_size + 1 :]).all(axis=2)
    endings = np.sort(np.where(matches_prefix, ngrams[:, :, -1], NO_TOKEN), axis=1)[:, ::-1]
    return endings[:, : matches_prefix.sum(axis=1).max()]


def _find_bad_sequence_endings(generated: IntArray, constraints: GenerationConstraints) -> IntArray:
    """Return the tokens that would complete a bad token sequence, or that are suppressed at this step."""
    rows = _flatten_streams(generated)
    row_count, step = rows.shape
    bad_sequences = list(constraints.bad_token_sequences)
    first_free_step = 0 if constraints.forced_bos_token is None else 1
    if step == first_free_step:
        bad_sequences += [[token] for token in constraints.begin_suppress_tokens]
    columns = [np.empty((row_count, 0), np.int64)]
    for *prefix, last_token in bad_sequences:
        if len(prefix) <= step:
            matches_prefix = (rows[:, step - len(prefix) :] == prefix).all(axis=1, keepdims=True)
            columns.append(np.where(matches_prefix, last_token, NO_TOKEN))
    return np.concatenate(columns, axis=1)


def _flatten_streams(generated: IntArray) -> IntArray:
    """Reshape to (decoder rows, steps)."""
    hypothesis_count, step_count, stream_count = generated.shape
    return generated.transpose(0, 2, 1).reshape(hypothesis_count * stream_count, step_count)


def force_token(token: int, row_count: int) -> TopKResult:
    """Give `token` probability 1 in every row."""
    return TopKResult(
        np.full((row_count, 1), token),
        np.zeros((row_count, 1), np.float32),
        np.full(row_count, -np.inf, np.float32),
    )


def select_top_k(
    prediction: Prediction,
    k: int,
    generated: IntArray,
    end_tokens: IntArray,
    banned: IntArray,
    constraints: GenerationConstraints,
    proposals: IntArray | None = None,
) -> TopKResult:
    """Return candidates that include each row's best `k` after bans and penalties, and then its `proposals`.

    Proposals are exempt from bans, because a lexical constraint may have to repeat an n-gram.
    """
    step = generated.shape[1]
    has_penalty = constraints.repetition_penalty != 1
    # The model applies no penalties, so request one more token for each that a row may lose.
    top_k = prediction.select_top_k(k + step if has_penalty else k, end_tokens, banned, proposals)
    if has_penalty:
        top_k.log_probs[_is_in_row(top_k.tokens, generated[:, :, 0])] *= constraints.repetition_penalty
    if step < constraints.min_length:
        top_k.end_log_probs[:] = -np.inf
    return top_k


def _is_in_row(tokens: IntArray, members: IntArray) -> BoolArray:
    """Compute `np.isin(tokens[i], members[i])` for each row i."""
    mask: BoolArray = (tokens[:, :, None] == members[:, None, :]).any(axis=2)
    return mask
