import itertools
import random
from collections import Counter

import pytest

from boustro.decoding.guidance import Guide
from boustro.decoding.options import TranslationOptions
from support.factories import (
    compute_stub_log_prob,
    make_random_stub,
    make_stub_generator,
)

SOURCE = (5, 4)


def count_ngrams(tokens):
    padded = ["<s>", *tokens, "</s>"]
    ngrams = (tuple(padded[i : i + n]) for n in range(1, 5) for i in range(len(padded) - n + 1))
    return Counter(ngram for ngram in ngrams if ngram != ("<s>",))


def compute_expected_score(log_prob, tokens, guides):
    reward = sum(
        guide.reward * (count_ngrams(tokens) & count_ngrams(guide.tokens)).total() for guide in guides
    )
    return (log_prob + reward) / (len(tokens) + 1)


def make_random_guides(rng, vocab_size):
    return [
        Guide(tuple(rng.choices(range(4, vocab_size), k=rng.randint(1, 6))), rng.random())
        for _ in range(rng.randint(1, 3))
    ]


@pytest.mark.parametrize("direction", ["forward", "backward", "both", "middle"])
def test_scores_include_the_clipped_ngram_rewards_and_log_probs_do_not(direction):
    for seed in range(15):
        model, guides = make_random_stub(7, seed), make_random_guides(random.Random(seed), 7)
        generator = make_stub_generator(model, direction, 7, 8)
        [nbest] = generator.generate([SOURCE], TranslationOptions(beam=3), guides=[guides])
        assert nbest
        for hypothesis in nbest:
            tokens, log_prob = hypothesis.tokens, hypothesis.log_prob
            if direction != "middle":  # which has two ways to generate a middle token
                assert log_prob == pytest.approx(
                    compute_stub_log_prob(model, SOURCE, tokens, direction), abs=1e-3
                )
            assert hypothesis.score == pytest.approx(
                compute_expected_score(log_prob, tokens, guides), abs=1e-3
            )


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_unpruned_guided_search_finds_the_brute_force_optimum(direction):
    outputs = [tokens for length in range(1, 5) for tokens in itertools.product((4, 5, 6), repeat=length)]
    for seed in range(5):
        model, guides = make_random_stub(7, seed), make_random_guides(random.Random(seed), 7)
        generator = make_stub_generator(model, direction, 7, 4)
        [nbest] = generator.generate([SOURCE], TranslationOptions(beam=128), guides=[guides])
        expected = max(
            outputs,
            key=lambda tokens: compute_expected_score(
                compute_stub_log_prob(model, SOURCE, tokens, direction), tokens, guides
            ),
        )
        assert tuple(nbest[0].tokens) == expected


def test_greedy_search_follows_a_strong_guide_outside_the_top_k_and_other_sources_are_unchanged():
    generator = make_stub_generator(make_random_stub(40, 0), "forward", 40, 8)
    options, other_source = TranslationOptions(beam=1), (7, 8, 9)
    guide = Guide((30, 11, 30, 25, 6), 20.0)
    guided, unguided = generator.generate([SOURCE, other_source], options, guides=[[guide], []])
    assert tuple(guided[0].tokens) == guide.tokens
    assert unguided[0].tokens == generator.generate([other_source], options)[0][0].tokens


def test_guide_does_not_override_ngram_blocking():
    generator = make_stub_generator(make_random_stub(40, 0), "forward", 40, 8)
    options = TranslationOptions(beam=1, no_repeat=1)
    [[best]] = generator.generate([SOURCE], options, guides=[[Guide((30, 11, 30, 11), 20.0)]])
    assert best.tokens[:2] == [30, 11]
    assert len(set(best.tokens)) == len(best.tokens)
