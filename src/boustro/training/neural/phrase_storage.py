"""The phrase model of an unfinished run. It is kept on disk, not in RAM, while the Transformer trains."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from boustro.model_io.hybrid import HybridBundle
from boustro.model_io.model_directory import is_model_directory
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.phrase import PhraseBundle, read_phrase_bundle

_EVALUATED_DIRECTORY = "phrase"  # the model that has not seen the dev set
_REFITTED_DIRECTORY = "refitted-phrase"


def store_phrase_models(run_directory: Path, evaluated: PhraseBundle, refitted: PhraseBundle) -> None:
    """Save both models, or one if they are the same. The Transformer has their metadata."""
    PhraseBundle(evaluated.model, evaluated.weights).save(run_directory / _EVALUATED_DIRECTORY)
    if refitted is not evaluated:
        PhraseBundle(refitted.model, refitted.weights).save(run_directory / _REFITTED_DIRECTORY)


def attach_phrase_model(
    model: NeuralBundle, run_directory: Path, hybrid_fields: dict[str, Any]
) -> NeuralBundle:
    """Return `model` with the run's evaluated phrase model. `hybrid_fields` is empty if it has none."""
    if not hybrid_fields:
        return model
    phrase = read_phrase_bundle(run_directory / _EVALUATED_DIRECTORY)
    return HybridBundle.from_transformer(model, **hybrid_fields, phrase=phrase)


def attach_refitted_model(model: NeuralBundle, run_directory: Path) -> NeuralBundle:
    """Return `model` with the phrase model that includes the held-out pairs, if the run has one."""
    directory = run_directory / _REFITTED_DIRECTORY
    if not (isinstance(model, HybridBundle) and is_model_directory(directory)):
        return model
    return replace(model, phrase=replace(model.phrase, model=read_phrase_bundle(directory).model))
