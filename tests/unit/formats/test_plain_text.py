"""Translating plain text, by line or by paragraph."""

from support.stubs import translate_to_text


def test_wrapped_lines_are_joined_only_in_paragraph_format(write_file):
    path = write_file("a.txt", "  One\r\n  two.\r\n\r\nThree\r\n")
    assert translate_to_text(path) == "  ONE\r\n  TWO.\r\n\r\nTHREE\r\n"
    assert translate_to_text(path, input_format="paragraphs") == "  ONE TWO.\r\n\r\nTHREE\r\n"
