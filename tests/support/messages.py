"""Translating a software message with a function that acts as the model."""

from boustro.formats.segment_mapping import SegmentMapping
from boustro.formats.text_unit import TextUnit
from boustro.messages.validation import has_same_syntax
from support.protection import translate_with_stub


def translate_message(text, translate=str.upper, *syntaxes, plural_count=None, **stub_arguments):
    """Translate `text` as a PO file does, with codes for its line breaks, and check the result's syntax."""
    mapping = SegmentMapping(TextUnit([text], "message", syntaxes=syntaxes, plural_count=plural_count))
    if not mapping.segment:
        return text
    translation = translate_with_stub(mapping.segment, translate, **stub_arguments).text
    assert has_same_syntax(mapping.segment, translation), mapping.segment.expand_codes(translation)
    return "".join(mapping.restore_fragments(translation))


def list_model_inputs(text, *syntaxes, **arguments):
    """Return the sentences that the model sees for `text`."""
    inputs = []
    translate_message(text, str, *syntaxes, inputs=inputs, **arguments)
    return [item.text for item in inputs]
