"""Serialization of neural models."""

import json
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, cast

import numpy as np
import safetensors.numpy

from boustro.arrays import FloatArray
from boustro.decoding.directions import DIRECTIONS
from boustro.decoding.generation_config import GenerationConfig
from boustro.decoding.options import TranslationOptions
from boustro.errors import require_choice, require_range
from boustro.model_io.config_serialization import (
    SHAPE_SCHEMAS,
    deserialize_generation_config,
    deserialize_model_config,
    serialize_generation_config,
    serialize_model_config,
)
from boustro.model_io.model_directory import (
    MANIFEST_FILE,
    ModelBundle,
    SerializedModel,
    apply_metadata,
    create_corruption_error,
    parse_metadata,
    read_lexicon,
    read_model_directory,
    serialize_metadata,
    verify_file,
)
from boustro.model_io.schema import (
    WEIGHTS_METADATA_KEY,
    FilesSection,
    JsonObject,
    NeuralSection,
    ShapeSchema,
    WeightsMetadataSchema,
    parse_json_object,
    to_json_object,
)
from boustro.models.config import INTERLEAVED, SYNCHRONOUS, ModelConfig
from boustro.option_fields import get_option_specs
from boustro.tokenization.base import Tokenizer
from boustro.tokenization.huggingface import HuggingFaceTokenizer
from boustro.tokenization.sentencepiece_bpe import SentencePieceTokenizer

_TOKENIZERS_BY_SUFFIX: dict[str, Callable[[bytes], Tokenizer]] = {
    SentencePieceTokenizer.file_suffix: SentencePieceTokenizer,
    HuggingFaceTokenizer.file_suffix: HuggingFaceTokenizer,
}


@dataclass(frozen=True)
class NeuralBundle(ModelBundle):
    """A neural model: its config, float32 weights, tokenizer and generation config."""

    config: ModelConfig
    weights: Mapping[str, FloatArray]
    tokenizer: Tokenizer
    direction: str
    generation_config: GenerationConfig

    def __post_init__(self) -> None:
        for task_config in (self.generation_config, *self.generation_config.task_configs.values()):
            _validate_generation_config(task_config, self.config)

    @property
    def kind(self) -> str:
        return self.config.model_type

    def serialize(self) -> SerializedModel:
        stored_shape = serialize_model_config(self.config)
        section = NeuralSection(
            stored_shape, self.direction, serialize_generation_config(self.generation_config)
        )
        weights_metadata = json.dumps(to_json_object(WeightsMetadataSchema(stored_shape, self.direction)))
        weights_content = safetensors.numpy.save(dict(self.weights), {WEIGHTS_METADATA_KEY: weights_metadata})
        files = {
            "weights": ("safetensors", weights_content),
            "tokenizer": (self.tokenizer.file_suffix, self.tokenizer.serialized_model),
        }
        return SerializedModel(to_json_object(section) | serialize_metadata(self), files)


class _LazyWeights(Mapping[str, FloatArray]):
    """Reads each tensor on access, so that an int8 backend never holds all of them in float32."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._file = cast(Any, safetensors.safe_open(path, "numpy", backend="pread"))  # untyped methods
        self.metadata: JsonObject = json.loads(self._file.metadata()[WEIGHTS_METADATA_KEY])
        slices = {name: self._file.get_slice(name) for name in self._file.offset_keys()}
        self.shapes = {name: tuple(tensor.get_shape()) for name, tensor in slices.items()}
        if any(tensor.get_dtype() != "F32" for tensor in slices.values()):
            raise ValueError("the weights are not float32")

    def __getitem__(self, name: str) -> FloatArray:
        if name not in self.shapes:
            raise KeyError(name)
        weight: FloatArray = self._file.get_tensor(name)
        if not np.isfinite([weight.min(), weight.max()]).all():
            raise create_corruption_error(self._path.parent, f"the tensor {name} contains NaN or infinity")
        return weight

    def __reduce__(self) -> tuple[Any, ...]:
        return _LazyWeights, (self._path.resolve(),)

    def __iter__(self) -> Iterator[str]:
        return iter(self.shapes)

    def __len__(self) -> int:
        return len(self.shapes)


def read_neural_bundle(directory: Path) -> NeuralBundle:
    return read_model_directory(directory, deserialize_neural_bundle)


def deserialize_neural_bundle(directory: Path, manifest: JsonObject) -> NeuralBundle:
    """Build a neural bundle from a manifest and its files, and check that they agree."""
    metadata = parse_metadata(manifest)
    require_choice("model", metadata.model, SHAPE_SCHEMAS)
    shape_schema = SHAPE_SCHEMAS[metadata.model]
    section: NeuralSection[ShapeSchema] = parse_json_object(manifest, NeuralSection[shape_schema])  # type: ignore[valid-type]
    file_names = parse_json_object(manifest, FilesSection).files

    config = deserialize_model_config(section.shape)
    weights = _LazyWeights(verify_file(directory, "weights", file_names.weights))
    _validate_direction(section.direction, config)
    tokenizer_path = verify_file(directory, "tokenizer", file_names.tokenizer)
    tokenizer = _TOKENIZERS_BY_SUFFIX[tokenizer_path.suffix[1:]](tokenizer_path.read_bytes())

    # The kernels check no bounds, so every size is checked here.
    if weights.shapes != config.get_weight_shapes():
        raise ValueError(f"the weights do not have the shape that {MANIFEST_FILE} gives")
    _validate_weights_metadata(weights.metadata, section)
    if len(tokenizer) != config.vocab_size:
        raise ValueError("the weights and the tokenizer have different vocabulary sizes")

    generation_config = deserialize_generation_config(section.habits)
    lexicon = read_lexicon(directory, manifest)
    bundle = NeuralBundle(config, weights, tokenizer, section.direction, generation_config, lexicon=lexicon)
    return apply_metadata(bundle, metadata)


def _validate_direction(direction: str, config: ModelConfig) -> None:
    require_choice("direction", direction, tuple(DIRECTIONS))
    if (config.stream_mode == INTERLEAVED) != (direction == "middle") or (
        config.stream_mode == SYNCHRONOUS and direction != "both"
    ):
        raise ValueError(f"direction {direction} cannot have {config.stream_mode} streams")


def _validate_weights_metadata(weights_metadata: JsonObject, section: NeuralSection[ShapeSchema]) -> None:
    """Raise if the manifest's shape or direction differs from what the weights were trained with."""
    trained = parse_json_object(weights_metadata, WeightsMetadataSchema[JsonObject])
    trained_values = trained.shape | {"direction": trained.direction}
    for key, value in (to_json_object(section.shape) | {"direction": section.direction}).items():
        if (trained_value := trained_values.get(key, value)) != value:
            raise ValueError(
                f"{MANIFEST_FILE} gives {key} {value}, but the weights were trained with {trained_value}"
            )


def _validate_generation_config(generation_config: GenerationConfig, config: ModelConfig) -> None:
    """Check the search defaults, and check the lengths and token IDs against the model's limits."""
    search_defaults = {
        "beam": generation_config.beam_size,
        "length_penalty": generation_config.length_penalty,
        "no_repeat": generation_config.no_repeat_ngram_size,
    }
    for name, value in search_defaults.items():  # the saved keys are also the names of the options
        if bounds := get_option_specs(TranslationOptions)[name].bounds:
            require_range(name, value, *bounds)
    require_range("longest_source", generation_config.max_source_length, 1, config.max_length)
    require_range("longest_target", generation_config.max_target_length, 1, config.max_length)
    constraints = generation_config.constraints
    max_token_id = config.vocab_size - 1
    require_range("the forced BOS token", constraints.forced_bos_token, 0, max_token_id)
    for sequence in (*constraints.bad_token_sequences, constraints.begin_suppress_tokens):
        for token_id in sequence:
            require_range("a banned token", token_id, 0, max_token_id)
    if not all(constraints.bad_token_sequences):
        raise ValueError("a banned token sequence is empty")
