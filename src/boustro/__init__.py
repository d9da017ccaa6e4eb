"""Train a sequence-to-sequence model on a CPU in minutes, and decode it from both ends."""

from importlib import import_module

TYPE_CHECKING = False  # not imported from typing: Ctrl-C prints a traceback while this module loads

if TYPE_CHECKING:
    from boustro.documents.files import translate_file
    from boustro.errors import BoustroError
    from boustro.evaluation.evaluate import evaluate
    from boustro.training.api import distill, train
    from boustro.training.update import update
    from boustro.translation.loading import load
    from boustro.translation.results import Candidate
    from boustro.translation.translator import Translator

__all__ = [
    "BoustroError",
    "Candidate",
    "Translator",
    "distill",
    "evaluate",
    "load",
    "train",
    "translate_file",
    "update",
]

# Imported on first use: training imports torch, which takes seconds.
_MODULE_BY_NAME = {
    "BoustroError": "errors",
    "Candidate": "translation.results",
    "Translator": "translation.translator",
    "load": "translation.loading",
    "translate_file": "documents.files",
    "evaluate": "evaluation.evaluate",
    "train": "training.api",
    "distill": "training.api",
    "update": "training.update",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULE_BY_NAME:
            raise AttributeError(f"module 'boustro' has no attribute {name!r}")
        return getattr(import_module(f"boustro.{_MODULE_BY_NAME[name]}"), name)

    def __dir__() -> list[str]:
        return [*__all__, *(name for name in globals() if name.startswith("__"))]
