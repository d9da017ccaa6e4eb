"""Properties of document translation on generated input, checked with independent parsers."""

import csv
import io
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from support.markup import (
    MARKDOWN_RENDERER,
    MARKUP_FRAGMENTS,
    list_elements,
    list_words,
    parse_html_body,
    render_markdown,
)
from support.stubs import (
    TAG_PATTERN,
    convert_to_uppercase,
    reverse_words,
    translate_to_text,
    translate_with_stub,
)

HEADER_BY_SUFFIX = {
    "md": "",
    "html": "",
    "srt": "1\n0:01,0 --> 0:02,0\n",
    "vtt": "WEBVTT\n\n0:01.0 --> 0:02.0\n",
    "po": "",
}
FRAGMENTS = [*MARKUP_FRAGMENTS, "\t", "\r", "\x01", "\xa0", "\n\n", "</b>", "<!--", "\n|-|\n", "    "]
TAG_FRAGMENTS = ["<g1>", "</g1>", "<g2>", "</g2>", "<x3/>", "<x9/>", "<script>"]

# In the Markdown templates, {} stands for the inline content, and each "w" for a model output.
SETEXT_HEADING = "{}\n==="
BLOCK_TEMPLATES = ["{}", "# {}", "> - {}", "| {} | 1 |\n|---|---|", SETEXT_HEADING, "1. {}\n2. 5"]
INLINE_TEMPLATES = ["w", "w *w* w", "w __w__ w", "w [w](u) w", "w `c` w", "w ~~w~~ **w** w"]
adversarial_text = (
    st.lists(st.sampled_from(MARKUP_FRAGMENTS), min_size=1, max_size=8).map("".join).filter(str.strip)
)
cell_text = st.text('ab,;"\n é', max_size=6)


@pytest.fixture(scope="module")  # Hypothesis does not support function-scoped fixtures
def scratch_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("scratch")


@given(st.sampled_from(list(HEADER_BY_SUFFIX)), st.lists(st.sampled_from(FRAGMENTS)))
def test_identity_translation_preserves_any_input(scratch_directory, suffix, fragments):
    path = scratch_directory / f"a.{suffix}"
    content = (HEADER_BY_SUFFIX[suffix] + "".join(fragments)).encode()
    path.write_bytes(content)
    try:
        assert translate_with_stub(path, str).content == content
        translate_with_stub(path, reverse_words)
    except BoustroError:
        if suffix != "po":  # only PO has a syntax that arbitrary text can violate
            raise


@given(
    block=st.sampled_from(BLOCK_TEMPLATES),
    inline=st.sampled_from(INLINE_TEMPLATES),
    outputs=st.lists(adversarial_text, min_size=5, max_size=5),
)
def test_any_model_output_renders_as_literal_text_in_markdown(scratch_directory, block, inline, outputs):
    def fill_template(template):
        remaining_outputs = iter(outputs)
        return re.sub(" ?w ?", lambda _: next(remaining_outputs), template)

    source = block.format(inline)
    path = scratch_directory / "a.md"
    path.write_bytes(source.encode())
    original = render_markdown(source)
    translated = render_markdown(translate_to_text(path, fill_template))
    assert list_elements(translated) == list_elements(original)
    assert "".join(list_words(translated)) == "".join(fill_template(original.text_content()).split())


def test_block_marker_in_a_setext_heading_renders_as_literal_text(write_file):
    path = write_file("a.md", SETEXT_HEADING.format("Title"))
    assert MARKDOWN_RENDERER.render(translate_to_text(path, lambda _: "- a")) == "<h1>- a</h1>\n"


@given(st.lists(st.sampled_from([*MARKUP_FRAGMENTS, *TAG_FRAGMENTS])))
def test_malformed_tags_in_the_output_lose_no_text_and_no_html_element(scratch_directory, fragments):
    source = "<p>A <a href=u>b <i>c</i></a> <img src=v></p>"
    output = "x" + "".join(fragments)
    path = scratch_directory / "a.html"
    path.write_bytes(source.encode())
    translated = parse_html_body(translate_to_text(path, lambda _: output))
    assert sorted(list_elements(translated), key=str) == sorted(
        list_elements(parse_html_body(source)), key=str
    )
    assert "".join(list_words(translated)) == "".join(TAG_PATTERN.sub("", output).split())


@given(
    st.lists(st.tuples(cell_text, cell_text), min_size=1, max_size=4),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_any_csv_reads_back_with_one_more_column(scratch_directory, cell_pairs, quoting):
    header = ["id", "text", "note"]
    rows = [["0", "plain", ""]] * 20 + [["1", f"a{text}b", f"n{note}"] for text, note in cell_pairs]
    path = scratch_directory / "a.csv"
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream, quoting=quoting).writerows([header, *rows])
    result = translate_to_text(path, column="text")
    expected = [[*header, "translation"], *([*row, convert_to_uppercase(row[1])] for row in rows)]
    assert list(csv.reader(io.StringIO(result, newline=""))) == expected
