import random
from collections import Counter

import pytest

from boustro.protection.names import add_name_spans, infer_copying
from boustro.protection.span_patterns import find_spans
from boustro.text.words import split_words

COMMON_TEXT = "The big brown dog runs on a beach in the van with us and is it President Visit of sand boat Mr"


class StubLexicon:
    def __init__(self, pairs):
        self._counts = Counter(word.text.lower() for source, _ in pairs for word in split_words(source))
        self.copied_shapes, self.copied_words = infer_copying(pairs, self.get_source_count)

    def get_source_count(self, word):
        return self._counts[word.lower()]

    def is_unknown(self, word):
        return not self.get_source_count(word)


def build_lexicon(source_template, target_template, extra_pairs=()):
    """Fill the templates with a random `{name}`, and with a `{word}` that has another `{translation}`."""
    rng = random.Random(0)
    pairs = [(COMMON_TEXT, "Satz")] * 30 + list(extra_pairs)
    for _ in range(30):
        name, surname, word, translation = ("".join(rng.choices("bcdfgklmz", k=7)) for _ in range(4))
        values = {"name": name.title(), "surname": surname.title(), "word": word, "noun": word.title()}
        pairs.append((source_template.format(**values), target_template.format(**values) + translation))
    return StubLexicon(pairs)


def find_names(text, lexicon, language="en"):
    spans = find_spans(text)
    return [span.text for span in add_name_spans(text, spans, lexicon, language) if span not in spans]


@pytest.fixture(scope="module")
def lexicon():
    extra_pairs = [("the boat in Oslo", "das Boot in Oslo"), ("Mrs boat in Munich", "Frau Boot in München")]
    return build_lexicon("the {word} runs with {name}", "mit {name} läuft ", extra_pairs)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Ilse Varnhagen and Kwame run in Tromsø.", ["Ilse Varnhagen", "Kwame", "Tromsø"]),
        ("Ximena runs.", ["Ximena"]),
        ("The dog runs. Sandra is big.", ["Sandra"]),
        ("Zoë O'Dwyer runs with Jean-Loup and N’Golo", ["Zoë O'Dwyer", "Jean-Loup", "N’Golo"]),
        ("The dog of Ka'iulani is Kwame's dog", ["Ka'iulani", "Kwame"]),
        (
            "The dog runs with Kwame J. Brown and Joost van der Beach",
            ["Kwame J. Brown", "Joost van der Beach"],
        ),
        ("The dog runs with President Kwame", ["Kwame"]),
        ("The iPad runs with McDuff and NASA", ["iPad", "McDuff", "NASA"]),
        ("The dog runs in the US", ["US"]),
        ("The dog runs in Oslo and in Munich", ["Oslo"]),
        ("The dog runs with Mr. Brown", ["Brown"]),
        ("The dog runs with Mrs. Brown", ["Mrs. Brown"]),
        ("Visit Tromsø", ["Tromsø"]),
        ("Botanists Discover A Rare Orchid In Tromsø", ["Tromsø"]),
        ("KWAME RUNS ON A BEACH", ["KWAME"]),
        ("Botanists dig orchids", []),
        ("Preferences", []),
        ("IT IS BIG and the DOG runs", []),
        ("The dog runs on https://example.org/Kwame with `Ximena`", []),
        ("The dog runs with Ксения", []),
    ],
)
def test_names_are_found_if_targets_copy_them(lexicon, text, expected):
    assert find_names(text, lexicon) == expected


def test_long_list_of_names_needs_few_placeholder_tokens(lexicon):
    names = [f"{initial}wendolyx" for initial in "ABCDEFGHIJKL"]
    assert find_names(f"{', '.join(names)} and Kwame run", lexicon) == [", ".join(names), "Kwame"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [("Kwame runs", ["Kwame"]), ("Boats run", []), ("The Big Orchid Runs", [])],
)
def test_known_words_replace_the_dictionary_of_an_unknown_language(lexicon, text, expected):
    assert find_names(text, lexicon, None) == expected


def test_nothing_is_copied_if_targets_transliterate_names():
    lexicon = build_lexicon("the dog runs with {name}", "狗和某人跑")
    assert find_names("The dog runs with Kwame and an iPad in the US", lexicon) == []


def test_lowercase_words_are_copied_if_targets_copy_them():
    lexicon = build_lexicon("the dog runs {word}", "狗 {word} ")
    assert find_names("the dog runs sphinxcontrib and boats", lexicon) == ["sphinxcontrib"]


def test_capitalized_nouns_are_told_from_names_by_context():
    pairs = [(f"er sieht die {word.title()}xq", "he sees it") for word in COMMON_TEXT.split()] + [
        (f"er ist in Q{letter}xq", f"he is in Q{letter}xq") for letter in "abcdefghijkl"
    ]
    lexicon = build_lexicon("die {noun} sieht {name} {surname}", "it sees {name} {surname} ", pairs)
    text = "Die Erdnuss sieht Ilse Varnhagen in Tromsø."
    assert find_names(text, lexicon, "de") == ["Ilse Varnhagen", "Tromsø"]
