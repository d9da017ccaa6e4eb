import re

import pytest

from boustro.formats.segment import format_marker
from boustro.protection.span_patterns import find_spans
from boustro.protection.spans import LITERAL, MARK, TAG
from support.protection import translate_with_stub


@pytest.mark.parametrize(
    ("kind", "annotated"),
    [
        (
            LITERAL,
            "Give ‹[X13X]› to ‹:name› or (‹:Other_user›), ‹[[ x ]]›, ‹[[a|b]]›, ‹<<name>>› and ‹*|NAME|*›.",
        ),
        (
            LITERAL,
            'See ‹{ $x }›, ‹{ -brand }›, ‹{ menu.title }›, ‹{ NUMBER($n, style: "percent") }›, ‹{ "{" }›',
        ),
        (LITERAL, "Has ‹%#@x@›, ‹%1$#@files@›, ‹%<PRIu64>›, ‹%2$*1$d›, ‹% d› cats, ‹%<count>d›, ‹%<n>.2f›"),
        (
            LITERAL,
            "Has ‹%[1]d›, ‹%L1›, ‹%1%›, ‹%,d›, ‹%1$tY›, ‹%%name%%›, ‹$USER$›, ‹@prefix@›, ‹$(CC)›, ‹@:a.b›.",
        ),
        (LITERAL, "Run ‹<?php echo $a->b . '?>'; ?>› and ‹<?= $x ?>› or ‹<%= a > b ? c : d %>› now"),
        (
            LITERAL,
            "Hi ‹{{ f({a: {b: c}}) }}› ‹{{{ raw }}}› ‹{{- .Name | quote -}}› ‹{% if a %}› ‹{# a note #}›",
        ),
        (
            LITERAL,
            'Hi ‹${ user.name }› ‹#{a + b}› ‹$t(key, {"count": 2})› ‹{!! $a !!}› ‹{#if a > b}› ‹[% a %]›',
        ),
        (LITERAL, r"Let ‹\(x + y\)› be ‹\[ a b \]›, ‹$$ c d $$›, ‹$x + y$› or ‹$n$› in ‹\ref{sec:a}›."),
        (LITERAL, "Ask ‹<@U123>› in ‹<#C42|help>› about ‹[code]make all[/code]› ‹&&› more"),
        (TAG, "A ‹<0>›red ball‹</0>› ‹<1/>› and ‹[b]›a ‹[color=#f00]›dog‹[/color]›‹[/b]› [laughs] ‹[*]›"),
        (TAG, '‹[quote]›A ‹[gallery id="a"]› and ‹[note]›more‹[/note]› ‹\x1b[31m›'),
        (MARK, "  ‹[one]› A dog\n ‹*[other]› Dogs"),
        (MARK, "We won ‹:tada:› ‹:+1::white_check_mark:› and ‹\ue700› here"),
        (MARK, "‹[00:00:02.000 --> 00:00:11.400]› Hello\n‹[01:12.50]›Yes\n‹00:15› Intro\n‹(1:02:03)› and"),
        (
            MARK,
            "‹00:00:02,000 --> 00:00:04,000› A dog\n‹2024-03-15 10:00:00› Server up\n‹[0.00s -> 2.50s]› Hi",
        ),
    ],
)
def test_undeclared_syntax_is_detected(kind, annotated):
    spans = find_spans(annotated.replace("‹", "").replace("›", ""))
    assert [(span.text, span.kind) for span in spans] == [
        (text, kind) for text in re.findall("‹(.*?)›", annotated)
    ]


@pytest.mark.parametrize(
    "text",
    [
        "He said [sic] that it was [a] dog [laughs] and the file[s] [Applause]",
        "Note:this is fine: really, and ratio a:b:c too :) or : so",
        "It costs $5 or $6, which is 5 % d'eau, 10 % f and le % d'eau",
        "10:30 is late, and 10:30 AM too",
        "Use <?php to start a block",
        f"A {format_marker(0)} dog {format_marker(70_000)}: it runs (fast).",
    ],
)
def test_prose_has_no_syntax(text):
    assert find_spans(text, (LITERAL, TAG, MARK)) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("throws <0>red ball</0> far", "far <0>ball red</0> throws"),
        ("throws [b]red ball[/b] far", "far [b]ball red[/b] throws"),
        ("see [url=https://a.org/b]red ball[/URL] far", "far [url=https://a.org/b]ball red[/URL] see"),
        ("{% if a %} red {% endif %} ball", "ball {% if a %} red {% endif %}"),
        ("{{#a}} red {{/a}} {{ b }} ball", "ball {{ b }} {{#a}} red {{/a}}"),
        ("see [url]https://a.org/b[/url] far", "far [url]https://a.org/b[/url] see"),
        (
            "[00:00:02.000 --> 00:00:11.400] red ball :tada:",
            "[00:00:02.000 --> 00:00:11.400] ball red :tada:",
        ),
    ],
)
def test_tags_move_with_their_content_and_marks_stay(source, expected):
    assert translate_with_stub(source, lambda text: " ".join(reversed(text.split()))).text == expected
