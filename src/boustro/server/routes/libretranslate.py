"""The LibreTranslate API for text."""

from collections.abc import Sequence
from itertools import islice
from typing import Annotated, Any, Literal, NamedTuple

import regex
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, Field

from boustro.documents.document import ExtractedDocument
from boustro.documents.files import convert_candidate
from boustro.formats.registry import UPLOAD_SUFFIXES, DocumentOptions
from boustro.server.context import (
    FORM_MEDIA_TYPE,
    JSON_MEDIA_TYPE,
    ServerContext,
    cancel_on_disconnect,
    describe_route,
    normalize_form_text,
)
from boustro.server.documents import extract_html_fragment, join_plain_text
from boustro.server.languages import detect_languages, get_language_name, get_long_code
from boustro.server.routing import (
    DetectedLanguage,
    RoutingResult,
    TranslationFields,
    infer_document_languages,
    route_items,
)
from boustro.server.workers import NbestLists
from boustro.translation.results import UNTRANSLATED, Candidate, describe_flags
from boustro.translation.translator import SourceText

_ONLY_EMOJI = regex.compile(r"(?:\s|[\p{Extended_Pictographic}\p{Emoji_Component}--\p{ASCII}])*+", regex.V1)
_DEBOUNCE_MILLISECONDS = 150  # that a client should wait after a keystroke
_MAX_DETECTED_LANGUAGES = 3
_MIN_DETECTION_COST = 50  # in characters

_Texts = Annotated[str | list[str], Field(min_length=1, examples=["A dog runs."])]
_StringLists = list[str] | list[list[str]] | None  # a list for each item, if `q` is a list


class TranslateRequest(TranslationFields):
    """One text, or several as a JSON list or a repeated form field."""

    q: _Texts
    format: Literal["text", "html"] = "text"
    alternatives: int = 0


class TranslateResponse(BaseModel):
    translatedText: str | list[str]
    detectedLanguage: DetectedLanguage | list[DetectedLanguage] | None = None
    alternatives: _StringLists = None
    # Not in LibreTranslate, and present only if some text needs review.
    flags: _StringLists = None
    notes: _StringLists = Field(None, description="A message for each problem with the translation.")
    omittedWords: _StringLists = Field(None, description="The source words of the flag `omission`.")


class _TranslatedItem(NamedTuple):
    """The result for one item of `q`."""

    text: str
    alternatives: Sequence[str] = ()
    flags: Sequence[str] = ()
    notes: Sequence[str] = ()
    omitted_words: Sequence[str] = ()


class DetectRequest(BaseModel):
    q: _Texts
    api_key: str = ""


class LanguageInfo(BaseModel):
    code: str
    name: str
    targets: list[str]


def create_libretranslate_router(context: ServerContext) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])
    registry = context.registry

    @router.post(
        "/translate",
        response_model=TranslateResponse,
        **describe_route(TranslateRequest, JSON_MEDIA_TYPE, FORM_MEDIA_TYPE),
    )
    async def translate(request: Request) -> JSONResponse:
        """Translate a text or a list of texts. Without JSON, fields may also be in the query string."""
        fields = await context.parse_request(request, TranslateRequest)
        texts = context.validate_texts(fields.q)
        nbest = max(0, fields.alternatives) + 1
        context.check_beam_limit(nbest, "outputs for a text, including the best")
        texts = [normalize_form_text(request, text) for text in texts]
        if fields.format == "html":
            coroutine = _translate_html(context, fields, texts)
        else:
            coroutine = _translate_texts(context, fields, texts, nbest)
        routes, items = await cancel_on_disconnect(request, coroutine)

        response: dict[str, list[Any]] = {"translatedText": [item.text for item in items]}
        if fields.detects_source:
            response["detectedLanguage"] = [
                route.detected_language and route.detected_language.model_dump() for route in routes
            ]
        if nbest > 1:
            response["alternatives"] = [item.alternatives for item in items]
        if any(item.notes for item in items):
            response["flags"] = [item.flags for item in items]
            response["notes"] = [item.notes for item in items]
            response["omittedWords"] = [item.omitted_words for item in items]
        if isinstance(fields.q, str):
            return JSONResponse({key: values[0] for key, values in response.items()})
        return JSONResponse(response)

    @router.post("/detect", **describe_route(DetectRequest, JSON_MEDIA_TYPE, FORM_MEDIA_TYPE))
    async def detect_language(request: Request) -> list[DetectedLanguage]:
        """Return the most probable languages of a text."""
        fields = await context.parse_request(request, DetectRequest)
        ranking = detect_languages(" ".join(context.validate_texts(fields.q)), registry.languages)
        return [
            DetectedLanguage(confidence=confidence, language=get_long_code(code))
            for rank, (code, confidence) in enumerate(ranking[:_MAX_DETECTED_LANGUAGES])
            if rank == 0 or confidence > 0
        ]

    @router.get("/languages")
    async def list_languages() -> list[LanguageInfo]:
        """List each language with the languages that it can be translated into."""
        return [
            LanguageInfo(
                code=get_long_code(source_lang),
                name=get_language_name(source_lang),
                targets=[
                    get_long_code(target_lang)
                    for target_lang in registry.languages
                    if target_lang == source_lang or (source_lang, target_lang) in registry.models_by_pair
                ],
            )
            for source_lang in registry.languages
        ]

    @router.get("/frontend/settings")
    async def get_frontend_settings() -> dict[str, Any]:
        """Return the features and limits that a client's user interface needs."""
        requires_key = bool(context.options.api_key)
        default_pair = next(iter(registry.models_by_pair), ("en", "en"))
        source, target = (
            {"code": get_long_code(code), "name": get_language_name(code)} for code in default_pair
        )
        return {
            "charLimit": context.options.max_characters,
            "frontendTimeout": _DEBOUNCE_MILLISECONDS,
            "apiKeys": requires_key,
            "keyRequired": requires_key,
            "suggestions": context.options.suggestions,
            "filesTranslation": True,
            "supportedFilesFormat": UPLOAD_SUFFIXES,
            "language": {"source": source, "target": target},
        }

    @router.get("/health")
    async def get_health() -> dict[str, str]:
        """Report that the server is running, even when its queue is full."""
        return {"status": "ok"}

    return router


async def _translate_texts(
    context: ServerContext, fields: TranslationFields, texts: list[str], nbest: int
) -> tuple[list[RoutingResult], list[_TranslatedItem]]:
    """Return the route and the result of each text. A text of only emoji and white space is unchanged."""
    routes = await _route_items(context, fields, texts)
    sources_by_item = [[] if _ONLY_EMOJI.fullmatch(text) else [text] for text in texts]
    results = await _translate_by_model(context, fields, routes, sources_by_item, nbest)
    items = []
    for text, route, nbest_lists in zip(texts, routes, results, strict=True):
        if not nbest_lists:
            items.append(_create_unchanged_item(text, route))
            continue
        [(best, *others)] = nbest_lists
        alternatives = [candidate.text for candidate in others if candidate.text]
        notes = [f"{message}." for message in describe_flags(best)]
        items.append(_TranslatedItem(best.text, alternatives, best.flags, notes, best.omitted_words))
    return routes, items


async def _translate_html(
    context: ServerContext, fields: TranslationFields, fragments: list[str]
) -> tuple[list[RoutingResult], list[_TranslatedItem]]:
    """Return the route and the result of each HTML fragment."""
    source_lang, target_lang = infer_document_languages(context.registry, fields)
    document_options = DocumentOptions(source_lang=source_lang, target_lang=target_lang)
    character_count = sum(map(len, fragments))
    documents = await context.scheduler.run_parsing_job(
        lambda: [extract_html_fragment(fragment, document_options) for fragment in fragments], character_count
    )
    routes = await _route_items(context, fields, list(map(join_plain_text, documents)))
    results = await _translate_by_model(context, fields, routes, [item.segments for item in documents], 1)

    def merge_documents() -> list[_TranslatedItem]:
        return [
            _merge_fragment(document, [best for best, *_ in nbest_lists])
            if nbest_lists
            else _create_unchanged_item(fragment, route)
            for fragment, document, route, nbest_lists in zip(
                fragments, documents, routes, results, strict=True
            )
        ]

    return routes, await context.scheduler.run_parsing_job(merge_documents, character_count)


async def _route_items(
    context: ServerContext, fields: TranslationFields, texts: list[str]
) -> list[RoutingResult]:
    # Detection takes about as long for a word as for a sentence.
    character_count = sum(len(text) + _MIN_DETECTION_COST for text in texts) if fields.detects_source else 0
    return await context.scheduler.run_parsing_job(
        lambda: route_items(context.registry, fields, texts), character_count
    )


async def _translate_by_model(
    context: ServerContext,
    fields: TranslationFields,
    routes: list[RoutingResult],
    sources_by_item: Sequence[Sequence[SourceText]],
    nbest: int,
) -> list[NbestLists]:
    """Translate the sources of all items that share a model together. An item without one has no results."""
    results: list[NbestLists] = [[] for _ in routes]
    for model in {id(route.model): route.model for route in routes if route.model}.values():
        indices = [index for index, route in enumerate(routes) if route.model is model]
        sources = [source for index in indices for source in sources_by_item[index]]
        nbest_lists = iter(
            await context.scheduler.translate(model, sources, nbest, fields.to_translation_options())
        )
        for index in indices:
            results[index] = list(islice(nbest_lists, len(sources_by_item[index])))
    return results


def _merge_fragment(document: ExtractedDocument, candidates: list[Candidate]) -> _TranslatedItem:
    result = document.merge_translations(list(map(convert_candidate, candidates)))
    return _TranslatedItem(
        result.content.decode(),
        flags=list(dict.fromkeys(flag for candidate in candidates for flag in candidate.flags)),
        notes=result.notes,
        omitted_words=[word for candidate in candidates for word in candidate.omitted_words],
    )


def _create_unchanged_item(text: str, route: RoutingResult) -> _TranslatedItem:
    if route.error and any(map(str.isalpha, text)):
        return _TranslatedItem(text, flags=[UNTRANSLATED], notes=[route.error])
    return _TranslatedItem(text)
