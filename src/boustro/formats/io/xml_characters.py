"""Removing the control characters that XML forbids, but that translation tools export nevertheless."""

import codecs
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain

# By the first bytes of a document. The others are ASCII-compatible, so Latin-1 passes their bytes through.
_WIDE_CODECS = {
    prefix: codec
    for codec in ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
    for prefix in ("\ufeff".encode(codec), "<".encode(codec))
}
# A zero byte marks a corrupt file, and an escape before $ or ( switches the character set in ISO 2022.
_TOKEN = re.compile(
    r"[\x01-\x08\x0b\x0c\x0e-\x1f](?<!\x1b(?=[$(]))|&#(?:x[0-9A-Fa-f]{1,8}|[0-9]{1,8});|<!\[CDATA\[|]]>"
)
_ALLOWED_CONTROLS = (0x09, 0x0A, 0x0D)
# Word processors use these for line and page breaks, and for a non-breaking hyphen.
_REPLACEMENTS = {0x0B: " ", 0x0C: " ", 0x1C: " ", 0x1D: " ", 0x1E: "-"}


def remove_control_characters(blocks: Iterable[bytes], skipped_counts: Counter[str]) -> Iterator[bytes]:
    """Yield the `blocks` of a document without forbidden control characters and references to them."""
    blocks = iter(blocks)
    first_block = next(blocks, b"")
    codec = next((name for prefix, name in _WIDE_CODECS.items() if first_block.startswith(prefix)), "latin-1")
    decoder = codecs.getincrementaldecoder(codec)("surrogatepass")
    is_in_cdata = False

    def replace_token(match: re.Match[str]) -> str:
        nonlocal is_in_cdata
        token = match[0]
        if token[0] in "<]":
            is_in_cdata = token[0] == "<"
            return token
        if token[0] != "&":
            code = ord(token)
        elif is_in_cdata:
            return token
        else:
            code = int(token[3:-1], 16) if token[2] == "x" else int(token[2:-1])
        if code in _ALLOWED_CONTROLS or (code >= 0x20 and code not in (0xFFFE, 0xFFFF)):
            return token
        skipped_counts["control character(s)"] += 1
        return _REPLACEMENTS.get(code, "")

    remainder = ""
    for block in chain([first_block], blocks, [b""]):
        text = remainder + decoder.decode(block)
        end = max(text.rfind(">"), text.rfind(" ")) + 1 if block else 0  # no token crosses this offset
        text, remainder = (text[:end], text[end:]) if end else (text, "")
        yield _TOKEN.sub(replace_token, text).encode(codec, "surrogatepass")
