from boustro.decoding.beam_search import Hypothesis
from boustro.decoding.directions import FORWARD
from boustro.translation.hypotheses import remove_improbable


def test_padded_copy_of_the_best_hypothesis_is_removed():
    best, alternative, padded = (
        Hypothesis(tokens, log_prob, log_prob / len(tokens), FORWARD, False)
        for tokens, log_prob in [((5, 6), -2.8), ((5, 7), -4.0), ((5, 6, 8), -12.9)]
    )
    assert remove_improbable([padded, best, alternative]) == [best, alternative]
