"""Conversion of a checkpoint directory to a neural bundle."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from boustro.errors import BoustroError
from boustro.model_io.config_serialization import serialize_generation_config, serialize_model_config
from boustro.model_io.huggingface.adapter import FamilyAdapter
from boustro.model_io.huggingface.families import ADAPTERS
from boustro.model_io.huggingface.files import CheckpointTensors, read_json_object, read_tokenizer_files
from boustro.model_io.huggingface.generation_config import convert_generation_config
from boustro.model_io.huggingface.weights import convert_weights
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.schema import JsonObject, validate_struct
from boustro.tokenization.huggingface import CheckpointTokenIds, HuggingFaceTokenizer, pack_tokenizer


def convert_checkpoint(directory: Path, name: str) -> NeuralBundle:
    """Convert the checkpoint in `directory`. Error messages call it `name`."""
    with _report_import_errors(name):
        adapter = _create_adapter(directory)
        settings = _read_generation_settings(directory, adapter.checkpoint_config)
        eos_token = _get_eos_token(settings)
        pad_token = settings.get("pad_token_id")
        token_ids = CheckpointTokenIds(
            settings["vocab_size"], eos_token, pad_token, adapter.get_bos_token(settings)
        )
        tokenizer_files = read_tokenizer_files(directory, adapter.tokenizer_file_sets)
        tokenizer = HuggingFaceTokenizer(pack_tokenizer(tokenizer_files, token_ids))

        default_start = adapter.get_default_decoder_start(eos_token, pad_token)
        decoder_start_token: Any = settings.get("decoder_start_token_id", default_start)
        config, weights = convert_weights(
            adapter, CheckpointTensors(directory), token_ids, decoder_start_token
        )
        generation_config = convert_generation_config(settings, adapter, config, token_ids)

        # Both configs hold values copied from JSON, whose types are still unchecked.
        validate_struct(serialize_model_config(config))
        validate_struct(serialize_generation_config(generation_config))
        return NeuralBundle(config, weights, tokenizer, "forward", generation_config)


def require_supported_family(directory: Path, name: str) -> None:
    with _report_import_errors(name):
        _create_adapter(directory)


@contextmanager
def _report_import_errors(name: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # `tokenizers` raises nothing narrower, and a JSON value may have any type
        reason = f"its config lacks {error}" if isinstance(error, KeyError) else str(error).rstrip(".")
        raise BoustroError(f"Cannot import {name}: {reason}.") from error


def _create_adapter(directory: Path) -> FamilyAdapter:
    checkpoint_config = read_json_object(directory / "config.json")
    if (directory / "model.bin").exists() and "model_type" not in checkpoint_config:
        raise BoustroError("it is in CTranslate2's format. Pass the model that it was converted from")
    model_type = checkpoint_config.get("model_type")
    if not isinstance(model_type, str) or model_type not in ADAPTERS:
        raise BoustroError(f"its model type is {model_type!r}, but boustro supports {', '.join(ADAPTERS)}")
    return ADAPTERS[model_type](checkpoint_config)


def _read_generation_settings(directory: Path, checkpoint_config: JsonObject) -> JsonObject:
    """Return the non-null values of config.json, overridden by those of generation_config.json."""
    sources = [checkpoint_config]
    if (path := directory / "generation_config.json").exists():
        sources.append(read_json_object(path))
    return {key: value for source in sources for key, value in source.items() if value is not None}


def _get_eos_token(settings: JsonObject) -> int:
    value = settings["eos_token_id"]
    eos_tokens: set[int] = set(value) if isinstance(value, list) else {value}
    if len(eos_tokens) != 1:
        raise BoustroError(f"it has {len(eos_tokens)} EOS tokens, but boustro's search supports exactly one")
    return eos_tokens.pop()
