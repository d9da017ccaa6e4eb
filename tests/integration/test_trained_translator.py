"""The `Translator` methods on a trained Transformer."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.factories import make_number_pairs


@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_trained_model_is_accurate_in_every_direction(numbers_model, direction, precision):
    sources, targets = zip(*make_number_pairs(200, seed=1), strict=True)
    outputs = numbers_model.translate(sources, direction=direction, precision=precision)
    assert sum(output == target for output, target in zip(outputs, targets, strict=True)) >= 190


def test_nbest_list_of_two_sentences_holds_the_best_combinations(numbers_model):
    first, second, joined = numbers_model.candidates(["One two.", "Six ten.", "One two. Six ten."], 3)
    combinations = [
        ((left.score + right.score) / 2, f"{left.text} {right.text}") for left in first for right in second
    ]
    assert [(candidate.score, candidate.text) for candidate in joined] == sorted(combinations, reverse=True)[
        :3
    ]


def test_score_equals_the_log_probability_from_search(numbers_model):
    best = numbers_model.candidates("Two nine.", precision="float32")[0]
    score = numbers_model.score("Two nine.", best.text, precision="float32")
    assert score == pytest.approx(best.log_prob, abs=1e-3)


def test_score_prefers_the_correct_target(numbers_model):
    correct, incorrect = numbers_model.score(["Two nine."] * 2, ["Zwei neun.", "Neun zwei."])
    assert incorrect + 3 < correct < 0


def test_threads_can_share_a_translator(numbers_model):
    sources = [source for source, _ in make_number_pairs(300, seed=2)]
    with ThreadPoolExecutor(4) as executor:
        results = list(executor.map(lambda source: numbers_model.candidates(source, 2), sources))
    assert results == numbers_model.candidates(sources, 2)
