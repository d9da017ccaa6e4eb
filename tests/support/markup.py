"""Helpers to compare HTML trees, and the markup fragments from which property tests build text."""

import lxml.html
from markdown_it import MarkdownIt

MARKDOWN_RENDERER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
TEXT_ATTRIBUTES = ("alt", "title", "placeholder")
MARKUP_FRAGMENTS = [
    *"*_`[]()<>#|\\!&~$-+=:. \n",
    "a",
    "b",
    "1",
    "**",
    "<b>",
    "&amp;",
    "---",
    "```",
    "](u)",
    "-->",
]


def parse_html_body(html):
    return lxml.html.document_fromstring(f"<body>{html}")


def render_markdown(markdown):
    return parse_html_body(MARKDOWN_RENDERER.render(markdown))


def list_elements(tree):
    """Return each element's tag, parent tag and untranslated attributes, in document order."""
    return [
        (
            element.tag,
            None if element.getparent() is None else element.getparent().tag,
            [(name, None if name in TEXT_ATTRIBUTES else value) for name, value in element.items()],
        )
        for element in tree.iter()
    ]


def list_words(tree):
    return tree.text_content().split()
