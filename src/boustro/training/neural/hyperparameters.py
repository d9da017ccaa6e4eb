"""Hyperparameters derived from the data and the budget: model size, batch size and regularization."""

from dataclasses import dataclass, replace
from math import ceil, inf, lcm, log2, prod
from typing import NamedTuple

from boustro.errors import BoustroError, format_parameter
from boustro.model_io.neural import NeuralBundle
from boustro.models.config import INDEPENDENT, INTERLEAVED, SYNCHRONOUS, ModelConfig
from boustro.models.gru import GruConfig
from boustro.models.lstm import LstmConfig
from boustro.models.transformer.model import TransformerConfig
from boustro.training.config import DEFAULT_SAMPLING_PROBABILITY, TrainingOptions
from boustro.training.fine_tuning import RetentionPlan
from boustro.training.neural.data.batching import TokenizedDataset
from boustro.training.neural.hardware import TrainingHardware
from boustro.training.neural.methods.sampled_softmax import (
    choose_small_sample_fraction,
    estimate_relative_cost,
)
from boustro.training.neural.methods.scheduled_sampling import SamplingSchedule
from boustro.training.neural.optimizer import VOCABULARY_WEIGHTS, OptimizerConfig


class ModelSize(NamedTuple):
    hidden_size: int
    num_encoder_layers: int
    num_decoder_layers: int


# Model size. Depth goes to the encoder, where it costs little at translation time.
_MODEL_SIZES = [
    ModelSize(64, 2, 2),
    ModelSize(96, 3, 2),
    ModelSize(128, 3, 2),
    ModelSize(192, 3, 2),
    ModelSize(256, 4, 2),
    ModelSize(384, 6, 3),
    ModelSize(512, 6, 3),
]
STUDENT_SIZES = [
    ModelSize(64, 2, 1),
    ModelSize(96, 3, 1),
    ModelSize(128, 3, 1),
    ModelSize(192, 3, 1),
    ModelSize(256, 4, 1),
]
_MIN_TRAINING_TOKENS_PER_PARAMETER = 3.5  # the budget must cover these to justify a model size
_MAX_PARAMETERS_PER_DATA_TOKEN = 8.0  # a larger model only memorizes the data
# Characters need a smaller hidden size than words. Below this vocabulary size, models shrink in proportion.
_WORD_LEVEL_VOCABULARY_SIZE = 2600
# At most, including byte tokens. A character-level model gains from more and narrower attention heads.
_CHARACTER_LEVEL_VOCABULARY_SIZE = 600
_COPY_FRACTION_THRESHOLD = 0.45  # of target tokens; above it, a Transformer gets a copy mechanism
_MIN_BIDIRECTIONAL_EPOCHS = 7  # with fewer, forward decoding is about as good or better, and faster

# Throughput and batch size.
_MATMUL_UTILIZATION = {"bfloat16": 0.35, "float32": 0.45, "int8": 0.3}  # of a whole step, by precision
_MAX_BATCH_TOKENS = 32000
_MIN_GPU_STEP_SECONDS = 0.025
_MAX_GPU_STEPS_PER_EPOCH = 64

# Where a run without an explicit budget stops early: (epochs, minimum steps).
_DEFAULT_LIMITS = (100, 500)
_DEFAULT_FINE_TUNING_LIMITS = (10, 50)

# Optimizer: (Muon's learning rate, Adam's as a fraction of it).
_TRANSFORMER_LEARNING_RATES = (0.012, 0.25)
_RECURRENT_LEARNING_RATES = (0.02, 0.2)
_FINE_TUNING_LEARNING_RATES = (0.004, 0.2)
_IMPORTED_LEARNING_RATE = 0.001  # Adam's, relative to each weight's RMS
# For a new Transformer. With a slowly decaying second moment, a rare token learns from each occurrence.
_TRANSFORMER_BETAS = (0.8, 0.997)
_WEIGHT_DECAY = 0.05

# Regularization and data augmentation.
_LABEL_SMOOTHING = 0.1
_MAX_DROPOUT = 0.3
_FULL_DROPOUT_PARAMETERS_PER_TOKEN = 2.5  # a smaller model can memorize less, and needs less dropout
_SUBSTITUTION_PER_DROPOUT = 2.5
_MAX_SUBSTITUTION_PROBABILITY = 0.4
_SIDE_SWAP_FRACTION = 0.5
_MIN_DROPOUT_FOR_SIDE_SWAP = 0.2
_LARGE_VOCABULARY_SIZE = 12_000  # most tokens are then rare, and gain from sharing character n-grams


@dataclass(frozen=True, kw_only=True)
class Hyperparameters:
    """The resolved hyperparameters of a neural run. Each fraction is the initial part of the run."""

    model_config: ModelConfig
    direction: str
    dropout: float
    label_smoothing: float
    batch_tokens: int  # source and target tokens, summed over all ranks
    optimizer_config: OptimizerConfig
    sampling_schedule: SamplingSchedule
    precision: str
    max_steps: float  # the run ends here or at its deadline, whichever comes first
    small_sample_fraction: float  # in which the sampled softmax uses its small sample; 0 for a full softmax
    substitution_probability: float  # for each distinct source token of a pair
    curriculum_epochs: float  # see `apply_length_curriculum`; 0 for no curriculum
    side_swap_fraction: float  # in which every other pair swaps its source and target
    uses_char_ngrams: bool  # see `CharNgramMatrix`

    def __str__(self) -> str:
        optimizer = self.optimizer_config
        if optimizer.scale_by_weight_rms:
            learning_rate = f"{optimizer.adam_learning_rate} relative to each weight's magnitude"
        else:
            learning_rate = str(optimizer.muon_learning_rate)
        return (
            f"{self.model_config}: {self.model_config.parameter_count / 1e6:.1f}M parameters.\n"
            f"Batches of {self.batch_tokens:,} tokens, dropout {self.dropout}, label smoothing "
            f"{self.label_smoothing}, learning rate {learning_rate}, {self.precision}."
        )


def choose_hyperparameters(
    options: TrainingOptions,
    dataset: TokenizedDataset,
    vocab_size: int,
    hardware: TrainingHardware,
    base_model: NeuralBundle | None = None,
    *,
    elapsed_seconds: float = 0,
    is_document_level: bool = False,
    retention: RetentionPlan | None = None,
) -> Hyperparameters:
    """Derive each hyperparameter that `options` leaves open.

    `base_model` is the model to fine-tune, and `elapsed_seconds` the part of the budget that is already
    spent. With a budget in steps, the result depends on neither the device nor its speed.
    """
    is_fine_tuning = base_model is not None
    budget = _BudgetEstimator(options, dataset, vocab_size, hardware, is_fine_tuning, elapsed_seconds)
    if base_model:
        config = base_model.config
        direction = _resolve_fine_tuning_direction(base_model, options.direction)
        total_tokens = budget.estimate_total_tokens(config)
    else:
        config, direction, total_tokens = _choose_new_model(options, dataset, vocab_size, budget)
    learning_rate_scale = 1.0
    if retention:
        total_tokens, max_steps, learning_rate_scale = _limit_drift(options, budget, total_tokens, retention)
    elif options.minutes or options.steps:
        max_steps = options.steps or inf
    else:
        limits = _DEFAULT_FINE_TUNING_LIMITS if is_fine_tuning else _DEFAULT_LIMITS
        total_tokens, max_steps = _limit_run_length(budget, total_tokens, *limits)
    epochs = total_tokens / dataset.token_count

    # The derived dropout measures the risk of overfitting. It selects the methods below even if overridden.
    dropout = _choose_dropout(config, dataset.token_count, epochs)
    can_augment = config.model_type == "transformer" and config.stream_mode != SYNCHRONOUS and not base_model
    # Token substitution suits tasks such as title generation. Where the target is an edit of the source,
    # the identity of a token matters.
    substitutes_tokens = can_augment and is_document_level and config.has_copy_mechanism
    # Swapping helps only where data is the limit. A copying model could not tell the two tasks apart.
    swaps_sides = (
        can_augment
        and dropout >= _MIN_DROPOUT_FOR_SIDE_SWAP
        and not (is_document_level or config.has_copy_mechanism or options.teacher)
    )
    substitution_probability = round(
        min(_SUBSTITUTION_PER_DROPOUT * dropout, _MAX_SUBSTITUTION_PROBABILITY), 2
    )
    label_smoothing = 0.0 if config.is_imported else _LABEL_SMOOTHING
    return Hyperparameters(
        model_config=config,
        direction=direction,
        dropout=_apply_override(options.dropout, dropout),
        label_smoothing=_apply_override(options.label_smoothing, label_smoothing),
        batch_tokens=budget.choose_batch_tokens(total_tokens),
        optimizer_config=_choose_optimizer_config(
            config, options.learning_rate, is_fine_tuning, learning_rate_scale
        ),
        sampling_schedule=_choose_sampling_schedule(options),
        precision=hardware.precision,
        max_steps=max_steps,
        small_sample_fraction=budget.small_sample_fraction,
        substitution_probability=substitution_probability if substitutes_tokens else 0,
        curriculum_epochs=0 if is_fine_tuning else round(min(epochs, 1), 6),
        side_swap_fraction=_SIDE_SWAP_FRACTION if swaps_sides else 0,
        # Character n-gram embeddings are harmful where data is the limit.
        uses_char_ngrams=can_augment and not dropout and vocab_size >= _LARGE_VOCABULARY_SIZE,
    )


class _BudgetEstimator:
    """Estimates how many tokens a model can be trained on within the budget, and in what batches."""

    def __init__(
        self,
        options: TrainingOptions,
        dataset: TokenizedDataset,
        vocab_size: int,
        hardware: TrainingHardware,
        is_fine_tuning: bool,
        elapsed_seconds: float,
    ) -> None:
        self._options = options
        self._hardware = hardware
        self._seconds = max(1, options.budget_seconds - elapsed_seconds)
        self._is_tuned_for_gpu = hardware.device == "cuda" and not options.steps
        self.epoch_tokens = dataset.token_count
        self._mean_pair_length = self.epoch_tokens / len(dataset.sources)
        self._target_fraction = (len(dataset.targets.tokens) + len(dataset.targets)) / self.epoch_tokens
        # A GPU gains nothing from a sampled softmax, and it has not been evaluated in fine-tuning.
        uses_full_softmax = is_fine_tuning or self._is_tuned_for_gpu
        self.small_sample_fraction = 0 if uses_full_softmax else choose_small_sample_fraction(vocab_size)

    def choose_batch_tokens(self, total_tokens: float) -> int:
        """Return the global batch size for a run over `total_tokens`."""
        if self._options.batch_tokens:
            return self._options.batch_tokens * self._hardware.world_size
        # Long runs gain from larger batches, and long pairs need them for a batch to hold enough pairs.
        batch_tokens = max(1.2 * total_tokens**0.5, 1000) * max(1, self._mean_pair_length / 30) ** 0.2
        max_batch_tokens = _MAX_BATCH_TOKENS
        if self._is_tuned_for_gpu:  # where the time of a step hardly depends on the batch size
            batch_tokens = max(batch_tokens, self.epoch_tokens / _MAX_GPU_STEPS_PER_EPOCH)
            max_batch_tokens *= self._hardware.world_size
        return max(64, int(min(batch_tokens, self.epoch_tokens, max_batch_tokens)) // 64 * 64)

    def estimate_total_tokens(self, config: ModelConfig) -> float:
        """Return the number of tokens that the whole run processes with this model."""
        if steps := self._options.steps:
            return steps * self.choose_batch_tokens(steps * min(steps * 2, 8000))
        parameters_per_token = sum(
            self._estimate_weight_usage(name, config) * prod(shape)
            for name, shape in config.get_weight_shapes().items()
        )
        utilization = _MATMUL_UTILIZATION[self._hardware.precision]
        # A forward and a backward pass take 6 FLOPs per parameter and token.
        total_tokens = self._seconds * self._hardware.matmul_flops * utilization / (6 * parameters_per_token)
        if self._is_tuned_for_gpu:
            return min(total_tokens, self.choose_batch_tokens(0) * self._seconds / _MIN_GPU_STEP_SECONDS)
        return total_tokens

    def can_afford_model(self, config: ModelConfig) -> bool:
        """Return whether both the budget and the dataset are large enough for this model."""
        layer_parameter_count = sum(
            prod(shape)
            for name, shape in config.get_weight_shapes().items()
            if name not in VOCABULARY_WEIGHTS
        )
        tokens_per_parameter = _MIN_TRAINING_TOKENS_PER_PARAMETER * max(
            1, _WORD_LEVEL_VOCABULARY_SIZE / config.vocab_size
        )
        return layer_parameter_count <= min(
            self.estimate_total_tokens(config) / tokens_per_parameter,
            _MAX_PARAMETERS_PER_DATA_TOKEN * self.epoch_tokens,
        )

    def _estimate_weight_usage(self, name: str, config: ModelConfig) -> float:
        """Return the fraction of a batch's tokens that are multiplied by the weight `name`."""
        if name == "embedding" and config.model_type != "transformer":
            return 0  # only a Transformer ties it to the output layer
        if name in VOCABULARY_WEIGHTS:
            return self._target_fraction * estimate_relative_cost(
                config.vocab_size, self.small_sample_fraction
            )
        if name.startswith("encoder") or name.endswith(".kv"):
            return 1 - self._target_fraction
        return self._target_fraction


def _choose_new_model(
    options: TrainingOptions, dataset: TokenizedDataset, vocab_size: int, budget: _BudgetEstimator
) -> tuple[ModelConfig, str, float]:
    """Return the config and the direction of a new model, and the total tokens of its run."""
    use_pointer = options.copy
    if use_pointer is None:
        use_pointer = dataset.estimate_copy_fraction() > _COPY_FRACTION_THRESHOLD

    # The size is selected without the overrides, so that overriding one dimension changes no other.
    default_options = TrainingOptions(model=options.model)
    sizes = STUDENT_SIZES if options.teacher else _MODEL_SIZES
    affordable_sizes = [
        size
        for size in sizes
        if budget.can_afford_model(_build_model_config(default_options, size, vocab_size, use_pointer))
    ]
    size = affordable_sizes[-1] if affordable_sizes else sizes[0]

    unidirectional_options = replace(options, direction=None, streams=None, partner=None)
    total_tokens = budget.estimate_total_tokens(
        _build_model_config(unidirectional_options, size, vocab_size, use_pointer)
    )
    is_bidirectional = (
        options.streams or options.partner or total_tokens >= _MIN_BIDIRECTIONAL_EPOCHS * dataset.token_count
    )
    direction = options.direction or ("both" if is_bidirectional else "forward")
    config = _build_model_config(replace(options, direction=direction), size, vocab_size, use_pointer)
    return config, direction, total_tokens


def _build_model_config(
    options: TrainingOptions, size: ModelSize, vocab_size: int, use_pointer: bool
) -> ModelConfig:
    """Return the config for `size`, with the overrides in `options`."""
    hidden_size = _choose_hidden_size(options, size)
    head_size = _choose_head_size(options.model_type, hidden_size, vocab_size)
    num_heads = _apply_override(options.heads, max(1, hidden_size // head_size))
    if options.has_synchronous_streams:
        stream_mode = SYNCHRONOUS
    else:
        stream_mode = INTERLEAVED if options.direction == "middle" else INDEPENDENT

    if options.model == "lstm":
        return LstmConfig(
            vocab_size=vocab_size, hidden_size=hidden_size, num_heads=num_heads, stream_mode=stream_mode
        )
    if options.model == "gru":
        return GruConfig(
            vocab_size=vocab_size,
            hidden_size=hidden_size,
            num_heads=num_heads,
            stream_mode=stream_mode,
            use_attention=bool(options.attention),
        )
    return TransformerConfig(
        vocab_size=vocab_size,
        hidden_size=hidden_size,
        num_heads=num_heads,
        stream_mode=stream_mode,
        feed_forward_size=_apply_override(options.feed_forward, 3 * hidden_size),
        num_encoder_layers=_apply_override(options.encoder_layers, size.num_encoder_layers),
        num_decoder_layers=_apply_override(options.decoder_layers, size.num_decoder_layers),
        use_pointer=use_pointer,
    )


def _choose_hidden_size(options: TrainingOptions, size: ModelSize) -> int:
    """Round the hidden size up, so that it divides among the requested number of heads."""
    multiple = 16 * max(1, options.heads or 1)
    if options.model == "lstm":
        multiple = lcm(32, multiple)
    return _apply_override(options.width, ceil(size.hidden_size / multiple) * multiple)


def _choose_head_size(model_type: str, hidden_size: int, vocab_size: int) -> int:
    if hidden_size > 256 and hidden_size % 64 == 0:
        return 64
    if vocab_size <= _CHARACTER_LEVEL_VOCABULARY_SIZE and model_type == "transformer" and hidden_size <= 256:
        return 16
    return 32 if hidden_size % 32 == 0 else 16


def _resolve_fine_tuning_direction(base_model: NeuralBundle, requested: str | None) -> str:
    """Return the direction to fine-tune for. Only independent streams can learn another direction."""
    config = base_model.config
    can_change = config.stream_mode == INDEPENDENT and not config.is_imported and requested != "middle"
    if requested not in (None, base_model.direction) and not can_change:
        raise BoustroError(
            f"This model cannot be fine-tuned with {format_parameter('direction', requested)}. Omit it."
        )
    return requested or base_model.direction


def _limit_run_length(
    budget: _BudgetEstimator, total_tokens: float, max_epochs: float, min_steps: int
) -> tuple[float, float]:
    """Return the total tokens and the maximum steps of a run that ends early on little data."""
    max_tokens = max_epochs * budget.epoch_tokens
    total_tokens = min(total_tokens, max_tokens)
    return total_tokens, max(min_steps, max_tokens // budget.choose_batch_tokens(total_tokens))


def _limit_drift(
    options: TrainingOptions, budget: _BudgetEstimator, total_tokens: float, retention: RetentionPlan
) -> tuple[float, float, float]:
    """Return the total tokens, the maximum steps and the learning rate scale for few new pairs."""
    max_epochs, min_steps = _DEFAULT_FINE_TUNING_LIMITS
    limited_tokens, max_steps = _limit_run_length(
        budget, total_tokens, max_epochs / retention.repeat_count, min_steps
    )
    scale = retention.learning_rate_scale
    if not options.steps:
        return limited_tokens, max_steps, scale
    # The weights drift in proportion to the steps, so more of them get a lower rate.
    return total_tokens, options.steps, scale * min(1, max_steps / options.steps) ** (1 - scale)


def _choose_dropout(config: ModelConfig, epoch_tokens: int, epochs: float) -> float:
    """Return a rate that is zero up to 3 epochs, and grows with their logarithm and the model's capacity."""
    capacity_factor = min(config.parameter_count / epoch_tokens / _FULL_DROPOUT_PARAMETERS_PER_TOKEN, 1)
    return round(capacity_factor * min(max(0.07 * log2(epochs / 3), 0), _MAX_DROPOUT), 2)


def _choose_optimizer_config(
    config: ModelConfig, requested_learning_rate: float | None, is_fine_tuning: bool, default_scale: float
) -> OptimizerConfig:
    """`default_scale` multiplies the default learning rate, but not a requested one."""
    if config.is_imported:
        return OptimizerConfig(
            muon_learning_rate=0,
            adam_learning_rate=requested_learning_rate
            or _scale_learning_rate(_IMPORTED_LEARNING_RATE, default_scale),
            weight_decay=0,
            scale_by_weight_rms=True,
        )
    is_new_transformer = config.model_type == "transformer" and not is_fine_tuning
    if is_fine_tuning:
        default_learning_rate, adam_fraction = _FINE_TUNING_LEARNING_RATES
    elif is_new_transformer:
        default_learning_rate, adam_fraction = _TRANSFORMER_LEARNING_RATES
    else:
        default_learning_rate, adam_fraction = _RECURRENT_LEARNING_RATES
    learning_rate = requested_learning_rate or _scale_learning_rate(default_learning_rate, default_scale)
    optimizer_config = OptimizerConfig(
        muon_learning_rate=learning_rate,
        adam_learning_rate=adam_fraction * learning_rate,
        weight_decay=_WEIGHT_DECAY,
    )
    return replace(optimizer_config, betas=_TRANSFORMER_BETAS) if is_new_transformer else optimizer_config


def _scale_learning_rate(learning_rate: float, scale: float) -> float:
    return float(f"{learning_rate * scale:.2g}")  # rounded for the log


def _choose_sampling_schedule(options: TrainingOptions) -> SamplingSchedule:
    if options.uses_scheduled_sampling:
        final_probability = _apply_override(options.own_share, DEFAULT_SAMPLING_PROBABILITY)
        return SamplingSchedule(options.schedule or "linear", final_probability)
    return SamplingSchedule(final_probability=1.0 if options.regime == "free-running" else 0.0)


def _apply_override[T](requested: T | None, derived: T) -> T:
    return derived if requested is None else requested
