import random

import pytest

from boustro.documents.validation import find_translation_problem
from boustro.formats.segment import Segment
from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.text_unit import InlineCode, TextUnit
from boustro.special_tokens import PLACEHOLDER_TOKENS
from support.protection import translate_with_stub

A, B = PLACEHOLDER_TOKENS[:2]
OPEN, CLOSE = InlineCode("open", "<", "b"), InlineCode("close", ">", "b")
VARIABLE, IMAGE = InlineCode("placeholder", "$"), InlineCode("standalone", "@")
DOG = "The dog sleeps in the garden.", "Der Hund schläft im Garten."
BIRD = "A bird sings every morning.", "Ein Vogel singt jeden Morgen."


def translate_text(text, *pairs, target_lang="de", **arguments):
    """Return the best candidate and the model's inputs. The model converts its input to uppercase."""
    inputs = []
    candidate = translate_with_stub(
        text, str.upper, inputs=inputs, memory=pairs, target_lang=target_lang, **arguments
    )
    return candidate, inputs


def translate_fragments(fragments, *pairs, **arguments):
    """Return the rendered translation of a document's text unit, and its similarity if it is reused."""
    mapping = SegmentMapping(TextUnit(fragments, "test"))
    candidate, _ = translate_text(mapping.segment, *pairs, **arguments)
    assert find_translation_problem(mapping.segment, candidate.text) is None
    text = "".join(getattr(item, "markup", item) for item in mapping.restore_fragments(candidate.text))
    return text, candidate.memory_match.similarity if candidate.from_memory else None


def list_guides(text, *pairs, **arguments):
    _, inputs = translate_text(text, *pairs, **arguments)
    return [[(match.source, match.target) for match in item.matches] for item in inputs if item.matches]


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("It is 1,000.5 m to %s.", "Es  ist weit"),
        ("First line.\nSecond line.", "Nur eine Zeile…"),
        ("{n, plural, one {# cat} other {# cats}}", "{n, plural, other {Katzen: #}}"),
        ("404", "nicht gefunden"),
        ("Keep \U000f0001 this", "\U000f0001 behalten"),
    ],
)
def test_exact_match_is_returned_verbatim_without_the_model(source, target):
    candidate, inputs = translate_text(f" {source}\t", (source, target))
    assert (candidate.text, candidate.flags, candidate.confidence, inputs) == (f" {target}\t", (), 1, [])
    assert candidate.from_memory
    assert candidate.memory_match.similarity == 100


def test_text_of_several_sentences_is_from_memory_only_if_all_are():
    complete, inputs = translate_text(f"{DOG[0]} {BIRD[0]}", DOG, BIRD)
    assert (complete.text, complete.from_memory, inputs) == (f"{DOG[1]} {BIRD[1]}", True, [])
    assert (complete.memory_match.target, complete.memory_match.similarity) == (complete.text, 99)
    partial, inputs = translate_text(f"{DOG[0]} Nobody has ever seen such a sentence before today.", DOG)
    assert partial.text == f"{DOG[1]} NOBODY HAS EVER SEEN SUCH A SENTENCE BEFORE TODAY."
    assert (partial.from_memory, partial.memory_match, len(inputs)) == (False, None, 1)


def test_message_branch_is_looked_up():
    candidate, _ = translate_text("{g, select, male {He left} other {They left}}", ("He left", "Er ging"))
    assert candidate.text == "{g, select, male {Er ging} other {THEY LEFT}}"
    assert not candidate.from_memory


@pytest.mark.parametrize(
    ("text", "pair", "expected", "similarity"),
    [
        ("_Open", ("_Open", "Ö_ffnen"), "Ö_ffnen", 100),
        ("&Print now", ("Print now", "Jetzt drucken"), "&Jetzt drucken", 99),
        ("Print it now", ("&Print it now", "Jetzt &drucken"), "Jetzt drucken", 99),
        ("Copy %s to %d", ("Copy %s to %d", "Nach %2$d: %1$s"), "Nach %2$d: %1$s", 100),
        ("Copy %s to %d", ("Copy %s to %d", "Nach %d: %s"), "COPY %s TO %d", None),
        ("Copy %s to %d", ("Copy %s to %d", "Nach %1$d: %2$s"), "COPY %s TO %d", None),
        ("Delete %s now", ("Delete %s now", "Löschen"), "DELETE %s NOW", None),
    ],
)
def test_match_of_a_message_must_keep_its_syntax(text, pair, expected, similarity):
    candidate, _ = translate_text(Segment(text, syntaxes=("c", "ui")), pair)
    assert candidate.text == expected
    assert (candidate.memory_match.similarity if candidate.from_memory else None) == similarity


@pytest.mark.parametrize(("language", "is_reused"), [("de", True), ("ja", True), ("ru", False)])
def test_plural_form_is_reused_only_if_the_language_has_no_other(language, is_reused):
    segment = Segment("%d files", syntaxes=("c", "ui"), plural_count=2)
    candidate, _ = translate_text(segment, ("%d files", "%d xs"), target_lang=language)
    assert candidate.from_memory is is_reused


@pytest.mark.parametrize(
    ("fragments", "pair", "expected"),
    [
        (["Hi ", VARIABLE, ", come in"], ("Hi {name}, come in", "Herein, {name}"), ("Herein, $", 100)),
        (["A ", OPEN, "red", CLOSE, " car"], ("A <b>red</b> car", "Ein <b>roter</b>"), ("Ein <roter>", 100)),
        (
            ["Ask ", OPEN, "Tom", CLOSE, " today"],
            ("Ask Tom today", "Heute Tom fragen"),
            ("Heute <Tom> fragen", 99),
        ),
        (["Go\nhome now"], ("Go\nhome now", "Geh jetzt\nheim"), ("Geh jetzt\nheim", 100)),
        (["Press ", IMAGE, " to go on"], ("Press to go on", "Weiter"), ("PRESS @ TO GO ON", None)),
        (["Hi ", VARIABLE, ", come in"], ("Hi {name}, come in", "Herein"), ("HI $, COME IN", None)),
    ],
)
def test_inline_codes_are_restored_or_the_match_is_only_fuzzy(fragments, pair, expected):
    assert translate_fragments(fragments, pair) == expected


def test_projected_tags_keep_the_target_and_never_split_a_literal():
    rng = random.Random(0)
    words = ["Send", "{user_name}", "to", "www.example.org/a-b", "for", "1,500.25", "days"]
    target = "Für 1.500,25 Tage {user_name} an www.example.org/a-b senden"
    for seed in range(25):
        start, end = sorted(rng.sample(range(1, len(words)), 2))
        before, inside, after = (" ".join(part) for part in (words[:start], words[start:end], words[end:]))
        fragments = [f"{before} ", OPEN, inside, CLOSE, f" {after}"]
        text, similarity = translate_fragments(fragments, (" ".join(words), target), seed=seed)
        assert (text.replace("<", "").replace(">", ""), similarity) == (target, 99)
        assert all(literal in text for literal in ("1.500,25", "{user_name}", "www.example.org/a-b"))


def test_match_that_violates_the_glossary_is_only_fuzzy():
    candidate, _ = translate_text(DOG[0], DOG, glossary={"dog": "Köter"})
    assert (candidate.text, candidate.from_memory) == ("THE Köter SLEEPS IN THE GARDEN.", False)
    assert translate_text(DOG[0], DOG, glossary={"dog": "Hund"})[0].text == DOG[1]


def test_best_fuzzy_matches_guide_the_model():
    pairs = [
        (f"The {word} sleeps in the garden.", word) for word in ("big dog", "dog", "old red dog", "a b c d")
    ]
    candidate, [model_input, *_] = translate_text("The cat sleeps in the garden.", BIRD, *pairs)
    assert [match.target for match in model_input.matches] == ["dog", "big dog", "old red dog"]
    assert (candidate.memory_match, candidate.from_memory) == (model_input.matches[0], False)


@pytest.mark.parametrize(
    ("text", "pair", "expected"),
    [
        (
            "Please copy {b} to {c} today",
            ("Please copy {a} to {b} now", "Nach {b} bitte {a} kopieren"),
            (f"Please copy {B} to {A} now", f"Nach {A} bitte {B} kopieren"),
        ),
        (
            "We sold 7 of 2,500.5 tons today",
            ("We sold 3 of 1,200.5 tons now", "Von 1.200,5 Tonnen gingen 3 weg"),
            (f"We sold 7 of {A} tons now", f"Von {A} Tonnen gingen 7 weg"),
        ),
        (
            "Please open the file in the editor today",
            ("Please open the <b>file</b> %s in the editor", "Öffne die <b>Datei</b> %s im Editor"),
            ("Please open the file in the editor", "Öffne die Datei im Editor"),
        ),
    ],
)
def test_guides_are_masked_like_the_input(text, pair, expected):
    assert list_guides(text, pair) == [[expected]]
    assert translate_text(text, pair)[0].memory_match.target == pair[1]


def test_sentence_without_a_match_is_guided_by_its_part_of_the_whole_match():
    source = f"{DOG[0]} It is very tired. {BIRD[0]}"
    target = f"Der Hund schläft im Garten, denn er ist sehr müde. {BIRD[1]}"
    guides = list_guides(f"{DOG[0]} It is very tired. A bird sings every evening.", (source, target))
    assert guides[2] == [BIRD]
    assert guides[0] == [(DOG[0], "Der Hund schläft im Garten, denn er ist sehr müde.")]
