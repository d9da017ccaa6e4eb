"""Field-by-field conversion between the runtime configs of a neural model and their schemas."""

from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.generation_config import GenerationConfig
from boustro.model_io.schema import (
    GenerationConfigSchema,
    GenerationConstraintsSchema,
    GruShapeSchema,
    LstmShapeSchema,
    ShapeSchema,
    TransformerShapeSchema,
)
from boustro.models.config import ModelConfig
from boustro.models.gru import GruConfig
from boustro.models.lstm import LstmConfig
from boustro.models.transformer.model import TransformerConfig

SHAPE_SCHEMAS: dict[str, type[ShapeSchema]] = {
    "transformer": TransformerShapeSchema,
    "gru": GruShapeSchema,
    "lstm": LstmShapeSchema,
}


def serialize_model_config(config: ModelConfig) -> ShapeSchema:
    if isinstance(config, TransformerConfig):
        return TransformerShapeSchema(
            vocabulary=config.vocab_size,
            width=config.hidden_size,
            heads=config.num_heads,
            streams=config.stream_mode,
            feed_forward=config.feed_forward_size,
            encoder_layers=config.num_encoder_layers,
            decoder_layers=config.num_decoder_layers,
            copy=config.use_pointer,
            family=config.variant_name,
            head_size=config.head_size,
            activation=config.activation,
            gated=config.gated_feed_forward,
            tied=config.tie_embeddings,
            epsilon=config.norm_epsilon,
            positions=config.max_positions,
            buckets=config.relative_attention_num_buckets,
            farthest=config.relative_attention_max_distance,
        )
    if isinstance(config, GruConfig):
        return GruShapeSchema(
            vocabulary=config.vocab_size,
            width=config.hidden_size,
            heads=config.num_heads,
            streams=config.stream_mode,
            attention=config.use_attention,
        )
    if isinstance(config, LstmConfig):
        return LstmShapeSchema(
            vocabulary=config.vocab_size,
            width=config.hidden_size,
            heads=config.num_heads,
            streams=config.stream_mode,
        )
    raise TypeError(f"{type(config).__name__} has no schema")


def deserialize_model_config(stored: ShapeSchema) -> ModelConfig:
    if isinstance(stored, TransformerShapeSchema):
        return TransformerConfig(
            vocab_size=stored.vocabulary,
            hidden_size=stored.width,
            num_heads=stored.heads,
            stream_mode=stored.streams,
            feed_forward_size=stored.feed_forward,
            num_encoder_layers=stored.encoder_layers,
            num_decoder_layers=stored.decoder_layers,
            use_pointer=bool(stored.copy),
            variant_name=stored.family,
            head_size=stored.head_size,
            activation=stored.activation,
            gated_feed_forward=stored.gated,
            tie_embeddings=stored.tied,
            norm_epsilon=stored.epsilon,
            max_positions=stored.positions,
            relative_attention_num_buckets=stored.buckets,
            relative_attention_max_distance=stored.farthest,
        )
    if isinstance(stored, GruShapeSchema):
        return GruConfig(
            vocab_size=stored.vocabulary,
            hidden_size=stored.width,
            num_heads=stored.heads,
            stream_mode=stored.streams,
            use_attention=bool(stored.attention),
        )
    if isinstance(stored, LstmShapeSchema):
        return LstmConfig(
            vocab_size=stored.vocabulary,
            hidden_size=stored.width,
            num_heads=stored.heads,
            stream_mode=stored.streams,
        )
    raise TypeError(f"{type(stored).__name__} has no model config")


def serialize_generation_config(config: GenerationConfig) -> GenerationConfigSchema:
    constraints = config.constraints
    return GenerationConfigSchema(
        split=config.split_sentences,
        longest_source=config.max_source_length,
        longest_target=config.max_target_length,
        length_ratio=config.max_length_ratio,
        no_repeat=config.no_repeat_ngram_size,
        beam=config.beam_size,
        length_penalty=config.length_penalty,
        prefix=config.source_prefix,
        stand_ins=config.copies_placeholders,
        rules=GenerationConstraintsSchema(
            opening=constraints.forced_bos_token,
            shortest=constraints.min_length,
            banned=[list(sequence) for sequence in constraints.bad_token_sequences],
            banned_first=list(constraints.begin_suppress_tokens),
            repetition_penalty=constraints.repetition_penalty,
            early_stopping=constraints.early_stopping,
        ),
        tasks={prefix: serialize_generation_config(task) for prefix, task in config.task_configs.items()},
    )


def deserialize_generation_config(stored: GenerationConfigSchema) -> GenerationConfig:
    return GenerationConfig(
        split_sentences=stored.split,
        max_source_length=stored.longest_source,
        max_target_length=stored.longest_target,
        max_length_ratio=stored.length_ratio,
        no_repeat_ngram_size=stored.no_repeat,
        beam_size=stored.beam,
        length_penalty=stored.length_penalty,
        source_prefix=stored.prefix,
        copies_placeholders=stored.stand_ins,
        constraints=GenerationConstraints(
            forced_bos_token=stored.rules.opening,
            min_length=stored.rules.shortest,
            bad_token_sequences=stored.rules.banned,
            begin_suppress_tokens=stored.rules.banned_first,
            repetition_penalty=stored.rules.repetition_penalty,
            early_stopping=stored.rules.early_stopping,
        ),
        task_configs={prefix: deserialize_generation_config(task) for prefix, task in stored.tasks.items()},
    )
