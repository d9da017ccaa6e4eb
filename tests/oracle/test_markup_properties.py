"""Generated documents go through the real pipeline with a noisy model, and other parsers check them."""

import random
import re
from collections import Counter
from pathlib import Path

import jinja2
import pysubs2
import pytest

from boustro.documents.document import SegmentTranslation, extract_document
from support.markup import list_elements, parse_html_body, render_markdown
from support.protection import translate_with_stub

SEEDS = range(40)
WORDS = ["dog", "The", "runs.", "red", "well,", "好", "(so)", "12", "a&amp;b", "Ball®"]
NOISE = ["<b>", "{{", "{%", '"', "'", "&", "*", "]", "[", "#", "1.", "-", "|", "\\", "`"]
HTML_ATOMS = ["{{ a|f('>') }}", "<code>x</code>", "<br>", '<img src="u" alt="red dog">', "<!-- c -->"]
HTML_PAIRS = [
    ("<b>", "</b>"),
    ('<span title="a {{ b }}" class="{% if c %}d{% endif %}">', "</span>"),
    ("<x-term>", "</x-term>"),
    ("{% if a > 1 %}", "{% endif %}"),
    ("{% for a in b %}", "{% else %}no dog{% endfor %}"),
]
HTML_BLOCKS = ["<p>{}</p>", "<ul><li>{}</li></ul>", "<nav>{}</nav>"]
MARKDOWN_ATOMS = ["`x`", '![red dog](u "a dog")', "<br>", "{{ a }}"]
MARKDOWN_PAIRS = [("[", '](u "a dog")'), ("**", "**"), ("<i>", "</i>")]
MARKDOWN_BLOCKS = [
    "A {}",
    "# {}",
    "> - A {}",
    "| {} |\n|---|",
    "A {}\n===",
    "> <div>\n> A dog\n> </div>\n\nA {}",
]


def generate_inline(rng, atoms, pairs, separators):
    """Return random inline content. No pair is nested in itself."""
    parts = []
    for _ in range(rng.randint(1, 4)):
        if pairs and rng.random() < 0.35:
            opening, closing = pair = rng.choice(pairs)
            content = generate_inline(rng, atoms, [other for other in pairs if other != pair], separators)
            parts.append(f"{opening}big {content} cat{closing}")
        else:
            parts.append(rng.choice(atoms if rng.random() < 0.25 else WORDS))
    return rng.choice(separators).join(parts)


def translate_noisily(name, text, seed):
    """Translate with a model that drops, repeats and shuffles words, and generates syntax."""
    rng = random.Random(seed)

    def translate(source):
        words = [word for word in source.split() for _ in range(rng.choice([0, 1, 1, 2]))]
        words += ["Donaudampfschiff", rng.choice(NOISE)]
        return " ".join(rng.sample(words, len(words)))

    document = extract_document(Path(name), text=text)
    outputs = [translate_with_stub(segment, translate, seed=seed).text for segment in document.segments]
    result = document.merge_translations(list(map(SegmentTranslation, outputs)))
    assert not [note for note in result.notes if "not used" in note]
    return result.content.decode()


def count_elements(tree):
    """Count the elements with their attributes, and the parents of those that have text."""
    return Counter(
        (str(tag), parent if tag in ("b", "i", "strong", "span", "x-term", "li") else None, str(attributes))
        for tag, parent, attributes in list_elements(tree)
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_html_template_keeps_its_elements_and_code(seed):
    rng = random.Random(seed)
    source = "\n".join(
        block.format(generate_inline(rng, HTML_ATOMS, HTML_PAIRS, ["", " ", " "])) for block in HTML_BLOCKS
    )
    output = translate_noisily("a.html", source, seed)
    jinja2.Environment().parse(output)
    assert Counter(re.findall("{[{%].*?[%}]}", output)) == Counter(re.findall("{[{%].*?[%}]}", source))
    statement = re.compile("{% (?:if a|for|else|endfor).*?%}")
    assert statement.findall(output) == statement.findall(source)
    tree = parse_html_body(output)
    assert count_elements(tree) == count_elements(parse_html_body(source))
    assert all(element.text_content().strip() for element in tree.iter("b", "span", "x-term"))


@pytest.mark.parametrize("seed", SEEDS)
def test_markdown_keeps_its_elements_and_code(seed):
    rng = random.Random(seed)
    source = "\n\n".join(
        block.format(generate_inline(rng, MARKDOWN_ATOMS, MARKDOWN_PAIRS, [" "]))
        for block in rng.sample(MARKDOWN_BLOCKS, 3)
    )
    output = translate_noisily("a.md", source, seed)
    assert re.findall("{[{%].{0,5}", output) == re.findall("{[{%].{0,5}", source)
    assert count_elements(render_markdown(output)) == count_elements(render_markdown(source))


@pytest.mark.parametrize("seed", SEEDS)
def test_subtitles_keep_their_timing_and_no_cue_becomes_empty(seed):
    rng = random.Random(seed)
    subtitles = pysubs2.SSAFile()
    for index in range(8):
        text = generate_inline(rng, ["...", "Mr.", "- no", "♪"], [("{\\i1}", "{\\i0}")], [" ", " ", "\\N"])
        subtitles.append(pysubs2.SSAEvent(2000 * index, 2000 * index + 1900, f"go {text}"))
    suffix = rng.choice(["srt", "vtt"])
    output = translate_noisily(f"a.{suffix}", subtitles.to_string(suffix), seed)
    cues = pysubs2.SSAFile.from_string(output, suffix)
    assert [(cue.start, cue.end) for cue in cues] == [(cue.start, cue.end) for cue in subtitles]
    assert all(cue.plaintext.strip() for cue in cues)
    assert all(block.count("<i>") == block.count("</i>") for block in output.split("-->"))
