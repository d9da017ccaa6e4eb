"""Reading pairs from PO files."""

import polib
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from support.pair_files import build_po, read_data, read_pairs


@pytest.mark.parametrize("terminator", ["\n", "\r\n", "\r"])
def test_fuzzy_and_obsolete_entries_are_skipped_and_counted(write_file, terminator):
    entries = (
        'msgctxt "menu"\nmsgid "Op"\n"en"\nmsgstr "Öffnen"\n\n#, c-format, fuzzy\nmsgid "a"\nmsgstr "b"\n\n'
        'msgid "Shut"\nmsgstr ""\n\n#~ msgid "c"\n#~ msgstr "d"\n'
    )
    header = r"Content-Type: text/plain; charset=ISO-8859-1\n"
    corpus = read_data(
        write_file("p.po", build_po(entries, header).replace("\n", terminator).encode("latin-1"))
    )
    assert corpus.pairs == [("Open", "Öffnen"), ("Shut", "")] and corpus.line_numbers[0] == 5
    fuzzy_message, obsolete_message = corpus.format_skip_messages()
    assert " 1 fuzzy " in fuzzy_message and " 1 obsolete " in obsolete_message


@pytest.mark.parametrize(
    ("plural_rule", "forms", "expected"),
    [
        ("n != 1", "ab", [("cat", "a"), ("cats", "b")]),
        ("0", "a", [("cat", "a"), ("cats", "a")]),
        ("n==0 ? 0 : n==1 ? 1 : 2", "abc", [("cat", "b"), ("cats", "a"), ("cats", "c")]),
        ("EXPRESSION", "ab", [("cat", "a"), ("cats", "b")]),
    ],
)
def test_plural_forms_are_paired_by_the_header_rule(write_file, plural_rule, forms, expected):
    entry = 'msgid "cat"\nmsgid_plural "cats"\n' + "".join(
        f'msgstr[{index}] "{form}"\n' for index, form in enumerate(forms)
    )
    assert (
        read_pairs(write_file("p.po", build_po(entry, rf"Plural-Forms: nplurals=3; plural={plural_rule};\n")))
        == expected
    )


@pytest.mark.parametrize(
    "remainder",
    ['msgstr "trunca', 'msgstr ""\n' + '"a"\n' * 10_000, 'msgid "b"\nmsgstr "c"'],
    ids=["truncated", "too_long", "missing_msgstr"],
)
def test_malformed_entry_is_reported_with_its_line(write_file, remainder):
    with pytest.raises(BoustroError, match=r"p\.po:6: "):
        read_data(write_file("p.po", build_po(f'msgid "a"\n{remainder}')))


def test_plural_forms_without_a_msgid_do_not_join_the_previous_entry(write_file):
    entries = 'msgid "a"\nmsgstr "b"\n\nmsgid_plural "cats"\nmsgstr[0] "c"\n'
    with pytest.raises(BoustroError, match=r"p\.po:8: not valid PO"):
        read_data(write_file("p.po", build_po(entries)))


TEXTS = st.text('an "\\#\n\t\r\b猫', min_size=1, max_size=120).map(str.strip).filter(bool)


@given(st.lists(st.tuples(TEXTS, TEXTS), min_size=1, max_size=3))
def test_output_of_polib_round_trips(tmp_path_factory, pairs):
    po_file = polib.POFile(wrapwidth=20)
    po_file.extend(polib.POEntry(msgid=source, msgstr=target) for source, target in pairs)
    path = tmp_path_factory.getbasetemp() / "polib.po"
    path.write_bytes(str(po_file).encode())
    assert read_pairs(path) == pairs


def test_comment_without_a_space_is_accepted(write_file):
    path = write_file("p.po", build_po('#checked\nmsgid "A dog."\nmsgstr "Ein Hund."\n'))
    assert read_data(path).pairs == [("A dog.", "Ein Hund.")]
