"""Pairs for the tests of corpus cleaning."""

from support.factories import make_number_pairs

CLEAN_PAIRS = list(dict.fromkeys(make_number_pairs(60, 0)))
# After CLEAN_PAIRS, these are blank, a duplicate, untranslated, and mismatched in length.
NOISY_PAIRS = [
    ("Two six.", ""),
    CLEAN_PAIRS[0],
    ("Not yet translated.", "Not yet translated."),
    ("Yes.", "Dieser lange Satz gehört zu einer ganz anderen Zeile und hat mit dieser nichts zu tun."),
]
WORD_PAIRS = [("dog", "Hund"), ("house", "Haus"), ("red", "rot"), ("tea", "Tee")]


def format_tsv(pairs):
    return "".join(f"{source}\t{target}\n" for source, target in pairs)
