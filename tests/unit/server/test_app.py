"""The application in process, with a stub translator."""

import asyncio

import httpx
import pytest

from boustro.decoding.options import TranslationOptions
from boustro.option_fields import get_option_specs
from boustro.server.app import create_app, format_request_field
from boustro.server.config import ServerOptions
from boustro.server.model_registry import ModelRegistry
from boustro.server.routes.native import NativeTranslateRequest, TraceRequest
from support.servers import UppercaseTranslator


def post_concurrently(translator, bodies):
    options = ServerOptions()
    app = create_app(ModelRegistry({"stub": translator}, options), options, 1, can_fork=False)

    async def post_all():
        async with (
            app.router.lifespan_context(app),
            httpx.AsyncClient(transport=httpx.ASGITransport(app), base_url="http://localhost") as client,
        ):
            return await asyncio.gather(*(client.post("/api/translate", json=body) for body in bodies))

    return asyncio.run(post_all())


def test_failing_request_does_not_affect_its_batch_or_leak_into_the_log(caplog):
    translator = UppercaseTranslator()
    responses = post_concurrently(
        translator, [{"text": text} for text in ("a", "invalid", "b", "private", "c")]
    )
    assert max(map(len, translator.batches)) > 3
    outcomes = [response.json().get("text", response.status_code) for response in responses]
    assert outcomes == ["A", 400, "B", 500, "C"]
    assert "KeyError" in caplog.text
    assert "private" not in caplog.text


def test_mean_pairing_counts_the_squared_beam_size_against_max_beam():
    bodies = [
        {"text": "a", "pairing": "mean", **fields} for fields in ({"beam": 4}, {"beam": 5}, {"nbest": 5})
    ]
    assert [response.status_code for response in post_concurrently(UppercaseTranslator(), bodies)] == [
        200,
        400,
        400,
    ]


def test_requests_have_every_translation_option_but_those_of_the_server():
    option_names = set(get_option_specs(TranslationOptions))
    assert option_names - set(NativeTranslateRequest.model_fields) == {"precision", "threads"}
    translate_only = set(NativeTranslateRequest.model_fields) - set(TraceRequest.model_fields)
    assert translate_only == {"nbest", "explain", "sample", "temperature", "top_p", "seed"}


@pytest.mark.parametrize(
    ("keyword", "value", "expected"),
    [
        ("top_p", None, 'the field "top_p"'),
        ("n", None, 'the field "nbest"'),
        ("sample", True, 'the field "sample" set to true'),
        ("encoding", "cp1252", 'the field "encoding" set to "cp1252"'),
        ("streams", "synchronous", "--streams synchronous"),
        ("copy", False, "--no-copy"),
    ],
)
def test_keyword_is_formatted_as_a_request_field_if_there_is_one(keyword, value, expected):
    assert format_request_field(keyword, value) == expected
