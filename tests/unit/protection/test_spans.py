import re

import pytest

from boustro.protection.numbers.localization import find_number
from boustro.protection.span_patterns import find_spans
from boustro.text.lexical_constraints import LexicalConstraint


@pytest.mark.parametrize(
    "annotated",
    [
        "Hi ‹{name}›, ‹%1$s› has ‹%d› new ‹{{item.kind}}›, ‹%(n).2f› ‹%%› ",
        "‹${HOME}› ‹{0:>4}› ‹{% if x %}› ‹$PATH›",
        "See ‹https://example.org/a_b?x=1&y=2› or ask ‹help@example.org›.",
        "(‹www.example.org/a_(b)›), ‹example.org›, ‹/usr/bin› and/or ‹C:\\Temp\\a.txt›.",
        "Order ‹7700451› costs ‹€18.40›; use ‹v2.10.3›, ‹50%›off at ‹10:30›, e.g. in the U.S.",
        "Call ‹:func:`len`›, ‹``a b``›, ‹os.path.join()›, ‹my_name›, ‹__init__› or ‹--dry-run›.",
        "‹<p>›Press ‹<b>›it‹</b>› ‹&amp;› run ‹<code>make all</code>›‹<br/>› if a < b and c > d‹</p>›",
        "‹-› We won ‹🎉👩‍👩‍👧› - ``really'' and ``truly''",
        "By ‹:RFC:`3879`› (‹``purpose=``›‹:data:`X`›)",
        "请看‹https://example.org/a›，共‹3›个‹{name}›。",
        "‹{n, plural, one {# file} other {# files}}› found {when it is there}",
        "‹example.com/dogs/red›, ‹docs/my-red-dog.md›, ‹README.MD›, ‹jürgen@müller.de›, ‹HTTPS://A.ORG/dog›",
        "‹%APPDATA%›, ‹C:\\My Files\\new.txt›, ‹{first name}›, ‹%s›balls, ‹%'d›, the man`s and the boy`s ‹♪›",
        "‹-15%›, ‹.5›, ‹$ 20›, ‹50 %›, ‹5kg›, ‹3½›, ‹2024-03-15›, ‹10–20›, the ‹1›st, a ‹2›-year-old",
    ],
)
def test_find_spans_returns_the_annotated_spans(annotated):
    text = annotated.replace("‹", "").replace("›", "")
    assert [span.text for span in find_spans(text)] == re.findall("‹(.*?)›", annotated)


@pytest.mark.parametrize(
    ("number", "text", "is_match"),
    [
        ("€18.40", "kostet 18,40 €", True),
        ("€18.40", "kostet 18,40 $", False),
        ("1,000", "1 000 ou 1.000", True),
        ("18.40", "1840", False),
        ("12", "112 oder 12,5", False),
        ("2.10.3", "2,10,3", False),
        ("v2.1", "v2,1", False),
        ("-5", "Nummer 5", False),
        ("5kg", "5k Tasche", False),
        ("5kg", "mit 5 kg", True),
        ("50 %", "50 nass", False),
        ("１２", "12 people", True),
        ("12", "١٢ شخصا", True),
        ("12", "١٣ شخصا", False),
    ],
)
def test_number_matches_only_with_localized_digits_and_separators(number, text, is_match):
    assert bool(find_number(number, text)) == is_match


@pytest.mark.parametrize(
    ("term", "text", "expected"),
    [
        ("hi", "hiện", []),
        ("n", "hiện", []),
        ("hi", "hiện, Hi", [(6, 8)]),
        ("Stra", "Straße", []),
        ("art", "kart", []),
        ("War", "World WarⅡ", [(6, 9)]),
        ("disk", "一个disk吧", [(2, 6)]),
        ("硬盘", "一个硬盘吧", [(2, 4)]),
        ("แมว", "มีแมวสอง", [(2, 5)]),
        ("a a", "ba a a", [(3, 6)]),
    ],
)
def test_term_matches_only_whole_words_in_spaced_scripts(term, text, expected):
    assert LexicalConstraint("", (term,), is_term=True).find_ranges(text) == expected
