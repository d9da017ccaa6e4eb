"""Documents in which ‹angle quotes› mark the text that must be translated."""

import re

from support.stubs import convert_to_uppercase, translate_to_text


def remove_annotations(annotated):
    return re.sub("[‹›]", "", annotated)


def assert_translates_annotated_text(write_file, name, annotated, **options):
    """Assert that converting to upper case changes exactly the annotated text."""
    path = write_file(name, remove_annotations(annotated))
    expected = re.sub("‹(.*?)›", lambda match: convert_to_uppercase(match[1]), annotated, flags=re.DOTALL)
    assert translate_to_text(path, **options) == expected
