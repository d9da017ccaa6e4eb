import pytest

from boustro.decoding.options import TranslationOptions
from support.factories import compute_stub_log_prob, make_random_stub, make_stub_generator

SOURCE = (5, 4)


def generate_in_each_direction(model, length_limit, options):
    """Return the n-best lists for the directions both, forward and backward."""
    return [
        make_stub_generator(model, name, 9, length_limit).generate([SOURCE], options)[0]
        for name in ("both", "forward", "backward")
    ]


def test_agreement_scores_candidates_that_only_one_direction_found():
    covers_one_sided_candidates = False
    for seed in range(10):
        model = make_random_stub(9, seed)
        both, forward, backward = generate_in_each_direction(model, 6, TranslationOptions(beam=2))
        assert {tuple(h.tokens) for h in both} == {tuple(h.tokens) for h in forward + backward}
        expected = [compute_stub_log_prob(model, SOURCE, h.tokens, "both") for h in both]
        assert [h.log_prob for h in both] == pytest.approx(expected, abs=1e-4)
        covers_one_sided_candidates |= len(both) > 2
    assert covers_one_sided_candidates


def test_with_pruning_agreement_keeps_the_top_half_of_each_beam_and_shared_candidates():
    covers_pruning = False
    for seed in range(20):
        model = make_random_stub(9, seed)
        both, forward, backward = generate_in_each_direction(model, 12, TranslationOptions(margin=50))
        forward_tokens = [tuple(h.tokens) for h in forward]
        backward_tokens = [tuple(h.tokens) for h in backward]
        all_tokens = {*forward_tokens, *backward_tokens}
        if any(h.hit_limit for h in forward + backward):
            expected = all_tokens
        else:
            expected = {*forward_tokens[:2], *backward_tokens[:2]} | (
                set(forward_tokens) & set(backward_tokens)
            )
        assert {tuple(h.tokens) for h in both} == expected
        covers_pruning |= expected != all_tokens
    assert covers_pruning
