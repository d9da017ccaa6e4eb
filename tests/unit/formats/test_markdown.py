"""Translating Markdown, checked by rendering it with markdown-it."""

import re
from pathlib import Path

import pytest

from boustro import BoustroError
from support.annotated_documents import assert_translates_annotated_text
from support.markup import (
    MARKDOWN_RENDERER,
    list_elements,
    list_words,
    render_markdown,
)
from support.stubs import (
    collect_segments,
    convert_to_uppercase,
    reverse_words,
    translate_to_text,
    translate_with_stub,
)

REPOSITORY_ROOT = Path(__file__).parents[3]


def test_only_prose_is_translated(write_file):
    source = """\
---
title: stays
---
# A title {#name} #

> [!NOTE]
> One line,
> and *the next* with `code`.\\
> Broken.

- [x] A [link](http://a.b/c_d "title"), a [short] one[^n] and ![alt](i.png)

      code

| Key | a \\| b |
| --- | --- |
| Key | <kbd>ctrl</kbd> <b>and</b> $x_i$ |

:::tip
<div class="a">
  Some &amp; more
</div>

```sh
make it
```

[short]: http://a.b
[^n]: A note <http://a.b>
"""
    expected = source.replace("One line,\n> and *the next* with", "ONE LINE, AND *THE NEXT* WITH")
    expected = expected.replace("[short] one", "[SHORT][short] ONE").replace("and !", "AND !")
    for prose in ("A title", "Broken", "[link]", ", a ", "Key", "a \\| b", "Some", "more", "A note"):
        expected = expected.replace(prose, prose.upper())
    expected = expected.replace(">and<", ">AND<").replace('"title"', '"TITLE"').replace("[alt]", "[ALT]")
    assert translate_to_text(write_file("a.md", source)) == expected

    windows_source = "\ufeff" + source.replace("\n", "\r\n")
    path = write_file("b.md", windows_source)
    assert translate_to_text(path) == "\ufeff" + expected.replace("\n", "\r\n")
    assert translate_to_text(path, str) == windows_source


@pytest.mark.parametrize("name", ["README.md", "docs/guides/translation.md", "docs/guides/rule-based.md"])
def test_manual_keeps_its_structure_and_code(name):
    path = REPOSITORY_ROOT / name
    original = render_markdown(path.read_text(encoding="utf-8"))

    uppercased = render_markdown(translate_to_text(path, convert_to_uppercase))
    assert list_elements(uppercased) == list_elements(original)
    assert [word.lower() for word in list_words(uppercased)] == [
        word.lower() for word in list_words(original)
    ]
    assert not re.search("[a-z]", "".join(uppercased.xpath("//text()[not(ancestor::code)]")))

    reordered = render_markdown(translate_to_text(path, reverse_words))
    assert sorted(list_elements(reordered), key=str) == sorted(list_elements(original), key=str)
    assert sorted(reordered.xpath("//code/text()")) == sorted(original.xpath("//code/text()"))


def test_emphasis_tolerates_inner_spaces_empty_content_and_unspaced_scripts(write_file):
    path = write_file("a.md", "Press **the** key")
    assert translate_to_text(path, lambda _: "a<g1> b </g1>c") == "a **b** c"
    assert translate_to_text(path, lambda _: "a <g1></g1>c") == "a c"
    assert "<strong>“红”</strong>" in MARKDOWN_RENDERER.render(
        translate_to_text(path, lambda _: "按<g1>“红”</g1>键")
    )


def test_template_and_wiki_syntax_is_not_escaped(write_file):
    path = write_file("a.md", "Use {{ a_b | c }}, [[page]] & 2 * 3")
    assert translate_to_text(path) == "USE {{ a_b | c }}, [[page]] & 2 * 3"


def test_html_block_remains_an_html_block(write_file):
    path = write_file("a.md", "<img src=a>\nSome\n*text*\n")
    assert translate_to_text(path) == "<img src=a>\nSOME *TEXT*\n"


def test_excessive_nesting_is_rejected_with_its_line(write_file):
    with pytest.raises(BoustroError, match=r"a\.md:3: .* nested too deeply"):
        translate_with_stub(write_file("a.md", "text\n\n" + "> " * 60 + "deep"))


@pytest.mark.parametrize(
    "annotated",
    [
        '+++\ntitle = "a"\n\n[b]\nc = 1\n+++\n‹text›',
        '{\n  "title": "a",\n  "b": {\n    "c": 1\n  }\n}\n\n‹text›',
        '---js\n{ title: "a" }\n---\n‹text›',
        "import A, {b} from './a'\nexport const c = {\n  d: 1,\n\n  e: 2,\n}\n\n‹text› {props.f}",
        "‹import the data from› `a`\n\n‹export default settings to a file›",
        r"‹a› \(x + y\), \(n\), \[x^2\] ‹and› \\(z_1\\)",
        "\\[\nx = y\n\\]\n‹a›\n\\begin{align}\nx &= y\n\\end{align}",
        "> [!NOTE] ‹a title›\n> ‹a body›\n> > [!faq]- ‹nested›\n> > ‹text›",
        '!!! note "‹a title›"\n    ‹a body›\n\n??? tip inline\n    ‹b›\n\n=== "‹a tab›"\n    ‹c›',
        ":::tip[‹a title›]\n‹a›\n:::\n\n::: warning ‹b›\n:::\n\n::: my.module",
        "> <div>\n> ‹a› <img\n>   src=b>\n> <p>\n> <b>\n> ‹c›\n> </b>\n> </div>",
        "- <details>\r\n  <summary>\r\n  ‹a›\r\n  </summary>",
        '<div translate="no">\n\na\n\n</div>\n\n‹b› <i class="material-icons">menu</i>',
        '‹a› {{< icon name="b" >}} [‹c›]({{< ref "d e" >}}) {{% note %}}‹f›{{% /note %}}',
        '{{< figure\n    src="a" >}}\n{{< highlight go >}}\nb := c\n\nd()\n{{< /highlight >}}\n‹e›',
        '{{ a }} ‹b› {% if c %}‹d›{% else %}[‹e›]({{ f | g: "h" }}){% endif %}',
        "| {{ a | b }} ‹c› | [[d\\|‹e›]] |\n|---|---|",
        "‹a› [[Page name]] [[Page#part|‹alias›]] ![[b.png|100]] [[text|Page-Name]] ^block-1",
        "[![‹a› *‹b›*](c.png '‹d›')](e (‹f›)) ‹g› [‹h›](i){ .button } {ref}`j`\n\n[k]: l \"‹m›\"",
        "1\\. ‹a heading›\n===",
    ],
)
def test_extension_syntax_is_preserved(write_file, annotated):
    assert_translates_annotated_text(write_file, "a.md", annotated)


def test_mdx_keeps_its_components_and_expressions(write_file):
    annotated = """\
<Tabs values={[{label: "a > b"}]}
  groupId="c">
  <TabItem value="d" label="‹a label›">
    ‹Indented› {e.map(f => { return "}" })} ‹text in a› <Link to="/g">‹link›</Link>
  </TabItem>
</Tabs>

{/* h

i */}

<>‹a fragment›</>
"""
    assert_translates_annotated_text(write_file, "a.mdx", annotated)
    path = write_file("b.mdx", "text")
    assert translate_to_text(path, lambda _: "import {a} < 3") == "&#105;mport &#123;a&#125; &lt; 3"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"A \[big\] dog \(see the note\)", ["A [big] dog (see the note)"]),
        ("[Home](a) | [About us](b)", ["Home", "About us"]),
        ("**Red** *dogs*", ["<g1>Red</g1> <g2>dogs</g2>"]),
        ("A man throws\n{{ item }}\nto a foot&shy;ball", ["A man throws <x1/> to a football"]),
    ],
)
def test_paragraph_is_split_into_segments(write_file, source, expected):
    assert collect_segments(write_file("a.md", source)) == expected


def test_alt_text_and_title_are_escaped(write_file):
    output = 'a] "b" *c* &amp; (d'
    path = write_file("a.md", '![logo] ![x](y "z")\n\n[logo]: u (t)')
    images = render_markdown(translate_to_text(path, lambda _: output)).xpath("//img")
    assert [image.get("src") for image in images] == ["u", "y"]
    assert {image.get(name) for image in images for name in ("alt", "title")} == {output}


def test_comment_that_moves_to_the_start_does_not_start_an_html_block(write_file):
    result = translate_to_text(write_file("a.md", "a <!-- b --> *c*"), lambda _: "<x1/> a <g2>c</g2>")
    assert render_markdown(result).xpath("//p/em/text()") == ["c"]


def test_translation_that_starts_with_a_colon_is_not_a_definition(write_file):
    assert translate_to_text(write_file("a.md", "a\n\nb"), ": {}".format) == "\\: a\n\n\\: b"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a *dog*\n: an animal\n\n> cat\n>\n> : a pet\n", "A *DOG*\n: AN ANIMAL\n\n> CAT\n>\n> : A PET\n"),
        ("dogs run [@doe20, p. 3; -@roe] and [@ann](u)\n", "DOGS RUN [@doe20, p. 3; -@roe] AND [@ANN](u)\n"),
    ],
)
def test_definition_terms_are_translated_and_citations_are_not(write_file, source, expected):
    assert translate_to_text(write_file("a.md", source)) == expected


@pytest.mark.parametrize(
    ("source", "segment"),
    [
        ("a ==*red* ball== rolls", "a <g1><g2>red</g2> ball</g1> rolls"),
        ("a [red ball]{.underline} rolls", "a <g1>red ball</g1> rolls"),
        ("a ball %%to do%% rolls", "a ball <x1/> rolls"),
        ("(ball-1)=\n# a ball", "a ball"),
        ("if a == b or c==d, 5%% or 6%% roll", "if a == b or c==d, 5%% or 6%% roll"),
    ],
)
def test_inline_extensions_are_codes(write_file, source, segment):
    path = write_file("a.md", source)
    assert collect_segments(path) == [segment]
    assert translate_to_text(path, lambda text: text.replace("a ", "one ")) == source.replace("a ", "one ")


def test_inline_note_is_a_segment_of_its_own(write_file):
    path = write_file("a.md", "a ball^[It is *red*.] rolls")
    assert collect_segments(path) == ["a ball<x1/> rolls", "It is <g1>red</g1>."]
    assert translate_to_text(path) == "A BALL^[IT IS *RED*.] ROLLS"
