"""Selecting the model for a request to the LibreTranslate API."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, Field

from boustro.errors import BoustroError
from boustro.server.glossary_field import GlossaryField
from boustro.server.languages import detect_languages, get_base_language, get_long_code, normalize_language
from boustro.server.model_registry import ModelRegistry, ServedModel

AUTO_DETECT = "auto"
MAX_PREFIX_LENGTH = 500
# The detection confidence needed to return a text unchanged for being in the target language. It is high
# because a needless translation does less harm than a missing one.
_MIN_PASSTHROUGH_CONFIDENCE = 90
_MIN_ITEM_CONFIDENCE = 90  # below it, an item of a list is taken to be in the language of the whole list
_MAX_SHORT_ITEM_WORDS = 4

# Unlike the Python option, it cannot be a path or a list of pairs.
MemoryField = Annotated[bool, Field(description="Whether to use the model's translation memory.")]


class DetectedLanguage(BaseModel):
    confidence: float
    language: str


class RoutingFields(BaseModel):
    """The request fields that select a model."""

    source: str = Field(default="", description="A language code, or `auto`.", examples=["en"])
    target: str = Field(default="", description="A language code.", examples=["de"])
    model: str = Field(default="", description="A model's name. `source` and `target` are then optional.")
    prefix: str = Field(
        default="", max_length=MAX_PREFIX_LENGTH, description="The task prefix for `model`, as T5 needs."
    )
    api_key: str = ""

    @property
    def detects_source(self) -> bool:
        return not self.model and self.source.lower() == AUTO_DETECT


class TranslationFields(RoutingFields):
    """The request fields that select and configure a model."""

    glossary: GlossaryField = None
    memory: MemoryField = True

    def to_translation_options(self) -> dict[str, Any]:
        return {"glossary": self.glossary or None, "memory": None if self.memory else False}


class RoutingResult(NamedTuple):
    model: ServedModel | None  # `None` if the text is already in the target language, or with `error`
    detected_language: DetectedLanguage | None = None
    error: str = ""  # if no model translates the detected language


def route_request(registry: ModelRegistry, fields: RoutingFields, text: str = "") -> RoutingResult:
    """Select a model by name or by language pair. With `auto`, the language of `text` is detected."""
    if fields.model:
        return RoutingResult(_match_task(registry.get_model(fields.model), fields))
    if not fields.source or not fields.target:
        raise BoustroError(f"Invalid request: {'target' if fields.source else 'source'} is missing.")
    target_lang = normalize_language(fields.target)
    if not fields.detects_source:
        return RoutingResult(registry.get_model_for_pair(normalize_language(fields.source), target_lang))
    result = _route_by_detection(registry, text, target_lang)
    if result.error:
        raise BoustroError(result.error)
    return result


def route_items(registry: ModelRegistry, fields: RoutingFields, texts: Sequence[str]) -> list[RoutingResult]:
    """Select a model for each of `texts`. Raise only if none of them can be routed."""
    if not fields.detects_source or not fields.target or len(texts) == 1:
        return [route_request(registry, fields, texts[0])] * len(texts)
    target_lang = normalize_language(fields.target)
    list_result = _route_by_detection(registry, " ".join(texts), target_lang)
    results = []
    for text in texts:
        result = _route_by_detection(registry, text, target_lang)
        assert result.detected_language
        is_uncertain = result.detected_language.confidence < _MIN_ITEM_CONFIDENCE
        # A long text can be uncertain between similar languages, and still clearly in no served one.
        is_long_unserved = result.error and len(text.split()) > _MAX_SHORT_ITEM_WORDS
        if is_uncertain and not is_long_unserved and (list_result.model or list_result.error):
            result = list_result
        results.append(result)
    if all(result.error for result in results):
        raise BoustroError(results[0].error)
    return results


def infer_document_languages(registry: ModelRegistry, fields: RoutingFields) -> tuple[str | None, str | None]:
    """Return the source and target languages as far as they are known before a document is parsed.

    With `auto`, the source is known only if there is one candidate.
    """
    if fields.detects_source and fields.target:
        target_lang = normalize_language(fields.target)
        source_langs = registry.list_source_languages(target_lang)
        return get_long_code(source_langs[0]) if len(source_langs) == 1 else None, get_long_code(target_lang)
    if model := route_request(registry, fields).model:
        return model.source_tag, model.target_tag
    return None, get_long_code(normalize_language(fields.target))


def _route_by_detection(registry: ModelRegistry, text: str, target_lang: str) -> RoutingResult:
    expected_codes = dict.fromkeys([*registry.list_source_languages(target_lang), target_lang])
    (source_lang, confidence), *alternatives = detect_languages(text, expected_codes)
    if source_lang == target_lang and confidence < _MIN_PASSTHROUGH_CONFIDENCE and alternatives:
        source_lang, confidence = alternatives[0]
    detected_language = DetectedLanguage(confidence=confidence, language=get_long_code(source_lang))
    try:
        return RoutingResult(registry.get_model_for_pair(source_lang, target_lang), detected_language)
    except BoustroError as error:
        return RoutingResult(None, detected_language, str(error))


def _match_task(model: ServedModel, fields: RoutingFields) -> ServedModel:
    """Return the first task of `model` that does not contradict the request's languages."""
    source_lang = _parse_requested_language(fields.source)
    target_lang = _parse_requested_language(fields.target)
    if fields.prefix:
        tasks = [model.select_task(fields.prefix)]
    elif source_lang or target_lang:
        tasks = model.list_translation_tasks() or [model]
    else:
        tasks = [model]
    for task in tasks:
        if _is_compatible(task.source_lang, source_lang) and _is_compatible(task.target_lang, target_lang):
            return task
    pairs = ", ".join(f"{task.source_lang} to {task.target_lang}" for task in tasks)
    raise BoustroError(f"{model.name} translates {pairs}. Change source and target, or omit them.")


def _parse_requested_language(value: str) -> str | None:
    return None if value.lower() in ("", AUTO_DETECT) else get_base_language(normalize_language(value))


def _is_compatible(model_language: str | None, requested_language: str | None) -> bool:
    return (
        not model_language
        or not requested_language
        or get_base_language(model_language) == requested_language
    )
