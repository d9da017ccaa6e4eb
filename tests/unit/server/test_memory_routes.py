"""The translation memory over HTTP: suggestions, matches, and what a public server withholds."""

import shutil
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi.testclient import TestClient
from httpx import Response

import boustro
from boustro import BoustroError
from boustro.server.app import create_app
from boustro.server.config import ServerOptions
from boustro.server.model_registry import ModelRegistry
from support.pair_files import build_po, build_xliff_1, build_xliff_2
from support.servers import UppercaseTranslator, train_dictionary_model

RELEASED_MODELS = Path(__file__).parents[2] / "saved" / "format-1"
EN_DE = {"source": "en", "target": "de"}
SOURCE, TARGET = "One two three four five six Zebulon.", "Zebulon zählt sechs fünf vier drei zwei eins."
SIMILAR_SOURCE = "One two three four five six seven."
SUGGESTION = {"q": SOURCE, "s": TARGET, **EN_DE}
PUBLIC = {"host": "0.0.0.0"}  # the test client opens no socket


@pytest.fixture
def directory(tmp_path):
    return train_dictionary_model(tmp_path / "model", languages=("en", "de"))


@contextmanager
def open_client(translator, **option_values):
    options = ServerOptions(source_lang="en", target_lang="de", **option_values)
    app = create_app(ModelRegistry({"model": translator}, options), options, 1, can_fork=False)
    with TestClient(app, "http://localhost") as client:
        yield client


def translate_text(client, text, **fields):
    return client.post("/translate", json={"q": text, **EN_DE, **fields}).json()["translatedText"]


def collect_responses(client, text):
    """Return the body of every response that has a translation of `text`, by route and format."""
    responses = {
        "text": client.post("/translate", json={"q": text, "alternatives": 3, **EN_DE}),
        "html": client.post("/translate", json={"q": f"<p>{text}</p>", "format": "html", **EN_DE}),
        "native": client.post("/api/translate", json={"text": text, "nbest": 4, "explain": True}),
        "long": client.post("/api/translate", json={"text": [text] * 70}),
    }
    if client.get("/api/models").json()["models"][0]["traceable"]:
        responses["trace"] = client.post("/api/trace", json={"text": text})
    for name, content in {
        "a.po": build_po(f'msgid "{text}"\nmsgstr ""\n'),
        "1.xlf": build_xliff_1(f'<trans-unit id="1"><source>{text}</source></trans-unit>'),
        "2.xlf": build_xliff_2(f'<unit id="1"><segment><source>{text}</source></segment></unit>'),
    }.items():
        upload = client.post("/translate_file", data=EN_DE, files={"file": (name, content)})
        responses[name] = client.get(upload.json()["translatedFileUrl"])
        responses[f"{name} notes"] = Response(upload.status_code, json=upload.json()["notes"])
    assert {response.status_code for response in responses.values()} == {200}
    return {name: response.text for name, response in responses.items()}


def test_suggestions_are_disabled_by_default(directory):
    with open_client(boustro.load(directory)) as client:
        assert client.get("/frontend/settings").json()["suggestions"] is False
        assert client.post("/suggest", json=SUGGESTION).status_code == 403
        assert translate_text(client, SOURCE) != TARGET


@pytest.mark.parametrize("encoding", ["json", "data", "params"])
def test_suggestion_is_saved_and_applies_to_the_next_request(directory, encoding):
    with open_client(boustro.load(directory), suggestions=True) as client:
        assert client.get("/frontend/settings").json()["suggestions"] is True
        original = translate_text(client, SOURCE)
        assert client.post("/suggest", **{encoding: SUGGESTION}).json() == {"success": True}
        assert translate_text(client, SOURCE) == TARGET
        assert translate_text(client, SOURCE, memory=False) == original
    assert boustro.load(directory).translate(SOURCE) == TARGET


@pytest.mark.parametrize(
    "fields",
    [
        *({name: None} for name in SUGGESTION),
        {"s": " \n"},
        {"q": [SOURCE]},
        {"s": "a" * 100},
        {"target": "fr"},
        {"target": "en"},
        {"source": "de", "target": "en", "model": "model"},
    ],
    ids=str,
)
def test_invalid_suggestion_is_rejected(directory, fields):
    files = set(directory.iterdir())
    with open_client(boustro.load(directory), suggestions=True, max_characters=100) as client:
        assert client.post("/suggest", json=SUGGESTION | fields).status_code == 400
    assert set(directory.iterdir()) == files


def test_suggestion_needs_the_api_key_or_a_local_origin(directory):
    with open_client(boustro.load(directory), suggestions=True) as client:
        for origin in ("https://example.com", "null"):
            assert client.post("/suggest", data=SUGGESTION, headers={"Origin": origin}).status_code == 403
    with open_client(boustro.load(directory), suggestions=True, api_key="key", **PUBLIC) as client:
        assert client.post("/suggest", json=SUGGESTION).status_code == 400
        assert client.post("/suggest", json=SUGGESTION | {"api_key": "other"}).status_code == 403
        assert translate_text(client, SOURCE, api_key="key") != TARGET
        assert client.post("/suggest", json=SUGGESTION | {"api_key": "key"}).status_code == 200
        result = client.post("/api/translate", json={"text": SOURCE, "api_key": "key"}).json()
        assert result["memory_match"] == {"source": SOURCE, "target": TARGET, "similarity": 100}


def test_suggestion_for_a_model_without_a_directory_is_rejected():
    with open_client(UppercaseTranslator(), suggestions=True) as client:
        assert "cannot store suggestions" in client.post("/suggest", json=SUGGESTION).json()["error"]


def test_suggestion_for_another_task_is_rejected(tmp_path):
    model = boustro.load(shutil.copytree(RELEASED_MODELS / "t5", tmp_path / "t5"))
    model.bundle = replace(model.bundle, source_lang="en", target_lang="de")
    fields = {"target": "fr", "model": "model", "prefix": "translate English to French: "}
    with open_client(model, suggestions=True) as client:
        assert "default task" in client.post("/suggest", json=SUGGESTION | fields).json()["error"]


@pytest.mark.parametrize(
    ("options", "is_public"),
    [
        ({}, False),
        ({"host": "::1", "allow_origin": ["http://localhost:3000"]}, False),
        ({"host": "0.0.0.0", "allow_origin": ["*"], "api_key": "key"}, False),
        ({"host": "0.0.0.0"}, True),
        ({"host": "::"}, True),
        ({"allow_origin": ["https://example.com"]}, True),
        ({"allow_origin": ["*"]}, True),
    ],
)
def test_only_a_server_that_is_not_public_may_accept_suggestions(options, is_public):
    assert ServerOptions(**options).is_public == is_public
    with pytest.raises(BoustroError, match="api_key") if is_public else nullcontext():
        ServerOptions(suggestions=True, **options)


def test_request_can_disable_the_memory_but_cannot_name_a_file(directory, write_file):
    boustro.update(directory, [(SOURCE, TARGET)])
    path = str(write_file("pairs.tsv", "One\tPrivat\n"))
    with open_client(boustro.load(directory)) as client:
        for memory in (True, False):
            result = client.post("/api/translate", json={"text": SOURCE, "memory": memory}).json()
            assert (result["text"] == TARGET) == ("memory_match" in result) == memory
        for memory in (path, [path], [["One", "Privat"]]):
            responses = [
                client.post("/api/translate", json={"text": "One", "memory": memory}),
                client.post("/api/trace", json={"text": "One", "memory": memory}),
                client.post("/translate", json={"q": "One", "memory": memory, **EN_DE}),
                client.post(
                    "/translate_file", data={"memory": path, **EN_DE}, files={"file": ("a.txt", "One")}
                ),
            ]
            assert all(item.json()["error"].startswith("Invalid request: memory") for item in responses)


@pytest.mark.parametrize("name", ["transformer", "phrase", "rules"])
def test_fuzzy_match_changes_no_response_of_a_public_server(tmp_path, name):
    directory = shutil.copytree(RELEASED_MODELS / name, tmp_path / name)
    with open_client(boustro.load(directory), **PUBLIC) as client:
        expected = collect_responses(client, SIMILAR_SOURCE)
        boustro.update(directory, [(SOURCE, TARGET)])
        assert collect_responses(client, SIMILAR_SOURCE) == expected
    with open_client(boustro.load(directory)) as client:
        assert SOURCE in collect_responses(client, SIMILAR_SOURCE)["native"]


def test_public_server_returns_exact_and_adapted_matches_without_revealing_which_is_stored(tmp_path):
    directory = shutil.copytree(RELEASED_MODELS / "transformer", tmp_path / "model")
    boustro.update(directory, [("The door code is 47110815.", "Der Türcode lautet 47110815.")])
    with open_client(boustro.load(directory), **PUBLIC) as client:
        exact, adapted = (
            collect_responses(client, f"The door code is {code}.") for code in (47110815, 12345678)
        )
    for name, body in exact.items():
        assert "memory_match" not in body and "from_memory" not in body
        assert "47110815" not in adapted[name]
        assert body.replace("47110815", "12345678") == adapted[name]
    assert "Der Türcode lautet 12345678." in adapted["text"]
