"""The LibreTranslate API for corrections."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, Field, StringConstraints

from boustro.data.corpus import read_corpus
from boustro.errors import BoustroError
from boustro.server.context import (
    FORM_MEDIA_TYPE,
    JSON_MEDIA_TYPE,
    ServerContext,
    describe_route,
    normalize_form_text,
)
from boustro.server.routing import RoutingFields, route_request
from boustro.training.update import save_corrections

_Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class SuggestRequest(RoutingFields):
    """A text and its corrected translation."""

    q: _Text = Field(examples=["A dog runs."])
    s: _Text = Field(examples=["Ein Hund läuft."])


class SuggestResponse(BaseModel):
    success: bool


def create_suggestion_router(context: ServerContext) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])

    @router.post("/suggest", **describe_route(SuggestRequest, JSON_MEDIA_TYPE, FORM_MEDIA_TYPE))
    async def add_suggestion(request: Request) -> SuggestResponse:
        """Save `s` as the translation of `q` in the model's directory, as `boustro update` does."""
        if not context.options.suggestions:
            raise HTTPException(403, "Suggestions are disabled on this server (--suggestions).")
        fields = await context.parse_request(request, SuggestRequest)
        context.validate_texts(fields.q + fields.s)
        model = route_request(context.registry, fields, fields.q).model
        if model is None:
            raise BoustroError("The source and the target are the same language. Specify two languages.")
        translator = model.translator
        if not (directory := translator.bundle.directory):
            raise BoustroError(f"{model.name} is a Hugging Face checkpoint, which cannot store suggestions.")
        languages = translator.resolve_languages()
        # A model has one memory, so a pair of another task would be returned for the default task.
        if translator.resolve_languages(model.options.get("prefix")) != languages:
            raise BoustroError(f"{model.name} stores suggestions only for the languages of its default task.")
        pair = normalize_form_text(request, fields.q), normalize_form_text(request, fields.s)
        await asyncio.to_thread(save_corrections, directory, read_corpus([pair]), languages)
        return SuggestResponse(success=True)

    return router
