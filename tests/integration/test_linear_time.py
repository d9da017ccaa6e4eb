"""Parsers on long repetitions of a short pattern, the input that exposes quadratic time or backtracking.

Linear work on these takes milliseconds and quadratic work many seconds, so the limit has a wide margin.
"""

import json
from collections import Counter
from contextlib import contextmanager
from time import process_time
from xml.sax.saxutils import escape

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boustro import BoustroError
from boustro.data.corpus import read_corpus
from boustro.protection.span_patterns import find_spans
from boustro.rule_based.grammar_parser import read_grammar
from boustro.tokenization.sentencepiece_bpe import train_tokenizer
from support.protection import translate_with_stub

INPUT_LENGTH = 40_000
MAX_CPU_SECONDS = 5
DICTIONARY_TAGS = {("noun", "")}
SYNTAX_FRAGMENTS = [
    *"aA1 \t\n\r,;|\"'`<>/{}[]()%$#@&:._-=\\▁字🐢",
    *["<b>", "</b>", "<!--", "<code>", "{{", "|||", "http://", '{"a":', "->", "noun"],
]
PATTERNS = st.lists(st.sampled_from(SYNTAX_FRAGMENTS), max_size=4).map("".join)
REPETITIONS = st.builds(
    lambda prefix, unit, suffix: prefix + unit * (INPUT_LENGTH // len(unit)) + suffix,
    PATTERNS,
    PATTERNS.filter(bool),
    PATTERNS,
)
FEW_EXAMPLES = settings(max_examples=settings().max_examples // 3)

# Each returns a valid file in which the pair ("first", "erste") is followed by (`source`, "zweite").
SERIALIZERS = {
    "tsv": lambda source: f"source\ttarget\nfirst\terste\n{source}\tzweite\n",
    "csv": lambda source: 'source,target\nfirst,erste\n"{}",zweite\n'.format(source.replace('"', '""')),
    "jsonl": lambda source: "\n".join(map(json.dumps, make_records(source))),
    "json": lambda source: json.dumps(make_records(source)),
    "txt": lambda source: f"first\terste\n{source}\tzweite\n",
    "po": lambda source: (
        f'msgid "first"\nmsgstr "erste"\n\nmsgid {json.dumps(source, ensure_ascii=False)}\nmsgstr "zweite"\n'
    ),
    "tmx": lambda source: (
        f'<tmx><header srclang="en"/><body>{format_tmx_unit("first", "erste")}'
        f"{format_tmx_unit(escape(source), 'zweite')}</body></tmx>"
    ),
}


def make_records(source):
    return [{"source": "first", "target": "erste"}, {"source": source, "target": "zweite"}]


def format_tmx_unit(source, target):
    return (
        f'<tu><tuv xml:lang="en"><seg>{source}</seg></tuv><tuv xml:lang="de"><seg>{target}</seg></tuv></tu>'
    )


@contextmanager
def assert_within_cpu_time():
    start_time = process_time()
    yield
    assert process_time() - start_time < MAX_CPU_SECONDS


@pytest.fixture(scope="module")
def write_input(tmp_path_factory):
    """Like `write_file`, with the module scope that Hypothesis needs."""
    directory = tmp_path_factory.mktemp("repetitions")

    def write_text(name, text):
        (directory / name).write_bytes(text.encode())
        return directory / name

    return write_text


@pytest.fixture(scope="module")
def tokenizer():
    return train_tokenizer(["a aA 11 <b>字字</b>"] * 3, 300)


@FEW_EXAMPLES
@given(REPETITIONS, st.sampled_from(list(SERIALIZERS)))
def test_arbitrary_corpus_file_is_read_or_rejected_by_name(write_input, text, suffix):
    path = write_input(f"arbitrary.{suffix}", text)
    with assert_within_cpu_time():
        try:
            pairs = read_corpus(path).pairs
        except BoustroError as error:
            assert path.name in str(error)
        else:
            assert all(side == side.strip() for pair in pairs for side in pair)


@pytest.mark.parametrize("suffix", SERIALIZERS)
@settings(max_examples=8)
@given(REPETITIONS)
def test_valid_corpus_file_with_a_repetitive_source_is_read(write_input, suffix, text):
    source = f"a{' '.join(text.split())}z"
    path = write_input(f"valid.{suffix}", SERIALIZERS[suffix](source))
    with assert_within_cpu_time():
        assert read_corpus(path).pairs == [("first", "erste"), (source, "zweite")]


@FEW_EXAMPLES
@given(st.sampled_from(["", "match ", "match noun -> ", "stem noun: ", "affix "]), REPETITIONS)
def test_arbitrary_rule_file_is_parsed_or_rejected_by_name(write_input, keyword, text):
    path = write_input("arbitrary.txt", keyword + text)
    with assert_within_cpu_time():
        try:
            grammar = read_grammar(path, DICTIONARY_TAGS)
        except BoustroError as error:
            assert path.name in str(error)
        else:
            assert grammar.file_name == path.name


@settings(max_examples=8)
@given(REPETITIONS)
def test_valid_rule_file_with_a_repetitive_comment_is_parsed(write_input, text):
    rules = "match noun noun -> 2 1\n" * 200
    path = write_input("valid.txt", f"# {' '.join(text.split())}\n{rules}")
    with assert_within_cpu_time():
        assert len(read_grammar(path, DICTIONARY_TAGS).transfer_rules) == 200


@FEW_EXAMPLES
@given(REPETITIONS)
def test_spans_are_sorted_and_match_their_ranges(text):
    text = f"{{name}} {text}"
    with assert_within_cpu_time():
        spans = find_spans(text)
    assert spans[0].text == "{name}"
    assert all(text[span.start : span.end] == span.text for span in spans)
    offsets = [offset for span in spans for offset in (span.start, span.end)]
    assert offsets == sorted(offsets)


@pytest.mark.parametrize(
    "text",
    [
        "see {a} and " * 3000,
        "<b>" * 3000 + "deep" + "</b>" * 3000,
        "a <i>b</i> " * 3000,
        "{" * 10**5,
        "a." * 10**5,
    ],
    ids=["placeholders", "nested tags", "sibling tags", "braces", "periods"],
)
def test_pipeline_preserves_a_long_line_with_many_spans(text):
    with assert_within_cpu_time():
        output = translate_with_stub(text, str.strip).text
    assert Counter(output.replace(" ", "")) == Counter(text.replace(" ", ""))


@FEW_EXAMPLES
@given(REPETITIONS, st.lists(st.text(max_size=6), max_size=3))
def test_batch_encoding_is_lossless_and_equals_single_encoding(tokenizer, text, short_texts):
    texts = [text, *short_texts]
    with assert_within_cpu_time():
        assert list(map(tokenizer.decode, tokenizer.encode_batch(texts, 2, is_source=False))) == texts
        assert tokenizer.encode_batch(texts, 2, is_source=True) == list(map(tokenizer.encode_source, texts))
