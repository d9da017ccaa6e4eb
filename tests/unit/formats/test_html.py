"""Translating HTML, checked by parsing it with lxml."""

import lxml.html
import pytest

from boustro import BoustroError
from support.annotated_documents import assert_translates_annotated_text
from support.stubs import collect_segments, reverse_words, translate_to_text, translate_with_stub


def test_sentences_are_translated_and_markup_is_preserved(write_file):
    source = (
        "<!doctype html><TITLE>A &lt; b</TITLE><style>p{color:red}</style>\n"
        "<p class=x>\n  Press the <b>red</b> key &amp;\n  run <code>make</code>.\n"
        "<p translate=no>Brand <i>name</i><p>After<br>it <span class='notranslate'>Acme</span> <!-- c -->\n"
        "<nav><a href=a?b&c>Home</a> | <a href=d><b>About</b></a></nav><pre>keep <b>it</b></pre>"
        "<script>if (a<b) say('<p>hi')</script><ul><li>Type &lt;g1&gt; <i>here</ul>"
    )
    path = write_file("a.html", source)
    assert collect_segments(path) == [
        "A < b",
        "Press the <g1>red</g1> key & run <x2/>.",
        "After<x1/>it <x2/>",
        "Home",
        "About",
        "Type <x1/> <x2/>here",
    ]
    expected = source.replace("&amp;\n  run", "&amp; RUN").replace("; b<", "; B<").replace(">red", ">RED")
    for prose in ("Press the", "key", "After", "it ", "Home", "About", "Type", "here"):
        expected = expected.replace(prose, prose.upper())
    assert translate_to_text(path) == expected
    assert translate_to_text(path, str) == source


def test_empty_translation_keeps_the_source_and_reports_its_line(write_file):
    result = translate_with_stub(write_file("a.html", "<p>\n\nSome text</p>"), lambda _: " ")
    assert result.content == b"<p>\n\nSome text</p>"
    assert "a.html:3: " in result.notes[0]


def test_legacy_encoding_is_converted_and_its_declaration_updated(write_file):
    path = write_file("a.html", "<meta charset=windows-1252><p>café".encode("cp1252"))
    result = translate_with_stub(path, lambda segment: segment + "茶")
    assert lxml.html.fromstring(result.content).text_content() == "café茶"


def test_excessive_nesting_is_rejected_with_its_line(write_file):
    with pytest.raises(BoustroError, match=r"a\.html:1: .* nested over 50"):
        translate_with_stub(write_file("a.html", "<b>a" * 5000 + "</b>" * 5000))


@pytest.mark.parametrize(
    "code",
    [
        "<?php echo $a->b('?>'); ?>",
        "<?= $a ?>",
        "<%= a.b > 1 %>",
        "<%- name %>",
        "<%: Model.Name %>",
        '{{ a|default:"<b>x</b>" }}',
        "{{ f({'a': {'b': 1}}) }}",
        "{{{ raw }}}",
        "{{ end_date }}",
        "{!! $a !!}",
        "${user.name}",
        '{% trans "your cat" %}',
        '<c:out value="${a}"/>',
        '<a href="/tags/cat">#<span>cat</span></a>',
        '<span class="h-card"><a href="/@ann">@<span>ann</span></a></span>',
        '<a href="u"><span>https://</span><span>example.org/cat</span></a>',
    ],
)
def test_expression_or_handle_moves_like_a_word(write_file, code):
    path = write_file("a.html", f"<p>one {code} two three</p>")
    assert translate_to_text(path, reverse_words) == f"<p>three two {code} one</p>"


@pytest.mark.parametrize(
    "statements",
    [
        ("{% if a > 1 %}", "{% else %}", "{% endif %}"),
        ("<?php if ($a->b): ?>", "<?php else: ?>", "<?php endif; ?>"),
        ("<?php if ($a) { ?>", "<?php } else { ?>", "<?php } ?>"),
        ("<% if a %>", "<% else %>", "<% end %>"),
        ("<%= link_to a do %>", "<% b %>", "<% end %>"),
        ("{{#if a}}", "{{else}}", "{{/if}}"),
        ("{{- if .A }}", "{{ else }}", "{{ end -}}"),
        ("@if ($a > f(1))", "@else", "@endif"),
        ("@if (a > 1) {", "} @else {", "}"),
        ("<span v-if='a'>", "</span><span v-else>", "</span>"),
        ('<c:when test="${a}">', "</c:when><c:otherwise>", "</c:otherwise>"),
    ],
)
def test_control_statements_keep_their_order_and_their_text(write_file, statements):
    path = write_file("a.html", "<p>a b {} c d {} e f {} g h</p>".format(*statements))
    assert translate_to_text(path, reverse_words) == "<p>b a {} d c {} f e {} h g</p>".format(*statements)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("It is {% if a %}not {% endif %}open", ["It is <g1>not </g1>open"]),
        ("Some dog{% if n %}s{% endif %} ran", ["Some dog<x1/> ran"]),
        ("A {# note #}dog", ["A <x1/>dog"]),
        ("\n{{ form.errors }}\nTry again", ["Try again"]),
        ("<span>Dogs</span><span>Cats</span>", ["Dogs", "Cats"]),
        ("<b><span>HOME</span>\n<a>ABOUT US</a></b>", ["HOME", "ABOUT US"]),
        ("<x-tab>Red dogs</x-tab> <x-tab>Black cats</x-tab>", ["Red dogs", "Black cats"]),
        ("<span class=tag>dogs</span> <span class=tag>cats</span>", ["dogs", "cats"]),
        ("<nav><span class=a>dogs</span><span class=b>cats</span></nav>", ["dogs", "cats"]),
        ("<span>犬</span><span>猫</span>", ["犬", "猫"]),
        ("<b>dogs</b> · <i>cats</i>", ["dogs", "cats"]),
        ("<button>Save</button><button>Cancel</button><label>Name</label>", ["Save", "Cancel", "Name"]),
        ("<span>New</span>Red balls", ["New", "Red balls"]),
        ("<strong>Name</strong><span>a black dog</span>", ["Name", "a black dog"]),
        ("<span>3</span><span>Messages</span>", ["Messages"]),
        ("{n, plural, =0 {none} other {{{n}} dogs}}", ["{n, plural, =0 {none} other {<x1/> dogs}}"]),
        ("Meet me @home(today) or @endicott", ["Meet me @home(today) or @endicott"]),
        ("<b>un</b><i>usual</i>", ["<g1>un</g1><g2>usual</g2>"]),
        ("<span>T</span><span>HE DOG</span>", ["<g1>T</g1><g2>HE DOG</g2>"]),
        ("<span>T</span>he dog", ["<g1>T</g1>he dog"]),
        ("<span>Thanks to </span><span>Ann</span>", ["<g1>Thanks to </g1><g2>Ann</g2>"]),
        ("<span>Dogs</span> <span>run</span>", ["<g1>Dogs</g1> <g2>run</g2>"]),
        ("A <x-term>red</x-term> <Term>ball</Term>", ["A <g1>red</g1> <g2>ball</g2>"]),
        ("A wo<wbr>man, a foot&shy;ball, a hand\xadball", ["A woman, a football, a handball"]),
        ("<label>Name: <input></label>", ["Name:"]),
    ],
)
def test_inline_content_is_split_into_segments(write_file, source, expected):
    assert collect_segments(write_file("a.html", f"<div>{source}</div>")) == expected


@pytest.mark.parametrize(
    "annotated",
    [
        '<i class="material-icons-round">menu</i> ‹open› <span class="material-symbols-outlined">home</span>',
        '<mat-icon>delete</mat-icon><i class="icon">arrow_back</i> <span class="icon-label">‹save›</span>',
        '<div translate=no>a <p translate=yes>‹b› <i class="notranslate">c</i></p> d <img alt=e></div>‹f›',
        '<html lang="en"><p>‹a› <q lang="fr" title="b">c</q></p><div lang="fr">d<p lang="en-GB">‹e›</div>',
        '<p>‹a› <a href="b" title="‹c›">‹d› <img src="e" alt="‹f›"></a> <code title="‹g›">h</code>',
        '<textarea placeholder="‹a› {{ b|f:"c" }}" aria-label=\'‹d›\' name="e">f</textarea>',
        '<meta name="description" content="‹a›"><meta name="viewport" content="b"><link title="c">',
        '<input type="submit" value="‹a›"><input type="submit" name="b" value="c"><input value="d">',
        '<img alt="{% if a %}‹b›{% endif %}" :title="c" <?php if ($d->e) { ?>title="‹f›"<?php } ?>>',
        '<option value="a">‹b›<option :value="c">‹d›<option>e {{ f }}<optgroup label="‹g›">',
        "{% comment %}a <b>b</b>{% endcomment %}‹c›{% blocktrans %}d{% endblocktrans %}<%-- e --%>",
        "{% block bodyclass %}home{% endblock %}{% block title %}‹home›{% endblock %}",
        "<p><code>{{</code> ‹opens and› <code>}}</code> ‹closes›</p><h{{ n }}>‹a›</h{{ n }}>",
        '<template><p>‹a›</p></template>\n<i18n>\n{"b": "c"}\n</i18n>\n<script lang="ts">d</script>',
        "<p>‹a›</p><?php\nfunction b() { return '<p>c</p>'; }\n",
    ],
)
def test_only_visible_text_is_translated(write_file, annotated):
    assert_translates_annotated_text(write_file, "a.html", annotated)


@pytest.mark.parametrize("attribute", ['alt="a"', "alt='a'", "alt=a"])
def test_attribute_translation_is_quoted(write_file, attribute):
    output = "x\" y='z' <b> &amp; {{ w }}"
    result = translate_to_text(write_file("a.html", f"<img {attribute} src=b>"), lambda _: output)
    assert dict(lxml.html.fromstring(result).attrib) == {"alt": output, "src": "b"}
    assert "{{" not in result


def test_option_submits_its_source_text(write_file):
    path = write_file(
        "a.html", '<select><option selected>\n A  "big" &amp; dog\n</option><option>Cat</select>'
    )
    options = lxml.html.fromstring(translate_to_text(path))
    assert [(option.get("value"), option.text.strip()) for option in options] == [
        ('A "big" & dog', 'A "BIG" & DOG'),
        ("Cat", "CAT"),
    ]


@pytest.mark.parametrize(
    ("source", "target_lang", "expected"),
    [
        ('<html lang="en-US" xml:lang=en>', "pt_BR", '<html lang="pt-BR" xml:lang=pt-BR>'),
        ('<html lang="en">', None, '<html lang="en">'),
        ('<html lang="{{ code }}">', "de", '<html lang="{{ code }}">'),
        ("<html lang=en><p dir=ltr><b dir=ltr>", "ar", '<html lang=ar dir="rtl"><p dir=rtl><b dir=ltr>'),
        ("<html lang=he dir=rtl><p dir=auto>", "en", "<html lang=en dir=ltr><p dir=auto>"),
        ("<html lang=en><p lang=fr></p><b lang=en>", "de", "<html lang=de><p lang=fr></p><b lang=de>"),
        ("<html lang=en><p lang=en translate=no></p>", "de", "<html lang=de><p lang=en translate=no></p>"),
    ],
)
def test_language_and_direction_are_updated(write_file, source, target_lang, expected):
    assert (
        translate_to_text(write_file("a.html", f"{source}text"), target_lang=target_lang) == f"{expected}TEXT"
    )


@pytest.mark.parametrize("name", ["a.php", "a.html.erb", "a.j2", "a.vue"])
def test_template_of_a_page_is_translated(write_file, name):
    assert_translates_annotated_text(write_file, name, "<p>‹Hello› {{ a }}</p>")


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("nginx.conf.j2", "listen {{ port }};"),
        ("a.js.erb", "show('<p>text</p>')"),
        ("a.vue", '<template lang="pug">\np text\n</template>'),
    ],
)
def test_template_of_another_format_is_rejected(write_file, name, content):
    with pytest.raises(BoustroError, match="HTML"):
        translate_with_stub(write_file(name, content))


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("Tags: <a>dogs</a> <a>cats</a>", ["Tags:", "dogs", "cats"]),
        ("It runs. <span>Edit</span> <span>Delete</span>", ["It runs.", "Edit", "Delete"]),
        ("It runs. <b>Dogs</b> <i>run</i>", ["It runs. <g1>Dogs</g1> <g2>run</g2>"]),
        ("It has <a>red</a> <a>balls</a>", ["It has <g1>red</g1> <g2>balls</g2>"]),
        ("<del>cat</del><ins>dog</ins>", ["cat", "dog"]),
    ],
)
def test_labels_after_a_sentence_and_revisions_are_separate(write_file, markup, expected):
    assert collect_segments(write_file("a.html", markup)) == expected
