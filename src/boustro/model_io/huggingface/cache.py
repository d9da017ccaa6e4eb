"""Downloading checkpoints, and caching each conversion as a model directory in Hugging Face's asset cache.

The converter needs torch, so it is imported only on a cache miss.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from boustro.errors import BoustroError
from boustro.model_io.neural import NeuralBundle, read_neural_bundle

_CONVERTER_VERSION = 2  # increment whenever the same checkpoint converts to a different model
_CONFIG_AND_TOKENIZER_FILES = ["*.json", "*.spm", "spiece.model", "merges.txt"]
_MAX_ETAG_TIMEOUT_SECONDS = 24 * 3600


def load_local_checkpoint(directory: Path) -> NeuralBundle:
    """Load a checkpoint directory, and convert it again if any of its files has changed."""
    files = sorted((path.name, path.stat()) for path in directory.iterdir() if path.is_file())
    file_states = repr([(name, stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns) for name, stat in files])
    # The key is a directory name in existing caches, so it must not change.
    cache_key = ("folders", _compute_digest(str(directory.resolve())))
    return _load_or_convert(str(directory), cache_key, _compute_digest(file_states), lambda: directory)


def load_hub_checkpoint(repository_id: str) -> NeuralBundle:
    """Load a checkpoint from the Hub. A cached conversion needs no network access."""
    cache_key = ("hub", repository_id.replace("/", "--"))
    return _load_or_convert(repository_id, cache_key, "", lambda: _download_checkpoint(repository_id))


def _load_or_convert(
    name: str, cache_key: tuple[str, str], fingerprint: str, fetch_checkpoint: Callable[[], Path]
) -> NeuralBundle:
    from huggingface_hub.constants import HF_ASSETS_CACHE

    cache_directory = Path(HF_ASSETS_CACHE, "boustro", *cache_key)
    stamp = f"{_CONVERTER_VERSION} {fingerprint}"
    with suppress(BoustroError):  # the cache entry is absent or corrupt
        if (bundle := read_neural_bundle(cache_directory)).conversion_stamp == stamp:
            return bundle

    checkpoint_directory = fetch_checkpoint()
    from boustro.model_io.huggingface.convert import convert_checkpoint

    bundle = replace(
        convert_checkpoint(checkpoint_directory, name),
        imported_from=name,
        conversion_stamp=stamp,
        training_record={"imported": name, "conversion": stamp},
    )
    with suppress(OSError):  # an unwritable cache only costs time
        bundle.save(cache_directory)
        return read_neural_bundle(cache_directory)  # this copy leaves its weights on disk
    return bundle


def _download_checkpoint(repository_id: str) -> Path:
    directory = _download_files(repository_id, _CONFIG_AND_TOKENIZER_FILES)
    from boustro.model_io.huggingface.convert import require_supported_family

    require_supported_family(directory, repository_id)  # before downloading gigabytes of weights
    _download_files(repository_id, ["model*.safetensors"])
    if any(directory.glob("model*.safetensors")):
        return directory
    return _download_files(repository_id, ["pytorch_model*.bin"])


def _download_files(repository_id: str, patterns: list[str]) -> Path:
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.errors import HFValidationError

    # Users set a huge timeout to disable it, but httpcore2 2.19 overflows above 24 days.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, _MAX_ETAG_TIMEOUT_SECONDS)
    try:
        return Path(str(snapshot_download(repository_id, allow_patterns=patterns, ignore_patterns="*/*")))
    except (OSError, HFValidationError) as error:
        reason = str(error).partition("\n")[0].rstrip(".")
        raise BoustroError(
            f"{repository_id} is not a model: there is no such directory, and it could not be fetched from "
            f"Hugging Face ({reason}). Check the name and the connection."
        ) from error


def _compute_digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:16]
