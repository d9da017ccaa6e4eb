"""Translating XLIFF 1.2 and 2.0, checked by parsing the result with lxml."""

import pytest
from lxml import etree

from boustro import BoustroError
from boustro.documents.document import SegmentTranslation, extract_document
from support import protection
from support.pair_files import build_xliff_1, build_xliff_2
from support.stubs import collect_segments, convert_to_uppercase, reverse_words, translate_with_stub

XLIFF_1 = """<?xml version="1.0"?><!-- c -->
<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2"><file source-language="en"><body>
<trans-unit id="1"><source>a <g id="1">b &amp;</g> <ph id="2">code</ph></source><note>n</note></trans-unit>
<trans-unit id="2"><source>a <bpt id="1">[b]</bpt>b<ept id="1">[/b]</ept></source><target/></trans-unit>
<trans-unit id="3"><source>kept</source><target state="final">old</target></trans-unit>
<group translate="no"><trans-unit id="4"><source>no</source></trans-unit></group>
<trans-unit id="5"><source>a b c d</source>
<seg-source><mrk mtype="seg" mid="1">a b</mrk> <mrk mtype="seg" mid="2">c d</mrk></seg-source></trans-unit>
<trans-unit id="6"><source>a copy</source><target state="new">a copy</target></trans-unit>
</body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" xmlns="urn:oasis:names:tc:xliff:document:2.0" srcLang="en"><file id="f">
<unit id="1"><segment><source>a <pc id="1">b</pc>
    <mrk id="2" translate="no">c</mrk></source></segment><ignorable><source>x</source></ignorable></unit>
</file></xliff>"""


def list_target_contents(content):
    """Return the inner XML of each target element."""
    return [
        etree.tostring(target, with_tail=False).decode().partition(">")[2].removesuffix("</target>")
        for target in etree.fromstring(content).iter("{*}target")
    ]


def test_xliff_1_targets_keep_their_inline_codes_and_need_review(write_file):
    path = write_file("a.xlf", XLIFF_1.encode("utf-16"))
    content = translate_with_stub(path, lambda segment: convert_to_uppercase(reverse_words(segment))).content
    assert list_target_contents(content) == [
        '<ph id="2">code</ph> <g id="1">B &amp;</g> A',
        '<bpt id="1">[b]</bpt>B<ept id="1">[/b]</ept> A',
        "old",
        '<mrk mtype="seg" mid="1">B A</mrk> <mrk mtype="seg" mid="2">D C</mrk>',
        "COPY A",
    ]
    root = etree.fromstring(content)
    needs_review = "needs-review-translation"
    assert root.xpath("//@state") == [needs_review, needs_review, "final", needs_review, needs_review]
    first_unit = root.find(".//{*}trans-unit")
    assert [etree.QName(child).localname for child in first_unit] == ["source", "target", "note"]


def test_xliff_2_gets_a_state_and_a_target_language(write_file):
    path = write_file("a.xliff", XLIFF_2)
    content = translate_with_stub(path, target_lang="de").content
    assert list_target_contents(content) == ['A <pc id="1">B</pc> <mrk id="2" translate="no">c</mrk>']
    attributes = etree.fromstring(content).xpath("//@trgLang | //@state | //@subState")
    assert attributes == ["de", "translated", "boustro:needs-review"]
    assert "`target_lang`" in translate_with_stub(path).notes[0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("<xliff>\n<file>", "a.xlf:2: not valid XML"),
        ('<!DOCTYPE x [<!ENTITY e "text">]><xliff>&e;</xliff>', "entities are not expanded"),
        ("<xliff>" + "<g>" * 300 + "</g>" * 300 + "</xliff>", "depth"),
    ],
    ids=["truncated", "entity", "deep nesting"],
)
def test_invalid_xml_is_rejected(write_file, content, message):
    with pytest.raises(BoustroError, match=message):
        translate_with_stub(write_file("a.xlf", content))


def format_markers(*texts):
    """Return a sentence marker for each text that is not `None`."""
    markers = [
        f'<mrk mtype="seg" mid="{mid}">{text}</mrk>' for mid, text in enumerate(texts, 1) if text is not None
    ]
    return " ".join(markers).replace("></mrk>", "/>")


def format_trados_unit(target, statuses=""):
    markers = format_markers("a", "b", "c")
    return (
        f'<trans-unit xmlns:sdl="sdl"><source>a b c</source><seg-source>{markers}</seg-source>'
        f"{target}<sdl:seg-defs>{statuses}</sdl:seg-defs></trans-unit>"
    )


def format_v2_unit(*sources):
    return "<unit>" + "".join(f"<segment><source>{text}</source></segment>" for text in sources) + "</unit>"


def translate_targets(write_file, content, transform=convert_to_uppercase):
    return list_target_contents(translate_with_stub(write_file("a.xlf", content), transform).content)


@pytest.mark.parametrize(
    ("existing", "statuses", "expected"),
    [
        (["old", "", ""], "", ["old", "B", "C"]),
        ([None, "old", None], "", ["A", "old", "C"]),
        (["", "", ""], '<sdl:seg id="2" locked="true"/><sdl:seg id="3" locked="false"/>', ["A", "", "C"]),
        ([], '<sdl:seg id="1" conf="ApprovedSignOff"/>', ["", "B", "C"]),
    ],
    ids=["empty markers", "missing markers", "locked", "approved and no markers"],
)
def test_only_the_untranslated_sentences_of_a_unit_are_filled(write_file, existing, statuses, expected):
    unit = format_trados_unit(f"<target>{format_markers(*existing)}</target>", statuses)
    assert translate_targets(write_file, build_xliff_1(unit)) == [format_markers(*expected)]


def test_trados_status_changes_only_for_a_filled_sentence(write_file):
    statuses = '<sdl:seg id="1" conf="Translated"/><sdl:seg id="2"/><sdl:seg id="3" locked="true"/>'
    unit = format_trados_unit(f"<target>{format_markers('old', '', '')}</target>", statuses)
    root = etree.fromstring(translate_with_stub(write_file("a.sdlxliff", build_xliff_1(unit))).content)
    assert [status.get("conf") for status in root.iter("{sdl}seg")] == ["Translated", "Draft", None]


@pytest.mark.parametrize(
    "content",
    [
        build_xliff_1('<trans-unit xmlns:mq="MQXliff" mq:locked="locked"><source>a</source></trans-unit>'),
        build_xliff_1('<trans-unit xmlns:m="m" m:locked="true"><source>a</source><target/></trans-unit>'),
        build_xliff_1('<trans-unit approved="yes"><source>a</source><target/></trans-unit>'),
        build_xliff_1('<trans-unit><source>a</source><target state="final"/></trans-unit>'),
        build_xliff_1(format_trados_unit("<target>translated as a whole</target>")),
        build_xliff_2('<unit><segment state="final"><source>a</source><target/></segment></unit>'),
    ],
)
def test_locked_or_finished_unit_is_unchanged(write_file, content):
    output = translate_with_stub(write_file("a.xlf", content)).content
    assert etree.canonicalize(etree.fromstring(output)) == etree.canonicalize(content)


def test_protected_range_is_unchanged_even_across_segments(write_file):
    local_range = '<sm id="1" translate="no"/>b <pc id="2">c</pc><em startRef="1"/>'
    start, end = '<sm id="3" translate="no"/>e', 'g<em startRef="3"/>'
    content = build_xliff_2(format_v2_unit(f"a {local_range}", f"d {start}", "f", f"{end} h"))
    targets = translate_targets(write_file, content, lambda text: convert_to_uppercase(reverse_words(text)))
    assert targets == [f"{local_range} A", f"D {start}", "f", f"{end} H"]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [
        ('<x id="START_LINK" ctype="x-a"/>', '<x id="CLOSE_LINK" ctype="x-a"/>'),
        ('<x id="START_TAG_SPAN_1"/>', '<x id="CLOSE_TAG_SPAN"/>'),
        ('<x id="1" equiv-text="&lt;b&gt;"/>', '<x id="2" equiv-text="&lt;/b&gt;"/>'),
        ('<ph id="1" ctype="link">&lt;a href=u&gt;</ph>', '<ph id="2">&lt;/a&gt;</ph>'),
        ('<bx id="1" rid="r" ctype="bold"/>', '<ex id="2" rid="r"/>'),
    ],
)
def test_placeholders_that_are_tags_form_a_pair(write_file, opening, closing):
    content = build_xliff_1(f"<trans-unit><source>a {opening}b c{closing}</source></trans-unit>")
    assert translate_targets(write_file, content, reverse_words) == [f"{opening}b c{closing} a"]


def test_tags_of_phrase_are_codes(write_file):
    source = "<source>a {b>c&lt;b} {1}</source>"
    unit = f'<trans-unit xmlns:m="http://www.memsource.com/mxlf/2.0">{source}</trans-unit>'
    assert collect_segments(write_file("a.mxliff", build_xliff_1(unit))) == ["a <g1>c</g1> <x2/>"]
    assert translate_targets(write_file, build_xliff_1(unit)) == ["A {b&gt;C&lt;b} {1}"]


def test_variables_are_placeholders(write_file):
    codes = '<x id="INTERPOLATION_1"/> <ph>%s</ph> <mrk mtype="protected">b</mrk> <x ctype="lb"/> <x id="7"/>'
    path = write_file("a.xlf", build_xliff_1(f"<trans-unit><source>a {codes}</source></trans-unit>"))
    [segment] = extract_document(path).segments
    assert [code.kind for code in segment.codes] == [*["placeholder"] * 3, "ordered", "standalone"]
    assert [code.is_positional for code in segment.codes[:2]] == [False, True]


def test_codes_that_cannot_be_reordered_keep_their_order(write_file):
    first, second = '<ph id="1" canReorder="firstNo"/>', '<ph id="2" canReorder="no"/>'
    content = build_xliff_2(format_v2_unit(f"a {first} b {second} c"))
    assert translate_targets(write_file, content, reverse_words) == [f"c {first} b {second} a"]


def translate_to_polish(path):
    """Run the whole pipeline with a model that replaces one word, and return the only target."""
    document = extract_document(path)
    [segment] = document.segments
    candidate = protection.translate_with_stub(
        segment, lambda text: text.replace("dog", "cat"), target_lang="pl"
    )
    [target] = list_target_contents(document.merge_translations([SegmentTranslation(candidate.text)]).content)
    return target


def test_angular_plural_gains_branches_with_their_placeholders(write_file):
    branch = '{<x id="INTERPOLATION"/> <x id="START_BOLD_TEXT"/>dogs<x id="CLOSE_BOLD_TEXT"/> run}'
    unit = f"<trans-unit><source>{{VAR_PLURAL, plural, =1 {{a dog}} other {branch}}}</source></trans-unit>"
    content = build_xliff_1(unit).replace("<file", '<file original="ng2.template"')
    target = translate_to_polish(write_file("a.xlf", content))
    assert target.startswith("{VAR_PLURAL, plural, =1 {a cat}")
    for category in ("few", "many", "other"):
        assert f"{category} {branch.replace('dog', 'cat')}" in target


def test_repeated_codes_get_unique_ids_in_version_2(write_file):
    unit = format_v2_unit('{VAR_PLURAL, plural, one {a dog} other {<ph id="0" equiv="INTERPOLATION"/> dogs}}')
    content = build_xliff_2(unit).replace("<file", '<file original="ng.template"')
    codes = etree.fromstring(f"<a>{translate_to_polish(write_file('a.xlf', content))}</a>")
    assert [(code.get("id"), code.get("copyOf")) for code in codes] == [
        ("0", None),
        ("0-2", "0"),
        ("0-3", "0"),
    ]


def merge_and_parse(path, *translations):
    path.write_bytes(extract_document(path).merge_translations(translations).content)
    return etree.parse(path).getroot()


def list_child_names(element):
    return [etree.QName(child).localname for child in element]


def test_rejected_unit_gets_a_note_and_no_target_until_a_rerun_succeeds(write_file):
    unit = "<trans-unit><source>a</source><note>mine</note><extension xmlns='tool'/></trans-unit>"
    path = write_file("a.xlf", build_xliff_1(unit))
    for _ in range(2):
        [unit] = merge_and_parse(path, SegmentTranslation("")).iter("{*}trans-unit")
        assert list_child_names(unit) == ["source", "note", "note", "extension"]
        assert (unit[2].get("from"), unit[2].text) == (
            "boustro",
            "the translation was empty, so it was not used",
        )
    [unit] = merge_and_parse(path, SegmentTranslation("b")).iter("{*}trans-unit")
    assert list_child_names(unit) == ["source", "target", "note", "extension"]


def test_version_2_notes_precede_the_segments_and_are_replaced_per_segment(write_file):
    path = write_file("a.xlf", build_xliff_2(format_v2_unit("a", "b") + format_v2_unit("c")))
    root = merge_and_parse(
        path, SegmentTranslation("x", ["odd"]), SegmentTranslation(""), SegmentTranslation("")
    )
    assert list_child_names(root.find(".//{*}unit")) == ["notes", "segment", "segment"]
    assert [segment.get("state") for segment in root.iter("{*}segment")] == ["translated", None, None]
    root = merge_and_parse(path, SegmentTranslation("y", ["long"]), SegmentTranslation("z"))
    [notes] = root.iter("{*}notes")
    assert [note.text for note in notes] == ["Segment 1: odd", "Segment 2: long"]
