"""Resolving a model name: a model directory, a Hugging Face checkpoint directory, or a Hub repository ID."""

import re
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from boustro.errors import BoustroError, require_choice
from boustro.model_io.huggingface.cache import load_hub_checkpoint, load_local_checkpoint
from boustro.model_io.model_directory import (
    DICTIONARY_FILE,
    ModelBundle,
    is_model_directory,
    parse_metadata,
    read_memory,
    read_model_directory,
)
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.registry import HYBRID_KIND, MODEL_KINDS, ModelKind
from boustro.model_io.schema import JsonObject

_REPOSITORY_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*", re.ASCII)


def is_checkpoint_directory(directory: Path) -> bool:
    return (directory / "config.json").is_file()


def is_repository_id(path: Path) -> bool:
    """Return whether `path` names a Hub repository. If its first component exists, it is a mistyped path."""
    return bool(_REPOSITORY_ID.fullmatch(path.as_posix())) and not path.parent.exists()


def load_bundle(name: str | PathLike[str]) -> ModelBundle:
    """Load a model of any kind, with its translation memory. Only the modules of that kind are imported."""
    path = Path(name)
    bundle = _read_bundle(path)
    if not is_model_directory(path) and bundle.imported_from:  # a checkpoint has no files of ours
        return bundle
    return replace(bundle, memory=read_memory(path), directory=path.absolute())


def _read_bundle(path: Path) -> ModelBundle:
    if not is_model_directory(path):
        if is_checkpoint_directory(path):
            return load_local_checkpoint(path)
        if (path / DICTIONARY_FILE).is_file():
            return MODEL_KINDS["rules"].read_bundle(path)
        if is_repository_id(path):
            return load_hub_checkpoint(path.as_posix())
    return read_model_directory(path, _get_model_kind).read_bundle(path)


def load_neural_bundle(name: str | PathLike[str]) -> NeuralBundle:
    """Load a model, and raise unless it is neural."""
    bundle = load_bundle(name)
    if not isinstance(bundle, NeuralBundle):
        raise BoustroError(f"{Path(name)} is a {bundle.kind} model, but a neural model is required here.")
    return bundle


def derive_model_names(paths: Sequence[Path]) -> list[str]:
    """Name each model by the shortest suffix of its path that distinguishes it from the other paths."""
    all_parts = [(path.absolute() if path.exists() else path).parts for path in paths]

    def find_unique_suffix(parts: tuple[str, ...]) -> tuple[str, ...]:
        for length in range(1, len(parts)):
            if all(other == parts or other[-length:] != parts[-length:] for other in all_parts):
                return parts[-length:]
        return parts

    return ["/".join(find_unique_suffix(parts)).encode(errors="replace").decode() for parts in all_parts]


def _get_model_kind(_directory: Path, manifest: JsonObject) -> ModelKind:
    name = parse_metadata(manifest).model
    require_choice("model", name, MODEL_KINDS)
    return HYBRID_KIND if "hybrid" in manifest else MODEL_KINDS[name]
