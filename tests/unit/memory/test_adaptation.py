import random

import pytest
from babel.numbers import format_decimal

from boustro.formats.segment import Segment
from boustro.memory.adaptation.adapter import MatchAdapter
from boustro.protection.span_detection import ProtectionConfig
from boustro.protection.spans import SPAN_KINDS


def adapt_pair(text, source, target, languages="en de", adapts_style=True):
    source_lang, target_lang = languages.split() if languages else (None, None)
    config = ProtectionConfig(span_kinds=SPAN_KINDS, source_lang=source_lang, target_lang=target_lang)
    adapted = MatchAdapter(Segment(text), config, adapts_style).adapt_pair(source, target)
    assert not adapted or not adapted.is_exact
    return adapted and adapted.text


@pytest.mark.parametrize(
    ("text", "source", "target", "languages", "expected"),
    [
        ("Copy 12 files", "Copy 3 files", "3 Dateien kopieren", "en de", "12 Dateien kopieren"),
        ("It is 1,234.5 m", "It is 2.5 m", "Es sind 2,5 m", "en de", "Es sind 1.234,5 m"),
        ("Pay $7.25 now", "Pay $3.50 now", "Zahle 3,50 $", "en de", "Zahle 7,25 $"),
        ("Use Python 3.14", "Use Python 3.9", "Nutze Python 3.9", "en de", "Nutze Python 3.14"),
        ("Page 3 of 2", "Page 2 of 3", "共3页，第2页", "en zh", "共2页，第3页"),
        ("Page 1", "Page 2", "Seite 2", "en de", "Seite 1"),
        ("Open at 11:01 today", "Open at 9:30 today", "Ab 9:30 Uhr", "en de", "Ab 11:01 Uhr"),
        ("Keep 24 files", "Keep 3 files", "Оставить 3 файла", "en ru", "Оставить 24 файла"),
        ("Keep 7 files", "Keep 3 files", "احتفظ بعدد ٣ ملفات", "en ar", "احتفظ بعدد ٧ ملفات"),
        ("Add 7.25 cups", "Add 2.5 cups", "2,5 Tassen", "", "7,25 Tassen"),
        ("Wait 20ms", "Wait 5ms", "Warte 5ms", "en de", "Warte 20ms"),
    ],
)
def test_numbers_are_replaced_in_the_target_format(text, source, target, languages, expected):
    assert adapt_pair(text, source, target, languages) == expected


@pytest.mark.parametrize(
    ("text", "source", "target", "languages"),
    [
        ("Copy 4 files", "Copy 3 files", "Drei Dateien kopieren", "en de"),
        ("Files: 1 left", "Files: 3 left", "Noch 3 Dateien", "en de"),
        ("1 file(s) left", "3 file(s) left", "Es sind noch 3", "en de"),
        ("Keep 5 files", "Keep 3 files", "Оставить 3 файла", "en ru"),
        ("Keep 5 files", "Keep 3 files", "Оставить 3 файла", ""),
        ("2 of 3 done", "3 of 3 done", "3 von 3 fertig", "en de"),
        ("On May 6", "On May 5", "5月5日", "en zh"),
        ("Run 9 miles", "Run 5 miles", "Laufe 5 Meilen (8 km)", "en de"),
        ("It is 5kg", "It is 5km", "Es sind 5km weit", "en de"),
        ("Der 3. Platz", "Der 4. Platz", "The 4th place", "de en"),
        ("Ein 8 km Lauf", "Ein 5 km Lauf", "A 5 km run", "de en"),
        ("It starts at 1", "It starts at 2", "Empieza a las 2", "en es"),
        ("There are 12 items", "There are 3 items", "項目は３つあります", "en ja"),
        ("At gate 6", "At gate 3", "Kapı 3'te", "en tr"),
        ("About 5 million users", "About 3 million users", "约300万用户", "en zh"),
        ("Copy 3 files", "Copy %d files", "%d Dateien kopieren", "en de"),
    ],
)
def test_uncertain_numbers_are_left_to_the_model(text, source, target, languages):
    assert adapt_pair(text, source, target, languages) is None


@pytest.mark.parametrize("language", ["de", "it", "zh", "nl"])
def test_random_decimals_agree_with_cldr(language):
    rng = random.Random(0)
    for _ in range(20):
        old, new = (rng.randrange(200, 10**8) / 100 for _ in range(2))
        source, text = (f"It costs {format_decimal(value, locale='en')} each" for value in (old, new))
        target, expected = (f"> {format_decimal(value, locale=language)} <" for value in (old, new))
        assert adapt_pair(text, source, target, f"en {language}") == expected


@pytest.mark.parametrize(
    ("text", "source", "target", "expected"),
    [
        ("Move {x} to {y}", "Move {a} to {b}", "Nach {b} mit {a}", "Nach {y} mit {x}"),
        ("Move {x} to {y}", "Move %s to %s", "%s nach %s", "{x} nach {y}"),
        ("See www.b.org now", "See www.a.org now", "Siehe www.a.org", "Siehe www.b.org"),
        ("A <i>red</i> car", "A <b>red</b> car", "Ein <b>rotes</b> Auto", "Ein <i>rotes</i> Auto"),
        ("A red car", "A <b>red</b> car", "Ein <b>rotes</b> Auto", "Ein rotes Auto"),
        ("Move %s to %d", "Move {a} to {b}", "Nach {b} mit {a}", None),  # these are filled by position
        ("Move %s to %s", "Move {a} to {b}", "Nach {b} mit {a}", None),
        ("Open\u00a0{x}", "Open {a}", "{a} öffnen", "{x} öffnen"),
        ("Move {x} to {y}", "Move {a} to {a}", "Nach {a} mit {a}", None),
        ("Hello {x}", "Hello {a}", "Hallo", None),
        ("Got {n, plural, one {a cat} other {cats}}", "Got {n}", "Habe {n}", None),
    ],
)
def test_literals_and_tags_are_replaced_only_if_they_correspond(text, source, target, expected):
    assert adapt_pair(text, source, target) == expected


@pytest.mark.parametrize(
    ("text", "source", "target", "languages", "expected"),
    [
        ("OPEN THE %s FILE", "Open the %s file", "Öffne die Datei %s", "en de", "ÖFFNE DIE DATEI %s"),
        ("CANCEL", "Cancel", "iptal edin", "en tr", "İPTAL EDİN"),
        ("Save it", "save it", "speichere es", "en de", "Speichere es"),
        ("Lost %s", "lost %s", "%s verloren", "en de", "%s verloren"),
        ("the dog", "The dog", "Der Hund", "en de", "der Hund"),
        ("ask a question", "Ask a question", "Frage stellen", "en de", "Frage stellen"),
        ("the dog", "The dog", "The hound", "de en", "the hound"),
        ("you can go", "You can go", "Sie können gehen", "en de", "Sie können gehen"),
        ("Delete the File", "Delete the file", "Datei löschen", "en de", "Datei löschen"),
        ("Save", "SAVE", "保存", "en zh", "保存"),
        ("Save", "SAVE", "SPEICHERN", "en de", None),
        ("Call the US", "Call the us", "Ruf uns an", "en de", None),
        ("US", "us", "uns", "en de", None),
        ("May", "may", "darf", "en de", None),
        ("We met Bill today", "We met bill today", "Rechnung", "en de", None),
        ("CLOSE", "Close", "Κλείσιμο", "en el", None),
    ],
)
def test_case_is_adapted_only_if_it_has_no_meaning(text, source, target, languages, expected):
    assert adapt_pair(text, source, target, languages) == expected


@pytest.mark.parametrize(
    ("text", "source", "target", "languages", "expected"),
    [
        ("Open file", "Open file.", "Datei öffnen.", "en de", "Datei öffnen"),
        ("Open file...", "Open file", "Datei öffnen", "en de", "Datei öffnen..."),
        ("Open file.", "Open file", "打开文件", "en zh", "打开文件。"),
        ("Open file:", "Open file!", "打开文件！", "en zh", "打开文件："),
        ("Your name:", "Your name", "Votre nom", "en fr", "Votre nom\u00a0:"),
        ("Your name", "Your name:", "Votre nom\u202f:", "en fr", "Votre nom"),
        ("Open file.", "Open file", "फ़ाइल खोलें", "en hi", "फ़ाइल खोलें।"),
        ("Open file", "Open file.", "เปิดไฟล์", "en th", "เปิดไฟล์"),
        ("It works?", "It works.", "Es geht.", "en de", None),
        ("It works.", "It works?", "能用吗？", "en zh", None),
        ("It works!", "It works.", "Funciona.", "en es", None),
        ("Cats and so on", "Cats and so on.", "Katzen usw.", "en de", None),
        ("Item number:", "Item number", "Artikel-Nr.", "en de", None),
        ("He said no.", "He said no", "Er sagte „nein.“", "en de", None),
    ],
)
def test_final_punctuation_follows_the_target_script(text, source, target, languages, expected):
    assert adapt_pair(text, source, target, languages) == expected


def test_style_is_not_adapted_for_a_task_that_may_change_it():
    assert adapt_pair("It rains", "It rains.", "It rains.", adapts_style=False) is None
    assert adapt_pair("It rains.", "it rains.", "It rains.", adapts_style=False) is None
