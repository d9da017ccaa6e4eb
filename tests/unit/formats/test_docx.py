"""Translating Word documents, checked by reading them with python-docx."""

import io
import random
import re
import zipfile

import docx
import pytest
from docx.opc.constants import CONTENT_TYPE, RELATIONSHIP_TYPE
from docx.opc.packuri import PackURI
from docx.opc.part import Part, XmlPart
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.package import Package
from lxml import etree

from boustro import BoustroError
from boustro.documents.document import SegmentTranslation, extract_document
from boustro.formats.segment import format_marker
from support.office_files import read_package_parts
from support.stubs import collect_segments, convert_to_uppercase, reverse_words, translate_with_stub

WORD_NAMESPACE = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'


def write_docx(path, paragraph_xml):
    """Write a package with only the main part, because the template of python-docx is slow to load."""
    body = f"<w:body><w:p>{paragraph_xml}</w:p><w:sectPr/></w:body>"
    content = f"<w:document {WORD_NAMESPACE}>{body}</w:document>".encode()
    package = Package()
    part = XmlPart(PackURI("/word/document.xml"), CONTENT_TYPE.WML_DOCUMENT_MAIN, parse_xml(content), package)
    package.relate_to(part, RELATIONSHIP_TYPE.OFFICE_DOCUMENT)
    package.save(path)
    return path


def format_run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def format_field(instruction, result):
    begin, separate, end = (
        f'<w:r><w:fldChar w:fldCharType="{char_type}"/></w:r>' for char_type in ("begin", "separate", "end")
    )
    return f"{begin}<w:r><w:instrText>{instruction}</w:instrText></w:r>{separate}{format_run(result)}{end}"


def translate_docx(path, transform=convert_to_uppercase, **options):
    return docx.Document(io.BytesIO(translate_with_stub(path, transform, **options).content))


def test_split_runs_are_merged_and_formatting_follows_its_words(tmp_path):
    path = write_docx(
        tmp_path / "a.docx",
        format_run("Press th")
        + '<w:proofErr w:type="spellStart"/>'
        + '<w:bookmarkStart w:id="0" w:name="_GoBack"/><w:bookmarkEnd w:id="0"/>'
        + format_run("e ", '<w:lang w:val="en-GB"/>')
        + format_run("red", "<w:b/>")
        + format_run(" key on ")
        + f'<w:hyperlink w:anchor="top">{format_run("top", "<w:i/>")}</w:hyperlink>',
    )
    assert collect_segments(path) == ["Press the <g1>red</g1> key on <g2>top</g2>"]
    [paragraph] = translate_docx(path, reverse_words).paragraphs
    assert paragraph.text == "top on key red the Press"
    assert [run.text for run in paragraph.runs if run.bold] == ["red"]
    [link] = paragraph.hyperlinks
    assert (link.text, link.fragment, link.runs[0].italic) == ("top", "top", True)
    assert read_package_parts(translate_with_stub(path, str).content) == read_package_parts(path.read_bytes())


def test_fields_bookmarks_code_and_deleted_text_are_preserved(tmp_path):
    path = write_docx(
        tmp_path / "a.docx",
        format_run("On ")
        + '<w:bookmarkStart w:id="1" w:name="b"/>'
        + format_field("DATE", "May")
        + format_run(" see ")
        + '<w:bookmarkEnd w:id="1"/>'
        + format_field("HYPERLINK u", "this")
        + "<w:del><w:r><w:delText>old</w:delText></w:r></w:del>"
        + format_run("make", '<w:rStyle w:val="VerbatimChar"/>'),
    )
    body = translate_docx(path, lambda segment: convert_to_uppercase(reverse_words(segment))).element.body
    text = " ".join(body.xpath(".//w:t/text() | .//w:instrText/text() | .//w:delText/text()"))
    assert " ".join(text.split()) == "make HYPERLINK u THIS SEE DATE May old ON"
    assert body.xpath(".//@w:fldCharType") == ["begin", "separate", "end"] * 2
    assert body.xpath(".//w:bookmarkStart/following::w:bookmarkEnd")


def test_headers_tables_comments_footnotes_and_text_boxes_are_translated(tmp_path):
    text_box = f"<w:r><w:pict><w:txbxContent><w:p>{format_run('boxed')}</w:p></w:txbxContent></w:pict></w:r>"
    path = write_docx(tmp_path / "a.docx", format_run("before") + text_box + format_run("after"))
    document = docx.Document(path)
    document.sections[0].header.paragraphs[0].text = "head"
    document.sections[0].footer.paragraphs[0].text = "foot"
    document.add_table(1, 1).cell(0, 0).text = "a\tcell\nbroken"
    document.add_comment(document.add_paragraph().add_run("noted"), "a remark")
    footnote = f"<w:footnote><w:p><w:r><w:footnoteRef/></w:r>{format_run(' a note')}</w:p></w:footnote>"
    footnotes_xml = f"<w:footnotes {WORD_NAMESPACE}>{footnote}</w:footnotes>"
    footnotes_part = Part(PackURI("/word/footnotes.xml"), "text/xml", footnotes_xml.encode())
    document.part.relate_to(footnotes_part, RELATIONSHIP_TYPE.FOOTNOTES)
    document.save(path)

    translated = translate_docx(path, lambda segment: convert_to_uppercase(segment) + " <&>\x01")

    assert translated.element.xpath("//w:p[w:r/w:pict]//w:t/text()") == ["BEFORE", "BOXED <&>", "AFTER <&>"]
    assert translated.sections[0].header.paragraphs[0].text == "HEAD <&>"
    assert translated.sections[0].footer.paragraphs[0].text == "FOOT <&>"
    assert translated.tables[0].cell(0, 0).text == "A\tCELL\nBROKEN <&>"
    assert [comment.text for comment in translated.comments] == ["A REMARK <&>"]
    footnotes = etree.fromstring(translated.part.part_related_by(RELATIONSHIP_TYPE.FOOTNOTES).blob)
    assert "".join(footnotes.itertext()) == " A NOTE <&>"


def test_file_that_is_not_a_zip_archive_is_rejected(write_file):
    with pytest.raises(BoustroError, match=r"not a valid \.docx"):
        translate_with_stub(write_file("a.docx", "text"))


def test_excessive_compression_ratio_is_rejected(tmp_path):
    path = tmp_path / "a.docx"
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("word/document.xml", bytes(20 << 20))
    with pytest.raises(BoustroError, match="decompresses to more than"):
        translate_with_stub(path)


def test_millions_of_empty_paragraphs_are_rejected_before_parsing(tmp_path):
    path = tmp_path / "a.docx"
    parts = read_package_parts(write_docx(path, "").read_bytes())
    parts["word/document.xml"] = b"<w:p/>" * 2_500_000  # parsing it would give another error
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    with pytest.raises(BoustroError, match="over 250,000 XML tags"):
        translate_with_stub(path)


def format_control(properties, text):
    return f"<w:sdt><w:sdtPr>{properties}</w:sdtPr><w:sdtContent>{format_run(text)}</w:sdtContent></w:sdt>"


def format_binding(xpath, store_id="{6C3C8BC8-F283-45AE-878A-BAB7291924A1}"):
    prefixes = nsdecls("cp", "dc").replace('"', "'")
    return f'<w:dataBinding w:prefixMappings="{prefixes}" w:xpath="{xpath}" w:storeItemID="{store_id}"/>'


def list_control_texts(document):
    return ["".join(content.itertext("{*}t")) for content in document.element.iter("{*}sdtContent")]


@pytest.mark.parametrize(
    ("template", "container"),
    [
        ("<w:fldSimple w:instr=' HYPERLINK \"u\" '>{}</w:fldSimple>", "fldSimple"),
        (
            f"<w:r><w:ruby><w:rt>{format_run('guide')}</w:rt><w:rubyBase>{{}}</w:rubyBase></w:ruby></w:r>",
            "r/w:ruby/w:rubyBase",
        ),
        ("<w:smartTag><w:smartTagPr/>{}</w:smartTag>", "smartTag"),
        ('<w:ins w:id="1">{}</w:ins>', "ins"),
    ],
    ids=["simple field", "ruby", "smart tag", "insertion"],
)
def test_text_of_a_container_is_translated_with_its_sentence(tmp_path, template, container):
    path = write_docx(tmp_path / "a.docx", format_run("a ") + template.format(format_run("red dog")))
    assert collect_segments(path) == ["a <g1>red dog</g1>"]
    body = translate_docx(path).element.body
    assert body.xpath(f"w:p/w:{container}/w:r/w:t/text()") == ["RED DOG"]
    assert body.xpath(".//w:rt//w:t/text()") == ["guide"] * ("ruby" in container)


def test_result_of_another_field_is_unchanged(tmp_path):
    fields = f"<w:fldSimple w:instr='TITLE'>{format_run('b')}</w:fldSimple>" + format_field(
        "REF HYPERLINK_1", "c"
    )
    path = write_docx(tmp_path / "a.docx", format_run("a") + fields)
    assert translate_docx(path).element.xpath("//w:t/text()") == ["A", "b", "c"]


@pytest.mark.parametrize("first_inserted_index", [0, 4], ids=["each run", "only the end"])
def test_field_in_tracked_insertions_keeps_its_order(tmp_path, first_inserted_index):
    runs = re.findall("<w:r>.*?</w:r>", format_field("PAGE", "7"))
    runs[first_inserted_index:] = [f"<w:ins>{run}</w:ins>" for run in runs[first_inserted_index:]]
    path = write_docx(tmp_path / "a.docx", format_run("a ") + "".join(runs) + format_run(" b"))
    body = translate_docx(path, reverse_words).element.body
    assert body.xpath("w:p//@w:fldCharType") == ["begin", "separate", "end"]
    assert body.xpath("w:p/w:ins/w:r/w:fldChar[@w:fldCharType='end']")
    assert body.xpath("string(w:p/w:r/w:t)").strip() == "b"


def test_controls_agree_with_the_property_that_they_are_bound_to(tmp_path):
    title, author = (format_binding(f"/cp:coreProperties[1]/dc:{name}[1]") for name in ("title", "creator"))
    controls = [format_control(title, "stale"), format_control(title, "a dog"), format_control(author, "Ann")]
    path = write_docx(tmp_path / "a.docx", format_run(" by ").join(controls))
    document = docx.Document(path)
    document.core_properties.title, document.core_properties.author = "a dog", "Ann"
    document.save(path)
    translated = translate_docx(path, lambda text: convert_to_uppercase(text.replace("dog", "pup", 1)))
    assert list_control_texts(translated) == ["A PUP", "A PUP", "Ann"]
    assert (translated.core_properties.title, translated.core_properties.author) == ("A PUP", "Ann")


def test_custom_xml_gets_the_translation_of_its_controls(tmp_path):
    texts_by_xpath = {"/a[1]/b[2]": "dog", "/a/@c": "cat", "//b[count(//b)]": "dog", "/a/missing": "cow"}
    controls = [format_control(format_binding(xpath, "{id}"), text) for xpath, text in texts_by_xpath.items()]
    path = write_docx(tmp_path / "a.docx", "".join(controls))
    document = docx.Document(path)
    store = Part(PackURI("/customXml/item9.xml"), "text/xml", b'<a c="cat"><b>other</b><b>dog</b></a>')
    properties = b'<d:datastoreItem xmlns:d="d" d:itemID="{ID}"/>'
    store.relate_to(
        Part(PackURI("/customXml/itemProps9.xml"), "text/xml", properties), RELATIONSHIP_TYPE.CUSTOM_XML_PROPS
    )
    document.part.relate_to(store, RELATIONSHIP_TYPE.CUSTOM_XML)
    document.save(path)
    content = translate_with_stub(path).content
    assert read_package_parts(content)["customXml/item9.xml"].endswith(
        b'<a c="CAT"><b>other</b><b>DOG</b></a>'
    )
    assert list_control_texts(docx.Document(io.BytesIO(content))) == ["DOG", "CAT", "dog", "COW"]


def test_list_control_shows_its_translated_item_and_a_date_is_unchanged(tmp_path):
    items = '<w:listItem w:displayText="red" w:value="r"/><w:listItem w:displayText="blue" w:value="b"/>'
    controls = format_control(f"<w:dropDownList>{items}</w:dropDownList>", "blue") + format_control(
        "<w:date/>", "May 1"
    )
    translated = translate_docx(write_docx(tmp_path / "a.docx", format_run("pick ") + controls))
    assert list_control_texts(translated) == ["BLUE", "May 1"]
    assert translated.element.xpath("//w:listItem/@*") == ["RED", "r", "BLUE", "b"]


def test_alternative_text_and_tooltips_are_translated(tmp_path):
    image = f'<w:r><w:drawing><wp:docPr {nsdecls("wp")} name="Picture 1" descr="a dog"/></w:drawing></w:r>'
    path = write_docx(tmp_path / "a.docx", f'<w:hyperlink w:tooltip="open it">{image}</w:hyperlink>')
    assert translate_docx(path).element.xpath("//w:p//@*") == ["OPEN IT", "Picture 1", "A DOG"]


@pytest.mark.parametrize(
    ("target_lang", "expected"),
    [
        ("de", {"val": "de-DE"}),
        ("pt-PT", {"val": "pt-PT"}),
        ("zh-Hant", {"eastAsia": "zh-TW"}),
        ("he", {"bidi": "he-IL"}),
    ],
)
def test_proofing_language_is_the_target_language(tmp_path, target_lang, expected):
    path = write_docx(tmp_path / "a.docx", format_run("a", "<w:b/><w:specVanish/>"))
    [[_, lang, _]] = translate_docx(path, target_lang=target_lang).element.xpath("//w:r/w:rPr")
    assert {etree.QName(name).localname: value for name, value in lang.items()} == expected


def test_no_reordering_moves_an_object_into_or_out_of_a_container(tmp_path):
    inner = '<w:r><w:sym w:char="1"/></w:r>'
    outer = "<w:fldSimple w:instr='PAGE'/>"
    paragraph = (
        format_run("a ")
        + outer
        + f"<w:ins>{format_run('b ')}{inner}</w:ins>"
        + format_control("<w:text/>", "c")
    )
    path = write_docx(tmp_path / "a.docx", paragraph)
    rng = random.Random(0)
    for _ in range(20):
        document = extract_document(path)
        [segment] = document.segments
        movable = [
            format_marker(index) for index, code in enumerate(segment.codes) if code.kind == "standalone"
        ]
        characters = [character for character in segment.text if character not in movable]
        for marker in movable:
            characters.insert(rng.randint(0, len(characters)), marker)
        result = document.merge_translations([SegmentTranslation("".join(characters) + "!")])
        body = docx.Document(io.BytesIO(result.content)).element.body
        assert body.xpath("w:p[w:fldSimple][w:ins/w:r/w:sym]//w:t[contains(., '!')]")
