from itertools import permutations

import pytest

from boustro.text.negation import compare_negations, get_negation_finder

# By language: "I know him", and its negation.
SENTENCES = {
    "en": ("I know him.", "I don't know him."),
    "de": ("Ich kenne ihn.", "Ich kenne ihn nicht."),
    "nl": ("Ik ken hem.", "Ik ken hem niet."),
    "sv": ("Jag känner honom.", "Jag känner honom inte."),
    "da": ("Jeg kender ham.", "Jeg kender ham ikke."),
    "nb": ("Jeg kjenner ham.", "Jeg kjenner ham ikke."),
    "fr": ("Je le connais.", "Je ne le connais pas."),
    "es": ("Lo conozco.", "No lo conozco."),
    "pt-BR": ("Eu o conheço.", "Eu não o conheço."),
    "it": ("Lo conosco.", "Non lo conosco."),
    "ca": ("El conec.", "No el conec."),
    "ro": ("Îl cunosc.", "Nu îl cunosc."),
    "pl": ("Znam go.", "Nie znam go."),
    "sk": ("To je on.", "To nie je on."),
    "cs": ("To je on.", "To není on."),
    "hr": ("Poznajem ga.", "Ne poznajem ga."),
    "ru": ("Я его знаю.", "Я его не знаю."),
    "uk": ("Я його знаю.", "Я його не знаю."),
    "bg": ("Познавам го.", "Не го познавам."),
    "el": ("Τον ξέρω.", "Δεν τον ξέρω."),
    "fi": ("Tunnen hänet.", "En tunne häntä."),
    "hu": ("Ismerem őt.", "Nem ismerem őt."),
    "tr": ("Onu tanıyorum.", "Onu tanımıyorum."),
    "id": ("Saya kenal dia.", "Saya tidak kenal dia."),
    "vi": ("Tôi biết anh ấy.", "Tôi không biết anh ấy."),
    "ar": ("أعرفه.", "لا أعرفه."),
    "he": ("אני מכיר אותו.", "אני לא מכיר אותו."),
    "hi": ("मैं उसे जानता हूँ।", "मैं उसे नहीं जानता।"),
    "zh-Hans": ("我认识他。", "我不认识他。"),
    "ja": ("彼を知っています。", "彼を知りません。"),
    "ko": ("그를 좋아해요.", "그를 좋아하지 않아요."),
}


def compare(source, output, source_lang="en", target_lang="de"):
    return compare_negations(source, output, *map(get_negation_finder, (source_lang, target_lang)))


def test_every_pair_of_languages():
    for languages in permutations(SENTENCES, 2):
        (affirmative, negative), (expected_affirmative, expected_negative) = map(SENTENCES.get, languages)
        assert compare(negative, expected_negative, *languages) == ((), False), languages
        assert compare(affirmative, expected_affirmative, *languages) == ((), False), languages
        assert compare(negative, expected_affirmative, *languages).dropped_words, languages


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("She isn’t here.", "Sie ist hier.", ("isn’t",)),
        ("I CANNOT come.", "Ich kann kommen.", ("CANNOT",)),
        ("Never drink it.", "Trink es unter uns und schnell.", ("Never",)),
        ("She never sings.", "Sie never singt.", ("never",)),
        ("Tea without milk.", "Tee mit Milch.", ("without",)),
        ("He is not tall and she is not old.", "Er ist nicht groß und sie ist alt.", ("not",)),
        ("He is not unhappy.", "Er ist unglücklich.", ("not",)),
        ("He is not happy.", "Er ist unglücklich.", ()),
        ("She is not wearing a hat.", "Sie trägt keinen Hut.", ()),
        ("It is cold, isn't it?", "Es ist kalt, oder?", ()),
        ("Not only dogs bark.", "Auch andere Tiere bellen.", ()),
        ("Neither he nor she came.", "Weder er noch sie kam.", ()),
        ("Minamoto no Yoritomo asks whether or not it rains.", "Yoritomo fragt, ob es regnet.", ()),
        ("It returns None.", "Es gibt None zurück.", ()),
        ("See No. 5 in the notes.", "Siehe Nr. 5 in den Notizen.", ()),
    ],
)
def test_dropped_negations(source, output, expected):
    assert compare(source, output) == (expected, False)


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("He is here.", "Er ist nicht hier.", True),
        ("A shirtless man.", "Ein Mann ohne Hemd.", False),
        ("The file is unavailable.", "Die Datei ist nicht verfügbar.", False),
    ],
)
def test_added_negations(source, output, expected):
    assert compare(source, output) == ((), expected)


def test_an_unlisted_language_has_no_finder():
    assert get_negation_finder("sw") is get_negation_finder(None) is None
