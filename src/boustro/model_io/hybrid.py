"""Serialization of a Transformer together with the phrase-based model that was trained beside it.

The directory is that of the Transformer, with one more manifest key and the phrase file.
"""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, Self

from boustro.errors import require_choice
from boustro.model_io.model_directory import SerializedModel, read_model_directory
from boustro.model_io.neural import NeuralBundle, deserialize_neural_bundle
from boustro.model_io.phrase import PhraseBundle, deserialize_phrase_bundle
from boustro.model_io.registry import HYBRID_KIND, ModelKind
from boustro.model_io.schema import HybridSchema, HybridSection, JsonObject, parse_json_object, to_json_object
from boustro.phrase_based.features import NamedValues, flatten_weights

TRANSFORMER, PHRASE, COMBINED = "transformer", "phrase", "combined"

# The default weights with which a combination ranks candidates. Agreement is with the phrase model's list,
# the Transformer's list or the fuzzy matches: the expected counts of shared word unigrams, bigrams and
# 4-grams, and of shared character n-grams in units of a word's length.
COMBINATION_WEIGHTS: dict[str, tuple[float, ...]] = {
    "Transformer0": (0.5,),  # the Transformer's log probability
    "LM0": (0.25,),
    "Length0": (0.6, 0.3),  # in words, and in characters
    "PhraseAgreement0": (0.6, 0.5, 0.3, 0.7),
    "NeuralAgreement0": (0.1, 0.3, 0.4, 0.7),
    "MatchAgreement0": (0.3, 0.3, 0.3, 0.3),
}
TRANSFORMER_FEATURE = 0


@dataclass(frozen=True, kw_only=True)
class HybridBundle(NeuralBundle):
    """A Transformer and a phrase-based model. `system` is `PHRASE` or `COMBINED`."""

    phrase: PhraseBundle  # only its model and weights count; the metadata is this bundle's
    system: str
    combination_weights: NamedValues = field(default_factory=COMBINATION_WEIGHTS.copy)

    @classmethod
    def from_transformer(cls, transformer: NeuralBundle, **hybrid_fields: Any) -> Self:
        return cls(**_get_neural_fields(transformer), **hybrid_fields)

    @property
    def model_kind(self) -> ModelKind:
        return HYBRID_KIND

    def extract_transformer(self) -> NeuralBundle:
        return NeuralBundle(**_get_neural_fields(self))

    def serialize(self) -> SerializedModel:
        manifest, files = super().serialize()
        phrase_manifest, phrase_files = PhraseBundle(self.phrase.model, self.phrase.weights).serialize()
        weights = {name: list(values) for name, values in self.combination_weights.items()}
        section = HybridSection(HybridSchema(self.system, weights, phrase_manifest))
        return SerializedModel(manifest | to_json_object(section), files | phrase_files)


def _get_neural_fields(bundle: NeuralBundle) -> dict[str, Any]:
    return {item.name: getattr(bundle, item.name) for item in fields(NeuralBundle)}


def read_hybrid_bundle(directory: Path) -> HybridBundle:
    return read_model_directory(directory, _deserialize_bundle)


def _deserialize_bundle(directory: Path, manifest: JsonObject) -> HybridBundle:
    bundle = deserialize_neural_bundle(directory, manifest)
    stored = parse_json_object(manifest, HybridSection).hybrid
    require_choice("system", stored.system, (PHRASE, COMBINED))
    flatten_weights(stored.weights, COMBINATION_WEIGHTS)  # validates them
    return HybridBundle.from_transformer(
        bundle,
        phrase=deserialize_phrase_bundle(
            directory, stored.phrase | {"files": manifest["files"] | {"lexicon": None}}
        ),
        system=stored.system,
        combination_weights=stored.weights,
    )
