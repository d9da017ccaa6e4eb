"""Numbers keep their value between locales, with ICU as the formatter on both sides."""

import random
import re
import unicodedata

import pytest
from icu4py.messageformat import MessageFormat

from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS, PLACEHOLDER_TOKENS
from support.protection import translate_with_stub

LOCALES = "en en-IN de de-CH fr es es-MX pt-BR pt-PT it ru pl sv tr hi bn ar-EG fa ja".split()  # noqa: SIM905


def format_with_icu(value, fraction_length, is_grouped, locale, numbering_system=""):
    precision = f".{'0' * fraction_length}" if fraction_length else "precision-integer"
    skeleton = f"{precision} {'group-on-aligned' if is_grouped else 'group-off'} {numbering_system}"
    return MessageFormat(f"{{n,number,::{skeleton.strip()}}}", locale.replace("-", "_")).format({"n": value})


def normalize_separators(text):
    return unicodedata.normalize("NFKC", text).replace("’", "'")


def add_noise(text, rng):
    """Act as a model that drops, repeats, reorders and garbles numbers and placeholder tokens."""
    number = r"\d+(?:[^\w-]\d+)*|[ᚠ-ᛪ]|X\d+"

    def garble(match):
        return rng.choice(
            [
                match[0],
                match[0],
                "",
                f"{match[0]} und {match[0]}",
                re.sub(r"[.,](?=\d)", rng.choice(".,"), match[0]),
            ]
        )

    clauses = re.sub(number, garble, text).split(" and ")
    rng.shuffle(clauses)
    return " und ".join(clauses)


@pytest.mark.parametrize("source_lang", LOCALES)
def test_values_survive_a_noisy_model(source_lang):
    rng = random.Random(source_lang)
    for _ in range(12):
        target_lang = rng.choice(LOCALES)
        numbers = []
        for _ in range(rng.randint(1, 3)):
            fraction_length = rng.choice((0, 1, 2, 3, 3))
            value = rng.randrange(10 ** rng.randint(1, 9)) / 10**fraction_length
            numbers.append((value, fraction_length, rng.random() < 0.8))
        source = " and ".join(f"we saw {format_with_icu(*number, source_lang)} things" for number in numbers)
        output = translate_with_stub(
            source,
            lambda text: add_noise(text, rng),
            placeholder_tokens=rng.choice((PLACEHOLDER_TOKENS, ASCII_PLACEHOLDER_TOKENS)),
            source_lang=source_lang,
            target_lang=target_lang,
        ).text
        expected = [
            normalize_separators(format_with_icu(*number, target_lang, "latin")) for number in numbers
        ]
        actual = re.findall(r"\d+(?:[.,'\u00a0\u202f]\d+)*", output.replace("’", "'"))
        assert sorted(map(normalize_separators, actual)) == sorted(expected), (source, target_lang, output)
