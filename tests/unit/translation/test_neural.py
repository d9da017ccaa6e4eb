import math

import numpy as np
import pytest

from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.translation.sentence_translator import ModelInput
from support.stub_translators import TOKENIZER, StubTranslator, copy_source, translate_input

NO, SELDOM, AB = TOKENIZER.encode("no seldom ab")


@pytest.mark.parametrize("beam", [1, 5, 50])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_output_is_never_empty(beam, direction):
    space = TOKENIZER.pieces.index("▁")
    translator = StubTranslator(lambda source, prefix: {EOS_ID: 9, space: 5, NO: 0})
    assert translator.translate("Good night", beam=beam, direction=direction) == "no"


@pytest.mark.parametrize(
    ("logit_gap", "margin", "expected_row_count"), [(2.4, None, 2), (2.6, None, 1), (9, math.inf, 2)]
)
def test_margin_prunes_the_beam_but_the_nbest_list_is_full(logit_gap, margin, expected_row_count):
    translator = StubTranslator(
        lambda source, prefix: {EOS_ID: 0} if prefix[1:] else {NO: 0, SELDOM: -logit_gap}
    )
    options = {"direction": "forward", "beam": 2, "margin": margin}
    assert translator.translate("no", **options) == "no"
    assert len(translator.model.step_log[1]) == expected_row_count
    assert [candidate.text for candidate in translator.candidates("no", 2, **options)] == ["no", "seldom"]


def test_duplicate_sentences_are_searched_once():
    translator = StubTranslator(copy_source)
    lines = ["no", "Good night", "no", "seldom", "Good night"]
    assert translator.translate(lines) == lines
    assert {sentence_index for sentence_index, _, _ in translator.model.step_log[0]} == {0, 1, 2}


def test_sample_that_reaches_the_length_limit_is_kept_and_flagged():
    translator = StubTranslator(lambda source, prefix: {EOS_ID: -2.5, NO: 0})
    samples = translator.candidates("no", 30, top_p=1, seed=0)
    assert {candidate.flags for candidate in samples} == {(), ("length_limit",)}


def test_repetition_loop_is_stopped_and_flagged():
    translator = StubTranslator(lambda source, prefix: {prefix[-1] if len(prefix) > 1 else source[0]: 0})
    [short], [long] = translator.candidates(["seldom", "seldom seldom seldom"], 1)
    assert (short.text.split(), long.text.split()) == (["seldom"] * 12, ["seldom"] * 16)
    assert short.flags == long.flags == ("length_limit",)
    with pytest.warns(UserWarning, match="Text 1: .*length limit"):
        translator.translate("seldom")


def test_repetition_in_the_source_is_not_flagged():
    [candidate] = StubTranslator(copy_source).candidates("no, no, no", 1)
    assert (candidate.text, candidate.flags) == ("no, no, no", ())


def test_finished_hypothesis_outranks_a_loop_with_a_higher_score():
    logits_after = {NO: {NO: 0}, AB: {EOS_ID: 0}}
    translator = StubTranslator(lambda source, prefix: logits_after.get(prefix[-1], {NO: 0, AB: -1}))
    assert translator.translate("x", beam=2) == "ab"


def test_nbest_texts_are_distinct_when_segmentations_share_a_text():
    a, b = TOKENIZER.pieces.index("▁a"), TOKENIZER.pieces.index("b")
    logits_after = {AB: {EOS_ID: 0}, a: {b: 0, EOS_ID: -1}, b: {EOS_ID: 0, b: -3}, NO: {EOS_ID: 0}}
    translator = StubTranslator(lambda source, prefix: logits_after.get(prefix[-1], {AB: 0, a: 0, NO: -1}))
    candidates = translator.candidates("x", 4, direction="forward")
    assert candidates[0].text == "ab"
    assert sorted(candidate.text for candidate in candidates) == ["a", "ab", "abb", "no"]
    scores = [candidate.score for candidate in candidates]
    assert scores == sorted(scores, reverse=True)
    assert all(map(math.isfinite, scores))


def test_backward_output_is_in_reading_order():
    [candidate] = StubTranslator(copy_source).candidates("Café 🐢 1204", 1, direction="backward")
    assert (candidate.text, candidate.direction) == ("Café 🐢 1204", "backward")


def test_decoding_in_both_directions_neither_duplicates_nor_drops_tokens():
    assert StubTranslator(copy_source).translate("a b c d e", direction="both") == "a b c d e"


def test_blank_texts_never_reach_the_model():
    translator = StubTranslator(copy_source)
    assert translator.translate(["no", "", "   ", "\u200b", "ab"], beam=1) == ["no", "", "", "\u200b", "ab"]
    assert {sentence_index for rows in translator.model.step_log for sentence_index, _, _ in rows} == {0, 1}


@pytest.mark.parametrize(
    "text",
    [
        "It rained. Dr. Oak left at 3.15. We stayed.",
        "下雨了。我们走吧。",
        "no\n\nab. Good",
        pytest.param("no " * 4999 + "ab", id="5000 words"),
    ],
)
def test_long_input_is_split_translated_and_joined(text):
    assert StubTranslator(copy_source).translate(text, beam=1, direction="forward") == text


def test_document_level_input_is_not_split_and_truncation_is_flagged():
    translator = StubTranslator(
        lambda source, prefix: copy_source(source[-1:], prefix), split_sentences=False
    )
    [complete], [truncated] = translator.candidates(["no. Good night", "no " * 70 + "night"], 1, beam=1)
    assert (complete.text, complete.flags) == ("night", ())
    assert (truncated.text, truncated.flags) == ("no", ("source_cut",))


def create_mixture_translator(log_prob_by_output):
    """Return a model that is a mixture of the given outputs, in either direction."""

    def get_logits(source, prefix):
        logits = {}
        for output, log_prob in log_prob_by_output.items():
            tokens = [*TOKENIZER.encode(output)[:: 1 if prefix[0] == FORWARD_BOS_ID else -1], EOS_ID]
            if tuple(tokens[: len(prefix) - 1]) == prefix[1:]:
                token = tokens[len(prefix) - 1]
                logits[token] = np.logaddexp(logits.get(token, -np.inf), log_prob)
        return logits

    return StubTranslator(get_logits)


def test_equal_inputs_each_get_the_further_hypotheses_of_one_search():
    translator = create_mixture_translator({"no": 0, "ab": -1, "seldom": -2})
    sentence_translator = translator._create_sentence_translator(
        translator._resolve_options({"direction": "forward"})
    )
    results = sentence_translator.translate([ModelInput("x")] * 2, 1)
    step_count = len(translator.model.step_log)
    assert [[candidate.text for candidate in result] for result in results] == [["no", "ab", "seldom"]] * 2
    assert len(translator.model.step_log) == step_count


@pytest.mark.parametrize("beam", [1, 4])
@pytest.mark.parametrize("direction", ["forward", "backward", "both"])
def test_omitted_constraint_is_generated_at_its_most_probable_position(beam, direction):
    translator = create_mixture_translator(
        {"Good night no": 0, "ab Good night no": -12, "Good ab night no": -9, "Good night ab no": -11}
    )
    constraints = [LexicalConstraint("ab", ("ab",))]
    assert (
        translate_input(translator, "x ab", constraints, beam=beam, direction=direction)[0].text
        == "Good ab night no"
    )


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize("overrun", ["ab", "no no no no no no ab no no no"])
def test_constraint_is_not_appended_where_the_model_prefers_to_end(direction, overrun):
    words = ["Good night", overrun][:: 1 if direction == "forward" else -1]
    translator = create_mixture_translator({"Good night": 0, "Good ab night": -9, " ".join(words): -7})
    constraints = [LexicalConstraint("ab", ("ab",))]
    assert translate_input(translator, "x ab", constraints, direction=direction)[0].text == "Good ab night"


@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("source", "form", "preferred", "expected"),
    [
        ("x 1840", "1840", "no 1480 1840", "no 1840"),
        ("x 18", "18", "no 18 18", "no 18"),
        ("x 18", "18", "no 18.5", "no 18"),
        ("x X1", "X1", "X2 no X1", "no X1"),
        ("x X1", "X1", "no X12", "no X1"),
        ("H2O 2", "2", "H2O no 2", "H2O no 2"),
        ("18 in 5 million", "18", "18 no 500", "18 no 500"),  # an unprotected number may be reworded
    ],
)
def test_only_digits_that_the_source_accounts_for_are_generated(direction, source, form, preferred, expected):
    translator = create_mixture_translator({preferred: 0, f"no {form}": -6})
    constraints = [LexicalConstraint(form, (form,))]
    candidates = translate_input(translator, source, constraints, direction=direction, margin=math.inf)
    assert candidates[0].text == expected


def test_term_that_is_longer_than_the_length_limit_of_its_source_fits():
    term = "Donaudampfschifffahrtsgesellschaft"
    constraints = [LexicalConstraint("no", (term,), is_term=True)]
    [candidate, *_] = translate_input(create_mixture_translator({term: 0}), "no", constraints)
    assert (candidate.text, candidate.flags) == (term, ())


def test_each_chunk_of_a_long_sentence_has_its_own_constraints():
    text = "7 " + "no " * 60 + "8 " + "no " * 60 + "7"
    constraints = [LexicalConstraint(digit, (form,)) for digit, form in ("71", "82", "73")]
    [candidate] = translate_input(StubTranslator(copy_source), text, constraints, direction="forward")
    assert [character for character in candidate.text if character.isdigit()] == ["1", "2", "3"]
