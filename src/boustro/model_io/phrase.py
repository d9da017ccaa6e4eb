"""Serialization of phrase-based models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray

from boustro.arrays import Float64Array
from boustro.model_io.model_directory import (
    ModelBundle,
    SerializedModel,
    apply_metadata,
    parse_metadata,
    read_lexicon,
    read_model_directory,
    serialize_metadata,
    verify_file,
)
from boustro.model_io.neural import NeuralBundle, deserialize_neural_bundle
from boustro.model_io.schema import (
    FeatureWeightsSchema,
    FilesSection,
    JsonObject,
    PhrasePreprocessorSchema,
    PhraseSection,
    PhraseTensorName,
    parse_json_object,
    to_json_object,
)
from boustro.phrase_based.features import (
    DEFAULT_WEIGHTS,
    FEATURE_COUNT,
    MATCH_FEATURE_NAME,
    flatten_weights,
    group_by_feature,
)
from boustro.phrase_based.language_model import NgramLanguageModel
from boustro.phrase_based.model import PhraseModel
from boustro.phrase_based.phrase_table import PhraseTable
from boustro.phrase_based.preprocessing import PhrasePreprocessor


@dataclass(frozen=True)
class PhraseBundle(ModelBundle):
    """A phrase-based model, its feature weights, and optionally a neural rescorer of n-best lists."""

    model: PhraseModel
    weights: Float64Array
    rescorer: NeuralBundle | None = None
    rescoring_weights: Float64Array | None = None  # the last one is the weight of the rescorer's feature

    @property
    def kind(self) -> str:
        return "phrase"

    def serialize(self) -> SerializedModel:
        section = PhraseSection(
            wording=_serialize_preprocessor(self.model.preprocessor), weights=_serialize_weights(self.weights)
        )
        files = {"phrases": ("safetensors", safetensors.numpy.save(_collect_tensors(self.model)))}
        if self.rescorer and self.rescoring_weights is not None:
            section.rescoring_weights = _serialize_weights(self.rescoring_weights)
            section.rescorer, rescorer_files = self.rescorer.serialize()
            files |= rescorer_files
        return SerializedModel(to_json_object(section) | serialize_metadata(self), files)


def read_phrase_bundle(directory: Path) -> PhraseBundle:
    return read_model_directory(directory, deserialize_phrase_bundle)


def deserialize_phrase_bundle(directory: Path, manifest: JsonObject) -> PhraseBundle:
    section = parse_json_object(manifest, PhraseSection)
    files_section = parse_json_object(manifest, FilesSection)
    tensors = safetensors.numpy.load_file(verify_file(directory, "phrases", files_section.files.phrases))
    model = _build_model(_deserialize_preprocessor(section.wording), tensors)
    weights = _deserialize_weights(section.weights)[:FEATURE_COUNT]
    bundle = PhraseBundle(model, weights, lexicon=read_lexicon(directory, manifest))
    bundle = apply_metadata(bundle, parse_metadata(manifest))
    if section.rescorer is None:
        return bundle

    if section.rescoring_weights is None:
        raise ValueError("a model with a rescorer needs rescoring_weights")
    rescoring_weights = _deserialize_weights(section.rescoring_weights)
    if len(rescoring_weights) != FEATURE_COUNT + 1:
        raise ValueError("Neural0 in rescoring_weights needs exactly one weight")
    files_section.files.lexicon = None  # it is the phrase model's
    rescorer = deserialize_neural_bundle(directory, section.rescorer | to_json_object(files_section))
    return replace(bundle, rescorer=rescorer, rescoring_weights=rescoring_weights)


def _serialize_weights(weights: Float64Array) -> FeatureWeightsSchema:
    """Omit the match weights if they are the defaults, which a model without them gets on loading."""
    named_weights = group_by_feature(weights)
    if named_weights[MATCH_FEATURE_NAME] == DEFAULT_WEIGHTS[MATCH_FEATURE_NAME]:
        del named_weights[MATCH_FEATURE_NAME]
    return parse_json_object(named_weights, FeatureWeightsSchema)


def _deserialize_weights(stored: FeatureWeightsSchema) -> Float64Array:
    return flatten_weights(DEFAULT_WEIGHTS | to_json_object(stored))  # only the match weights can be absent


def _serialize_preprocessor(preprocessor: PhrasePreprocessor) -> PhrasePreprocessorSchema:
    return PhrasePreprocessorSchema(
        spelt_source=preprocessor.character_level_source,
        spelt_target=preprocessor.character_level_target,
        spacing=preprocessor.spacing,
        cases=preprocessor.case_mapping,
    )


def _deserialize_preprocessor(stored: PhrasePreprocessorSchema) -> PhrasePreprocessor:
    return PhrasePreprocessor(
        character_level_source=stored.spelt_source,
        character_level_target=stored.spelt_target,
        spacing=stored.spacing,
        case_mapping=stored.cases,
    )


def _collect_tensors(model: PhraseModel) -> dict[str, NDArray[Any]]:
    return {
        PhraseTensorName.TABLE_CHILDREN: model.phrase_table.child_offsets,
        PhraseTensorName.TABLE_WORD: model.phrase_table.last_words,
        PhraseTensorName.TABLE_ENTRIES: model.phrase_table.entry_offsets,
        PhraseTensorName.TABLE_TARGET_OFFSETS: model.phrase_table.target_offsets,
        PhraseTensorName.TABLE_TARGET_WORDS: model.phrase_table.target_words,
        PhraseTensorName.TABLE_SCORES: model.phrase_table.scores,
        PhraseTensorName.LM_CHILDREN: model.language_model.child_offsets,
        PhraseTensorName.LM_WORD: model.language_model.last_words,
        PhraseTensorName.LM_LOG_PROB: model.language_model.log_probs,
        PhraseTensorName.LM_BACKOFF: model.language_model.backoffs,
        PhraseTensorName.LM_SUFFIX: model.language_model.suffix_links,
        PhraseTensorName.SOURCE_VOCABULARY: _encode_vocabulary(model.source_vocabulary),
        PhraseTensorName.TARGET_VOCABULARY: _encode_vocabulary(model.target_vocabulary),
    }


def _build_model(preprocessor: PhrasePreprocessor, tensors: Mapping[str, NDArray[Any]]) -> PhraseModel:
    return PhraseModel(
        preprocessor=preprocessor,
        source_vocabulary=_decode_vocabulary(tensors[PhraseTensorName.SOURCE_VOCABULARY]),
        target_vocabulary=_decode_vocabulary(tensors[PhraseTensorName.TARGET_VOCABULARY]),
        phrase_table=PhraseTable(
            child_offsets=tensors[PhraseTensorName.TABLE_CHILDREN],
            last_words=tensors[PhraseTensorName.TABLE_WORD],
            entry_offsets=tensors[PhraseTensorName.TABLE_ENTRIES],
            target_offsets=tensors[PhraseTensorName.TABLE_TARGET_OFFSETS],
            target_words=tensors[PhraseTensorName.TABLE_TARGET_WORDS],
            scores=tensors[PhraseTensorName.TABLE_SCORES],
        ),
        language_model=NgramLanguageModel(
            child_offsets=tensors[PhraseTensorName.LM_CHILDREN],
            last_words=tensors[PhraseTensorName.LM_WORD],
            log_probs=tensors[PhraseTensorName.LM_LOG_PROB],
            backoffs=tensors[PhraseTensorName.LM_BACKOFF],
            suffix_links=tensors[PhraseTensorName.LM_SUFFIX],
        ),
    )


def _encode_vocabulary(words: Sequence[str]) -> NDArray[np.uint8]:
    return np.frombuffer("\n".join(words).encode(), np.uint8)


def _decode_vocabulary(tensor: NDArray[np.uint8]) -> list[str]:
    return tensor.tobytes().decode().split("\n")
