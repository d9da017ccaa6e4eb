"""The LibreTranslate API for files."""

import re
from io import BufferedIOBase
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, NamedTuple, cast
from urllib.parse import quote

from fastapi import APIRouter, HTTPException, Request, Response, UploadFile
from pydantic import BaseModel, Field

from boustro.documents.document import ExtractedDocument, SegmentTranslation
from boustro.documents.files import convert_candidate
from boustro.errors import BoustroError
from boustro.formats.registry import (
    UPLOAD_SUFFIXES,
    DocumentOptions,
    find_format,
    resolve_document_format,
)
from boustro.server.context import MULTIPART_MEDIA_TYPE, ServerContext, cancel_on_disconnect, describe_route
from boustro.server.documents import extract_upload, join_plain_text
from boustro.server.downloads import RETENTION_SECONDS, DownloadStore
from boustro.server.error_responses import ErrorResponse
from boustro.server.middleware import UPLOAD_PATH
from boustro.server.routing import TranslationFields, infer_document_languages, route_request
from boustro.system.temporary_files import copy_to_temporary_file
from boustro.translation.results import Candidate

_MAX_NOTE_COUNT = 100
_MAX_FILENAME_LENGTH = 150
_OptionalName = Annotated[str | None, Field(max_length=200)]


class TranslateFileRequest(TranslationFields):
    """A document, and how to read it."""

    file: UploadFile
    input_format: _OptionalName = None
    encoding: Annotated[str, Field(pattern=r"^[\w.-]{1,30}$")] = DocumentOptions.encoding
    column: _OptionalName = None
    into: _OptionalName = None
    sheet: _OptionalName = None


class TranslateFileResponse(BaseModel):
    translatedFileUrl: str
    filename: str
    notes: list[str] = Field(description="Locations in the document that need review.")
    flags: list[str] = Field(description="The distinct flags of the document's translations.")


class _TranslatedUpload(NamedTuple):
    content: bytes
    target_lang: str | None
    notes: list[str]
    flags: list[str]


def create_file_router(context: ServerContext, downloads: DownloadStore) -> APIRouter:
    router = APIRouter(tags=["LibreTranslate"])

    @router.post(UPLOAD_PATH, **describe_route(TranslateFileRequest, MULTIPART_MEDIA_TYPE))
    async def translate_file(request: Request) -> TranslateFileResponse:
        """Translate a document, and return the URL to download the translation from."""
        try:
            fields = await context.parse_request(request, TranslateFileRequest)
            upload_name = _validate_filename(fields.file.filename or "")
            content, target_lang, notes, flags = await cancel_on_disconnect(
                request, _translate_upload(context, fields, upload_name)
            )
        finally:
            await request.close()
        language_label = re.sub(r"[^\w-]", "", target_lang or "translated")[:20]
        filename = f"{upload_name.stem}_{language_label}{upload_name.suffix}"
        url = request.url_for("download_file", name=downloads.add_file(content, filename))
        if len(notes) > _MAX_NOTE_COUNT:
            notes = [*notes[:_MAX_NOTE_COUNT], f"And {len(notes) - _MAX_NOTE_COUNT:,} more."]
        return TranslateFileResponse(translatedFileUrl=str(url), filename=filename, notes=notes, flags=flags)

    @router.get("/download_file/{name}", response_class=Response, responses={404: {"model": ErrorResponse}})
    async def download_file(name: str) -> Any:
        """Download a translated document."""
        if not (download := downloads.downloads_by_name.get(name)):
            raise HTTPException(
                404, f"There is no such file. Files expire after {RETENTION_SECONDS // 60} minutes."
            )
        quoted_name = quote(download.filename, errors="replace")
        is_plain_name = quoted_name == download.filename
        parameter = f'filename="{quoted_name}"' if is_plain_name else f"filename*=utf-8''{quoted_name}"
        return Response(
            download.content,
            headers={"Content-Disposition": f"attachment; {parameter}"},
            # With its real media type, a browser might run the scripts of an uploaded page.
            media_type="application/octet-stream",
        )

    return router


def _validate_filename(client_filename: str) -> Path:
    """Strip directories and control characters from an upload's name, and require a supported suffix."""
    base_name = re.sub(r"[\x00-\x1f]", "", PureWindowsPath(client_filename).name)
    name = Path(base_name[-_MAX_FILENAME_LENGTH:])
    if name.suffix.lower() not in UPLOAD_SUFFIXES:
        if (file_format := find_format(name)) and file_format.save_as:
            resolve_document_format(name, DocumentOptions())  # its error names the format to save as
        raise BoustroError(
            f"{name}: there is no reader for this type of file. "
            f"Its name must end in one of {' '.join(UPLOAD_SUFFIXES)}."
        )
    return name


async def _translate_upload(
    context: ServerContext, fields: TranslateFileRequest, upload_name: Path
) -> _TranslatedUpload:
    source_lang, target_lang = infer_document_languages(context.registry, fields)
    document_options = DocumentOptions(
        input_format=fields.input_format,
        encoding=fields.encoding,
        column=fields.column,
        into=fields.into,
        sheet=fields.sheet,
        source_lang=source_lang,
        target_lang=target_lang,
    )

    def copy_and_extract() -> ExtractedDocument:
        with copy_to_temporary_file(cast(BufferedIOBase, fields.file.file)) as path:
            return extract_upload(path, document_options, upload_name.name, context.options)

    document = await context.scheduler.run_large_job(copy_and_extract)
    candidates: list[Candidate] = []
    translations = [SegmentTranslation(segment.text) for segment in document.segments]
    if model := route_request(context.registry, fields, join_plain_text(document)).model:
        # The model's own tags can name a script, which the server's short codes omit.
        source_tag, target_tag = model.translator.resolve_languages(model.options.get("prefix"))
        document.require_languages(source_tag or model.source_tag, target_tag or model.target_tag)
        options = fields.to_translation_options()
        candidates = [
            best for best, *_ in await context.scheduler.translate(model, document.segments, 1, options)
        ]
        translations = list(map(convert_candidate, candidates))
    result = await context.scheduler.run_large_job(lambda: document.merge_translations(translations))
    flags = list(dict.fromkeys(flag for candidate in candidates for flag in candidate.flags))
    return _TranslatedUpload(result.content, target_lang, result.notes, flags)
