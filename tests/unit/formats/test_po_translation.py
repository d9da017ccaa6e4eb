"""Translating PO files, checked by reading them with polib and Babel."""

import gettext
import io
import random

import polib
import pytest
from babel.messages.pofile import read_po

from boustro import BoustroError
from boustro.documents.document import SegmentTranslation, extract_document
from support.pair_files import build_po
from support.stubs import collect_segments, reverse_words, translate_to_text, translate_with_stub

RUSSIAN_RULE = (
    "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 && (n%100<10 || n%100>=20) ? 1 : 2;"
)
TEMPLATE_RULE = "nplurals=INTEGER; plural=EXPRESSION;"
ENGLISH_RULE = "nplurals=2; plural=(n != 1);"
PO = r"""msgid ""
msgstr ""
"Content-Type: text/plain; charset=ISO-8859-1\n"
"Plural-Forms: nplurals=3; plural=(n+2)%3;\n"

#, fuzzy
msgid "kept"
msgstr ""
"gardé"

#, fuzzy
#~ msgid "obsolete"
#~ msgstr ""

#: a.c:1
#| msgid "older"
msgctxt "menu"
msgid "\n  Say \"hi\" "
"to C:\\new\nnow\n"
msgstr ""

#, c-format
msgid "a file"
msgid_plural "files"
msgstr[0] ""
msgstr[1] "fichiers"
msgstr[2] ""
"""


def test_only_untranslated_entries_are_filled_and_marked_fuzzy(write_file):
    result = translate_to_text(write_file("a.po", PO.encode("latin-1")))
    catalog = polib.pofile(result)
    existing, obsolete, singular, plural = catalog
    assert catalog.metadata["Content-Type"].endswith("UTF-8")
    assert existing.msgstr == "gardé"
    assert obsolete.msgstr == ""
    assert singular.msgstr == '\n  SAY "HI" TO C:\\NEW\nNOW\n'
    assert singular.flags == ["fuzzy"]
    assert singular.msgctxt == "menu"
    assert plural.msgstr_plural == {0: "A FILE", 1: "fichiers", 2: "FILES"}
    assert plural.flags == ["fuzzy", "c-format"]
    assert translate_to_text(write_file("b.po", result), reverse_words) == result


@pytest.mark.parametrize(
    ("content", "message"),
    [('msgid "a"b"\nmsgstr ""', "a.po:1: not valid PO"), ('msgid "a"\n', "a.po:1: the entry has no msgstr")],
    ids=["unescaped quote", "no msgstr"],
)
def test_invalid_entry_is_rejected_with_its_line(write_file, content, message):
    with pytest.raises(BoustroError, match=message):
        translate_with_stub(write_file("a.po", content))


def format_plural_entry(singular="%d dog", plural="%d dogs", flag="c-format"):
    return f'#, {flag}\nmsgid "{singular}"\nmsgid_plural "{plural}"\nmsgstr[0] ""\nmsgstr[1] ""\n'


def merge_to_text(path, *translations):
    return extract_document(path).merge_translations(translations).content.decode()


def test_segment_has_real_characters_and_the_declared_syntaxes(write_file):
    flags = "#, fuzzy, python-brace-format, no-c-format\n#, possible-qt-format\n"
    entry = flags + 'msgid "\\x41\\tcaf\\303\\251\\a!"\nmsgstr ""\n'
    path = write_file("a.po", build_po(entry))
    [segment] = extract_document(path).segments
    assert segment.expand_codes(segment.text) == "A\tcafé\a!"
    assert segment.syntaxes == ("python-brace", "qt", "ui")
    assert translate_to_text(path).endswith('msgstr "A\\tCAFé\\a!"\n')


@pytest.mark.parametrize(
    ("rule", "entry", "expected"),
    [
        (RUSSIAN_RULE, ["One dog"], [("%d dogs", 21), ("%d dogs", 2), ("%d dogs", 5)]),
        (RUSSIAN_RULE, ["%d dog"], [("%d dog", 1), ("%d dogs", 2), ("%d dogs", 5)]),
        (ENGLISH_RULE, ["One dog"], [("One dog", 1), ("%d dogs", 2)]),
        ("nplurals=2; plural=n>1;", ["One dog"], [("%d dogs", 0), ("%d dogs", 2)]),
        ("nplurals=1; plural=0;", ["%d dog"], [("%d dogs", 2)]),
        ("nplurals=3; plural=n<2 ? n : 2;", ["One dog"], [("%d dogs", 0), ("One dog", 1), ("%d dogs", 2)]),
        # The singular cannot be formatted with the arguments of the plural.
        (ENGLISH_RULE, ["One in %s", "%d in %s"], [("%d in %s", 1), ("%d in %s", 2)]),
        (ENGLISH_RULE, ["One dog", "%d dogs", "python-format"], [("%d dogs", 1), ("%d dogs", 2)]),
        (ENGLISH_RULE, ["A dog", "%(n)d dogs", "python-format"], [("A dog", 1), ("%(n)d dogs", 2)]),
    ],
)
def test_each_plural_form_gets_a_source_that_is_right_for_all_its_counts(write_file, rule, entry, expected):
    path = write_file("a.po", build_po(format_plural_entry(*entry), rf"Plural-Forms: {rule}\n"))
    assert [(segment.text, segment.plural_count) for segment in extract_document(path).segments] == expected


@pytest.mark.parametrize(
    "header",
    [
        None,
        rf"Language: \nContent-Type: text/plain; charset=CHARSET\nPlural-Forms: {TEMPLATE_RULE}\n",
        rf"PO-Revision-Date: YEAR-MO-DA HO:MI+ZONE\nLanguage: en\nPlural-Forms: {ENGLISH_RULE}\n",
    ],
    ids=["no header", "template", "template that names its source language"],
)
@pytest.mark.parametrize(
    ("language", "expected_indices"),
    [
        ("de", [1, 0, 1, 1]),
        ("pl", [2, 0, 1, 2]),
        ("ar", [0, 1, 2, 5]),
        ("ja", [0] * 4),
        ("pt-PT", [2, 0, 2, 2]),
    ],
)
def test_header_and_plural_forms_follow_the_target_language(write_file, header, language, expected_indices):
    path = write_file("a.pot", build_po(format_plural_entry(), header) if header else format_plural_entry())
    content = translate_with_stub(path, str, target_lang=language).content
    catalog = read_po(io.BytesIO(content), abort_invalid=True)
    assert (catalog.locale_identifier, catalog.charset) == (language.replace("-", "_"), "utf-8")
    assert list(map(gettext.c2py(catalog.plural_expr), [0, 1, 2, 100])) == expected_indices
    [entry] = polib.pofile(content.decode())
    assert list(entry.msgstr_plural) == list(range(catalog.num_plurals))
    assert all(entry.msgstr_plural.values())


def test_valid_plural_rule_is_kept_and_a_missing_one_follows_the_declared_language(write_file):
    for header in (rf"Plural-Forms: {RUSSIAN_RULE}\n", r"Language: ru\n"):
        path = write_file("a.po", build_po(format_plural_entry(), header))
        assert len(polib.pofile(translate_to_text(path, str, target_lang="de"))[0].msgstr_plural) == 3


def test_unknown_plural_rule_is_reported(write_file):
    result = translate_with_stub(write_file("a.pot", format_plural_entry()), str)
    assert polib.pofile(result.content.decode()).metadata["Plural-Forms"] == ENGLISH_RULE
    assert "`target_lang`" in result.notes[0]


def test_byte_order_mark_is_dropped(write_file):
    path = write_file("a.po", build_po('msgid "a"\nmsgstr ""\n').encode("utf-16"))
    assert translate_to_text(path).startswith('msgid ""')


def test_outer_line_breaks_match_after_any_reordering(write_file):
    rng = random.Random(0)
    msgids = ["".join(rng.choices(["dog ", "\\n", "\\n", " ", "\\t", "cat"], k=6)) for _ in range(300)]
    path = write_file("a.po", build_po("".join(f'msgid "{msgid}"\nmsgstr ""\n\n' for msgid in msgids)))

    def shuffle_words(text):
        words = reverse_words(text).split()
        return rng.choice(["", " "]).join(rng.sample(words, len(words)))

    for entry in polib.pofile(translate_to_text(path, shuffle_words)):
        assert entry.msgstr.startswith("\n") == entry.msgid.startswith("\n")
        assert entry.msgstr.endswith("\n") == entry.msgid.endswith("\n")


def test_line_break_that_moved_to_the_end_returns_before_the_last_word(write_file):
    path = write_file("a.po", build_po('msgid "Cannot open:\\n%s"\nmsgstr ""\n'))
    assert collect_segments(path) == ["Cannot open:<x1/>%s"]
    assert polib.pofile(translate_to_text(path, lambda _: "Fehler: %s<x1/>"))[0].msgstr == "Fehler:\n%s"


@pytest.mark.parametrize("terminator", ["\n", "\r\n"])
def test_notes_become_translator_comments_and_do_not_accumulate(write_file, terminator):
    entries = '# mine\n#: a.c:1\nmsgid "A dog"\nmsgstr ""\n\nmsgid "A cat"\nmsgstr ""\n'
    path = write_file("a.po", build_po(entries).replace("\n", terminator).encode())
    first_run = merge_to_text(
        path, SegmentTranslation("", ["lacks\n'dog'"]), SegmentTranslation("Katze", ["odd"])
    )
    dog, cat = polib.pofile(first_run)
    assert (
        dog.tcomment == "mine\nboustro: lacks 'dog'\nboustro: the translation was empty, so it was not used"
    )
    assert (dog.msgstr, dog.fuzzy, cat.tcomment, cat.fuzzy) == ("", False, "boustro: odd", True)

    dog, cat = polib.pofile(merge_to_text(write_file("b.po", first_run.encode()), SegmentTranslation("Hund")))
    assert (dog.tcomment, dog.msgstr, cat.tcomment) == ("mine", "Hund", "boustro: odd")


def test_one_rejected_plural_form_leaves_the_whole_entry_empty(write_file):
    path = write_file("a.po", build_po(format_plural_entry()))
    [entry] = polib.pofile(merge_to_text(path, SegmentTranslation("%d Hund"), SegmentTranslation("")))
    assert (entry.msgstr_plural, entry.fuzzy) == ({0: "", 1: ""}, False)


def test_translator_credits_stay_empty(write_file):
    keys = ['msgid "translator-credits"', 'msgctxt "NAME OF TRANSLATORS"\nmsgid "Your names"', 'msgid "dog"']
    output = translate_to_text(write_file("a.po", "".join(f'{key}\nmsgstr ""\n\n' for key in keys)))
    assert [entry.msgstr for entry in polib.pofile(output)] == ["", "", "DOG"]
