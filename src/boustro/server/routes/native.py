"""The native API: any loaded model by name, with the options of `Translator.translate`."""

from collections.abc import Collection, Mapping
from os import PathLike
from pathlib import PurePath
from typing import Annotated, Any, get_args, get_origin, get_type_hints

import msgspec
from fastapi import APIRouter, Request
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ConfigDict, Field, create_model

from boustro.decoding.options import TranslationOptions
from boustro.model_io.neural import NeuralBundle
from boustro.option_fields import get_option_specs
from boustro.server.context import JSON_MEDIA_TYPE, ServerContext, cancel_on_disconnect, describe_route
from boustro.server.error_responses import ErrorResponse
from boustro.server.glossary_field import GlossaryField
from boustro.server.model_registry import ServedModel
from boustro.server.routing import MAX_PREFIX_LENGTH, MemoryField
from boustro.translation.results import FLAG_MESSAGES
from boustro.translation.schema import TraceJson, TranslationJson, serialize_trace, serialize_translation
from boustro.translation.trace import trace_translation

_OPTION_SPECS = get_option_specs(TranslationOptions)
_SERVER_ONLY_OPTIONS = ("precision", "threads")
_UNTRACEABLE_OPTIONS = ("explain", "sample", "temperature", "top_p", "seed")

(_TRANSLATE_RESPONSE_SCHEMA, _TRACE_RESPONSE_SCHEMA), RESPONSE_COMPONENTS = msgspec.json.schema_components(
    [TranslationJson | list[TranslationJson], TraceJson], ref_template="#/components/schemas/{name}"
)


class _SearchFields(BaseModel):
    """The fields of both requests, and the options whose HTTP form is narrower than their Python form."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)

    model: str | None = Field(None, description="The name of a loaded model. By default, the first.")
    api_key: str = ""
    prefix: Annotated[
        str | None, Field(max_length=MAX_PREFIX_LENGTH, description=_OPTION_SPECS["prefix"].help)
    ] = None
    glossary: GlossaryField = None
    memory: MemoryField | None = None

    def to_translation_options(self) -> dict[str, Any]:
        """Return the keyword options that the client provided."""
        return self.model_dump(include=set(_OPTION_SPECS), exclude_none=True)


class _TraceFields(_SearchFields):
    text: str = Field(examples=["A dog runs."])


class _TranslateFields(_SearchFields):
    text: str | list[str] = Field(examples=["A dog runs."])
    nbest: int = Field(1, description="The number of outputs for each text.")


def _add_option_fields[T: _SearchFields](name: str, base: type[T], excluded: Collection[str]) -> type[T]:
    """Extend `base` with an optional field for each translation option that it lacks.

    An option that accepts a path is omitted, so that a request can never name a file on the server.
    """
    annotations = get_type_hints(TranslationOptions)
    option_fields: dict[str, Any] = {
        option: (annotations[option] | None, Field(None, description=spec.help))
        for option, spec in _OPTION_SPECS.items()
        if option not in (*excluded, *base.model_fields) and not _can_hold_path(annotations[option])
    }
    return create_model(name, __base__=base, **option_fields)


def _can_hold_path(annotation: Any) -> bool:
    annotation = getattr(annotation, "__value__", annotation)  # unwrap a `type` alias
    origin = get_origin(annotation) or annotation
    is_path_class = origin is PathLike or (isinstance(origin, type) and issubclass(origin, PurePath))
    return is_path_class or any(map(_can_hold_path, get_args(annotation)))


NativeTranslateRequest = _add_option_fields("NativeTranslateRequest", _TranslateFields, _SERVER_ONLY_OPTIONS)
TraceRequest = _add_option_fields("TraceRequest", _TraceFields, _SERVER_ONLY_OPTIONS + _UNTRACEABLE_OPTIONS)


class ModelInfo(BaseModel):
    name: str
    kind: str
    source_lang: str | None
    target_lang: str | None
    directions: list[str] = Field(description="The decoding directions, the default first.")
    tasks: list[str] = Field(description="The task prefixes in the model's generation config.")
    traceable: bool


class ModelListResponse(BaseModel):
    models: list[ModelInfo]
    flags: dict[str, str] = Field(description="The meaning of each flag that an output can have.")
    max_beam: int


def create_native_router(context: ServerContext) -> APIRouter:
    router = APIRouter(prefix="/api", tags=["boustro"])

    @router.get("/models", responses={"4XX": {"model": ErrorResponse}})
    async def list_models(request: Request) -> ModelListResponse:
        """List the models that this server has loaded."""
        context.check_api_key(request, request.query_params)
        models = [_describe_model(model) for model in context.registry.models_by_name.values()]
        flags = {flag: message.format(words="a source word") for flag, message in FLAG_MESSAGES.items()}
        return ModelListResponse(models=models, flags=flags, max_beam=context.options.max_beam)

    @router.post(
        "/translate",
        **describe_route(NativeTranslateRequest, JSON_MEDIA_TYPE, response_schema=_TRANSLATE_RESPONSE_SCHEMA),
    )
    async def translate(request: Request) -> JSONResponse:
        """Translate a text into one result object, or a list of texts into a list of them."""
        fields = await context.parse_request(request, NativeTranslateRequest)
        options = fields.to_translation_options()
        _check_search_limits(context, options, fields.nbest)
        model = context.registry.get_model(fields.model)
        texts = context.validate_texts(fields.text)
        nbest_lists = await cancel_on_disconnect(
            request, context.scheduler.translate(model, texts, fields.nbest, options)
        )
        results = [
            serialize_translation(text, candidates, fields.nbest)
            for text, candidates in zip(texts, nbest_lists, strict=True)
        ]
        return JSONResponse(results[0] if isinstance(fields.text, str) else results)

    @router.post(
        "/trace", **describe_route(TraceRequest, JSON_MEDIA_TYPE, response_schema=_TRACE_RESPONSE_SCHEMA)
    )
    async def trace_first_sentence(request: Request) -> JSONResponse:
        """Return every step of a neural model's search for the first sentence of a text."""
        fields = await context.parse_request(request, TraceRequest)
        options = fields.to_translation_options()
        _check_search_limits(context, options, nbest=1)
        translator = context.registry.get_model(fields.model).translator
        [text] = context.validate_texts(fields.text)
        job = context.scheduler.run_large_job(lambda: trace_translation(translator, text, options))
        return JSONResponse(serialize_trace(await cancel_on_disconnect(request, job)))

    return router


def _check_search_limits(context: ServerContext, options: Mapping[str, Any], nbest: int) -> None:
    context.check_beam_limit(options.get("beam", 0), "for the beam size")
    context.check_beam_limit(nbest, "outputs for a text")
    if options.get("pairing") == "mean":
        beam_size = max(options.get("beam", TranslationOptions.beam), nbest)
        context.check_beam_limit(beam_size**2, "for the squared beam size, which mean pairing decodes")


def _describe_model(model: ServedModel) -> ModelInfo:
    bundle = model.translator.bundle
    neural_bundle = bundle if isinstance(bundle, NeuralBundle) else None
    direction = neural_bundle.direction if neural_bundle else "forward"
    return ModelInfo(
        name=model.name,
        kind=bundle.kind,
        source_lang=model.source_tag,
        target_lang=model.target_tag,
        directions=["both", "forward", "backward"] if direction == "both" else [direction],
        tasks=list(neural_bundle.generation_config.task_configs) if neural_bundle else [],
        traceable=neural_bundle is not None,
    )
