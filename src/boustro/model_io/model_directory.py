"""Saving and reading a model directory of any kind.

The manifest, boustro.json, names the other files, and their names contain a checksum of their content.
Replacing the manifest is the single step that commits a save, so a directory always holds a complete model.
"""

import json
import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import safetensors
from msgspec import UNSET, ValidationError

from boustro.alignment.lexicon import Lexicon
from boustro.errors import BoustroError, require_choice, require_range, require_text
from boustro.formats.columns import ColumnSelector, SelectedColumns
from boustro.memory.store import TranslationMemory
from boustro.model_io.lexicon import deserialize_lexicon, serialize_lexicon
from boustro.model_io.memory import (
    open_memory,
    reload_corrections,
    remove_stale_memory_files,
    replace_corrections,
    write_training_memory,
)
from boustro.model_io.registry import MODEL_KINDS, ModelKind
from boustro.model_io.schema import (
    FORMAT_VERSION,
    ColumnsSchema,
    FileNamesSchema,
    FilesSection,
    JsonObject,
    MetadataSection,
    TrainingRecordSchema,
    VersionSection,
    parse_json_object,
    to_json_object,
)
from boustro.protection.spans import SPAN_KINDS
from boustro.system.atomic_write import open_atomic

MANIFEST_FILE = "boustro.json"
DICTIONARY_FILE = "dictionary.tsv"  # of a rules model
RULES_FILE = "rules.txt"
UNFINISHED_RUN_DIRECTORY = "unfinished-run"  # a subdirectory that exists until training ends
_SUFFIXES_BY_ROLE = {
    "weights": ["safetensors"],
    "tokenizer": ["model", "zip"],
    "phrases": ["safetensors"],
    "lexicon": ["json"],
}
_CHECKSUM_CHUNK_BYTES = 1 << 20


class SerializedModel(NamedTuple):
    manifest: JsonObject  # without `format_version` and `files`
    files: dict[str, tuple[str, bytes]]  # role -> (suffix, content)


@dataclass(frozen=True, kw_only=True)
class ModelBundle:
    """Everything that a model directory stores. Each kind of model adds its parameters in a subclass."""

    source_lang: str | None = None
    target_lang: str | None = None
    columns: SelectedColumns | None = None  # of the training table
    protected_span_kinds: Sequence[str] = SPAN_KINDS  # the span kinds that are copied to the output unchanged
    unprotected_number_patterns: Sequence[
        str
    ] = ()  # number patterns that are translated instead of protected
    low_confidence_threshold: float | None = None  # the 20th percentile of confidence on the dev set
    imported_from: str | None = None  # the Hugging Face checkpoint, unless it was fine-tuned since
    conversion_stamp: str | None = None  # the converter version and the state of the checkpoint's files
    is_unfinished: bool = False  # saved when its training was interrupted
    training_record: JsonObject = field(default_factory=dict)  # a free-form record of the training run
    lexicon: Lexicon | None = field(default=None, repr=False)  # if it was trained to translate sentences
    memory: TranslationMemory | None = field(default=None, repr=False)  # training pairs and corrections
    # Whether the training pairs of `memory` are used. Corrections always are.
    uses_training_memory: bool = True
    guides_by_matches: bool = True  # whether fuzzy matches among the training pairs guide the search
    # The directory that it was loaded from or trained into, whose corrections it follows.
    directory: Path | None = field(default=None, compare=False)

    @property
    def kind(self) -> str:
        """The value of `model` in the manifest."""
        raise NotImplementedError

    @property
    def model_kind(self) -> ModelKind:
        return MODEL_KINDS[self.kind]

    def create_column_selector(self, source: str | int | None, target: str | int | None) -> ColumnSelector:
        """Select the columns of test data. A table with the training table's layout needs none named."""
        return ColumnSelector(source, target, self.source_lang, self.target_lang, self.columns)

    def get_current_memory(self) -> TranslationMemory | None:
        """Return `memory` with the corrections that `directory` has at this moment. It costs one `stat`."""
        if self.directory:
            self._latest_memory[0] = reload_corrections(self._latest_memory[0], self.directory)
        return self._latest_memory[0]

    @cached_property
    def _latest_memory(self) -> list[TranslationMemory | None]:
        return [self.memory]  # a mutable cell, which `replace` does not copy

    def serialize(self) -> SerializedModel:
        raise NotImplementedError

    def save(self, directory: Path) -> None:
        """Write the model to `directory` atomically, and remove the files of the model that it replaces."""
        manifest, files = self.serialize()
        if self.lexicon:
            files["lexicon"] = "json", serialize_lexicon(self.lexicon)
        file_names = {
            role: f"{_compute_file_stem(role, [content])}.{suffix}"
            for role, (suffix, content) in files.items()
        }
        # An interrupted run's model may have been updated, and so may this one since it was loaded.
        keeps_corrections = self.directory == directory.absolute() or _has_unfinished_model(directory)
        directory.mkdir(parents=True, exist_ok=True)
        if memory_name := write_training_memory(directory, self.memory):
            file_names["memory"] = memory_name
        manifest = (
            to_json_object(VersionSection(FORMAT_VERSION))
            | manifest
            | to_json_object(FilesSection(parse_json_object(file_names, FileNamesSchema)))
        )
        for role, (_, content) in files.items():
            with open_atomic(directory / file_names[role]) as stream:
                stream.write(content)
        with open_atomic(directory / MANIFEST_FILE) as stream:
            stream.write(json.dumps(manifest, indent=2, ensure_ascii=False).encode() + b"\n")
        replace_corrections(directory, self.memory, (self.source_lang, self.target_lang), keeps_corrections)
        _remove_stale_files(directory, file_names)
        remove_stale_memory_files(directory, memory_name)


def serialize_metadata(bundle: ModelBundle) -> JsonObject:
    """Return the manifest keys that every kind of model has."""
    columns = bundle.columns
    section = MetadataSection(
        model=bundle.kind,
        source_lang=bundle.source_lang,
        target_lang=bundle.target_lang,
        columns=ColumnsSchema(columns.source_index, columns.target_index, columns.names) if columns else None,
        protected=tuple(bundle.protected_span_kinds),
        reworded=tuple(bundle.unprotected_number_patterns),
        low_confidence=UNSET if bundle.low_confidence_threshold is None else bundle.low_confidence_threshold,
        imported=UNSET if bundle.imported_from is None else bundle.imported_from,
        conversion=UNSET if bundle.conversion_stamp is None else bundle.conversion_stamp,
        unfinished=True if bundle.is_unfinished else UNSET,
        uses_training_memory=UNSET if bundle.uses_training_memory else False,
        guides_by_matches=UNSET if bundle.guides_by_matches else False,
        training=bundle.training_record,
    )
    return to_json_object(section)


def parse_metadata(manifest: JsonObject) -> MetadataSection:
    """Validate the keys that every kind of model has, and fill in absent ones from the `training` record."""
    metadata = parse_json_object(manifest, MetadataSection)
    record = parse_json_object(metadata.training, TrainingRecordSchema)
    if metadata.low_confidence is UNSET:
        metadata.low_confidence = record.dev.low_confidence
    if metadata.imported is UNSET:
        metadata.imported = record.imported
    if metadata.conversion is UNSET:
        metadata.conversion = record.conversion
    if metadata.unfinished is UNSET:
        metadata.unfinished = record.unfinished

    require_range("low_confidence", metadata.low_confidence, 0.0, 1.0)
    for span_kind in metadata.protected:
        require_choice("each item of protected", span_kind, SPAN_KINDS)
    for pattern in metadata.reworded:
        require_text(pattern, "reworded")
    require_text(metadata.source_lang or "", "source_lang")
    require_text(metadata.target_lang or "", "target_lang")
    return metadata


def read_lexicon(directory: Path, manifest: JsonObject) -> Lexicon | None:
    """Read the lexicon file, if the manifest names one."""
    file_name = parse_json_object(manifest.get("files", {}), FileNamesSchema).lexicon
    return (
        deserialize_lexicon(verify_file(directory, "lexicon", file_name).read_bytes()) if file_name else None
    )


def read_memory(directory: Path) -> TranslationMemory | None:
    """Open the memory of a model of any kind. Even a directory without a manifest can have corrections."""

    def get_file_name(_directory: Path, manifest: JsonObject) -> str | None:
        return parse_json_object(manifest.get("files", {}), FileNamesSchema).memory

    file_name = read_model_directory(directory, get_file_name) if is_model_directory(directory) else None
    return open_memory(directory, file_name)


def apply_metadata[T: ModelBundle](bundle: T, metadata: MetadataSection) -> T:
    """Return a copy of `bundle` with the values of `metadata`."""
    columns = metadata.columns
    return replace(
        bundle,
        source_lang=metadata.source_lang,
        target_lang=metadata.target_lang,
        columns=SelectedColumns(source_index=columns.source, target_index=columns.target, names=columns.names)
        if columns
        else None,
        protected_span_kinds=metadata.protected,
        unprotected_number_patterns=metadata.reworded,
        low_confidence_threshold=None if metadata.low_confidence is UNSET else metadata.low_confidence,
        imported_from=None if metadata.imported is UNSET else metadata.imported,
        conversion_stamp=None if metadata.conversion is UNSET else metadata.conversion,
        is_unfinished=metadata.unfinished is True,
        uses_training_memory=metadata.uses_training_memory is not False,
        guides_by_matches=metadata.guides_by_matches is not False,
        training_record=metadata.training,
    )


def is_model_directory(directory: Path) -> bool:
    return (directory / MANIFEST_FILE).exists()


def read_model_directory[T](directory: Path, deserialize: Callable[[Path, JsonObject], T]) -> T:
    """Return `deserialize(directory, manifest)`, and report any failure in it as a corrupt model."""
    _require_model_directory(directory)
    try:
        manifest = json.loads((directory / MANIFEST_FILE).read_bytes())
        version = parse_json_object(manifest, VersionSection).format_version
        if version <= FORMAT_VERSION:
            return deserialize(directory, manifest)
    except (ValidationError, json.JSONDecodeError) as error:
        raise create_corruption_error(directory, f"{MANIFEST_FILE}: {error}") from error
    except KeyError as error:
        raise create_corruption_error(directory, f"the key {error} is missing") from error
    except (OSError, ValueError, TypeError, AttributeError, safetensors.SafetensorError) as error:
        raise create_corruption_error(directory, str(error).rstrip(".")) from error
    raise BoustroError(f"{directory} has model format {version}. Upgrade boustro to open it.")


def verify_file(directory: Path, role: str, file_name: str | None) -> Path:
    """Return the path of the file that the manifest names for `role`, after checking its checksum."""
    if file_name is None:
        raise ValueError(f"{MANIFEST_FILE} names no {role} file")
    path = directory / Path(file_name).name
    if not _has_valid_checksum(role, path):
        raise ValueError(f"{path.name} does not match its checksum")
    return path


def create_corruption_error(directory: Path, reason: str) -> BoustroError:
    return BoustroError(f"The model in {directory} is corrupt: {reason}. Copy or train it again.")


def _require_model_directory(directory: Path) -> None:
    if is_model_directory(directory):
        return
    if is_model_directory(directory / UNFINISHED_RUN_DIRECTORY):
        raise BoustroError(
            f"{directory} is still being trained. If that has stopped, run the same `train` command again."
        )
    if directory.is_dir():
        reason = f"it has no {MANIFEST_FILE} or config.json"
    elif directory.is_file():
        reason = "it is a file, not a directory"
    else:
        reason = "there is no such directory"
    raise BoustroError(
        f"{directory} is not a model: {reason}. Pass a directory that `boustro train` wrote, "
        "or a Hugging Face checkpoint such as google-t5/t5-small."
    )


def _has_unfinished_model(directory: Path) -> bool:
    with suppress(BoustroError):
        return (
            read_model_directory(directory, lambda _, manifest: parse_metadata(manifest)).unfinished is True
        )
    return False


def _remove_stale_files(directory: Path, current_names: dict[str, str]) -> None:
    """Remove the files of earlier saves. A valid checksum in the name tells them from the user's files."""
    for role, suffixes in _SUFFIXES_BY_ROLE.items():
        for path in directory.glob(f"{role}-{'[0-9a-f]' * 8}.*"):
            is_current = path.name == current_names.get(role)
            if not is_current and path.suffix[1:] in suffixes and _has_valid_checksum(role, path):
                path.unlink()


def _compute_file_stem(role: str, chunks: Iterable[bytes]) -> str:
    checksum = 0
    for chunk in chunks:
        checksum = zlib.crc32(chunk, checksum)
    return f"{role}-{checksum:08x}"


def _has_valid_checksum(role: str, path: Path) -> bool:
    with path.open("rb") as stream:
        return path.stem == _compute_file_stem(role, iter(partial(stream.read, _CHECKSUM_CHUNK_BYTES), b""))
