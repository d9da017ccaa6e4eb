"""Translation memory matches in documents: their marks in PO and XLIFF, and the counts per band."""

import re
import shutil
import subprocess

import polib
import pytest
from lxml import etree

from boustro import load, translate_file
from boustro.documents.document import SegmentTranslation, extract_document
from boustro.documents.files import convert_candidate
from boustro.documents.match_counts import count_match_bands
from boustro.formats.errors import NoTranslationsError
from boustro.formats.segment import Segment
from boustro.memory.match import MemoryMatch
from boustro.translation.results import Candidate
from support.examples import RULES_MODEL
from support.pair_files import build_po, build_xliff_1, build_xliff_2, read_data


def create_translation(text, match=None, from_memory=False):
    return convert_candidate(Candidate(text, 0, "forward", 0, memory_match=match, from_memory=from_memory))


TRANSLATIONS = {
    "Open": create_translation("Öffnen", MemoryMatch("Open", "Öffnen", 100), True),
    "Page 2": create_translation("Seite 2", MemoryMatch("Page 1", "Seite 1", 99), True),
    "A red car": create_translation("Ein rotes Auto", MemoryMatch('A "red"\n<bus>', "Ein\nBus\1&", 66.7)),
    "Hello": create_translation("Hallo"),
}
TRADOS_NAMESPACE = "http://sdl.com/FileTypes/SdlXliff/1.0"


def fill_document(path, translations=TRANSLATIONS):
    """Translate `path` in place."""
    document = extract_document(path)
    result = document.merge_translations([translations[segment.text] for segment in document.segments])
    path.write_bytes(result.content)
    return path


def build_sentence_unit(sources, extension=""):
    markers = " ".join(f'<mrk mtype="seg" mid="{n}">{text}</mrk>' for n, text in enumerate(sources, 1))
    source = f"<source>{' '.join(sources)}</source><seg-source>{markers}</seg-source>"
    return build_xliff_1(f'<trans-unit id="1">{source}{extension}</trans-unit>')


def replace_in_file(path, pattern, replacement):
    path.write_text(re.sub(pattern, replacement, path.read_text(encoding="utf-8")), encoding="utf-8")


@pytest.fixture(scope="module")
def translator():
    model = load(RULES_MODEL)
    model.resolve_languages = lambda prefix=None: (None, None)
    return model


def test_po_entries_show_their_origin(write_file):
    entries = "".join(f'#: a.c:1\nmsgid "{source}"\nmsgstr ""\n\n' for source in TRANSLATIONS)
    path = fill_document(write_file("a.po", build_po(entries)))
    assert [(entry.fuzzy, entry.previous_msgid, entry.tcomment) for entry in polib.pofile(str(path))] == [
        (False, None, "boustro: exact match"),
        (True, "Page 1", "boustro: fuzzy match (99%), adapted from: Seite 1"),
        (True, 'A "red"\n<bus>', "boustro: machine translation; a fuzzy match (66%) has: Ein Bus &"),
        (True, None, ""),
    ]
    assert read_data(path).pairs == [("Open", "Öffnen")]
    if shutil.which("msgfmt"):
        command = ["msgfmt", "--check", "--statistics", "-o", path.with_suffix(".mo"), path]
        result = subprocess.run(command, capture_output=True, text=True, check=True)
        assert re.findall(r"\d+", result.stderr.splitlines()[-1]) == ["1", "3"]


@pytest.mark.parametrize(
    ("source", "expected"),
    [("Open", "# boustro: exact match\n#, c-format\n"), ("Hello", "#, fuzzy, c-format\n")],
)
def test_po_marks_of_an_earlier_run_are_replaced(write_file, source, expected):
    comments = '# kept\n# boustro: fuzzy match\n#, fuzzy, c-format\n#| msgid "Old"\n'
    path = fill_document(write_file("a.po", build_po(f'{comments}msgid "{source}"\nmsgstr ""\n')))
    assert f'\n\n# kept\n{expected}msgid "{source}"' in path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("language", "entry", "is_fuzzy"),
    [
        ("de", 'msgctxt "state"\nmsgid "Open"\nmsgstr ""', True),
        ("de", 'msgid "Open"\nmsgid_plural "Open"\nmsgstr[0] ""', False),
        ("pl", 'msgid "Open"\nmsgid_plural "Open"\nmsgstr[0] ""', True),
    ],
)
def test_po_match_of_the_text_alone_is_fuzzy_where_context_matters(write_file, language, entry, is_fuzzy):
    path = fill_document(write_file("a.po", build_po(entry, rf"Language: {language}\n")))
    assert polib.pofile(str(path))[0].fuzzy == is_fuzzy


def test_xliff_1_targets_show_their_origin(write_file):
    units = "".join(f"<trans-unit><source>{source}</source></trans-unit>" for source in TRANSLATIONS)
    path = fill_document(write_file("a.xlf", build_xliff_1(units)))
    root = etree.parse(path)
    assert [tuple(target.attrib.values()) for target in root.iterfind(".//{*}trans-unit/{*}target")] == [
        ("translated", "exact-match"),
        ("needs-review-translation", "fuzzy-match"),
        *[("needs-review-translation", "mt-suggestion")] * 2,
    ]
    assert [(match.get("match-quality"), *match.itertext()) for match in root.iter("{*}alt-trans")] == [
        ("100", "Open", "Öffnen"),
        ("99", "Page 1", "Seite 1"),
        ("66", 'A "red"\n<bus>', "Ein\nBus &"),
    ]
    assert read_data(path).pairs == [("Open", "Öffnen")]
    replace_in_file(path, "needs-review-translation", "translated")
    assert len(read_data(path).pairs) == 4


def test_xliff_1_target_has_the_state_of_its_least_reliable_sentence(write_file):
    path = fill_document(write_file("a.xlf", build_sentence_unit(["Hello", "Open", "Page 2"])))
    replace_in_file(path, "Öffnen|Seite 2", "")
    root = etree.parse(fill_document(path))
    assert root.find(".//{*}target").attrib.values() == ["needs-review-translation", "mt-suggestion"]
    assert [match.get("mid") for match in root.iter("{*}alt-trans")] == ["2", "3"]
    with pytest.raises(NoTranslationsError, match=r"3 translation\(s\) marked as unfinished"):
        read_data(path)


def test_trados_segments_show_their_origin(write_file):
    statuses = "".join(f'<seg id="{number}" percent="70"/>' for number in range(1, 5))
    content = build_sentence_unit(TRANSLATIONS, f'<seg-defs xmlns="{TRADOS_NAMESPACE}">{statuses}</seg-defs>')
    path = fill_document(write_file("a.sdlxliff", content))
    elements = etree.parse(path).iterfind(".//{*}seg-defs//*")
    assert [tuple(map(element.get, ("conf", "origin", "percent"))) for element in elements] == [
        ("Translated", "tm", "100"),
        ("Draft", "tm", "99"),
        ("Draft", "mt", None),
        (None, "tm", "66"),
        ("Draft", "mt", None),
    ]
    replace_in_file(path, ' state="[^"]*"', "")
    assert read_data(path).pairs == [("Open", "Öffnen")]
    replace_in_file(path, "Draft", "Translated")
    assert len(read_data(path).pairs) == 4


def test_xliff_2_segments_show_their_origin(write_file):
    segments = "".join(f"<segment><source>{source}</source></segment>" for source in TRANSLATIONS)
    unit = f'<unit><ignorable id="s1"><source> </source></ignorable>{segments}</unit>'
    path = fill_document(write_file("a.xlf", build_xliff_2(unit)))
    replace_in_file(path, ">Seite 2<", "><")
    root = etree.parse(fill_document(path))
    assert root.xpath("//@subState") == [
        f"boustro:{name}" for name in ("exact-match", "fuzzy-match", "needs-review", "needs-review")
    ]
    [matches] = root.iter("{urn:oasis:names:tc:xliff:matches:2.0}matches")
    sources = {f"#{segment.get('id')}": segment[0].text for segment in root.iter("{*}segment")}
    assert "#s1" not in sources and matches.getprevious() is None
    assert sorted(
        (sources[match.get("ref")], match.get("similarity"), match[1].text) for match in matches
    ) == [
        ("A red car", "66", "Ein\nBus &"),
        ("Open", "100", "Öffnen"),
        ("Page 2", "99", "Seite 1"),
    ]
    assert read_data(path).pairs == [("Open", "Öffnen")]
    replace_in_file(path, '"translated"', '"reviewed"')
    assert len(read_data(path).pairs) == 4


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [("a.po", 'msgid "Open"\nmsgstr ""', r'msgstr "a\nb"'), ("a.md", "# Open", "# a b")],
)
def test_exact_match_keeps_its_line_breaks_only_in_a_bilingual_format(write_file, name, content, expected):
    translations = {"Open": create_translation("a\nb", MemoryMatch("Open", "a\nb", 100), True)}
    assert expected in fill_document(write_file(name, content), translations).read_text()


@pytest.mark.parametrize(
    ("rule", "forms"),
    [
        ("nplurals=1; plural=0", ["%(n)d 只狗"]),
        ("nplurals=2; plural=n != 1", ["ein Hund", "%(n)d Hunde"]),
        (
            "nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2",
            ["%(n)d собака", "%(n)d собаки", "%(n)d собак"],
        ),
        ("nplurals=4; plural=n<3 ? n : 3", ["لا كلاب", "كلب", "كلبان", "%(n)d كلاب"]),
    ],
    ids=["one_form", "two_forms", "three_forms", "four_forms"],
)
def test_emptied_po_file_comes_back_exactly(translator, tmp_path, rule, forms):
    entries = [
        {"msgid": "One dog", "msgid_plural": "%(n)d dogs", "msgstr_plural": dict(enumerate(forms))},
        {"msgid": "%(n)d cat", "msgid_plural": "%(n)d cats", "msgstr_plural": dict(enumerate(forms))},
        {"msgid": "May", "msgstr": "Май"},
        {"msgid": "May", "msgctxt": "genitive", "msgstr": "мая"},
        {"msgid": "May ", "msgstr": "五月"},
        {"msgid": "\n  Two\n  lines. Two sentences.\n", "msgstr": "\nEine Zeile\tund\nmehr\nund\nmehr\n"},
        {"msgid": ", ", "msgstr": "，"},
    ]
    po_file = polib.POFile()
    po_file.metadata["Plural-Forms"] = rule
    po_file.extend(polib.POEntry(**entry, flags=["python-format"]) for entry in entries)
    po_file.save(tmp_path / "memory.po")
    expected = [(entry.msgstr, entry.msgstr_plural, False) for entry in po_file]
    for entry in po_file:
        entry.msgstr, entry.msgstr_plural = "", dict.fromkeys(entry.msgstr_plural, "")
    po_file.save(tmp_path / "empty.po")
    translate_file(translator, tmp_path / "empty.po", tmp_path / "a.po", memory=tmp_path / "memory.po")
    output = polib.pofile(str(tmp_path / "a.po"))
    assert [(entry.msgstr, entry.msgstr_plural, entry.fuzzy) for entry in output] == expected


@pytest.mark.parametrize(
    ("build_file", "template", "pairs"),
    [
        (
            build_xliff_1,
            '<trans-unit resname="{}"><source>{}</source><target>{}</target></trans-unit>',
            [
                ('A <g id="1">b</g> c <x id="2"/>', '<x id="2"/>Z Y<g id="1"> X</g>'),
                ('<g id="1">D <g id="2"><g id="3">e</g></g></g>',
                 '<g id="1"><g id="2"><g id="3">V</g></g> W</g>'),
                ('<bpt id="1">[</bpt>F<ept id="1">]</ept> g', 'U <bpt id="1">[</bpt>T<ept id="1">]</ept>'),
                ('H <g id="1">i</g>', "Without markup"),
                ("Open", "Offen"),
                ("Open", "Öffnen"),
            ],
        ),
        (
            build_xliff_2,
            '<unit id="{}"><segment><source>{}</source><target>{}</target></segment></unit>',
            [
                ('<ph id="1" equiv="%s"/> of <ph id="2" equiv="%s"/>',
                 '<ph id="2" equiv="%s"/>の<ph id="1" equiv="%s"/>'),
                ('A <sc id="1"/>b<ec startRef="1"/>. C.', '<sc id="1"/>Z<ec startRef="1"/> und Y.'),
                ("Name: ", "名前："),
            ],
        ),
    ],
    ids=["version_1", "version_2"],
)  # fmt: skip
def test_emptied_xliff_file_comes_back_exactly(translator, write_file, build_file, template, pairs):
    memory = write_file(
        "m.xlf", build_file("".join(template.format(n, *pair) for n, pair in enumerate(pairs)))
    )
    path = write_file("a.xlf", re.sub("<target>.*?</target>", "", memory.read_text(encoding="utf-8")))
    translate_file(translator, path, path, overwrite_input=True, memory=memory)
    output = re.sub("<(alt-trans|mtc:matches) .*?</\\1>", "", path.read_text(encoding="utf-8"))
    assert re.findall("<target[^>]*>(.*?)</target>", output) == [target for _, target in pairs]
    assert output.count("exact-match") == len(pairs) and "needs-review" not in output


def test_each_segment_counts_in_one_band():
    similarities = [100, 95, 94.9, 85, 84.9, 75, 74.9, 50]  # of a model's outputs
    texts = ["Open, well-known - file", "今天天气很好。", "12", *["a b"] * len(similarities)]
    translations = [
        TRANSLATIONS["Open"],
        *[SegmentTranslation("")] * 2,
        *(create_translation("", MemoryMatch("", "", value)) for value in similarities),
    ]
    assert count_match_bands(map(Segment, texts), translations) == {
        "exact": (1, 3),
        **dict.fromkeys(["95-99", "85-94", "75-84", "50-74"], (2, 4)),
        "no match": (1, 3),
    }


def test_explanation_shows_the_match(run_cli, write_file):
    flags = "--explain", "--memory", write_file("m.tsv", "The red dog\tEl perro colorado\n")
    output = run_cli("translate", RULES_MODEL, *flags, stdin="The red house").stdout
    assert output.endswith("\n    66% match: El perro colorado  <- The red dog\n")


def test_counts_are_reported_only_with_a_memory(run_cli, write_file, tmp_path):
    path = write_file("a.md", "# The red house\n\nThe boy\n")
    memory = write_file("m.tsv", "The red house\tLa casa colorada\n")
    assert run_cli("translate", RULES_MODEL, path).stderr == ""
    table = run_cli("translate", RULES_MODEL, path, "--memory", memory).stderr
    assert re.search(r"exact +1 +3\n.*no match +1 +2\ntotal +2 +5\n$", table, re.DOTALL)
    assert translate_file(RULES_MODEL, path, tmp_path / "b.md", memory=memory) is None
    counts = translate_file(RULES_MODEL, path, tmp_path / "b.md", memory=memory, return_match_counts=True)
    assert (counts["exact"].segments, counts["no match"].words) == (1, 2)


@pytest.mark.parametrize(
    ("stored", "entry", "expected"),
    [
        ('#, c-format\nmsgid "Got %s"\nmsgstr "Habe %d"', '#, c-format\nmsgid "Got %s"', "Habe %d"),
        ('msgid "Go in. Sit down."\nmsgstr "Setz dich. Komm rein."', 'msgid "Go in."', "Setz dich."),
        (
            'msgctxt "a"\nmsgid "Open"\nmsgstr "Öffnen"\n\nmsgctxt "b"\nmsgid "Open"\nmsgstr "Offen"',
            'msgid "Open"',
            "Offen",
        ),
    ],
    ids=["invalid_directive", "sentence_of_a_paragraph", "other_contexts"],
)
@pytest.mark.filterwarnings("ignore:.*other format directives")
def test_unreliable_match_of_an_equal_source_is_fuzzy(
    translator, write_file, tmp_path, stored, entry, expected
):
    path = write_file("a.po", build_po(f'{entry}\nmsgstr ""\n'))
    translate_file(translator, path, tmp_path / "b.po", memory=write_file("memory.po", build_po(stored)))
    assert [(item.msgstr, item.fuzzy) for item in polib.pofile(str(tmp_path / "b.po"))] == [(expected, True)]
