import re
from time import process_time

import pytest

from boustro.protection.numbers.localization import find_number, localize_numbers
from boustro.protection.span_patterns import find_spans
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from boustro.translation.results import REPAIRED
from support.protection import translate_with_stub

both_model_kinds = pytest.mark.parametrize(
    "tokens", [PLACEHOLDER_TOKENS, ASCII_PLACEHOLDER_TOKENS], ids=["trained", "imported"]
)


def translate(text, model=str, languages="en de", tokens=ASCII_PLACEHOLDER_TOKENS, inputs=None):
    source_lang, target_lang = languages.split()
    return translate_with_stub(
        text, model, None, tokens, inputs=inputs, source_lang=source_lang, target_lang=target_lang
    )


@both_model_kinds
@pytest.mark.parametrize(
    ("languages", "source", "expected"),
    [
        ("en de", "it weighs 2.345 kg or 0.500 kg", "it weighs 2,345 kg or 0,500 kg"),
        ("en de", "from 1,500 to 1.500 and 1500", "from 1.500 to 1,500 and 1500"),
        ("en de", "it costs $1,200.50.", "it costs 1.200,50 $."),
        ("en de", "a loss of -US$3.50 or $.99", "a loss of -3,50 US$ or 0,99 $"),
        ("en de", "it costs $1.2 million", "it costs $1,2 million"),
        ("en de", "pay USD 2.50 or EUR1,000", "pay USD 2,50 or EUR1.000"),
        ("en de", "by −0.25% or +1.5 °C", "by −0,25% or +1,5 °C"),
        ("en de", "about 1.5-2.5 or 1.5%–2.5% or $1.50-$2.50", "about 1,5-2,5 or 1,5%–2,5% or $1,50-$2,50"),
        ("en de", "a 2.5x3.5 card at 1.5e-3 and 1.6:1", "a 2,5x3,5 card at 1,5e-3 and 1,6:1"),
        ("en de", "a 2.5-liter, 3.2GHz, 007.50 thing", "a 2,5-liter, 3,2GHz, 007,50 thing"),
        ("en de", "in 1999 we had 12345 and 12345.6", "in 1999 we had 12345 and 12345,6"),
        ("en de", "About 2.5 left. In March 3.5 million came", "About 2,5 left. In March 3,5 million came"),
        ("en de", "done in 2.5 hours or in 6.2 innings", "done in 2,5 hours or in 6,2 innings"),
        ("en de", "they release 2.5 tons", "they release 2,5 tons"),
        ("en de", "Python 3.12 needs 1.5 GB", "Python 3.12 needs 1,5 GB"),
        ("en de-CH", "all 1,234,567.5", "all 1'234'567.5"),
        ("en pt-BR", "pay R$1,200.50", "pay R$ 1.200,50"),
        ("en hi", "all 1,234,567", "all 12,34,567"),
        ("en fr", "all 1,234.5", "all 1\u202f234,5"),
        ("en de-XY", "all 1,234.5", "all 1.234,5"),
        ("en-IN de", "all 1,00,000 and 200,000", "all 100.000 and 200.000"),
        ("de en", "für 1.200,50 € und 2,345 kg", "für €1,200.50 und 2.345 kg"),
        ("de en", "alle 1.000.000.000 und 10 000,5", "alle 1,000,000,000 und 10,000.5"),
        ("de-AT en", "alle 1.200,50", "alle 1,200.50"),
        ("de-CH de", "alle 1’200.50 und 3'000", "alle 1.200,50 und 3.000"),
        (
            "fr en",
            "les 1 234 567,8 et 2\u00a0000 en 2014 300 fois",
            "les 1,234,567.8 et 2,000 en 2014 300 fois",
        ),
        ("ru en", "всего 12 500,75 ₽", "всего ₽12,500.75"),
        ("es en", "para 1.500 o ver 2.000", "para 1,500 o ver 2,000"),
        ("es-MX es", "los 1,234.5", "los 1.234,5"),
        ("tr en", "tam %12,5 oldu", "tam %12.5 oldu"),
        ("ar en", "نحو ١٬٢٣٤٫٥ و ٤٢", "نحو 1,234.5 و 42"),
        ("zh en", "约1.2万人和3亿元及1億2000万5000个", "约12,000人和300 million元及120,005,000个"),
        ("zh de", "约250万人", "约2,5 Millionen人"),
        ("en zh", "pay $1.2 million to 3 billion men", "pay $120万 to 30亿 men"),
        ("en ja", "all 12.345 million or 3 to 5 million", "all 1234.5万 or 3 to 5 million"),
        ("ja de", "約１，２００．５ と", "約1.200,5 と"),
    ],
)
def test_quantity_is_written_in_the_target_locale(languages, source, expected, tokens):
    candidate = translate(source, str, languages, tokens)
    assert (candidate.text, REPAIRED in candidate.flags) == (expected, False)


@both_model_kinds
@pytest.mark.parametrize(
    ("languages", "text"),
    [
        ("en de", "Python 3.12 and 3.13, or 3.14, run on macOS 10.15 with USB 3.0"),
        ("en de", "Blender 4.2 is out"),
        ("en de", "it exists since 3.2, was removed in 3.10, and is unknown to 3.11"),
        ("en de", "use version 2.5, v2.10, 2.10.3, GPT-3.5, pkg==1.26, 3.10.x, 1.0rc1 or 802.11n"),
        ("en de", "see section 4.2, sections 4.3 and 4.125, Fig. 2.1, § 3.4 and the 2.0 release"),
        ("en de", "it was backported to 2.7 and 3.10"),
        ("en de", "upgrade from 1.5 to 2.0"),
        ("en de", "it needs glibc 2.30 or newer"),
        ("en de", "use version 2.5 of the parser, or Python 3.8 to build it"),
        ("en de", "4.2 Results of the test"),
        ("en de", "on 2024-03-15, 15.03.2024 or 3/15/2024 at 10:30, 00:00:02.000, 9.30 am or 9.45pm"),
        ("en de", "we meet at 10.30 today and from 9.15 tomorrow"),
        ("en de", "call 555.123.4567 or +1 800 555 0100 at 10.0.0.1:8080"),
        ("en de", "the invalid 1,23 and 1,2,3 and 0,125 and 1.200,50"),
        ("en de", "buy 5 100-gram bars"),
        ("de en", "am 3.10. oder 3.10.2024 zum 3. Mal mit Python 3.12"),
        ("de en", "auf 192.168.100.200 mit Version 2.100 und Nr. 12.345"),
        ("de-CH de", "am 3.10. um 9.30 Uhr"),
        ("fr en", "appelez le 01 23 45 67 89 ou le +33 612 345 678"),
        ("pl en", "pod tel. 123 456 789"),
        ("zh de", "见第4.2节和版本 2.5"),
        ("en zh", "it costs $1,200.50"),
        ("en xx", "it costs $1,200.50"),
        ("xx de", "it costs 2.345 or ١٢"),
    ],
)
def test_identifier_or_unparsable_number_keeps_its_characters(languages, text, tokens):
    candidate = translate(text, str, languages, tokens)
    assert (candidate.text, REPAIRED in candidate.flags) == (text, False)


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("it costs $1,200.50", "es kostet $1,200,50", "es kostet 1.200,50 $"),
        ("it costs $25", "es kostet 25 $", "es kostet 25 $"),
        ("it costs £1,500", "es kostet 1.500 Pfund", "es kostet 1.500 Pfund"),
        ("all 1,500 men", "alle 1500 Männer", "alle 1.500 Männer"),
        ("just $1.2 million", "nur 1,2 Millionen Dollar", "nur 1,2 Millionen Dollar"),
        ("2 men and two dogs", "2 Männer und zwei Hunde", "2 Männer und zwei Hunde"),
        ("on February 12", "am 12. 2.", "am 12. 2."),
    ],
)
def test_form_that_the_model_chooses_is_accepted(source, output, expected):
    candidate = translate(source, lambda _: output)
    assert (candidate.text, candidate.flags) == (expected, ())


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("he carries 2.345 kg", "2345 kg trägt er", "2,345 kg trägt er"),
        ("he carries 2.5 kg", "25 kg trägt er", "2,5 kg trägt er"),
        ("he carries 2.345 kg", "er trägt 2,345 kg 23545 heim", "er trägt 2,345 kg heim"),
        ("he runs 25 miles", "er läuft 25 5 5 Meilen", "er läuft 25 Meilen"),
        ("3 men sing a song", "Drei 3 Männer singen", "3 Männer singen"),
        ("4 men play piano", "Vier Männer am Klavier", "4 Männer am Klavier"),
        ("it fell to -15", "15 erreichte es", "-15 erreichte es"),
    ],
)
def test_garbled_copy_of_a_number_is_replaced_or_removed(source, output, expected):
    candidate = translate(source, lambda _: output)
    assert (candidate.text, candidate.flags) == (expected, (REPAIRED,))


def test_unprotected_occurrence_of_a_protected_number_is_not_a_duplicate():
    candidate = translate_with_stub("3月に3人と3匹", str, unprotected_number_patterns=("0月",))
    assert (candidate.text, candidate.flags) == ("3月に3人と3匹", ())


def test_number_without_known_languages_must_keep_its_characters():
    candidate = translate_with_stub(
        "all 2.345 men", lambda _: "alle 2,345 da", None, ASCII_PLACEHOLDER_TOKENS
    )
    assert candidate.text == "alle 2.345 da"


@pytest.mark.parametrize(
    ("languages", "expected"), [("en de", "3 men carry ᚠ"), ("en ru", "3 men carry ᚠ kg")]
)
def test_trained_model_sees_only_short_integers(languages, expected):
    inputs = []
    translate("3 men carry 2.345 kg", str, languages, PLACEHOLDER_TOKENS, inputs)
    assert inputs[0].text == expected


def test_trained_model_sees_ordinals_and_frequent_integers():
    text = "the 21st of 100 or 4711"
    spans = localize_numbers(text, find_spans(text), "en", "de", True, lambda word: 500 * (word == "100"))
    assert [span.text for span in spans if span.accepted_forms] == ["21", "100"]


@pytest.mark.parametrize(
    ("number", "language", "text", "is_match"),
    [
        ("2.345", "en", "2345", False),
        ("2.345", "en", "2,345", True),
        ("2.345", "de", "2345", True),
        ("0.125", None, "0125", False),
    ],
)
def test_training_target_must_keep_the_decimal_separator(number, language, text, is_match):
    assert bool(find_number(number, text, language)) == is_match


@pytest.mark.parametrize("unit", ["1,", "1 ", "111 ", "1.5-", "1.5x", "1"])
def test_long_run_of_numerals_takes_linear_time(unit):
    text = f"a {unit * 500}1 b"
    start_time = process_time()
    candidate = translate(text, str, "fr en")
    assert process_time() - start_time < 2
    assert re.sub(r"\D", "", candidate.text) == re.sub(r"\D", "", text)


def test_sample_count_of_a_plural_is_not_also_spelled_out():
    outputs = {"1 dog runs.": "1 Hund rennt.", "5 dogs run.": "5 Fünf Hunde rennen."}
    candidate = translate("{n, plural, one {# dog runs.} other {# dogs run.}}", outputs.get)
    assert candidate.text == "{n, plural, one {# Hund rennt.} other {# Hunde rennen.}}"
