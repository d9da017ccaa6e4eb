"""Synchronous beam search against a slow search that runs the reference models on each pair of streams."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from boustro.backends.cpu.ops import CpuOps
from boustro.decoding.directions import Direction
from boustro.decoding.generator import SequenceGenerator
from boustro.decoding.options import TranslationOptions
from boustro.decoding.reranking import compute_mean_log_prob
from boustro.special_tokens import BACKWARD_BOS_ID, EOS_ID, FORWARD_BOS_ID, RESERVED_ID_COUNT
from support.factories import MODEL_CONFIGS, get_default_direction, make_blank_mask, make_random_weights
from support.reference_models import (
    ReferenceLstm,
    ReferenceSynchronousTransformer,
    Stream,
    compute_paired_probabilities,
)

SOURCES = [[5, 6, 7], [8]]
LENGTH_LIMIT = 7
# So small that hypotheses end at many lengths, and one direction often finishes before the other.
VOCAB_SIZE = 9
# The reference class, and the (start, end) tokens of the forward and the backward stream.
REFERENCES = {
    "synchronous lstm": (ReferenceLstm, [(FORWARD_BOS_ID, EOS_ID), (EOS_ID, FORWARD_BOS_ID)]),
    "synchronous transformer": (
        ReferenceSynchronousTransformer,
        [(FORWARD_BOS_ID, EOS_ID), (BACKWARD_BOS_ID, EOS_ID)],
    ),
}


class BeamEntry(NamedTuple):
    log_prob: float
    stream: Stream
    last_opposite: Stream | None  # attended to after the opposite beam has finished


def make_tiny_model(model_name, seed):
    config = replace(MODEL_CONFIGS[model_name], vocab_size=VOCAB_SIZE)
    weights = make_random_weights(config, seed)
    if config.model_type == "transformer":  # with tied embeddings, it would otherwise repeat its input token
        weights["decoder.norm.gain"][::2] *= -1
    return config, weights


def make_generator(config, weights):
    model = config.build_model(CpuOps(weights, "float32"))
    return SequenceGenerator(
        model, get_default_direction(config), make_blank_mask(config), lambda _: LENGTH_LIMIT
    )


def expand_beam(model, beam, opposite_beam, allowed_tokens, pairing):
    """Return every one-token extension of the entries of `beam`, best first."""
    extensions = []
    for rank, (log_prob, stream, opposite) in enumerate(beam):
        if opposite_beam:
            opposite = opposite_beam[min(rank, len(opposite_beam) - 1)].stream
        cache, probabilities = model.decode_step(stream, opposite)
        if opposite_beam:
            opposite = Stream(opposite.tokens, model.decode_step(opposite, stream)[0])
            if pairing == "mean":
                probabilities = np.mean(
                    [model.decode_step(stream, entry.stream)[1] for entry in opposite_beam], axis=0
                )
        extensions += [
            BeamEntry(
                log_prob + np.log(probabilities[token]), Stream([*stream.tokens, token], cache), opposite
            )
            for token in allowed_tokens
        ]
    return sorted(extensions, key=lambda entry: -entry.log_prob)


def run_reference_search(model, boundary_tokens, beam_size, pairing):
    """Return the scores by (direction name, tokens), and whether one direction outlasted the other."""
    beams = [[BeamEntry(0.0, Stream([start], []), None)] for start, _ in boundary_tokens]
    finished_lists = [[], []]
    had_unpaired_step = False
    for step in range(LENGTH_LIMIT + 1):
        had_unpaired_step |= bool(beams[0]) != bool(beams[1])
        next_beams = []
        for index, (_, end) in enumerate(boundary_tokens):
            allowed_tokens = [end] if step > 0 else []
            if step < LENGTH_LIMIT:
                allowed_tokens += range(RESERVED_ID_COUNT, VOCAB_SIZE)
            extensions = expand_beam(model, beams[index], beams[1 - index], allowed_tokens, pairing)
            finished = finished_lists[index]
            finished += [
                (entry.log_prob / (step + 1), entry.stream.tokens[1:-1])
                for entry in extensions[:beam_size]
                if entry.stream.tokens[-1] == end
            ]
            beam = [entry for entry in extensions if entry.stream.tokens[-1] != end][:beam_size]
            is_done = (
                beam and len(finished) >= beam_size and max(finished)[0] >= beam[0].log_prob / (step + 1)
            )
            next_beams.append([] if is_done else beam)
        beams = next_beams
    scores = {
        (name, tuple(tokens[::stride])): score
        for finished, (name, stride) in zip(finished_lists, [("forward", 1), ("backward", -1)], strict=True)
        for score, tokens in sorted(finished, reverse=True)[:beam_size]
    }
    return scores, had_unpaired_step


@pytest.mark.parametrize("pairing", ["rank", "mean"])
@pytest.mark.parametrize("model_name", REFERENCES)
def test_search_matches_the_reference_search(model_name, pairing):
    reference_class, boundary_tokens = REFERENCES[model_name]
    covers_unpaired_steps = False
    for seed in (1, 2):
        config, weights = make_tiny_model(model_name, seed)
        nbest_lists = make_generator(config, weights).generate(
            SOURCES, TranslationOptions(beam=3, pairing=pairing)
        )
        for source, nbest in zip(SOURCES, nbest_lists, strict=True):
            reference = reference_class(config, weights, source)
            expected, had_unpaired_step = run_reference_search(reference, boundary_tokens, 3, pairing)
            scores = {
                (hypothesis.order.name, tuple(hypothesis.tokens)): hypothesis.score for hypothesis in nbest
            }
            assert scores == pytest.approx(expected, abs=2e-4)
            assert nbest[0].score == pytest.approx(max(expected.values()), abs=2e-4)
            covers_unpaired_steps |= had_unpaired_step
    assert covers_unpaired_steps


@pytest.mark.parametrize("pairing", ["rank", "mean"])
def test_search_with_zero_opposite_attention_equals_two_independent_beams(pairing):
    config, weights = make_tiny_model("synchronous lstm", 0)
    for decoder_name in config.decoder_names:
        weights[f"{decoder_name}.partner.kv"][config.hidden_size :] = 0
    generator = make_generator(config, weights)
    independent_results = [
        replace(generator, direction=Direction((order,))).generate(SOURCES, TranslationOptions())
        for order in generator.direction.orders
    ]
    nbest_lists = generator.generate(SOURCES, TranslationOptions(pairing=pairing))
    for nbest, forward, backward in zip(nbest_lists, *independent_results, strict=True):
        expected = sorted(forward + backward, key=lambda hypothesis: -hypothesis.score)
        assert [h.tokens for h in nbest] == [h.tokens for h in expected]
        assert [h.score for h in nbest] == pytest.approx([h.score for h in expected], abs=1e-4)


@pytest.mark.parametrize("model_name", REFERENCES)
def test_scoring_attends_to_the_greedy_output_and_not_to_the_target(model_name):
    reference_class, boundary_tokens = REFERENCES[model_name]
    config, weights = make_tiny_model(model_name, 1)
    generator = make_generator(config, weights)
    source, target = SOURCES[0], [4, 5, 6, 7]
    greedy = {order.name: list(tokens) for order, tokens in generator.decode_greedy([source])[0].items()}
    reference = reference_class(config, weights, source)
    expected_log_probs = []
    for index, (tokens, opposite) in enumerate(
        [(target, greedy["backward"][::-1]), (target[::-1], greedy["forward"])]
    ):
        start, end = boundary_tokens[index]
        opposite_start, _ = boundary_tokens[1 - index]
        probabilities = compute_paired_probabilities(reference, [start, *tokens], [opposite_start, *opposite])
        expected_log_probs.append(np.log(probabilities[np.arange(5), [*tokens, end]]).sum())

    log_prob = compute_mean_log_prob(generator.score_tokens([source], [target])[0])
    leaked_log_prob = compute_mean_log_prob(generator.score_tokens([source], [target], leak_target=True)[0])
    assert log_prob == pytest.approx(np.mean(expected_log_probs), abs=1e-3)
    assert abs(leaked_log_prob - log_prob) > 1e-3


@pytest.mark.parametrize("model_name", REFERENCES)
def test_agreement_reranking_uses_the_teacher_forced_score(model_name):
    generator = make_generator(*make_tiny_model(model_name, 2))
    nbest_lists = generator.generate(SOURCES, TranslationOptions(rerank="agreement"))
    for source, nbest in zip(SOURCES, nbest_lists, strict=True):
        token_log_probs = generator.score_tokens([source] * len(nbest), [h.tokens for h in nbest])
        expected = list(map(compute_mean_log_prob, token_log_probs))
        assert [h.log_prob for h in nbest] == pytest.approx(expected, abs=1e-3)
