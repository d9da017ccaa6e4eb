"""Generated messages, translated by a model that also generates syntax characters.

ICU, fluent.syntax, Python and msgfmt judge the results.
"""

import json
import random
import re
import shutil
import subprocess

import pytest
from babel import Locale
from fluent.syntax import FluentParser, ast
from icu4py.messageformat import MessageFormat

from support.messages import translate_message

CASE_COUNT = 6
LOCALES = ["de", "fr", "pl", "ru", "ar", "ja", "cs", "lv", "cy", "pt-BR"]
COUNTS = [0, 1, 2, 3, 5, 11, 21, 22, 100]
WORDS = ["dog", "runs", "the", "red", "ball", "it's"]
NOISE = ["l'", "'", "''", "{", "}", "#", "%", "%s", "%77", "$", "$x", "|", "<", "*", "[", ".", "{x}", "~"]


def make_noisy_model(rng):
    """Return a model that shuffles, drops and repeats words, and inserts syntax characters."""

    def translate(text):
        words = text.upper().split()
        rng.shuffle(words)
        words = [
            rng.choice(NOISE) + word if rng.random() < 0.3 and not word[0].isdigit() else word
            for word in words
        ]
        return " ".join([*rng.choice([words, words, words[1:], words + words[:1]]), rng.choice(NOISE) + "Z"])

    return translate


def generate_icu(rng, names, count_text=""):
    """Return a message with a selection for each of `names`.

    All variants of a selection show the same arguments, so every locale must display the same values.
    """
    parts = [*rng.sample([*WORDS, "'{'", "it''s", "big\ndog"], 2), count_text]
    while names:
        name, *names = names
        nested_count = rng.randint(0, len(names))
        nested_names, names = names[:nested_count], names[nested_count:]
        head, keys = {
            "gender": ("select,", ["female", "other"]),
            "n": ("plural,", rng.choice([["one", "other"], ["=2", "one", "other"], ["other"]])),
            "guests": ("plural, offset:1", ["=1", "one", "other"]),
            "rank": ("selectordinal,", ["one", "two", "other"]),
        }[name]
        text = f"{{{name}_text}}" + ("" if name == "gender" else " #")
        separator = rng.choice([" ", "\n  "])
        variants = (f"{key} {{{generate_icu(rng, nested_names, text)}}}" for key in keys)
        parts.append(f"{{{name}, {head}{separator}{separator.join(variants)}}}")
    rng.shuffle(parts)
    return " ".join(filter(None, parts))


def list_displayed_values(message, locale, arguments):
    text = MessageFormat(message, f"{locale}-u-nu-latn").format(arguments)
    return sorted(re.findall(r"@\w+@|\d+", text.replace("%77", "")))


@pytest.mark.parametrize("locale", LOCALES)
def test_icu_message_displays_the_same_arguments(locale):
    rng = random.Random(locale)
    for _ in range(CASE_COUNT):
        names = rng.sample(["gender", "n", "guests", "rank"], rng.randint(1, 2))
        source = generate_icu(rng, names)
        translation = translate_message(source, make_noisy_model(rng), target_lang=locale)
        assert "Z" in translation
        for count in COUNTS:
            arguments = {f"{name}_text": f"@{name}@" for name in names}
            arguments |= {"gender": rng.choice(["female", "male"]), "n": count, "guests": count + 1}
            arguments["rank"] = rng.choice(COUNTS)
            expected = list_displayed_values(source, "en", arguments)
            assert list_displayed_values(translation, locale, arguments) == expected, translation


@pytest.mark.parametrize("locale", LOCALES)
def test_model_sees_a_count_for_which_icu_selects_the_variant(locale):
    source = "{n, plural, one {# dog} other {# dogs}}"
    translation = translate_message(source, lambda text: text + " x" + spell_number(text), target_lang=locale)
    samples = re.findall(r"x(\w+)\}", translation)
    assert (
        len(set(samples)) == len(samples) == len(Locale.parse(locale, sep="-").plural_form.tags | {"other"})
    )
    for sample in samples:
        count = float(sample.translate(str.maketrans("abcdefghijk", "0123456789.")))
        assert MessageFormat(translation, locale).format({"n": count}).endswith(" x" + sample)


def spell_number(text):
    return text.split()[0].translate(str.maketrans("0123456789.,", "abcdefghijkk"))


def generate_fluent(rng, names):
    parts = [*rng.sample([*WORDS, '{ "{" }', "big\n    dog"], 2), "{ $name }", "{ -brand }"]
    if names:
        name, *nested_names = names
        keys = ["[female]", "*[other]"] if name == "gender" else ["[0]", "[one]", "*[other]"]
        variants = "".join(f"\n    {key} {generate_fluent(rng, nested_names)} {{ ${name} }}" for key in keys)
        parts.append(f"{{ ${name} ->{variants}\n  }}")
    rng.shuffle(parts)
    return " ".join(parts)


def list_fluent_references(pattern, keys_by_name):
    """Return the references on the default path, and record the keys of each selection."""
    references = []
    for expression in (item.expression for item in pattern.elements if isinstance(item, ast.Placeable)):
        if isinstance(expression, ast.SelectExpression):
            keys = {item.key.name for item in expression.variants if isinstance(item.key, ast.Identifier)}
            keys_by_name[expression.selector.id.name] = keys
            variants = [list_fluent_references(item.value, keys_by_name) for item in expression.variants]
            assert all(variant == variants[0] for variant in variants)
            references += variants[0]
        elif not isinstance(expression, ast.StringLiteral):
            references.append(expression.id.name)
    return sorted(references)


@pytest.mark.parametrize("locale", LOCALES)
def test_fluent_pattern_has_the_same_references_and_the_target_categories(locale):
    rng = random.Random(locale)
    for _ in range(CASE_COUNT // 2):
        source = generate_fluent(rng, rng.choice([["n"], ["gender", "n"]]))
        translation = translate_message(source, make_noisy_model(rng), target_lang=locale)
        [source_entry], [entry] = (
            FluentParser().parse(f"key = {text}").body for text in (source, translation)
        )
        assert isinstance(entry, ast.Message) and not entry.attributes and "Z" in translation, translation
        keys_by_name = {}
        expected = list_fluent_references(source_entry.value, {})
        assert list_fluent_references(entry.value, keys_by_name) == expected
        assert keys_by_name["n"] == Locale.parse(locale, sep="-").plural_form.tags | {"other"}


# Each list has directives that can occur in one message.
DIRECTIVES = [
    ("c", ["%s", "% d", "%<PRIu64>", "%-5.*f", "%%", "%lu", "%m"]),
    ("c", ["%1$s", "%3$*2$d", "%4$c", "%%"]),
    ("objc", ["%@", "%d", "%%"]),
    ("python", ["%s", "%5.1f", "%r", "%%"]),
    ("python", ["%(a)s", "%(b)05d", "%%"]),
    ("python-brace", ["{a}", "{b:>5}", "{{", "}}"]),
    ("ruby", ["%<a>d", "%{b}", "%%"]),
    ("java", ["{0}", "{1,number,#.##}", "it''s", "'{'"]),
    ("java", ["{0,choice,0#no dog|1<{0} dogs}", "{1}", "it''s"]),
    ("java-printf", ["%s", "%,d", "%tY", "%n", "%%"]),
    ("csharp", ["{0}", "{1,-5:N2}", "{{", "}}"]),
    ("php", ["%s", "%'*10d", "%%"]),
    ("perl", ["%s", "%vd", "%%"]),
    ("perl-brace", ["{a}", "{b}"]),
    ("sh", ["$a", "${b}"]),
    ("qt", ["%1", "%L2"]),
    ("kde", ["%1", "%2"]),
    ("boost", ["%1%", "%|2$+5|", "%%"]),
    ("javascript", ["%s", "%j", "%%"]),
    ("lua", ["%q", "%d", "%%"]),
    ("gcc-internal", ["%qs", "%<a%>", "%d", "%%"]),
    ("object-pascal", ["%0:s", "%1:d", "%%"]),
    ("scheme", ["~a", "~d", "~~"]),
]


@pytest.fixture(scope="module")
def format_strings():
    """The syntax, source and translation of each generated format string."""
    rng = random.Random(0)
    messages = []
    for syntax, directives in DIRECTIVES * CASE_COUNT:
        parts = [*directives, *rng.sample(WORDS[:-1], 3)]
        rng.shuffle(parts)
        source = "A " + "".join(part + rng.choice([" ", " ", ", ", "\n"]) for part in parts)
        messages.append((syntax, source, translate_message(source, make_noisy_model(rng), syntax)))
    assert all("Z" in translation for _, _, translation in messages)
    return messages


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs GNU gettext")
def test_msgfmt_accepts_format_strings(format_strings, tmp_path):
    entries = (
        f'#, {syntax}-format\nmsgctxt "{index}"\nmsgid {json.dumps(source, ensure_ascii=False)}\n'
        f"msgstr {json.dumps(translation, ensure_ascii=False)}\n\n"
        for index, (syntax, source, translation) in enumerate(format_strings)
    )
    catalog = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n\n' + "".join(entries)
    command = ["msgfmt", "--check-format", "--output-file", tmp_path / "messages.mo", "-"]
    result = subprocess.run(command, input=catalog, capture_output=True, encoding="utf-8")
    assert result.returncode == 0, result.stderr


def test_python_formats_the_same_values(format_strings):
    def list_values(syntax, text, source):
        if syntax == "python-brace":
            text = text.format(a=701, b=702)
        else:
            text %= {"a": 701, "b": 702} if "%(a)" in source else (701, 702, 703)
        return sorted(re.findall(r"70\d(?:\.0)?", text))

    for syntax, source, translation in format_strings:
        if syntax.startswith("python"):
            assert list_values(syntax, translation, source) == list_values(syntax, source, source)
