"""Conversion of a checkpoint's generation settings."""

from dataclasses import replace

from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.generation_config import GenerationConfig
from boustro.model_io.huggingface.adapter import FamilyAdapter
from boustro.model_io.schema import JsonObject
from boustro.models.transformer.model import TransformerConfig
from boustro.special_tokens import MAX_TOKENS, RESERVED_ID_COUNT
from boustro.tokenization.huggingface import CheckpointTokenIds

_MAX_SENTENCE_TOKENS = 128  # on a longer source, t5-small stops translating before the end
_DEFAULT_MAX_TARGET_LENGTH = 256  # the default of `transformers`, 20, truncates most sentences
_TRANSLATION_LENGTH_RATIO = 2.5


def convert_generation_config(
    settings: JsonObject, adapter: FamilyAdapter, config: TransformerConfig, token_ids: CheckpointTokenIds
) -> GenerationConfig:
    """Convert the default settings, and those of each task in `task_specific_params` that has a prefix."""
    default_config = _convert_task(settings, adapter, config, token_ids)
    task_configs = [
        _convert_task(settings | task_settings, adapter, config, token_ids)
        for task_settings in settings.get("task_specific_params", {}).values()
    ]
    return replace(
        default_config, task_configs={task.source_prefix: task for task in task_configs if task.source_prefix}
    )


def _convert_task(
    settings: JsonObject, adapter: FamilyAdapter, config: TransformerConfig, token_ids: CheckpointTokenIds
) -> GenerationConfig:
    prefix = settings.get("prefix", "").strip()
    is_translation = adapter.is_translation_only or prefix.startswith("translate ")
    max_source_length = _MAX_SENTENCE_TOKENS if is_translation else adapter.max_source_length
    # In `transformers`, `max_new_tokens` counts the EOS token, and `max_length` the start token too.
    max_new_tokens = settings.get(
        "max_new_tokens", settings.get("max_length", _DEFAULT_MAX_TARGET_LENGTH + 2) - 1
    )
    max_target_length = max(1, min(max_new_tokens - 1, config.max_length))
    return GenerationConfig(
        split_sentences=is_translation,
        max_source_length=min(max_source_length, config.max_length),
        max_target_length=max_target_length,
        max_length_ratio=_TRANSLATION_LENGTH_RATIO if is_translation else MAX_TOKENS,
        no_repeat_ngram_size=settings.get("no_repeat_ngram_size", 0),
        beam_size=settings.get("num_beams", GenerationConfig.beam_size),
        length_penalty=max(0, settings.get("length_penalty", GenerationConfig.length_penalty)),
        source_prefix=prefix,
        constraints=_convert_constraints(settings, token_ids, max_target_length),
    )


def _convert_constraints(
    settings: JsonObject, token_ids: CheckpointTokenIds, max_target_length: int
) -> GenerationConstraints:
    convert_id = token_ids.to_model_id
    min_length = settings.get("min_new_tokens", settings.get("min_length", 0) - 1)
    bad_sequences = [
        *settings.get("bad_words_ids", []),
        *([token] for token in settings.get("suppress_tokens", [])),
    ]
    forced_bos_token = settings.get("forced_bos_token_id")
    return GenerationConstraints(
        forced_bos_token=None if forced_bos_token is None else convert_id(forced_bos_token),
        min_length=max(0, min(min_length, max_target_length)),
        bad_token_sequences=[
            list(map(convert_id, sequence))
            for sequence in bad_sequences
            if convert_id(sequence[-1]) >= RESERVED_ID_COUNT
        ],
        begin_suppress_tokens=list(map(convert_id, settings.get("begin_suppress_tokens", []))),
        repetition_penalty=max(1, settings.get("repetition_penalty", 1)),
        early_stopping=settings.get("early_stopping") is True,
    )
