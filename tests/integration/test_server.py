"""A real server process, as its clients use it. The oracle for translations is the Python API."""

import io
import os
import signal
import socket
import subprocess
import sys
import time
import urllib.error
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import docx
import pytest
from deep_translator import LibreTranslator
from deep_translator.exceptions import AuthorizationException
from libretranslatepy import LibreTranslateAPI
from prometheus_client.parser import text_string_to_metric_families

import boustro
from support.factories import NUMBER_WORDS, make_number_pairs
from support.servers import start_server, train_dictionary_model

EN_DE = {"source": "en", "target": "de"}
LANGUAGE_FLAGS = ("--source-lang", "en", "--target-lang", "de")
JSON_HEADERS = {"Content-Type": "application/json"}
ENGLISH = "The weather was fine, so we walked along the river."
GERMAN = "Das Wetter war schön, also gingen wir am Fluss entlang."
FRENCH = "Il faisait beau, alors nous avons marché le long de la rivière."

requires_worker_processes = pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks workers")


@pytest.fixture(scope="module")
def server(numbers_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("served")
    reversed_entries = {german: english for english, german in NUMBER_WORDS.items()}
    german_model = train_dictionary_model(directory / "german", reversed_entries, ("de-AT", "en"))
    chinese_model = train_dictionary_model(directory / "chinese", {"一": "one", "二": "two"}, ("zh-TW", "en"))
    with start_server(numbers_directory, german_model, chinese_model, *LANGUAGE_FLAGS) as running_server:
        yield running_server


@pytest.fixture(scope="module")
def rules_directory(tmp_path_factory):
    return train_dictionary_model(tmp_path_factory.mktemp("rules") / "words", languages=("en", "de"))


def post_translate(server, q, **fields):
    return server.client.post("/translate", json={"q": q, **EN_DE, **fields}).json()


def post_file(server, name, content, **fields):
    return server.client.post("/translate_file", data=EN_DE | fields, files={"file": (name, content)})


def read_metric(server, name):
    families = text_string_to_metric_families(server.client.get("/metrics").text)
    return sum(sample.value for family in families for sample in family.samples if sample.name == name)


def wait_for_queue_length(server, expected_length):
    deadline = time.monotonic() + 20
    while read_metric(server, "boustro_queued_requests") != expected_length:
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_child_pids(process):
    return list(map(int, Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()))


def test_libretranslatepy_client_works_unmodified(server):
    client = LibreTranslateAPI(server.url)
    assert client.translate("One two.", "en", "de") == "Eins zwei."
    assert client.detect(GERMAN)[0]["language"] == "de"
    assert client.languages() == [
        {"code": "en", "name": "English", "targets": ["en", "de"]},
        {"code": "de", "name": "German", "targets": ["en", "de"]},
        {"code": "zh-Hant", "name": "Chinese (traditional)", "targets": ["en", "zh-Hant"]},
    ]
    with pytest.raises(urllib.error.HTTPError, match="400") as raised:
        client.translate("One.", "en", "fr")
    raised.value.close()


def test_deep_translator_client_works_unmodified_even_with_a_long_url(server):
    def create_client(source, target):
        return LibreTranslator(source=source, target=target, api_key="ignored", custom_url=server.url)

    assert create_client("en", "de").translate_batch(["Three.", "Four five."]) == ["Drei.", "Vier fünf."]
    assert create_client("auto", "de").translate("Seven eight.") == "Sieben acht."
    assert create_client("zh", "en").translate("一二。" * 5000).lower().count("one two") == 5000


def test_json_form_query_and_multipart_requests_are_equivalent(server):
    expected = {"translatedText": "Eins.\nZwei."}
    fields = {"q": "One.\r\nTwo.\r\n", "source": "EN", "target": "de-DE", "alternatives": ""}
    assert post_translate(server, "One.\nTwo.", api_key=None, alternatives=-3) == expected
    assert server.client.post("/translate", data=fields).json() == expected
    assert server.client.post("/translate", params=fields).json() == expected
    parts = {name: (None, value) for name, value in fields.items()}
    assert server.client.post("/translate", files=parts).json() == expected


def test_forms_are_decoded_as_utf8_and_indentation_is_preserved(server):
    def post_raw_form(q):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return server.client.post("/translate", content=b"source=de&target=en&q=" + q, headers=headers).json()

    assert post_raw_form("fünf".encode()) == post_raw_form(b"f%C3%BCnf") == {"translatedText": "five"}
    assert "UTF-8" in post_raw_form(b"f%FCnf")["error"]
    assert post_raw_form(b"eins%0A++zwei") == {"translatedText": "one\n  two"}
    assert post_translate(server, "One. \n\n  Two.\r\n\tSix.") == {
        "translatedText": "Eins. \n\n  Zwei.\r\n\tSechs."
    }


def test_list_preserves_order_empty_texts_and_emoji(server, numbers_model):
    result = post_translate(
        server, ["One.", "", "Two three.", " 🎉 👍🏽", "5"], alternatives=2, source="auto"
    )
    assert result["translatedText"] == ["Eins.", "", "Zwei drei.", " 🎉 👍🏽", numbers_model.translate("5")]
    _, second, third = numbers_model.candidates("Two three.", 3)
    assert result["alternatives"][2] == [second.text, third.text]
    assert result["alternatives"][1] == []
    assert [detection["language"] for detection in result["detectedLanguage"]] == ["en"] * 5


def test_html_preserves_markup_and_entities(server):
    fragments = ["<p>One <b>two</b>.</p><code>three &lt;script&gt;</code>", "<br>", "Four."]
    assert post_translate(server, fragments, format="html", alternatives=1) == {
        "translatedText": ["<p>Eins <b>zwei</b>.</p><code>three &lt;script&gt;</code>", "<br>", "Vier."],
        "alternatives": [[], [], []],
    }
    long_result = post_translate(server, "<li>Six.</li>" * 400, format="html")
    assert long_result["translatedText"] == "<li>Sechs.</li>" * 400


def test_auto_source_selects_the_model_by_detected_language(server):
    result = post_translate(server, f"{GERMAN} zwei", source="auto", target="en")
    assert result["detectedLanguage"]["language"] == "de"
    assert result["translatedText"].endswith("two")
    assert post_translate(server, GERMAN, source="auto")["translatedText"] == GERMAN
    assert post_translate(server, ENGLISH, source="auto")["detectedLanguage"]["language"] == "en"
    assert "fr to de" in post_translate(server, FRENCH, source="auto")["error"]
    assert "ru to de" in post_translate(server, "Я люблю читать книги по вечерам.", source="auto")["error"]


def test_detect_reports_unserved_languages_and_no_confidence_without_letters(server):
    assert server.client.post("/detect", json={"q": [FRENCH, FRENCH]}).json()[0]["language"] == "fr"
    assert server.client.post("/detect", json={"q": "123"}).json() == [{"confidence": 0, "language": "en"}]


def test_native_api_selects_a_model_by_name_and_passes_its_options(server, numbers_model):
    options = {"direction": "backward", "beam": 2, "glossary": {"two": "ZWO"}, "explain": True}
    result = server.client.post(
        "/api/translate", json={"model": "numbers", "text": "One two.", **options}
    ).json()
    [expected] = numbers_model.candidates("One two.", 1, **options)
    assert (result["text"], result["direction"]) == (expected.text, "backward")
    assert "ZWO" in result["text"]
    assert [item["source"] for item in result["explanation"]] == [
        item.source for item in expected.explanation
    ]


def test_native_api_lists_the_models(server):
    result = server.client.get("/api/models").json()
    assert result["flags"]["omission"].endswith("translation of a source word")
    models = result["models"]
    assert [(model["name"], model["kind"], model["traceable"]) for model in models[:2]] == [
        ("numbers", "transformer", True),
        ("german", "rules", False),
    ]


def test_trace_matches_the_search_that_produced_the_translation(server, numbers_model):
    trace = server.client.post("/api/trace", json={"text": "One two three. Four."}).json()
    source, translation = trace["source"], trace["text"]
    assert (source, translation) == ("One two three.", "Eins zwei drei.")

    best = {hypothesis["direction"]: hypothesis for hypothesis in reversed(trace["steps"][1])}
    assert translation.startswith(best["forward"]["head"]) and not best["forward"]["tail"]
    assert translation.endswith(best["backward"]["tail"]) and not best["backward"]["head"]

    hypotheses = [hypothesis for step in trace["steps"] for hypothesis in step]
    finished = [
        hypothesis
        for hypothesis in hypotheses
        if hypothesis["finished"] and hypothesis["head"] == translation
    ]
    assert finished
    for hypothesis in finished:
        expected_log_prob = numbers_model.score(source, translation, direction=hypothesis["direction"])
        assert hypothesis["log_prob"] == pytest.approx(expected_log_prob, abs=0.02)
    assert all(
        hypothesis["finished"] for hypothesis in trace["steps"][-1] if hypothesis["head"] == translation
    )
    assert trace["ranking"][0]["score"] == pytest.approx(numbers_model.candidates(source, 1)[0].score)


def test_translated_files_are_served_as_attachments(server):
    def translate_and_download(name, content, **fields):
        return server.client.get(post_file(server, name, content, **fields).json()["translatedFileUrl"])

    document = docx.Document()
    document.add_paragraph("One two.")
    document.save(buffer := io.BytesIO())
    translated_document = docx.Document(
        io.BytesIO(translate_and_download("a.DOCX", buffer.getvalue()).content)
    )
    assert translated_document.paragraphs[0].text == "Eins zwei."

    response = translate_and_download("../../page.html", b"<p>Three.</p>", source="auto")
    assert (response.text, response.headers["content-type"]) == ("<p>Drei.</p>", "application/octet-stream")
    assert response.headers["content-disposition"] == 'attachment; filename="page_de.html"'

    assert (
        translate_and_download("t.csv", b"id,text\n1,Six.\n", column="text").text
        == "id,text,de\n1,Six.,Sechs.\n"
    )
    assert translate_and_download("same.txt", b"One.\n", target="en").text == "One.\n"
    assert server.client.get("/download_file/..%2F..%2Fetc%2Fpasswd").status_code == 404


def create_oversized_archive():
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(101 << 20))
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("name", "create_content", "status", "message"),
    [
        ("a.pdf", lambda: b"%PDF", 400, "Save it as .docx"),
        ("a.exe", lambda: b"MZ", 400, "must end in"),
        ("a.docx", lambda: b"no zip", 400, "a.docx is not a"),
        ("a.txt", lambda: b"One.\n\xe9", 400, "a.txt:2"),
        ("a.txt", lambda: b"\xe9", 400, 'the field "encoding"'),
        ("a.docx", create_oversized_archive, 400, "limit of 100 MB"),
        ("a.txt", lambda: (b"one " * 1000 + b"\n") * 600, 400, "limit of 2,000,000 characters"),
        ("a.txt", lambda: bytes(11 << 20), 413, "--max-file-megabytes"),
    ],
)
def test_invalid_file_is_rejected_under_the_clients_filename(server, name, create_content, status, message):
    response = post_file(server, name, create_content())
    assert response.status_code == status
    assert message in response.json()["error"]
    assert "upload" not in response.text


@pytest.mark.parametrize(
    ("path", "body", "message"),
    [
        ("/translate", b'{"q": "One', "not valid JSON"),
        ("/translate", b'{"q": "\\ud800", "source": "en", "target": "de"}', "not valid JSON"),
        ("/translate", b"[" * 100_000, "not valid JSON"),
        ("/translate", b'["One."]', "JSON object"),
        ("/translate", {"q": 7, **EN_DE}, "q:"),
        ("/translate", {"q": "", **EN_DE}, "q:"),
        ("/translate", {"q": [], **EN_DE}, "q:"),
        ("/translate", {"q": "One.", "source": "en"}, "target is missing"),
        ("/translate", {"q": "One.", "format": "pdf", **EN_DE}, "format:"),
        ("/translate", {"q": "One.", "alternatives": 10_000, **EN_DE}, "--max-beam"),
        ("/translate", {"q": ["One."] * 1001, **EN_DE}, "--max-texts"),
        ("/translate", {"q": "a" * 50_001, **EN_DE}, "--max-characters"),
        ("/translate", {"q": "a" * 2_000_000, **EN_DE}, "1,000,000 bytes"),
        ("/api/translate", {"text": "One.", "beam": 10_000}, "--max-beam"),
        ("/api/translate", {"text": "One.", "nbest": 10_000}, "--max-beam"),
        ("/api/translate", {"text": "One.", "nbest": 0}, 'the field "nbest"'),
        ("/api/translate", {"text": "One.", "pairing": "best"}, 'the field "pairing" must be one of'),
        ("/api/translate", {"text": "One.", "direction": "middle"}, "middle"),
        ("/api/translate", {"text": "One.", "threads": 1000}, "threads:"),
        ("/api/translate", {"text": "One.", "precision": "float32"}, "precision:"),
        ("/api/translate", {"text": "One.", "model": "nope"}, "There is no model"),
        ("/api/trace", {"text": "eins", "model": "german"}, "Only a neural model"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_request_gets_an_error_message(server, path, body, message):
    body_argument = {"content": body} if isinstance(body, bytes) else {"json": body}
    response = server.client.post(path, headers=JSON_HEADERS, **body_argument)
    assert response.status_code in (400, 413)
    assert message in response.json()["error"]


def test_chunked_body_is_subject_to_the_size_limit(server):
    chunks = (b" " * 100_000 for _ in range(15))
    assert server.client.post("/detect", content=chunks, headers=JSON_HEADERS).status_code == 413


def test_request_cannot_name_a_path(server, numbers_directory, write_file):
    glossary_path = write_file("terms.tsv", "one\tsecret\n")
    for fields in ({"model": str(numbers_directory)}, {"glossary": str(glossary_path)}):
        response = server.client.post("/api/translate", json={"text": "One.", **fields})
        assert response.status_code == 400
        assert "secret" not in response.text


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://example.org"}, 403),
        ({"Origin": "null"}, 403),
        ({"Host": "example.org", "Origin": "http://example.org"}, 403),
        ({"Origin": "http://localhost.example.org"}, 403),
        ({"Origin": "http://localhost:3000"}, 200),
        ({"Origin": "moz-extension://abc"}, 200),
    ],
)
def test_server_without_a_key_rejects_foreign_origins(server, headers, status):
    response = server.client.post("/translate", data={"q": "One.", **EN_DE}, headers=headers)
    assert (response.status_code, response.headers["access-control-allow-origin"]) == (status, "*")


def test_concurrent_requests_share_batches_and_match_unbatched_results(server, numbers_model):
    option_sets = [{}, {}, {"beam": 1}, {"direction": "backward", "nbest": 3}, {"top_p": 2}]
    bodies = [
        {"text": source, **option_sets[index % len(option_sets)]}
        for index, (source, _) in enumerate(make_number_pairs(400, 5))
    ]
    requests_before = read_metric(server, "boustro_batch_requests_sum")
    batches_before = read_metric(server, "boustro_batch_requests_count")
    with ThreadPoolExecutor(32) as executor:
        results = list(
            executor.map(lambda body: server.client.post("/api/translate", json=body).json(), bodies)
        )
    for body, result in zip(bodies, results, strict=True):
        if "top_p" in body:  # this error comes from a worker process
            assert 'the field "top_p" must be between' in result["error"]
        else:
            expected = numbers_model.candidates(body.pop("text"), body.pop("nbest", 1), **body)[0]
            assert (result["text"], result["score"]) == (expected.text, round(expected.score, 6))
    assert read_metric(server, "boustro_batch_requests_sum") - requests_before == 400
    assert read_metric(server, "boustro_batch_requests_count") - batches_before < 400


def test_schemathesis_finds_no_server_error_or_schema_violation(server, tmp_path):
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}openapi.json"]
    command += ["--seed", "0", "--max-examples", "20", "--phases", "examples,coverage,fuzzing"]
    command += ["--checks", "not_a_server_error,response_schema_conformance"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


def test_api_key_is_required_and_request_content_is_never_logged(rules_directory):
    with start_server(rules_directory, environment=os.environ | {"BOUSTRO_API_KEY": "sesame"}) as server:
        client = server.client
        assert LibreTranslateAPI(server.url, "sesame").translate("one", "en", "de") == "eins"
        wrong_key_client = LibreTranslator(source="en", target="de", api_key="wröng", custom_url=server.url)
        with pytest.raises(AuthorizationException):
            wrong_key_client.translate("private")
        for path in ("/translate", "/detect", "/translate_file", "/api/translate", "/api/trace"):
            assert "needs its key" in client.post(path, data={"q": "private"}).json()["error"]
        for path in ("/metrics", "/api/models"):
            assert client.get(path).status_code == 400
            assert client.get(path, headers={"Authorization": "Bearer sesame"}).status_code == 200
        assert all(client.get(path).is_success for path in ("/health", "/languages", "/"))
        assert client.get("/frontend/settings").json()["keyRequired"]
        multipart_headers = {"Content-Type": "multipart/form-data; boundary=b"}
        assert client.post("/translate", content=b"private", headers=multipart_headers).status_code == 400
        server.process.terminate()
        assert server.process.stderr.read() == ""


def test_port_in_use_is_reported(server, run_cli, rules_directory):
    result = run_cli("serve", rules_directory, "--port", server.client.base_url.port, expect_success=False)
    assert "Specify another --port" in result.stderr


def test_empty_api_key_is_rejected(run_cli, monkeypatch):
    monkeypatch.setenv("BOUSTRO_API_KEY", "")
    assert "key is empty" in run_cli("serve", "./absent", "--port", 0, expect_success=False).stderr


def test_every_worker_uses_an_update_at_once_and_no_request_fails(tmp_path):
    directory = train_dictionary_model(tmp_path / "words", languages=("en", "de"))
    with (
        start_server(directory, "--threads", 2, "--suggestions") as server,
        ThreadPoolExecutor(8) as executor,
    ):

        def start_requests():
            return executor.map(lambda text: post_translate(server, text)["translatedText"], ["one"] * 16)

        previous_target = "eins"
        for index, target in enumerate(["erste", "zweite", "dritte", "vierte"]):
            concurrent_results = start_requests()
            if index % 2:
                assert server.client.post("/suggest", data={"q": "one", "s": target, **EN_DE}).is_success
            else:
                boustro.update(directory, [("one", target)])
            assert set(start_requests()) == {target}
            assert set(concurrent_results) <= {previous_target, target}
            previous_target = target


@requires_worker_processes
def test_killed_worker_loses_no_request(rules_directory):
    with start_server(rules_directory, "--threads", 2) as server, ThreadPoolExecutor(16) as executor:
        worker_pid, _ = list_child_pids(server.process)
        os.kill(worker_pid, signal.SIGKILL)
        results = executor.map(
            lambda text: post_translate(server, text)["translatedText"], [*NUMBER_WORDS] * 10
        )
        assert list(results) == [*NUMBER_WORDS.values()] * 10
        server.process.terminate()
        assert "worker process was killed" in server.process.communicate(timeout=20)[1]


@requires_worker_processes
def test_killed_server_leaves_no_worker_and_no_file(rules_directory, tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    with start_server(rules_directory, "--threads", 2, environment=environment) as server:
        assert post_file(server, "a.txt", b"one").is_success
        assert len(list_child_pids(server.process)) == 2
        server.process.kill()
        server.process.communicate(timeout=20)  # blocks while any worker holds stderr open
    assert not any(tmp_path.iterdir())


def test_full_queue_client_disconnect_and_graceful_shutdown(numbers_directory):
    sources = [source for source, _ in make_number_pairs(1000, 7)]
    slow_body = {"text": sources, "beam": 64, "nbest": 64, "explain": True}
    flags = (*LANGUAGE_FLAGS, "--max-queue", 2, "--max-beam", 64)
    shorten_shutdown = "from boustro.server import run; run._SHUTDOWN_TIMEOUT_SECONDS = 0.5"
    with (
        start_server(numbers_directory, *flags, setup_code=shorten_shutdown) as server,
        ThreadPoolExecutor(1) as executor,
    ):
        client = server.client
        content = client.build_request("POST", "/", json=slow_body).content
        header = "POST /api/translate HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        connections = [socket.create_connection(("127.0.0.1", client.base_url.port)) for _ in range(2)]
        for connection in connections:
            connection.sendall(f"{header}Content-Length: {len(content)}\r\n\r\n".encode() + content)
        wait_for_queue_length(server, 2)
        assert "--max-queue" in post_translate(server, "One.")["error"]
        assert client.get("/health").is_success

        for connection in connections:
            connection.close()
        wait_for_queue_length(server, 0)
        # A trace needs one of the two threads that the cancelled requests occupied.
        assert client.post("/api/trace", json={"text": "One."}, timeout=15).json()["text"] == "Eins."

        slow_response = executor.submit(client.post, "/api/translate", json=slow_body)
        wait_for_queue_length(server, 1)
        assert post_translate(server, "Two.") == {"translatedText": "Zwei."}
        server.process.terminate()
        assert slow_response.result().status_code == 503
        assert "Traceback" not in server.process.communicate(timeout=20)[1]
