import random
from dataclasses import replace

import pytest

from boustro.translation.checks.adequacy import AdequacyChecker
from boustro.translation.results import Candidate
from boustro.translation.schema import serialize_translation
from support.lexicon import get_sentence_lexicon, make_sentence_pairs, train_lexicon

SOURCE = "The young waiter sells a book."
COMPLETE = "Der junge Kellner verkauft ein Buch."
INCOMPLETE = "Der Kellner verkauft ein Buch."


@pytest.fixture(scope="module")
def checker():
    return AdequacyChecker(get_sentence_lexicon(), "en", "de")


def make_candidates(*texts):
    return [Candidate(text, -1.0 - index, "forward", -1.0 - index) for index, text in enumerate(texts)]


def check_output(checker, source, output, **options):
    [candidate] = checker.select_candidates(source, make_candidates(output), 1, **options)
    return candidate.flags, candidate.omitted_words


def test_a_deleted_content_word_is_named_and_a_complete_output_passes(checker):
    rng = random.Random(1)
    for source, target in make_sentence_pairs(100, seed=1):
        assert check_output(checker, source, target) == ((), ())
        source_words, target_words = source[:-1].replace(" really", "").split(), target[:-1].split()
        index = rng.choice([index for index, word in enumerate(source_words) if word not in ("The", "a")])
        del target_words[index]
        assert check_output(checker, source, " ".join(target_words)) == (
            ("omission",),
            (source_words[index],),
        )


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("The dog sees a window picture.", "Der Hund sieht ein Fensterbild.", ()),
        ("The friendly dog sees a book.", "Der freundlichste Hund sieht ein Buch.", ()),
        ("The dog sees ᚠ.", "Der Hund sieht ᚠ.", ()),
        ("The dog sees a kettle.", "Der Hund sieht ein Gefäß.", ()),
        ("The dog sees Marisol.", "Der Hund sieht.", ("Marisol",)),
        ("The small dog sees a small house.", "Der kleine Hund sieht ein Haus.", ("small",)),
        (
            "The man sees a house; doctor paints window.",
            "Der Mann sieht ein Haus.",
            ("doctor", "paints", "window"),
        ),
        ("The man does not sees a house.", "Der Mann sieht ein Haus.", ("not",)),
        ("The man doesn't see a house.", "Der Mann sieht ein Haus.", ("doesn't", "see")),
    ],
)
def test_omitted_words(checker, source, output, expected):
    assert check_output(checker, source, output)[1] == expected


def test_scripts_without_spaces():
    words = {"猫": "cat", "老师": "teacher", "医生": "doctor", "学生": "student", "朋友": "friend"}
    verbs = {"喜欢": "likes", "认识": "knows", "帮助": "helps"}
    rng = random.Random(0)
    pairs = []
    for _ in range(300):
        (first, second), verb = rng.sample(list(words), 2), rng.choice(list(verbs))
        pairs.append((f"{first}{verb}{second}。", f"{words[first]} {verbs[verb]} {words[second]}."))
    checker = AdequacyChecker(train_lexicon(pairs, "zh", "en"), "zh", "en")
    assert check_output(checker, "老师认识医生。", "teacher knows doctor.")[1] == ()
    assert check_output(checker, "老师认识医生。", "teacher knows.")[1] == ("医生",)
    checker = AdequacyChecker(train_lexicon([pair[::-1] for pair in pairs], "en", "zh"), "en", "zh")
    assert check_output(checker, "teacher knows doctor.", "老师认识医生。")[1] == ()
    assert check_output(checker, "teacher knows doctor.", "老师认识。")[1] == ("doctor",)


def test_a_fine_tuned_checkpoint_is_not_judged_on_words_that_its_lexicon_lacks(checker):
    source, output = "The young parliament adopts a budget amendment.", "Der Haushalt ändert sich."
    assert check_output(checker, source, output)[0] == ("omission",)
    checker = AdequacyChecker(replace(get_sentence_lexicon(), is_vocabulary_complete=False), "en", "de")
    assert check_output(checker, source, output)[0] == ()
    assert check_output(checker, SOURCE, INCOMPLETE)[0] == ("omission",)


def test_a_glossary_term_needs_no_usual_translation(checker):
    output = "Der junge verkauft ein Heft."
    assert check_output(checker, SOURCE, output, translated_terms=["book"])[1] == ("waiter",)
    assert check_output(checker, SOURCE, output, translated_terms=["book", "waiter"]) == ((), ())


def test_omitted_words_are_spelled_as_before_truecasing(checker):
    assert check_output(checker, SOURCE, INCOMPLETE, original_text=SOURCE.upper())[1] == ("YOUNG",)


def test_a_complete_candidate_is_promoted_and_keeps_the_scores_sorted(checker):
    candidates = make_candidates(INCOMPLETE, "Der junge Kellner verkauft.", COMPLETE)
    selected = checker.select_candidates(SOURCE, candidates, 2)
    assert [(item.text, item.flags, item.score) for item in selected] == [
        (COMPLETE, (), -1.0),
        (INCOMPLETE, ("omission",), -1.0),
    ]
    assert selected[0].log_prob == -3.0
    assert [item.text for item in checker.select_candidates(SOURCE, candidates, 3)] == [
        candidates[index].text for index in (2, 0, 1)
    ]


def test_a_candidate_with_another_flag_or_a_copy_is_not_promoted(checker):
    first, second, third = make_candidates(INCOMPLETE, COMPLETE, SOURCE)
    [best] = checker.select_candidates(SOURCE, [first, replace(second, flags=("length_limit",)), third], 1)
    assert (best.text, best.omitted_words) == (INCOMPLETE, ("young",))


def test_a_negation_outweighs_another_omission(checker):
    candidates = make_candidates(COMPLETE, "Der Kellner verkauft nie ein Buch.")
    [best] = checker.select_candidates("The young waiter never sells a book.", candidates, 1)
    assert best.text == candidates[1].text


def test_samples_are_flagged_in_order(checker):
    selected = checker.select_candidates(SOURCE, make_candidates(INCOMPLETE, COMPLETE), 2, is_ranked=False)
    assert [(item.text, item.flags) for item in selected] == [(INCOMPLETE, ("omission",)), (COMPLETE, ())]


def test_no_further_candidate_is_built_after_a_complete_one(checker):
    candidates = iter(make_candidates(COMPLETE, INCOMPLETE))
    checker.select_candidates(SOURCE, candidates, 1)
    assert next(candidates).text == INCOMPLETE


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("He is not here.", "Er ist hier.", (("omission",), ("not",))),
        ("He is here.", "Er ist nicht hier.", (("added_negation",), ())),
        ("He sings - his dog is asleep.", "Er singt.", (("omission",), ("his", "dog", "is", "asleep"))),
        ("He sings, and his dog sleeps.", "Er singt und sein Hund schläft.", ((), ())),
    ],
)
def test_checks_without_a_lexicon(source, output, expected):
    assert check_output(AdequacyChecker(None, "en", "de"), source, output) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Open the door", True),
        ("the door is open.", True),
        ("Come here!", True),
        ("Please ask ᚠ about it.", True),
        ("我们明天去学校。", True),
        ("OK", False),
        ("Marisol Quenneville", False),
        ("Ludwig van Beethoven", False),
        ("pip install numpy", False),
        ("total = price * count", False),
        ("print(value)", False),
        ("ᚠ, X1", False),
    ],
)
def test_copies(text, expected):
    flags, _ = check_output(AdequacyChecker(None, "en", "de"), text, text)
    assert flags == (("untranslated",) if expected else ())


def test_a_lexicon_tells_whether_a_single_word_should_change(checker):
    assert check_output(checker, "Window", "Window") == (("untranslated",), ())
    assert check_output(checker, "Marisol", "Marisol") == ((), ())


def test_a_task_that_copies_is_not_flagged():
    pairs = make_sentence_pairs(30)
    corrections = train_lexicon([(source, source.replace(" really", "")) for source, _ in pairs], None, None)
    for checker in (AdequacyChecker(corrections, None, None), AdequacyChecker(None, "en-US", "en-GB")):
        assert check_output(checker, SOURCE, SOURCE) == ((), ())
    checker = AdequacyChecker(train_lexicon(pairs, None, None), None, None)
    assert check_output(checker, SOURCE, SOURCE) == (("untranslated",), ())


def test_omitted_words_reach_the_json(checker):
    row = serialize_translation(SOURCE, checker.select_candidates(SOURCE, make_candidates(INCOMPLETE), 1), 1)
    assert row["omitted_words"] == ["young"]
    assert row["notes"] == ['the output seems to lack a translation of "young"']
