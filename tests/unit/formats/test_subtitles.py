"""Translating SRT and WebVTT subtitles."""

import pytest

from boustro import BoustroError
from support.stubs import TAG_PATTERN, collect_segments, reverse_words, translate_to_text, translate_with_stub

SRT = """\
1
00:00:01,000 --> 00:00:02,500  X1:0 X2:9
{\\an8}<i>We saw a big
dog in the park</i>

2
00:00:03,000 --> 00:00:04,000
- Did you
- Yes, <b>two</b>
3
00:00:05,000 --> 00:00:06,000
1984
"""


def test_cues_are_translated_whole_and_keep_their_lines_and_speakers(write_file):
    path = write_file("a.srt", SRT)
    assert collect_segments(path) == ["We saw a big dog in the park", "Did you", "Yes, <g1>two</g1>"]
    assert translate_to_text(path, reverse_words).split("\n")[2:9] == [
        "{\\an8}<i>park the in dog",
        "big a saw We</i>",
        *SRT.split("\n")[4:7],
        "- you Did",
        "- <b>two</b> Yes,",
    ]


def test_webvtt_keeps_its_notes_styles_and_settings(write_file):
    header = "WEBVTT a\n\nSTYLE\n::cue { color: red }\n\nNOTE a\n\nintro\n00:01.000 --> 00:02.000 line:0\n"
    path = write_file("a.vtt", header + "<v Ann>Fish &amp; <00:01.500><c.red>chips</c>\n\nNOTE more\n")
    assert translate_to_text(path) == header + "<v Ann>FISH &amp; <00:01.500><c.red>CHIPS</c>\n\nNOTE more\n"
    assert translate_to_text(path, lambda segment: segment + " <b> -->").count("&lt;b&gt; --&gt;") == 1


def test_model_output_cannot_create_cues_or_markup(write_file):
    output = "a\n\n9\n00:00:09,000 --> 00:00:10,000\n<b>b</b> {\\an1}"
    result = translate_to_text(
        write_file("a.srt", SRT), lambda segment: output + "".join(TAG_PATTERN.findall(segment))
    )
    assert result.count("-->") == 3
    assert result.count("<b>") == 1
    assert "{\\an1}" not in result
    assert result.replace("\u2060", "").count("{\\an1}") == 3  # SRT has no escapes, so word joiners are used


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [("a.srt", "just text", "a.srt:1: found no timing"), ("a.vtt", SRT, "a.vtt:1: .* WEBVTT")],
    ids=["srt", "vtt"],
)
def test_invalid_subtitles_are_rejected_with_their_line(write_file, name, content, message):
    with pytest.raises(BoustroError, match=message):
        translate_with_stub(write_file(name, content))


def write_cues(write_file, texts, gap=0.1, suffix="srt"):
    """Write a file with cues of two seconds, `gap` seconds apart."""
    blocks = ["WEBVTT"] if suffix == "vtt" else []
    for index, text in enumerate(texts):
        start = index * (2 + gap)
        timing = f"00:00:{start:06.3f} --> 00:00:{start + 2:06.3f}"
        blocks.append(f"{index + 1}\n{timing.replace('.', ',') if suffix == 'srt' else timing}\n{text}")
    return write_file(f"a.{suffix}", "\n\n".join(blocks) + "\n")


@pytest.mark.parametrize(
    ("cues", "language", "expected"),
    [
        (["Go to Mr.\nOak now."], "en", ["Go to Mr. Oak now."]),
        (["<i>GO TO DR.</i>\nOAK NOW."], "en", ["<g1>GO TO DR.</g1> OAK NOW."]),
        (["It is approx.\n5 km."], "en", ["It is approx. 5 km."]),
        (["Voici Mme.", "Durand."], "fr", ["Voici Mme. Durand."]),
        (["I said no.\nGo home."], "en", ["I said no.", "Go home."]),
        (["Hello. We pick", "them up. Then", "we go."], "en", ["Hello.", "We pick them up.", "Then we go."]),
        (["We have to…", "…go home."], "en", ["We have to go home."]),
        (["We wait...", "Go home."], "en", ["We wait...", "Go home."]),
        (["We met", "Ann there."], "en", ["We met Ann there."]),
        (["- No.\n- We have", "to go."], "en", ["No.", "We have to go."]),
        (["我们得去", "学校接\n孩子。"], "zh", ["我们得去学校接孩子。"]),
    ],
)
def test_segments_are_sentences(write_file, cues, language, expected):
    assert collect_segments(write_cues(write_file, cues), source_lang=language) == expected


@pytest.mark.parametrize(
    ("cues", "gap"),
    [
        (["We have to", "go home."], 5),
        (["We have to", "- go home."], 0),
        (["<v Ann>We have to", "<v Bob>go home."], 0),
        (["♪ we have to", "go home. ♪"], 0),
        (["[door slams]", "go home."], 0),
        (["Chapter One", "Dogs go home."], 0),
        (["Somewhere in town", "The dogs go home."], 0),
        (["we have to", "go home", "and sleep"], 0),
        (["We <00:00:01.000>have to", "go home."], 0),
        ([*["and on"] * 7, "we go."], 0),
    ],
)
def test_unrelated_cues_are_translated_separately(write_file, cues, gap):
    assert len(collect_segments(write_cues(write_file, cues, gap, "vtt"))) == len(cues)


@pytest.mark.parametrize("suffix", ["srt", "vtt"])
@pytest.mark.parametrize(
    ("cues", "output", "expected"),
    [
        (["We go", "to our old school."], "aa bb cc dd ee ff gg hh.", ["aa bb", "cc dd ee ff gg hh."]),
        (["<i>We go</i>", "<b>out\nnow.</b>"], "aa bb cc dd ee.", ["<i>aa bb</i>", "<b>cc dd\nee.</b>"]),
        (["If you go,", "we all go."], "aa bb, cc dd ee ff.", ["aa bb,", "cc dd ee ff."]),
        (["We go...", "...home."], "aa bb.", ["aa...", "...bb."]),
        (["We <i>go</i>", "home."], "<g1>aa bb.</g1>", ["<i>aa</i>", "<i>bb.</i>"]),
        (["We", "go", "home."], "aa bb.", ["aa", "bb.", "bb."]),
        (["We go to", "our school."], "我们去学校接孩子。", ["我们去", "学校接孩子。"]),
    ],
)
def test_sentence_is_spread_over_its_cues(write_file, suffix, cues, output, expected):
    result = translate_to_text(write_cues(write_file, cues, suffix=suffix), lambda _: output)
    assert result == write_cues(write_file, expected, suffix=suffix).read_text(encoding="utf-8")


def test_rejected_sentence_keeps_its_source_in_each_cue(write_file):
    path = write_cues(write_file, ["Hello. We go", "home."])
    result = translate_to_text(path, lambda segment: "Hallo." if segment == "Hello." else "")
    assert result == path.read_text().replace("Hello", "Hallo")


@pytest.mark.parametrize(
    ("cue", "segments", "expected"),
    [
        ("Ann: go home.", ["Ann", "go home."], "ANN: GO HOME."),
        ("<i>[door slams]</i>", ["door slams"], "<i>[DOOR SLAMS]</i>"),
        (
            "- ( sighs ) MAN 2: Go <b>home</b>.",
            ["sighs", "MAN 2", "Go <g1>home</g1>."],
            "- ( SIGHS ) MAN 2: GO <b>HOME</b>.",
        ),
        ("At 10:30 (or so) we go.", ["At 10:30 (or so) we go."], "AT 10:30 (OR SO) WE GO."),
    ],
)
def test_speaker_labels_and_sound_descriptions_are_segments(write_file, cue, segments, expected):
    path = write_cues(write_file, [cue])
    assert collect_segments(path) == segments
    assert translate_to_text(path).split("\n")[2] == expected


def test_speaker_label_ends_an_unfinished_sentence(write_file):
    path = write_cues(write_file, ["We have to", "ANN: go", "home."])
    assert collect_segments(path) == ["We have to", "ANN", "go home."]


def test_webvtt_language_header_is_updated(write_file):
    template = "WEBVTT\r\nKind: captions\r\nLanguage: {}\r\n\r\n00:01.000 --> 00:02.000\r\n{}\r\n"
    path = write_file("a.vtt", template.format("en-US", "dog"))
    assert translate_to_text(path, target_lang="de") == template.format("de", "DOG")
