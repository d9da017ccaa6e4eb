from functools import partial

import pytest

from boustro.text.source_truecasing import truecase_fragments, truecase_known_words

VOCABULARY = {
    *"a big dog runs on the beach with us it is not red led i brown mr".split(),  # noqa: SIM905
    *(
        "Berlin",
        "Python",
        "python",
        "Snow",
        "snow",
        "Hund",
        "NOT",
        "USB",
        "большая",
        "собака",
        "σκύλος",
        "kırmızı",
        "iyi",
    ),
}


def count_tokens(text):
    return sum(1 if word.strip(".,") in VOCABULARY else len(word) for word in text.split())


@pytest.mark.parametrize(
    ("sentence", "expected"),
    [
        ("A BIG DOG runs on the beach.", "A big dog runs on the beach."),
        ("BIG dog", "Big dog"),
        ("it runs with A BIG, RED DOG", "it runs with a big, red dog"),
        ("it is NOT a dog", "it is not a dog"),
        ("IT IS BIG, he said", "It is big, he said"),
        ("THE DOG RUNS ON THE BEACH with us", "The dog runs on the beach with us"),
        ("the BIG NASA DOG", "the big NASA dog"),
        ("the US DOG", "the US dog"),
        ("der HUND in BERLIN", "der Hund in Berlin"),
        ("это БОЛЬШАЯ СОБАКА", "это большая собака"),
        ("ο ΣΚΎΛΟΣ", "ο σκύλος"),
        ("bu KIRMIZI ve İYİ", "bu kırmızı ve iyi"),
        ("THE DOG RUNS IN BERLIN", "The dog runs in Berlin"),
        ("A Big Dog Runs on the Beach in Berlin", "A big dog runs on the beach in Berlin"),
        ("The Dog With Mr. Brown", "The dog with Mr. Brown"),
        ("I saw NASA, USB, a LED and vitamin A in the US, OK?", None),
        ("the dog runs with Ann Brown", None),
        ("NASA", None),
        ("a dog in the ON state", None),
    ],
)
def test_known_words_are_truecased_and_acronyms_are_kept(sentence, expected):
    assert truecase_fragments([sentence], count_tokens) == (expected and [expected])


def test_word_that_is_known_in_both_cases_is_lowercased_in_a_heading_if_it_is_translated():
    translations = {"Snow": ["schnee"], "Python": ["python"]}
    recased = truecase_fragments(
        ["The Snow in Python"], count_tokens, lambda word: translations.get(word, ())
    )
    assert recased == ["The snow in Python"]


def test_word_after_a_leading_placeholder_is_not_capitalized():
    assert truecase_fragments(["", " RUNS ON ", ""], count_tokens) == ["", " runs on ", ""]


def test_word_based_model_gets_only_emphasis_truecased():
    truecase = partial(truecase_known_words, is_known=lambda word: word.lower() in VOCABULARY)
    assert truecase(["the BIG NASA DOG"]) == ["the big NASA dog"]
    assert truecase(["THE BIG DOG"]) is None
