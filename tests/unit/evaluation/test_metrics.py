import pytest
import sacrebleu

from boustro import BoustroError
from boustro.evaluation.metrics import compute_corpus_scores, compute_positional_accuracy

HYPOTHESES = ["The cat sat on the mat.", "A dog runs in the park today.", "It is raining again, I think."]
REFERENCES = ["The cat sat on a mat.", "A dog runs in the park.", "I think it is raining again."]


def test_bleu_and_chrf_equal_sacrebleu():
    scores = compute_corpus_scores(HYPOTHESES, [[reference] for reference in REFERENCES])
    assert scores.bleu == sacrebleu.corpus_bleu(HYPOTHESES, [REFERENCES]).score
    assert scores.chrf == sacrebleu.corpus_chrf(HYPOTHESES, [REFERENCES]).score
    assert scores.signature.startswith("nrefs:1|case:mixed|eff:no|tok:13a|")
    assert "nc:6|nw:0" in scores.chrf_signature


@pytest.mark.parametrize("references", [[["a"], ["b"]], ["a", "b", "c"], [["a"], [], ["c"]]])
def test_mismatched_references_are_rejected(references):
    with pytest.raises(BoustroError):
        compute_corpus_scores(HYPOTHESES, references)


@pytest.mark.parametrize(
    ("hypothesis", "reference", "tokenizer", "expected_rouge_l"),
    [
        ("今天天气很好", "今天天气不好", "zh", 5 / 6),
        ("今日は天気がとても良いです", "今日は天気がとても悪いです", "ja-mecab", 12 / 13),
        ("ผมชอบแมวมาก", "ผมชอบแมวดำ", "char", 2 * 8 / (11 + 9)),
    ],
)
def test_unspaced_script_selects_its_tokenizer(hypothesis, reference, tokenizer, expected_rouge_l):
    scores = compute_corpus_scores([hypothesis], [[reference]])
    assert f"tok:{tokenizer}" in scores.signature
    assert 30 < scores.bleu < 90
    assert scores.rouge_l == pytest.approx(100 * expected_rouge_l)


def test_english_that_quotes_japanese_uses_the_word_tokenizer():
    reference = (
        "The temple, whose name is written 金閣寺, was built by the third shogun as a villa for his old age."
    )
    assert "tok:13a" in compute_corpus_scores([reference], [[reference]]).signature


@pytest.mark.parametrize("text", ["добрый вечер всем вам", "नमस्ते प्यारी दुनिया", "?!"])
def test_identical_texts_score_100(text):
    scores = compute_corpus_scores([text], [[text]])
    assert scores.rouge_l == scores.exact == scores.first4 == scores.last4 == scores.chrf == 100


def test_combining_marks_do_not_split_words():
    assert compute_corpus_scores(["नमस्ते प्यारा दुनिया"], [["नमस्ते प्यारी दुनिया"]]).rouge_l == pytest.approx(
        200 / 3
    )


@pytest.mark.parametrize(("hypothesis", "reference"), [("", "b"), ("b", "")])
def test_blank_line_does_not_shift_later_pairs(hypothesis, reference):
    scores = compute_corpus_scores(["a", hypothesis, "c"], [["a"], [reference], ["c"]])
    assert (scores.exact, scores.rouge_l) == pytest.approx((200 / 3, 200 / 3))


def test_first4_and_last4_count_from_opposite_ends():
    scores = compute_corpus_scores(["a b c x e", "p"], [["a b c d d e"], ["p q"]])
    assert (scores.first4, scores.last4) == pytest.approx((100 * (3 + 1) / 6, 100 * (1 + 0) / 6))
    mirrored = compute_corpus_scores(["e x c b a", "p"], [["e d d c b a"], ["q p"]])
    assert (mirrored.last4, mirrored.first4) == (scores.first4, scores.last4)


def test_middle4_is_centered_in_each_text():
    assert compute_corpus_scores(["x x a b c d y y"], [["a b c d"]]).middle4 == 100
    scores = compute_corpus_scores(["a b c x e f g h"], [["a b c d e f g h"]])
    assert (scores.first4, scores.middle4, scores.last4) == (75, 75, 100)


def test_positional_accuracy_counts_from_each_end():
    accuracy = compute_positional_accuracy(["a b x", "y d"], [["a b c"], ["d"]], 8)
    assert accuracy == [[50, 100, 0], [50, 100, 100]]
