"""The LibreTranslate routes in process, with stub translators."""

import json

import pytest
from fastapi.testclient import TestClient

from boustro import Candidate
from boustro.model_io.model_directory import ModelBundle
from boustro.server.app import create_app
from boustro.server.config import ServerOptions
from boustro.server.model_registry import ModelRegistry

EN_DE = {"source": "en", "target": "de"}
ENGLISH = "The children are playing in the garden behind the house."
GERMAN = "Die Kinder spielen im Garten hinter dem Haus, weil die Sonne scheint."
FRENCH = "Les enfants jouent dans le jardin derrière la maison."
RUSSIAN = "Дети играют в саду за домом."
OMISSION_NOTE = 'the output seems to lack a translation of "not".'


class LabellingTranslator:
    """Applies the glossary, prepends its source language, and reports the word "not" as omitted."""

    def __init__(self, source_lang):
        self.bundle = ModelBundle(source_lang=source_lang, target_lang="de")

    def resolve_languages(self, prefix=None):
        return self.bundle.source_lang, self.bundle.target_lang

    def candidates(self, texts, n, glossary=None, **options):
        return [[self._translate(getattr(text, "text", text), glossary or {})] for text in texts]

    def _translate(self, text, glossary):
        output = " ".join([self.bundle.source_lang, *(glossary.get(word, word) for word in text.split())])
        if "not" in text.split():
            return Candidate(output, 0, "forward", 0, ("omission",), omitted_words=("not",))
        return Candidate(output, 0, "forward", 0)


@pytest.fixture(scope="module")
def client():
    options = ServerOptions(max_texts=50)
    registry = ModelRegistry({code: LabellingTranslator(code) for code in ("en", "fr")}, options)
    with TestClient(create_app(registry, options, 1, can_fork=False), "http://localhost") as test_client:
        yield test_client


def post_json(client, q, **fields):
    return client.post("/translate", json={"q": q, **EN_DE, **fields}).json()


def post_file(client, name, content, **fields):
    return client.post("/translate_file", data=EN_DE | fields, files={"file": (name, content)}).json()


def test_glossary_applies_to_text_html_and_files(client):
    terms = {" dog ": "Welpe"}
    assert post_json(client, "a dog", glossary=terms) == {"translatedText": "en a Welpe"}
    assert post_json(client, "a dog", glossary={}) == {"translatedText": "en a dog"}
    assert (
        post_json(client, "<p>a dog</p>", glossary=terms, format="html")["translatedText"]
        == "<p>en a Welpe</p>"
    )
    form = {"q": "a dog", "glossary": json.dumps(terms), **EN_DE}
    assert client.post("/translate", data=form).json() == {"translatedText": "en a Welpe"}
    assert client.post("/translate", params=form).json() == {"translatedText": "en a Welpe"}
    result = post_file(client, "a.txt", b"a dog\n", glossary=json.dumps(terms))
    assert client.get(result["translatedFileUrl"]).text == "en a Welpe\n"


@pytest.mark.parametrize(
    "glossary",
    ["terms.tsv", '"terms.tsv"', [["a", "b"]], {"a": 1}, {"a": "b" * 201}, dict.fromkeys(range(5001), "a")],
    ids=["path", "encoded path", "list", "number", "long term", "many terms"],
)
def test_invalid_glossary_is_rejected(client, glossary):
    assert post_json(client, "a dog", glossary=glossary)["error"].startswith("Invalid request: glossary: ")


def test_repeated_q_is_a_list(client):
    texts = ["one", "", *["two"] * 40]
    expected = {"translatedText": ["en one", "", *["en two"] * 40]}
    assert client.post("/translate", data={"q": texts, **EN_DE}).json() == expected
    assert client.post("/translate", params={"q": texts, **EN_DE}).json() == expected
    assert (
        client.post("/translate", data={"q": texts[0], **EN_DE}, params={"q": texts[1:]}).json() == expected
    )
    parts = [("q", (None, text)) for text in texts]
    assert client.post("/translate", params=EN_DE, files=parts).json() == expected
    assert "--max-texts" in client.post("/translate", data={"q": ["a"] * 51, **EN_DE}).json()["error"]
    conflicting_form = {"q": "one", "source": "en", "target": ["de", "fr"]}
    assert "target is repeated" in client.post("/translate", data=conflicting_form).json()["error"]


@pytest.mark.parametrize(("text_format", "template"), [("text", "{}"), ("html", "<p>{}</p>")])
def test_each_item_is_detected_and_routed(client, text_format, template):
    texts = [template.format(text) for text in (GERMAN, ENGLISH, FRENCH)]
    result = post_json(client, texts, source="auto", format=text_format)
    assert result["translatedText"] == [
        template.format(text) for text in (GERMAN, f"en {ENGLISH}", f"fr {FRENCH}")
    ]
    assert [detection["language"] for detection in result["detectedLanguage"]] == ["de", "en", "fr"]


def test_ambiguous_item_has_the_language_of_its_list(client):
    for text, code in [(ENGLISH, "en"), (FRENCH, "fr")]:
        assert post_json(client, [text, "Menu"], source="auto")["translatedText"][1] == f"{code} Menu"


def test_item_in_an_unserved_language_is_flagged_unless_no_item_is_served(client):
    result = post_json(client, [ENGLISH, RUSSIAN], source="auto")
    assert result["translatedText"] == [f"en {ENGLISH}", RUSSIAN]
    assert result["flags"] == [[], ["untranslated"]]
    assert "ru to de" in result["notes"][1][0]
    assert "ru to de" in post_json(client, [RUSSIAN, RUSSIAN, ""], source="auto")["error"]


def test_flags_reach_every_response(client):
    assert post_json(client, ["a dog", "not a dog"]) == {
        "translatedText": ["en a dog", "en not a dog"],
        "flags": [[], ["omission"]],
        "notes": [[], [OMISSION_NOTE]],
        "omittedWords": [[], ["not"]],
    }
    result = post_json(client, "<p>a dog</p>\n<p>not a dog</p>", format="html")
    assert (result["flags"], result["omittedWords"]) == (["omission"], ["not"])
    assert result["notes"] == [f"q:2: {OMISSION_NOTE}"]
    result = post_file(client, "a.txt", b"a dog\nnot a dog\n")
    assert (result["flags"], result["notes"]) == (["omission"], [f"a.txt:2: {OMISSION_NOTE}"])
    result = client.post("/api/translate", json={"text": "not a dog"}).json()
    assert (result["notes"], result["omitted_words"]) == ([OMISSION_NOTE.rstrip(".")], ["not"])


def test_upload_is_decoded_by_its_bom_and_keeps_its_name(client):
    result = post_file(client, "café menu.txt", "niño".encode("utf-16"), encoding="cp1252")
    response = client.get(result["translatedFileUrl"])
    assert response.content.decode("utf-8-sig") == "en niño"
    assert response.headers["content-disposition"] == "attachment; filename*=utf-8''caf%C3%A9%20menu_de.txt"


@pytest.mark.parametrize("source", ["en", "auto"])
def test_upload_that_declares_another_language_is_rejected(client, source):
    template = f'msgid ""\nmsgstr "Language: {{}}\\n"\n\nmsgid "{ENGLISH}"\nmsgstr ""\n'
    assert "a.po:" in post_file(client, "a.po", template.format("ru"), source=source)["error"]
    assert "translatedFileUrl" in post_file(client, "a.po", template.format("de_AT"), source=source)


def test_upload_without_a_reader_is_rejected(client):
    assert "no reader" in post_file(client, "a.json", b"{}")["error"]
    assert "a.txt is an XML file" in post_file(client, "a.txt", b"<?xml version='1.0'?><a/>")["error"]


@pytest.mark.parametrize(
    ("name", "content", "fields", "expected"),
    [
        ("a.php", "<p><?php f($a->b); ?>a dog</p>", {}, "<p><?php f($a->b); ?>en a dog</p>"),
        ("a.mdx", "<Tab>\n\n    a dog\n\n</Tab>", {}, "<Tab>\n\n    en a dog\n\n</Tab>"),
        ("a.txt", "<html>\n<p>a dog", {"input_format": "html"}, "<html>\n<p>en a dog"),
    ],
)
def test_upload_is_read_by_its_name_or_input_format(client, name, content, fields, expected):
    assert client.get(post_file(client, name, content, **fields)["translatedFileUrl"]).text == expected


def test_upload_of_a_template_that_is_not_html_is_rejected(client):
    assert "a.yml.j2 is a template" in post_file(client, "a.yml.j2", "name: a dog")["error"]
