"""Format 1 of a model directory: the keys of boustro.json, the weights metadata, phrase tensors and lexicon.

Every field name, default and constant here is part of the format, and so is the field order of the shapes,
which determines the checksum of the weights file. The runtime classes are converted to and from these
structs field by field, so that renaming a runtime field cannot change a file. The structs validate types,
and the runtime classes validate ranges.

boustro.json is one flat object that merges several sections: `VersionSection`, the section of the model's
kind (`NeuralSection`, `PhraseSection`, or none for a rules model), `MetadataSection` and `FilesSection`.
Unknown keys are ignored at the top level and rejected in the nested configs.
"""

from typing import Any

import msgspec
from msgspec import UNSET, Struct, UnsetType, field

type JsonObject = dict[str, Any]
type Number = int | float  # an integer is written back as an integer

FORMAT_VERSION = 1


class VersionSection(Struct):
    format_version: int


class FileNamesSchema(Struct, omit_defaults=True):
    """The names of the checksummed files, by role."""

    phrases: str | None = None
    weights: str | None = None
    tokenizer: str | None = None
    lexicon: str | None = None
    memory: str | None = None  # the file may have been deleted


class FilesSection(Struct):
    files: FileNamesSchema


class ColumnsSchema(Struct, forbid_unknown_fields=True):
    source: int
    target: int
    names: list[str]


class MetadataSection(Struct, kw_only=True):
    """The keys that every kind of model has."""

    model: str
    source_lang: str | None
    target_lang: str | None
    columns: ColumnsSchema | None
    protected: tuple[str, ...] = ("literal", "number", "tag", "mark")
    reworded: tuple[str, ...] = ()
    # If one of these four keys is absent, its value comes from `TrainingRecordSchema`.
    low_confidence: Number | UnsetType | None = UNSET
    imported: str | UnsetType | None = UNSET
    conversion: str | UnsetType | None = UNSET
    unfinished: bool | UnsetType = UNSET
    # These two are true if absent.
    uses_training_memory: bool | UnsetType = UNSET
    guides_by_matches: bool | UnsetType = UNSET
    training: JsonObject


class DevScoresSchema(Struct):
    low_confidence: Number | None = None


class TrainingRecordSchema(Struct):
    """The keys of the free-form `training` record that are fallbacks for keys of `MetadataSection`."""

    dev: DevScoresSchema = field(default_factory=DevScoresSchema)
    imported: str | None = None
    conversion: str | None = None
    unfinished: bool = False


class ShapeSchema(Struct, kw_only=True, forbid_unknown_fields=True):
    vocabulary: int
    width: int
    heads: int
    streams: str = "independent"


class TransformerShapeSchema(ShapeSchema, kw_only=True):
    feed_forward: int
    encoder_layers: int
    decoder_layers: int
    copy: bool | int = False  # train(copy=1) stores the integer
    family: str = "boustro"
    head_size: int | None = None
    activation: str = "relu"
    gated: bool = False
    tied: bool = True
    epsilon: Number = 1e-5
    positions: int = 1025
    buckets: int = 32
    farthest: int = 128


class GruShapeSchema(ShapeSchema, kw_only=True):
    attention: bool | int = False  # train(attention=1) stores the integer


class LstmShapeSchema(ShapeSchema, kw_only=True):
    pass


class GenerationConstraintsSchema(Struct, forbid_unknown_fields=True):
    opening: int | None = None
    shortest: int = 0
    banned: list[list[int]] = field(default_factory=list)
    banned_first: list[int] = field(default_factory=list)
    repetition_penalty: Number = 1.0
    early_stopping: bool = False


class GenerationConfigSchema(Struct, forbid_unknown_fields=True):
    split: bool
    longest_source: int
    longest_target: int
    length_ratio: Number
    no_repeat: int = 0
    beam: int = 4
    length_penalty: Number = 1.0
    prefix: str = ""
    stand_ins: bool = False
    rules: GenerationConstraintsSchema = field(default_factory=GenerationConstraintsSchema)
    tasks: "dict[str, GenerationConfigSchema]" = field(default_factory=dict)


class NeuralSection[ShapeT](Struct):
    shape: ShapeT
    direction: str
    habits: GenerationConfigSchema


WEIGHTS_METADATA_KEY = "wiring"  # in the safetensors header; its value is `WeightsMetadataSchema` as JSON


class WeightsMetadataSchema[ShapeT](Struct):
    """What the weights were trained with.

    Another head count or direction fits the same tensors but gives wrong output, so loading compares these
    values with boustro.json.
    """

    shape: ShapeT
    direction: str


class PhrasePreprocessorSchema(Struct, forbid_unknown_fields=True):
    spelt_source: bool
    spelt_target: bool
    spacing: int
    cases: dict[str, str]


class FeatureWeightsSchema(Struct, forbid_unknown_fields=True, omit_defaults=True):
    """The weights of a phrase model's features, under the names that Moses uses."""

    TranslationModel0: list[float]
    Rarity0: list[float]
    LexicalReordering0: list[float]
    LM0: list[float]
    WordPenalty0: list[float]
    PhrasePenalty0: list[float]
    UnknownWordPenalty0: list[float]
    Distortion0: list[float]
    Match0: list[float] = field(default_factory=list)
    Neural0: list[float] = field(default_factory=list)


class PhraseSection(Struct, omit_defaults=True):
    wording: PhrasePreprocessorSchema
    weights: FeatureWeightsSchema
    rescoring_weights: FeatureWeightsSchema | None = None
    rescorer: JsonObject | None = None  # a `NeuralSection` merged with its own `MetadataSection`


class HybridSchema(Struct, forbid_unknown_fields=True):
    system: str
    weights: dict[str, list[float]]  # of the combination's features
    phrase: JsonObject  # a `PhraseSection` merged with a `MetadataSection`


class HybridSection(Struct):
    """An optional section beside a Transformer's `NeuralSection`."""

    hybrid: HybridSchema


class PhraseTensorName:
    """The tensor names of the phrase file. A vocabulary is stored as newline-separated UTF-8."""

    SOURCE_VOCABULARY = "source_names"
    TARGET_VOCABULARY = "target_names"
    TABLE_CHILDREN = "table.children"
    TABLE_WORD = "table.word"
    TABLE_ENTRIES = "table.entries"
    TABLE_TARGET_OFFSETS = "table.target_offsets"
    TABLE_TARGET_WORDS = "table.target_words"
    TABLE_SCORES = "table.scores"
    LM_CHILDREN = "language.children"
    LM_WORD = "language.word"
    LM_LOG_PROB = "language.log_prob"
    LM_BACKOFF = "language.backoff"
    LM_SUFFIX = "language.shorter"


class LexiconSchema[EntryT](Struct, kw_only=True):
    """The lexicon file. Its keys are normalized words, except in `copied_words`."""

    source_counts: dict[str, int]
    complete_vocabulary: bool
    copied_shapes: tuple[str, ...]
    copied_words: list[str]
    source_lang: str | None
    target_lang: str | None
    aligned_pairs: int
    unchanged_pairs: int
    source_entries: dict[str, EntryT]  # [occurrences, translated, predicted, {target word: links}]
    target_entries: dict[str, EntryT]  # [occurrences, linked, {source word: links}]
    length_ratio: float
    word_count_ratio: float
    bigram_pmi: dict[str, EntryT]  # {next word class: pointwise mutual information}
    omission_threshold: float | None


def parse_json_object[T](json_object: object, schema: type[T]) -> T:
    """Validate decoded JSON against `schema`. Raises `msgspec.ValidationError`, which is a `ValueError`."""
    return msgspec.convert(json_object, schema)


def to_json_object(struct: Struct) -> JsonObject:
    json_object: JsonObject = msgspec.to_builtins(struct, enc_hook=_convert_numpy_scalar)
    return json_object


def validate_struct(struct: Struct) -> None:
    """Check the field types of a struct built in Python, since its constructor checks none."""
    parse_json_object(to_json_object(struct), type(struct))


def _convert_numpy_scalar(value: Any) -> object:
    if not hasattr(value, "item"):
        raise TypeError(f"{type(value).__name__} cannot be stored as JSON")
    return value.item()
