import pytest

from boustro.formats.segment import Segment
from boustro.messages.parsing import parse_message
from boustro.messages.validation import has_same_syntax
from support.messages import list_model_inputs, translate_message


@pytest.mark.parametrize(
    ("syntax", "directives"),
    [
        ("c", ["%<PRIu64>", "%2$*1$d", "% d", "%-10.*s", "%'llu", "%%", "%m", "%08<PRIx32>", "%Lf", "%Id"]),
        ("c", ["%-d", "%_H", "%Ey", "%:z", "%l"]),  # strftime
        ("objc", ["%@", "%1$@", "%#@files@"]),
        ("python", ["%(a name)s", "%(n)05.1f", "%r"]),
        ("python-brace", ["{}", "{0!r}", "{a.b[0]:>{width}}", "{{name}}", "{x: d}"]),
        ("csharp", ["{0,-5:N2}", "{1:dd MMM yyyy}"]),
        ("ruby", ["%<count>d", "%{name}", "%-5<n>.2f"]),
        ("java", ["{0}", "{1,number,#.##}", "{2,date,long}"]),
        ("java-printf", ["%,d", "%1$tY", "%<s", "%(.2f", "%n"]),
        ("php", ["%'*10s", "%2$s"]),
        ("perl", ["%vd", "%*vd"]),
        ("perl-brace", ["{name}"]),
        ("sh", ["$name", "${other}"]),
        ("qt", ["%1", "%L2", "%n"]),
        ("go", ["%[2]v", "%[3]*.[2]*[1]f", "%q", "%+v"]),
        ("boost", ["%1%", "%|2$+5|"]),
        ("gcc-internal", ["%qs", "%<an option%>", "%q+D", "%wd"]),
        ("object-pascal", ["%0:s"]),
        ("lisp", ["~a", "~10,2F", "~:P"]),
    ],
)
def test_each_directive_is_one_code(syntax, directives):
    [branch] = parse_message(Segment(" dogs ".join(["", *directives, ""]), (), (syntax,)), "de").branches
    assert [code.text for code in branch.codes] == directives


@pytest.mark.parametrize(
    ("syntax", "source", "generated", "expected"),
    [
        ("c", "%d dogs", " 5 % der", "%d 5 %% der"),
        ("python-brace", "{n} dogs", " {a} }", "{n} {{a}} }}"),
        ("sh", "$n dogs", "x 5$", "$n x 5"),
        ("qt", "%1 dogs", "0 %2 %", "%1 0 % 2 %"),
        ("perl-brace", "{n} dogs", " {a}", "{n} { a}"),
        ("c", "100% was dogs", " 5%", "100% was 5%"),  # not a valid format string
    ],
)
def test_generated_text_cannot_form_a_directive(syntax, source, generated, expected):
    message = parse_message(Segment(source, (), (syntax,)), "de")
    [text] = [branch.text for branch in message.branches] if message else [source]
    text = text.replace(" dogs", generated)
    assert (message.assemble([text]) if message else text) == expected


@pytest.mark.parametrize(
    ("syntax", "source", "expected"),
    [
        ("c", "%s has % d", "%s has % d"),
        ("c", "%1$s has %2$d", "%2$d has %1$s"),
        ("python", "%(a)s has %(b)d", "%(b)d has %(a)s"),
        ("python-brace", "{} has {:d}", "{} has {:d}"),
        ("java-printf", "%1$s has %<d", "%1$s has %<d"),
    ],
)
def test_only_positional_directives_keep_their_order(syntax, source, expected):
    assert translate_message(source, lambda text: " ".join(reversed(text.split())), syntax) == expected


@pytest.mark.parametrize(
    ("source", "syntaxes", "shows_count"),
    [
        ("%s has %d dogs", ("c",), True),
        ("%(age)d has %(count)s dogs", ("python",), True),
        ("{} dogs", ("python-brace",), True),
        ("%s has %d dogs", (), True),
        ("{{count}} dogs", (), True),
        ("%d of %d dogs", ("c",), False),
    ],
)
def test_model_sees_the_count_of_a_plural_form(source, syntaxes, shows_count):
    [model_input] = list_model_inputs(source, *syntaxes, plural_count=21)
    assert model_input.endswith("21 dogs") == shows_count


@pytest.mark.parametrize(
    ("source", "syntax", "translation", "expected"),
    [
        ("%s has %d", "c", "%s hat %d %%", True),
        ("%s has %d", "c", "%d hat %s", False),
        ("%s has", "c", "%s hat 5 %", False),
        ("%(a)s has", "python", "%(b)s hat", False),
        ("{a} has", "python-brace", "{a} hat {", False),
        ("{n, plural, one {{a}} other {# b}}", "ui", "{n, plural, other {# c}}", True),
        ("{n, plural, other {{a} b}}", "ui", "{n, plural, other {c}}", False),
        ("{n, plural, other {{a} b}}", "ui", "{n, plural, other {l'{a}}}", False),
        ("{ $a } b", "ui", "{ $c } d", False),
    ],
)
def test_translation_with_other_syntax_is_rejected(source, syntax, translation, expected):
    assert has_same_syntax(Segment(source, (), (syntax,)), translation) == expected
