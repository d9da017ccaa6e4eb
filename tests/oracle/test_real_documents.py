"""Translating published subtitles and catalogs, checked by reading them with independent parsers."""

import polib
import pysubs2
from lxml import etree

from support.stubs import translate_to_text, translate_with_stub


def list_sample_files(shared_data, suffix):
    paths = sorted((shared_data / "formats").glob(f"*/*.{suffix}"))
    assert paths
    return paths


def list_uppercase_cues(srt):
    return [
        (cue.start, cue.end, cue.plaintext.upper().split()) for cue in pysubs2.SSAFile.from_string(srt, "srt")
    ]


def test_subtitles_keep_their_timing_and_words(shared_data):
    for path in list_sample_files(shared_data, "srt"):
        content = translate_with_stub(path, str).content
        assert content == path.read_bytes()
        assert list_uppercase_cues(translate_to_text(path)) == list_uppercase_cues(content.decode())


def test_po_files_keep_their_existing_translations(shared_data):
    for path in list_sample_files(shared_data, "po"):
        translated_catalog = polib.pofile(translate_to_text(path, str))
        for original, translated in zip(polib.pofile(str(path)), translated_catalog, strict=True):
            if original.translated() or original.fuzzy or original.obsolete:
                assert translated == original
            else:
                assert translated.fuzzy


def test_xliff_files_change_only_by_the_added_targets(shared_data):
    for path in list_sample_files(shared_data, "xlf"):
        root = etree.fromstring(translate_with_stub(path, str).content)
        for segment in root.xpath("//*[@subState]"):
            source, target = segment
            assert source.text == target.text
            source.tail = target.tail
            segment.remove(target)
            del segment.attrib["state"], segment.attrib["subState"]
            root.attrib.pop("trgLang", None)
        assert etree.tostring(root.getroottree(), method="c14n") == etree.tostring(
            etree.parse(path), method="c14n"
        )
