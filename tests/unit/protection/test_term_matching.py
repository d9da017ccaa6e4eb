"""Matching inflected glossary terms in a source, and enforcing their translations."""

import random
from functools import partial

import pytest

from boustro.alignment.lexicon import Lexicon, SourceEntry
from boustro.protection.glossary.loading import load_glossary
from boustro.protection.glossary.masking import (
    find_term_translations,
    guide_term,
    is_copyable_term,
    is_learned_translation,
    restore_term_case,
)
from boustro.protection.glossary.matching import find_terms
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS
from support.protection import translate_with_stub

GLOSSARY = {
    "dog": "Welpe",
    "man": "Mann",
    "leaf": "Blatt",
    "seal": "Dichtung",
    "pressure": "Druck",
    "pressure valve": "Druckventil",
    "red house": "rotes Haus",
    "glass": "Glas",
    "glasses": "Brille",
    "see": "sehen",
    "run": "laufen",
    "new": "Neuheit",
    "API": "API",
    "IT": "EDV",
}


def match_terms(text, glossary, source_lang="en", target_lang="de"):
    terms = find_terms(text, load_glossary(glossary), source_lang, target_lang)
    return {text[term.start : term.end]: term.text for term in terms}


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Dogs, men and leaves", {"Dogs": "Welpen", "men": "Männer", "leaves": "Blätter"}),
        ("two pressure valves", {"pressure valves": "Druckventile"}),
        ("the red houses", {"red houses": "rote Häuser"}),
        ("TWO DOGS", {"DOGS": "WELPEN"}),
        ("the dog's glasses", {"dog": "Welpe", "glasses": "Brille"}),
        ("its APIs", {"APIs": "APIs"}),
        ("Give the dogs a seal.", {"dogs": "Welpen", "seal": "Dichtung"}),
        ("A few seals leak.", {"seals": "Dichtungen"}),
        ("A robot made seals.", {"seals": "Dichtungen"}),
        ("A robot and seals.", {"seals": "Dichtungen"}),
    ],
)
def test_plural_source_gets_a_plural_translation(text, expected):
    assert match_terms(text, GLOSSARY) == expected


def test_german_plural_is_not_an_old_dative_or_a_comparative():
    glossary = {"shirt": "Hemd", "park": "Park", "arm": "Arm"}
    expected = {"shirts": "Hemden", "parks": "Parks", "arms": "Arme"}
    assert match_terms("the shirts, the parks and the arms", glossary) == expected


@pytest.mark.parametrize(
    "text",
    [
        "I saw that it was sealed and manned.",
        "The news is dogged by ITS past.",
        "He seals boxes.",
        "The robot seals the box.",
        "A robot seals boxes.",
        "A small red robot seals boxes.",
        "Seal the box. You must seal the box.",
        "The robot runs fast.",
    ],
)
def test_verbs_and_similar_words_do_not_match(text):
    assert match_terms(text, GLOSSARY) == {}


@pytest.mark.parametrize(
    ("language", "glossary", "text", "expected"),
    [
        (
            "de",
            {"Hund": "dog", "Fußball": "football", "rotes Haus": "red house", "Eis": "ice", "Reise": "trip"},
            "Des Hundes Fußbälle reisen in roten Häusern aus Eisen.",
            {"Hundes": "dog", "Fußbälle": "footballs", "roten Häusern": "red houses"},
        ),
        (
            "ru",
            {"собака": "dog", "красная линия": "red line", "делать": "do"},
            "Он делает шаг с собаками к красной линии.",
            {"собаками": "dogs", "красной линии": "red line"},
        ),
        ("ko", {"개": "dog", "API": "API"}, "개구리와 개가 API를", {"개": "dog", "API": "API"}),
        ("vi", {"hi": "x", "con": "y"}, "hiện cons", {}),
        (None, {"perro": "dog", "new": "x"}, "perros news", {"perros": "dogs"}),
    ],
)
def test_other_source_languages_inflect(language, glossary, text, expected):
    assert match_terms(text, glossary, language, "en") == expected


@pytest.mark.parametrize(
    ("source", "output"),
    [
        ("The seal of the pressure valve leaks.", "Die Dichtung des Druckventils leckt."),
        ("The rubber seals leak.", "Die Gummidichtungen lecken."),
        ("They live in red houses.", "Sie wohnen in roten Häusern."),
        ("A pressure seal leaks.", "Eine Druckdichtung leckt."),
    ],
)
def test_output_with_inflected_terms_is_unchanged(source, output):
    candidate = translate_with_stub(
        source, lambda text: output if text == source else "Falsch.", GLOSSARY, target_lang="de"
    )
    assert (candidate.text, candidate.flags) == (output, ())


def test_missing_term_is_substituted_in_the_plural():
    def translate(text):
        return text.replace("Two", "Zwei").replace("dogs", "Hunde")

    assert translate_with_stub("Two dogs.", translate, GLOSSARY, target_lang="de").text == "Zwei Welpen."


def test_chinese_term_is_substituted_without_spaces():
    def translate(text):
        return text.replace("Return", "返回").replace("names", "的名称")

    candidate = translate_with_stub("Return module names", translate, {"module": "模组"}, target_lang="zh")
    assert candidate.text == "返回模组的名称"


def test_model_without_placeholder_tokens_chooses_among_the_plural_forms():
    inputs = []
    translate_with_stub(
        "With two men.", str, GLOSSARY, ASCII_PLACEHOLDER_TOKENS, inputs=inputs, target_lang="de"
    )
    assert (inputs[0].text, inputs[0].constraints[0].forms) == ("With two Männer.", ("Männer", "Männern"))


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("dogs", "Hund", "dogs"),
        ("dogs", "Welpe", "Welpen"),  # aligned too rarely
        ("hot dogs", "Hund", "Hunde"),
        ("dogs", "junger Hund", "junge Hunde"),
        ("dogs", "Zwergschnauzer", None),
        ("dog", "Boot", None),
        ("dog", "犬", None),
    ],
)
def test_model_sees_the_source_term_only_if_it_has_learned_the_translation(source, target, expected):
    """`expected` is the text that the model sees, or `None` for a placeholder token."""
    lexicon = Lexicon(
        source_counts={"dogs": 100},
        source_entries={"dogs": SourceEntry(100, link_counts={"hunde": 90, "welpen": 2})},
    )
    [term] = find_terms(source, load_glossary({source.removesuffix("s"): target}), "en", "de")
    can_copy_term = partial(is_copyable_term, lambda word: word[::4], "en")
    guided = guide_term(term, source, partial(is_learned_translation, lexicon), True, can_copy_term)
    assert ((guided.model_text or source) if guided.accepted_forms else None) == expected


@pytest.mark.parametrize(
    ("target", "output", "expected"),
    [
        ("iPhone", "ein Iphone", "iPhone"),
        ("Handy", "zwei handys", "Handys"),
        ("Handy", "ein Diensthandy", "handy"),
        ("mobil", "Mobile Geräte", "Mobile"),
        ("Handy", "EIN HANDY", "HANDY"),
    ],
)
def test_translation_has_the_case_of_the_glossary(target, output, expected):
    [term] = find_terms("phone", load_glossary({"phone": target}), "en", "de")
    [(start, end)] = find_term_translations(term, output)
    assert restore_term_case(term, output, start, end) == expected


def test_random_text_gives_disjoint_terms_whose_forms_are_all_recognized():
    rng = random.Random(0)
    words = [
        *GLOSSARY,
        "dogs",
        "valves",
        "MEN",
        "seals",
        "the",
        "a",
        "'s",
        "-",
        "\n",
        "犬",
        "개가",
        "İß",
        "1",
    ]
    glossary = load_glossary(GLOSSARY)
    term_count = 0
    for _ in range(200):
        text = "".join(word + rng.choice(["", " ", " "]) for word in rng.choices(words, k=8))
        previous_end = 0
        for term in find_terms(text, glossary, "en", "de"):
            assert previous_end <= term.start < term.end <= len(text)
            previous_end = term.end
            form = rng.choice(term.accepted_forms)
            assert find_term_translations(term, f"({form})") == [(1, len(form) + 1)]
            term_count += 1
    assert term_count > 200
