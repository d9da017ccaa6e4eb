"""Reading pairs from TBX files."""

import pytest

from support.pair_files import read_pairs


def test_preferred_terms_come_first_and_deprecated_terms_are_skipped(write_file):
    def build_term(text, status="admitted"):
        note = f'<termNote type="administrativeStatus">{status}Term-admn-sts</termNote>'
        return f"<termSec><term>{text}</term>{note}</termSec>"

    german = build_term("Wagen") + build_term("Karre", "deprecated") + build_term("Auto", "preferred")
    content = f"""<tbx xmlns="urn:iso:std:iso:30042:ed-2" xml:lang="en"><conceptEntry>
        <langSec xml:lang="de">{german}</langSec>
        <langSec xml:lang="en">{build_term("car")}{build_term("motorcar")}</langSec></conceptEntry></tbx>"""
    assert read_pairs(write_file("p.tbx", content)) == [
        ("car", "Auto"),
        ("car", "Wagen"),
        ("motorcar", "Auto"),
    ]


def build_entry(term, note="", entry_note="", attributes=""):
    return (
        f'<termEntry {attributes}>{entry_note}<langSet xml:lang="en"><tig><term>dog</term></tig></langSet>'
        f'<langSet xml:lang="de"><ntig><termGrp><term>{term}</term>{note}</termGrp></ntig>'
        "</langSet></termEntry>"
    )


def read_targets(write_file, *entries):
    path = write_file("p.tbx", f'<martif xml:lang="en">{"".join(entries)}</martif>')
    return [target for _, target in read_pairs(path) if target]


@pytest.mark.parametrize(
    "fields",
    [
        {"note": '<termNote type="administrativeStatus">forbidden</termNote>'},
        {"note": '<termNote type="administrativeStatus">supersededTerm-admn-sts</termNote>'},
        {"note": '<termNote type="normativeAuthorization">deprecatedTerm</termNote>'},
        {"note": '<termNote type="status">approved</termNote><termNote type="forbidden">true</termNote>'},
        {"note": '<descripGrp><descrip type="Status">Not recommended</descrip></descripGrp>'},
        {"note": "<termStatus>notRecommended</termStatus>"},
        {"note": '<m:usageStatus xmlns:m="urn:example">obsolete</m:usageStatus>'},
        {"entry_note": '<descrip type="conceptStatus">deprecated</descrip>'},
        {"attributes": 'weblate-flags="terminology, forbidden"'},
    ],
)
def test_rejected_term_is_skipped_in_each_dialect(fields, write_file):
    allowed = build_entry("Hund", '<termNote type="forbidden">false</termNote><note>forbidden</note>')
    assert read_targets(write_file, build_entry("Köter", **fields), allowed) == ["Hund"]


def test_preferred_term_of_a_later_entry_comes_first(write_file):
    preferred = build_entry("Hund", "<termStatus>preferred</termStatus>")
    assert read_targets(write_file, build_entry("Wauwau"), preferred) == ["Hund", "Wauwau"]
