"""Loading a model as a translator of the matching kind."""

from os import PathLike
from typing import Any

from boustro.backends.devices import DEVICES, PRECISIONS
from boustro.errors import BoustroError, format_parameter, require_choice
from boustro.model_io.model_directory import ModelBundle
from boustro.model_io.resolve import load_bundle, load_neural_bundle
from boustro.system.resources import resolve_thread_count
from boustro.translation.neural import NeuralTranslator
from boustro.translation.translator import Translator


def load(
    folder: str | PathLike[str],
    *others: str | PathLike[str],
    precision: str | None = None,
    threads: int | None = None,
    device: str = "auto",
) -> Translator:
    """Load a model of any kind, and return its `Translator`.

    `folder` is a model directory, or the directory or hub name of a Hugging Face T5, BART or Marian
    checkpoint. With `others`, the result is an ensemble of neural models, which must share a vocabulary
    and a direction.

    `precision` is "int8", "bfloat16" or "float32"; the default is int8 on a CPU and bfloat16 on a GPU.
    `threads` defaults to the number of cores. A call to the translator can override both. `device` is
    "cpu", "cuda", or "auto", which selects a GPU if one is available.
    """
    if not all(isinstance(name, str | PathLike) for name in (folder, *others)):
        raise BoustroError("Pass each model as a separate argument: a directory or a hub name.")
    require_choice(format_parameter("precision"), precision, PRECISIONS)
    require_choice(format_parameter("device"), device, DEVICES)
    options: dict[str, Any] = {
        "precision": precision,
        "threads": resolve_thread_count(threads),
        "device": device,
    }
    if others:
        return NeuralTranslator(*map(load_neural_bundle, (folder, *others)), **options)
    return create_translator(load_bundle(folder), **options)


def create_translator(bundle: ModelBundle, **options: Any) -> Translator:
    """Return the translator for a model in memory. `options` are `precision`, `threads` and `device`."""
    translator: Translator = bundle.model_kind.create_translator(bundle, **options)
    return translator
