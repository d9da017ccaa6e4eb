import numpy as np
import pytest

from boustro.decoding.options import TranslationOptions
from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT
from support.factories import StubModel, make_random_stub, make_stub_generator


def has_repeated_ngram(tokens, size):
    ngrams = [tuple(tokens[start : start + size]) for start in range(len(tokens) - size + 1)]
    return len(set(ngrams)) < len(ngrams)


@pytest.mark.parametrize("size", [1, 2, 3])
def test_greedy_search_takes_the_best_token_that_repeats_no_ngram(size):
    expected = []
    while len(expected) < 12:
        allowed_tokens = [
            token for token in range(RESERVED_ID_COUNT, 8) if not has_repeated_ngram([*expected, token], size)
        ]
        if not allowed_tokens:
            break
        expected.append(allowed_tokens[0])
    model = StubModel(lambda source, prefix: [0, -9, 0, 0, 4, 3, 2, 1])
    generator = make_stub_generator(model, "forward", vocab_size=8, length_limit=12)
    assert generator.generate([(5, 4)], TranslationOptions(beam=1, no_repeat=size))[0][0].tokens == expected


@pytest.mark.parametrize("size", [1, 2, 3])
def test_no_hypothesis_of_a_beam_repeats_an_ngram(size):
    generator = make_stub_generator(make_random_stub(8, size), "both", vocab_size=8, length_limit=12)
    for nbest in generator.generate([(4,), (5, 5)], TranslationOptions(no_repeat=size)):
        assert nbest
        assert not any(has_repeated_ngram(hypothesis.tokens, size) for hypothesis in nbest)


def test_interleaved_streams_take_half_the_steps_and_block_each_others_ngrams():
    def compute_logits(source, prefix):
        preferred_tokens = [4, 5, 6, 7, EOS_ID] if prefix[0] == FORWARD_BOS_ID else [8, 9, 5, 4, EOS_ID]
        logits = np.zeros(11)
        logits[preferred_tokens[len(prefix) - 1]] = 20
        logits[10] = 9  # the second choice at every step
        return logits

    model = StubModel(compute_logits)
    generator = make_stub_generator(model, "middle", vocab_size=11, length_limit=20)
    [[unblocked]] = generator.generate([(5, 4)], TranslationOptions(beam=1))
    assert unblocked.tokens == [4, 5, 6, 7, 4, 5, 9, 8]
    assert len(model.step_log) == 5
    [[blocked]] = generator.generate([(5, 4)], TranslationOptions(beam=1, no_repeat=2))
    assert blocked.tokens == [4, 5, 6, 7, 10, 5, 9, 8]
