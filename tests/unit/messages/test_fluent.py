import pytest

from support.messages import list_model_inputs, translate_message

DOGS = "{ $n ->\n    [one] { $n } dog\n   *[other] { $n } dogs\n}"


@pytest.mark.parametrize(
    ("source", "target_lang", "expected"),
    [
        ("Use { -brand } on { DATETIME($d) }.", "de", "USE { -brand } ON { DATETIME($d) }."),
        (
            f"See {DOGS} run.",
            "lv",
            "{ $n ->\n    [zero] SEE { $n } DOGS RUN.\n    [one] SEE { $n } DOG RUN.\n"
            "   *[other] SEE { $n } DOGS RUN.\n}",
        ),
        (DOGS, "ja", "{ $n ->\n\n   *[other] { $n } DOGS\n}"),
        ("{ $g ->\n[male] his\n*[other] their\n}", "pl", "{ $g ->\n[male] HIS\n*[other] THEIR\n}"),
        ("{ PLATFORM() ->\n[mac] a\n*[other] b\n}", "pl", "{ PLATFORM() ->\n[mac] A\n*[other] B\n}"),
        ('Dog{ $n ->\n[one] {""}\n*[other] s\n}', "de", "{ $n ->\n[one] DOG\n*[other] DOGS\n}"),
        ("{ $n ->\n[0] no\n*[many] some\n}", "de", "{ $n ->\n[0] NO\n[one] SOME\n*[other] SOME\n}"),
        (
            '{ NUMBER($n, type: "ordinal") ->\n[one] first\n*[other] later\n}',
            "de",
            '{ NUMBER($n, type: "ordinal") ->\n\n*[other] LATER\n}',
        ),
    ],
)
def test_each_variant_is_translated_for_the_target_categories(source, target_lang, expected):
    assert translate_message(source, target_lang=target_lang) == expected


def test_model_sees_a_count_of_the_category():
    assert list_model_inputs(DOGS, target_lang="de") == ["1 dog", "5 dogs"]


def test_generated_syntax_characters_are_escaped():
    translation = translate_message("A dog.\nBig cats", lambda text: text.replace("Big", "*}"), "fluent")
    assert translation == 'A dog.\n{ "*" }{ "}" } cats'
