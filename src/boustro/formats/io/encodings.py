"""Decoding bytes as text. Nothing is guessed.

A byte-order mark takes precedence, then a declaration in the file, and then the caller's default encoding.
"""

import codecs
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import chain
from typing import NamedTuple

from boustro.errors import BoustroError, format_parameter, require_text

# UTF-32LE comes first, because its mark starts with that of UTF-16LE. These codecs preserve the mark.
_ENCODINGS_BY_BOM = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
_BINARY_CHECK_BYTES = 8000
_MAX_STRAY_ZERO_BYTES = 10  # in those bytes; crawled text has a few, and random data about 30
_ZERO_IN_FIRST_LINE = re.compile(rb"[^\n\0]*+\n?\0")  # including the line feed of UTF-16LE
_PDF_SIGNATURE = re.compile(rb"%PDF-\d\.\d[\r\n]")
_PO_CHARSET = re.compile(
    rb'^[ \t]*+(?:msgstr )?"(?>(?:[^"\n]*?\\n)??Content-Type:)[^"\n]*charset=([\w.:-]+)', re.M | re.I
)


class DecodedText(NamedTuple):
    text: str  # starts with U+FEFF if the data starts with a byte-order mark
    is_utf8: bool


class _Encoding(NamedTuple):
    name: str
    declaration: str = ""  # the part of the file that names it, or "" for the caller's default


def _is_text_encoding(name: str) -> bool:
    try:
        "a".encode(name)  # unlike `codecs.lookup`, this rejects binary codecs such as hex
    except (LookupError, ValueError):
        return False
    return True


def decode_file(data: bytes, name: str, default_encoding: str, format_name: str = "text") -> DecodedText:
    """Decode a whole file. The formats "html" and "po" can declare an encoding; lxml decodes XML."""
    encoding = _select_encoding(data, default_encoding, format_name)
    text = "".join(_decode_blocks([data], name, encoding))
    return DecodedText(text, codecs.lookup(encoding.name).name.startswith("utf-8"))


def decode_stream(blocks: Iterable[bytes], name: str, default_encoding: str) -> Iterator[str]:
    """Decode each of `blocks` as it arrives. The text starts with U+FEFF if there is a byte-order mark."""
    blocks = iter(blocks)
    head = b""
    for block in blocks:
        head += block
        if not any(bom.startswith(head) for bom in _ENCODINGS_BY_BOM):
            break
    yield from _decode_blocks(chain([head], blocks), name, _select_encoding(head, default_encoding))


def _select_encoding(data: bytes, default_encoding: str, format_name: str = "text") -> _Encoding:
    if not _is_text_encoding(default_encoding):
        raise BoustroError(
            f"{format_parameter('encoding')} {default_encoding!r} is unknown. "
            "Specify one such as cp1252, gb18030, shift_jis or utf-16-le."
        )
    for bom, name in _ENCODINGS_BY_BOM.items():
        if data.startswith(bom):
            return _Encoding(name, "byte-order mark")
    charset = _find_declared_charset(data, format_name)
    if charset and _is_text_encoding(charset):  # a PO template declares "CHARSET"
        return _Encoding(charset, "declared charset")
    return _Encoding(default_encoding)


def _find_declared_charset(data: bytes, format_name: str) -> str | None:
    if format_name == "html":
        from w3lib.encoding import html_body_declared_encoding

        charset = html_body_declared_encoding(data)
        return "gb18030" if charset == "gbk" else charset  # the Encoding Standard's decoder for GBK
    if format_name == "po" and (match := _PO_CHARSET.search(data.replace(b"\r", b"\n"))):
        return match[1].decode()
    return None


def _decode_blocks(blocks: Iterable[bytes], name: str, encoding: _Encoding) -> Iterator[str]:
    if b"\0" not in "a".encode(encoding.name):
        blocks = _reject_binary_content(blocks, name)
    line_number = 1
    try:
        for text in codecs.iterdecode(blocks, encoding.name):
            if not encoding.name.startswith("utf-8"):  # UTF-7, for example, can encode a lone surrogate
                require_text(text, name)
            line_number += text.count("\n")
            yield text
    except UnicodeDecodeError as error:
        with suppress(UnicodeError):  # idna supports no error handlers
            codec_name = encoding.name if error.encoding == "charmap" else error.encoding
            line_number += error.object[: error.start].decode(codec_name, "replace").count("\n")
        if encoding.declaration:
            fix = (
                f"The file's {encoding.declaration} selects that encoding, and takes precedence over "
                f"{format_parameter('encoding')}. Correct it, or save the file again."
            )
        else:
            fix = (
                f"Save the file as UTF-8 text, or name its encoding with {format_parameter('encoding')}, "
                "such as cp1252 or utf-16-le."
            )
        raise BoustroError(
            f"{name}:{line_number}: byte 0x{error.object[error.start]:02X} is not valid "
            f"{encoding.name.upper()}. {fix}"
        ) from error


def _reject_binary_content(blocks: Iterable[bytes], name: str) -> Iterator[bytes]:
    """Raise for binary content, or for UTF-16 without a byte-order mark, which can be valid UTF-8."""
    head = b""
    for block in blocks:
        if len(head) < _BINARY_CHECK_BYTES:
            head += block[: _BINARY_CHECK_BYTES - len(head)]
            if _PDF_SIGNATURE.match(head):  # a PDF file can start without zero bytes
                raise BoustroError(
                    f"{name} is a PDF file, which cannot be read. Save it as .docx or as text."
                )
            if _ZERO_IN_FIRST_LINE.match(head) or head.count(0) > _MAX_STRAY_ZERO_BYTES:
                line_number = head.count(b"\n", 0, head.index(0)) + 1
                raise BoustroError(
                    f"{name}:{line_number}: found a zero byte, so this is a binary file, or UTF-16 or UTF-32 "
                    "text without a byte-order mark. If it is text, name its encoding with "
                    f"{format_parameter('encoding')}, such as utf-16-le."
                )
        yield block


@contextmanager
def advise_utf8(description: str) -> Iterator[None]:
    """Replace the advice of a decoding error, for a file to which the `encoding` option does not apply."""
    try:
        yield
    except BoustroError as error:
        problem, separator, _ = str(error).rpartition(". Save")
        if not (separator and isinstance(error.__cause__, UnicodeDecodeError)):
            raise
        raise BoustroError(f"{problem}. Save the {description} as UTF-8.") from error
