"""Beam search over stub models, against exhaustive and textbook searches."""

import itertools
from dataclasses import replace

import numpy as np
import pytest

from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.directions import DIRECTIONS
from boustro.decoding.options import TranslationOptions
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT
from support.factories import (
    StubModel,
    compute_stub_log_prob,
    has_doubled_middle_token,
    make_random_stub,
    make_stub_generator,
)

SOURCE = (5, 4)


def generate_nbest(model, direction_name, vocab_size, length_limit, source=SOURCE, **options):
    generator = make_stub_generator(model, direction_name, vocab_size, length_limit)
    return generator.generate([source], TranslationOptions(**options))[0]


def run_textbook_search(model, vocab_size, beam_size, length_limit):
    beam, finished = [(0.0, [])], []
    for step in range(length_limit + 1):
        allowed_tokens = [EOS_ID] if step > 0 else []
        if step < length_limit:
            allowed_tokens += range(RESERVED_ID_COUNT, vocab_size)
        extensions = []
        for log_prob, prefix in beam:
            next_log_probs = model.compute_log_probs(SOURCE, [FORWARD_BOS_ID, *prefix])
            extensions += [(log_prob + next_log_probs[token], [*prefix, token]) for token in allowed_tokens]
        extensions.sort(key=lambda extension: -extension[0])
        finished += [
            (log_prob / (step + 1), tokens[:-1])
            for log_prob, tokens in extensions[:beam_size]
            if tokens[-1] == EOS_ID
        ]
        beam = [(log_prob, tokens) for log_prob, tokens in extensions if tokens[-1] != EOS_ID][:beam_size]
        if beam and len(finished) >= beam_size and max(finished)[0] >= beam[0][0] / (step + 1):
            break
    return [tokens for _, tokens in sorted(finished, reverse=True)[:beam_size]]


def run_textbook_interleaved_search(model, vocab_size, beam_size, length_limit):
    text_tokens = range(RESERVED_ID_COUNT, vocab_size)
    beam, finished = [(0.0, [], [])], []
    for step in range(length_limit // 2 + 1):
        allowed_pairs = [(EOS_ID, EOS_ID)] if step > 0 else []
        if 2 * step + 1 <= length_limit:
            allowed_pairs += [(token, EOS_ID) for token in text_tokens]
        if 2 * step + 2 <= length_limit:
            allowed_pairs += itertools.product(text_tokens, repeat=2)
        extensions = []
        for log_prob, forward, backward in beam:
            forward_log_probs = model.compute_log_probs(SOURCE, [FORWARD_BOS_ID, *forward])
            backward_log_probs = model.compute_log_probs(SOURCE, [BACKWARD_BOS_ID, *backward])
            extensions += [
                (
                    log_prob + forward_log_probs[left] + backward_log_probs[right],
                    [*forward, left],
                    [*backward, right],
                )
                for left, right in allowed_pairs
            ]
        extensions.sort(key=lambda extension: -extension[0])
        for log_prob, forward, backward in extensions[:beam_size]:
            if backward[-1] == EOS_ID:
                tokens = [token for token in forward + backward[::-1] if token != EOS_ID]
                score = log_prob / (len(tokens) + 1)
                if has_doubled_middle_token(tokens):
                    del tokens[len(tokens) // 2]
                finished.append((score, tokens))
        beam = [extension for extension in extensions if extension[2][-1] != EOS_ID][:beam_size]
        if beam and len(finished) >= beam_size and max(finished)[0] >= beam[0][0] / (2 * step + 2):
            break
    return [tokens for _, tokens in sorted(finished, reverse=True)[:beam_size]]


@pytest.mark.parametrize("length_limit", [3, 4])
@pytest.mark.parametrize("direction_name", ["forward", "backward", "both"])
@pytest.mark.parametrize("length_penalty", [0, 1])
@pytest.mark.parametrize("seed", range(2))
def test_beam_larger_than_the_search_space_ranks_every_sequence(
    direction_name, length_penalty, seed, length_limit
):
    model = make_random_stub(7, seed)
    expected = {
        tokens: compute_stub_log_prob(model, SOURCE, tokens, direction_name) / (length + 1) ** length_penalty
        for length in range(1, length_limit + 1)
        for tokens in itertools.product(range(RESERVED_ID_COUNT, 7), repeat=length)
    }
    nbest = generate_nbest(model, direction_name, 7, length_limit, beam=200, length_penalty=length_penalty)
    assert {tuple(h.tokens): h.score for h in nbest} == pytest.approx(expected, abs=1e-4)
    assert tuple(nbest[0].tokens) == max(expected, key=expected.get)
    assert [h.score for h in nbest] == sorted((h.score for h in nbest), reverse=True)


@pytest.mark.parametrize("beam_size", [2, 3, 5])
def test_small_beam_matches_the_textbook_search(beam_size):
    for seed in range(25):
        model = make_random_stub(10, seed)
        nbest = generate_nbest(model, "forward", 10, 9, beam=beam_size)
        assert [h.tokens for h in nbest] == run_textbook_search(model, 10, beam_size, 9)


@pytest.mark.parametrize(("beam_size", "length_limit"), [(1, 9), (2, 8), (5, 9), (256, 3)])
def test_interleaved_beam_matches_the_textbook_search(beam_size, length_limit):
    for seed in range(15):
        model = make_random_stub(8, seed)
        nbest = generate_nbest(model, "middle", 8, length_limit, beam=beam_size)
        assert [h.tokens for h in nbest] == run_textbook_interleaved_search(model, 8, beam_size, length_limit)


def test_beam_size_one_is_greedy():
    for seed in range(25):
        model = make_random_stub(9, seed)
        expected = []
        while len(expected) < 12:
            log_probs = model.compute_log_probs(SOURCE, [FORWARD_BOS_ID, *expected])
            allowed_tokens = (
                [*range(RESERVED_ID_COUNT, 9), EOS_ID] if expected else range(RESERVED_ID_COUNT, 9)
            )
            token = max(allowed_tokens, key=log_probs.__getitem__)
            if token == EOS_ID:
                break
            expected.append(token)
        assert generate_nbest(model, "forward", 9, 12, beam=1)[0].tokens == expected


def test_endings_below_the_pruning_threshold_do_not_trigger_early_stopping():
    def compute_logits(source, prefix):
        logits = np.full(7, -30.0)
        logits[[4, EOS_ID]] = (0, -5) if len(prefix) <= 8 else (-5, 0)
        return logits

    generator = make_stub_generator(StubModel(compute_logits), "forward", vocab_size=7, length_limit=20)
    generator = replace(generator, constraints=GenerationConstraints(early_stopping=True))
    assert generator.generate([SOURCE], TranslationOptions(margin=2))[0][0].tokens == [4] * 8


@pytest.mark.parametrize("direction_name", DIRECTIONS)
def test_length_limits_and_stopping_are_per_source(direction_name):
    model = make_random_stub(9, 1)
    sources = [(4,), (5,) * 60, (6, 7)]
    limit_by_length = {1: 3, 60: 20, 2: 5}
    expected = [
        generate_nbest(model, direction_name, 9, limit_by_length[len(source)], source) for source in sources
    ]
    generator = replace(
        make_stub_generator(model, direction_name, 9, None), compute_length_limit=limit_by_length.get
    )
    assert generator.generate(sources, TranslationOptions()) == expected
    assert generator.generate(sources[::-1], TranslationOptions()) == expected[::-1]


def test_finished_sources_leave_the_batch():
    model = StubModel(lambda source, prefix: [0, 20 if len(prefix) > source[0] else -20, 0, 0, 5, 4])
    generator = make_stub_generator(model, "forward", vocab_size=6, length_limit=9)
    generator.generate([(1,), (4, 4)], TranslationOptions(beam=1))
    source_indices = [[index for index, _, _ in rows] for rows in model.step_log]
    assert source_indices == [[0, 1], [0, 1], [1], [1], [1]]
