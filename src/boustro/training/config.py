"""The options of a training run, each declared once and grouped by subject.

The field names are the keywords of `boustro.train`, and the command line derives its flags from them.
Every command imports this module, so it must stay quick to import.
"""

from dataclasses import dataclass, fields
from math import inf
from os import PathLike

from boustro.backends.devices import DEVICES, PRECISIONS
from boustro.errors import BoustroError, format_parameter
from boustro.model_io.registry import MODEL_KINDS, ModelKind
from boustro.option_fields import declare_option, validate_options

AUTO_MODEL = "auto"  # a Transformer, with a phrase model beside it where that may be better
DEFAULT_MINUTES = 5
DEFAULT_SAMPLING_PROBABILITY = 0.25

_DERIVED_DEFAULT_HELP = "By default, derived from the data and the budget."
_COLUMN_HELP = "a header name, JSON key, language code or 1-based index."


@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """How the training and dev data are read and filtered."""

    source: str | int | None = declare_option(None, f"The source column: {_COLUMN_HELP}", metavar="COLUMN")
    target: str | int | None = declare_option(None, f"The target column: {_COLUMN_HELP}", metavar="COLUMN")
    source_lang: str | None = declare_option(
        None, "The source language, such as en. By default, the one that the data declares.", metavar="CODE"
    )
    target_lang: str | None = declare_option(
        None, "The target language. By default, the one that the data declares.", metavar="CODE"
    )
    encoding: str = declare_option(
        "utf-8",
        "The encoding of text files that declare none, such as cp1252, gb18030 or shift_jis.",
        metavar="NAME",
    )
    clean: bool = declare_option(
        True, "Drop duplicate, untranslated and mismatched pairs, and pairs whose source is in the dev set."
    )
    prefix: str | None = declare_option(
        None,
        "A task prefix to prepend to each source, as T5 requires. In distillation, the teacher's prefix.",
        metavar="TEXT",
    )
    split: bool | None = declare_option(
        None, "Whether the model translates its input sentence by sentence. By default, detected in the data."
    )
    memory: bool = declare_option(
        True, "Save the training pairs with the model, as its translation memory. The file holds their text."
    )


@dataclass(frozen=True, kw_only=True)
class RunOptions:
    """The training budget, the hardware and the outputs of a run."""

    minutes: float | None = declare_option(
        None,
        f"The wall time of the whole run. By default, up to {DEFAULT_MINUTES}.",
        bounds=(0.001, 1_000_000),
    )
    steps: int | None = declare_option(
        None,
        "Train for this many updates instead of a fixed time, which makes the run reproducible.",
        bounds=(1, 1_000_000_000),
    )
    seed: int = declare_option(
        0, "The random seed for weight initialization, batch order and dropout.", bounds=(0, 2**64)
    )
    threads: int | None = declare_option(None, "The number of CPU threads. By default, one for each core.")
    device: str = declare_option(
        "auto", "The device for a neural model; auto selects a GPU if one is available.", choices=DEVICES
    )
    overwrite: bool = declare_option(
        False, "Replace a model, or a different unfinished run, in the output directory."
    )
    quiet: bool = declare_option(False, "Show no progress, only warnings and errors.")
    tensorboard: str | PathLike[str] | None = declare_option(
        None, "Also write the training metrics to this TensorBoard log directory.", metavar="DIR"
    )


@dataclass(frozen=True, kw_only=True)
class ModelOptions:
    """The kind of model, its origin, its decoding direction and its size."""

    model: str = declare_option(
        AUTO_MODEL,
        "The kind of model. auto trains a Transformer and a phrase model, and selects either or their "
        "combination on the dev set.",
        choices=(AUTO_MODEL, *MODEL_KINDS),
    )
    from_model: str | PathLike[str] | None = declare_option(
        None, "Fine-tune this model or Hugging Face checkpoint.", metavar="MODEL"
    )
    teacher: str | PathLike[str] | None = declare_option(
        None, "Train on this model's translations of the sources (distillation).", metavar="MODEL"
    )
    direction: str | None = declare_option(
        None,
        f"The decoding direction that the model is trained for. {_DERIVED_DEFAULT_HELP}",
        choices=("forward", "backward", "both", "middle"),
    )
    streams: str | None = declare_option(
        None,
        "Whether the forward and backward streams attend to each other. By default, only in an LSTM.",
        choices=("independent", "synchronous"),
    )
    attention: bool | None = declare_option(None, "Add attention to a GRU. By default, it has none.")
    copy: bool | None = declare_option(
        None, "Whether a Transformer has a copy mechanism. By default, if targets often repeat source tokens."
    )
    width: int | None = declare_option(None, f"The hidden size. {_DERIVED_DEFAULT_HELP}")
    heads: int | None = declare_option(None, f"The number of attention heads. {_DERIVED_DEFAULT_HELP}")
    feed_forward: int | None = declare_option(
        None, "The inner size of a feed-forward layer. By default, three times the hidden size."
    )
    encoder_layers: int | None = declare_option(
        None, f"The number of encoder layers. {_DERIVED_DEFAULT_HELP}"
    )
    decoder_layers: int | None = declare_option(
        None, f"The number of decoder layers. {_DERIVED_DEFAULT_HELP}"
    )


@dataclass(frozen=True, kw_only=True)
class TokenizerOptions:
    """The tokenizer and its vocabulary."""

    vocabulary: int | None = declare_option(None, f"The maximum vocabulary size. {_DERIVED_DEFAULT_HELP}")
    vocabulary_from: str | PathLike[str] | None = declare_option(
        None, "Reuse this model's tokenizer, so that the two models can be ensembled.", metavar="MODEL"
    )
    units: str | None = declare_option(
        None,
        "The tokenization unit. By default, characters for a side of single words, otherwise subwords.",
        choices=("subwords", "characters"),
    )
    nfkc: bool = declare_option(False, "Apply Unicode NFKC normalization, which is lossy.")


@dataclass(frozen=True, kw_only=True)
class OptimizationOptions:
    """Batch size, learning rate, regularization and numeric precision."""

    batch_tokens: int | None = declare_option(
        None,
        f"The source and target tokens in a batch, for each torchrun worker. {_DERIVED_DEFAULT_HELP}",
        bounds=(16, 1_000_000),
    )
    learning_rate: float | None = declare_option(
        None,
        "The peak learning rate of Muon or, for a Hugging Face checkpoint, of Adam relative to each "
        "weight's magnitude. The default depends on the model.",
        bounds=(1e-6, 1),
    )
    dropout: float | None = declare_option(
        None, f"The dropout rate. {_DERIVED_DEFAULT_HELP}", bounds=(0, 0.9)
    )
    label_smoothing: float | None = declare_option(
        None,
        "The probability mass that is spread over the vocabulary. The default depends on the model.",
        bounds=(0, 0.9),
    )
    precision: str | None = declare_option(
        None,
        "The numeric precision of training. By default, selected for the hardware.",
        choices=PRECISIONS,
    )


@dataclass(frozen=True, kw_only=True)
class DecoderInputOptions:
    """Which tokens the decoder receives during training."""

    regime: str | None = declare_option(
        None,
        "Feed the decoder the reference tokens (the default), its own predictions, or a mixture.",
        choices=("teacher-forcing", "free-running", "scheduled-sampling"),
    )
    schedule: str | None = declare_option(
        None,
        "How the scheduled sampling probability rises to its final value. By default, linear.",
        choices=("constant", "linear", "exponential", "inverse-sigmoid"),
    )
    own_share: float | None = declare_option(
        None,
        "The final scheduled sampling probability: that an input token is the model's own prediction. "
        f"By default, {DEFAULT_SAMPLING_PROBABILITY}.",
        bounds=(0, 1.0),
    )
    partner: str | None = declare_option(
        None,
        "The opposite stream that a synchronous stream attends to in training: the model's own output (the "
        "default), or the true target, which leaks the labels.",
        choices=("generated", "true"),
    )


@dataclass(frozen=True, kw_only=True)
class ClassicModelOptions:
    """Additional inputs of phrase-based and rule-based models."""

    rescore: str | PathLike[str] | None = declare_option(
        None, "A neural model that rescores the n-best list of a phrase model.", metavar="MODEL"
    )
    dictionary: str | PathLike[str] | None = declare_option(
        None, "Dictionary entries for a rules model. The training data is then optional.", metavar="FILE"
    )
    rules: str | PathLike[str] | None = declare_option(None, "A rule file for a rules model.", metavar="FILE")


# By heading, in the order of the help and the manual.
TRAINING_OPTION_GROUPS: dict[str, type] = {
    "Data": DataOptions,
    "Budget and run": RunOptions,
    "Model": ModelOptions,
    "Tokenizer": TokenizerOptions,
    "Optimization": OptimizationOptions,
    "Decoder input": DecoderInputOptions,
    "Phrase and rules models": ClassicModelOptions,
}

# Options that apply to a single kind of model, with that kind.
_NEURAL_KIND_BY_OPTION = {
    "feed_forward": "transformer",
    "encoder_layers": "transformer",
    "decoder_layers": "transformer",
    "copy": "transformer",
    "attention": "gru",
}
_CLASSIC_KIND_BY_OPTION = {"rescore": "phrase", "dictionary": "rules", "rules": "rules"}
_OPTIONS_FOR_CLASSIC_MODELS = {
    *("source", "target", "source_lang", "target_lang", "encoding", "clean", "memory"),
    *("minutes", "steps", "seed", "threads", "device", "overwrite", "quiet", "model"),
    *_CLASSIC_KIND_BY_OPTION,
}
_ARCHITECTURE_OPTIONS = (
    *_NEURAL_KIND_BY_OPTION,
    *("width", "heads", "streams", "vocabulary", "vocabulary_from", "units", "model", "nfkc"),
)


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(  # a dataclass takes the fields of its last base first
    ClassicModelOptions,
    DecoderInputOptions,
    OptimizationOptions,
    TokenizerOptions,
    ModelOptions,
    RunOptions,
    DataOptions,
):
    """All options of a training run, validated. `None` selects a value automatically."""

    def __post_init__(self) -> None:
        if self.minutes is not None and self.steps is not None:
            raise BoustroError(
                f"Pass {format_parameter('minutes')} or {format_parameter('steps')}, not both."
            )
        validate_options(self)
        self._validate_fixed_architecture()
        self._validate_model_kind()
        self._validate_decoder_options()

    @property
    def budget_seconds(self) -> float:
        """The wall-time budget, which is infinite if `steps` is set."""
        return inf if self.steps else 60 * (self.minutes or DEFAULT_MINUTES)

    @property
    def model_type(self) -> str:
        """The key in `MODEL_KINDS` of the saved model."""
        return "transformer" if self.model == AUTO_MODEL else self.model

    @property
    def model_kind(self) -> ModelKind:
        return MODEL_KINDS[self.model_type]

    @property
    def is_neural(self) -> bool:
        return self.model_kind.is_neural

    @property
    def has_synchronous_streams(self) -> bool:
        """Whether the two streams attend to each other. That is the default for a bidirectional LSTM."""
        if self.streams:
            return self.streams == "synchronous"
        is_bidirectional = self.direction == "both" or (self.partner is not None and not self.direction)
        return self.model == "lstm" and is_bidirectional

    @property
    def uses_scheduled_sampling(self) -> bool:
        return self.regime == "scheduled-sampling" or self.schedule is not None or self.own_share is not None

    @property
    def architecture_option_names(self) -> list[str]:
        """The names of the options that were set and that existing weights would determine."""
        return [name for name in _ARCHITECTURE_OPTIONS if self._is_set(name)]

    def _is_set(self, name: str) -> bool:
        if name == "model":
            return self.model_type != "transformer"
        return bool(getattr(self, name) != getattr(TrainingOptions, name))

    def _validate_fixed_architecture(self) -> None:
        if self.from_model and (names := self.architecture_option_names):
            raise _create_conflict_error(
                names[0], f"cannot be combined with {format_parameter('from_model')}"
            )
        for name in ("vocabulary", "units", "nfkc"):
            if self.vocabulary_from and getattr(self, name):
                raise _create_conflict_error(
                    name, f"cannot be combined with {format_parameter('vocabulary_from')}"
                )

    def _validate_model_kind(self) -> None:
        for name, kind in (_NEURAL_KIND_BY_OPTION | _CLASSIC_KIND_BY_OPTION).items():
            if self._is_set(name) and self.model_type != kind:
                raise _create_conflict_error(name, f"is only for {format_parameter('model', kind)}")
        if self.model == "gru" and self.heads and not self.attention:
            raise _create_conflict_error("heads", f"requires {format_parameter('attention', True)} in a GRU")
        if self.is_neural:
            return
        if self.device == "cuda":
            raise BoustroError(
                f"A {self.model} model is trained on the CPU. Omit {format_parameter('device')}."
            )
        allowed = set(_OPTIONS_FOR_CLASSIC_MODELS)
        if self.model == "phrase":
            allowed.add("units")
        if self.direction == "forward":
            allowed.add("direction")
        for option in fields(TrainingOptions):
            if option.name not in allowed and self._is_set(option.name):
                raise _create_conflict_error(option.name, "is only for neural models")

    def _validate_decoder_options(self) -> None:
        if self.streams and self.direction not in (None, "both"):
            raise _create_conflict_error("streams", f"is only for {format_parameter('direction', 'both')}")
        if self.has_synchronous_streams and self.model == "gru":
            raise BoustroError(
                f"A GRU's streams cannot be synchronous. Use {format_parameter('model', 'lstm')} or "
                f"{format_parameter('model', 'transformer')}."
            )
        if self.partner and not self.has_synchronous_streams:
            raise BoustroError(
                f"{format_parameter('partner')} requires {format_parameter('direction', 'both')} and "
                f"{format_parameter('streams', 'synchronous')}."
            )
        if self.uses_scheduled_sampling and self.regime not in (None, "scheduled-sampling"):
            raise BoustroError(
                f"{format_parameter('schedule')} and {format_parameter('own_share')} are only for "
                f"{format_parameter('regime', 'scheduled-sampling')}."
            )


def _create_conflict_error(name: str, problem: str) -> BoustroError:
    return BoustroError(f"{format_parameter(name)} {problem}. Omit it.")
