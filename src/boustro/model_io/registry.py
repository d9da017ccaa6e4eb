"""The kinds of model, and how each is read, translated with, trained and exported.

The entries are "module:name" references, which are imported on first use. That keeps this module quick to
import, keeps torch out of every path but neural training, and lets the table name the layers above it.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from boustro.errors import BoustroError, format_parameter, require_choice

if TYPE_CHECKING:
    from pathlib import Path

    from boustro.model_io.model_directory import ModelBundle


@dataclass(frozen=True, kw_only=True)
class ModelKind:
    """References to the implementation of one kind of model. The methods give their signatures."""

    reader: str
    translator: str
    trainer: str
    exporters: Mapping[str, str] = field(default_factory=dict)  # by export format
    is_neural: bool = False
    # Users edit the saved files, and explanations cite their line numbers, so training returns the model
    # as read back from disk.
    has_editable_files: bool = False

    def read_bundle(self, directory: Path) -> ModelBundle:
        bundle: ModelBundle = resolve_name(self.reader)(directory)
        return bundle

    def create_translator(self, bundle: ModelBundle, **options: Any) -> Any:
        """Return a `Translator`. `options` are `precision`, `threads` and `device`."""
        return resolve_name(self.translator)(bundle, **options)

    def train_model(self, job: Any) -> Any:
        """Run a training job, and return the trainer's result."""
        return resolve_name(self.trainer)(job)


_NEURAL_KIND = ModelKind(
    reader="boustro.model_io.neural:read_neural_bundle",
    translator="boustro.translation.neural:NeuralTranslator",
    trainer="boustro.training.neural.trainer:train_neural",
    exporters={"ctranslate2": "boustro.model_io.export.ctranslate2:export_ctranslate2"},
    is_neural=True,
)

# A Transformer whose directory also has a phrase-based model.
HYBRID_KIND = replace(
    _NEURAL_KIND,
    reader="boustro.model_io.hybrid:read_hybrid_bundle",
    translator="boustro.translation.hybrid:HybridTranslator",
)

# The keys are the values of `model` in `train` and in boustro.json.
MODEL_KINDS: Mapping[str, ModelKind] = {
    "transformer": _NEURAL_KIND,
    "gru": _NEURAL_KIND,
    "lstm": _NEURAL_KIND,
    "phrase": ModelKind(
        reader="boustro.model_io.phrase:read_phrase_bundle",
        translator="boustro.translation.phrase:PhraseTranslator",
        trainer="boustro.training.classic.phrase:train_phrase",
        exporters={"moses": "boustro.model_io.export.moses:export_moses"},
    ),
    "rules": ModelKind(
        reader="boustro.model_io.rules:read_rules_bundle",
        translator="boustro.translation.rules:RulesTranslator",
        trainer="boustro.training.classic.rules:train_rules",
        has_editable_files=True,
    ),
}

EXPORT_FORMATS = tuple(dict.fromkeys(name for kind in MODEL_KINDS.values() for name in kind.exporters))


def export_model(bundle: ModelBundle, export_format: str, output_directory: Path) -> str:
    """Write `bundle` in another engine's format, and return a phrase that lists what was written."""
    require_choice(format_parameter("to"), export_format, EXPORT_FORMATS)
    exporter = MODEL_KINDS[bundle.kind].exporters.get(export_format)
    if exporter is None:
        raise BoustroError(
            f"A {bundle.kind} model cannot be exported to {export_format}. "
            f"A Transformer exports with {format_parameter('to', 'ctranslate2')}, "
            f"and a phrase model with {format_parameter('to', 'moses')}."
        )
    summary: str = resolve_name(exporter)(bundle, output_directory)
    return summary
