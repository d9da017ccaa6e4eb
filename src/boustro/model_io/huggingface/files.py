"""Reading the files of a checkpoint. They are read as data only: no code from a checkpoint is ever run."""

import json
import pickle
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import tokenizers
import torch

from boustro.arrays import FloatArray
from boustro.errors import BoustroError
from boustro.model_io.schema import JsonObject

_WEIGHT_FILES = ("model.safetensors", "pytorch_model.bin")  # in order of preference
_LFS_POINTER_PREFIX = b"version https://git-lfs"
_BYTE_LEVEL_SPECIAL_TOKENS = ("<s>", "<pad>", "</s>", "<unk>", "<mask>")


def read_json_object(path: Path) -> JsonObject:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise BoustroError(f"{path.name} is not JSON ({error})") from error
    if not isinstance(content, dict):
        raise BoustroError(f"{path.name} is not a JSON object")
    return content


def read_tokenizer_files(directory: Path, file_sets: Sequence[Sequence[str]]) -> dict[str, bytes]:
    """Read the first complete one of `file_sets`. A BPE vocabulary and its merges become a tokenizer.json."""
    names = next((names for names in file_sets if all((directory / name).is_file() for name in names)), None)
    if names is None:
        alternatives = ", or ".join(" and ".join(file_set) for file_set in file_sets)
        raise BoustroError(f"it has no tokenizer, which needs {alternatives}")
    for name in names:
        _require_content(directory / name)
    if "merges.txt" not in names:
        return {name: (directory / name).read_bytes() for name in names}
    tokenizer = tokenizers.ByteLevelBPETokenizer(*(str(directory / name) for name in names))
    vocabulary = tokenizer.get_vocab()
    tokenizer.add_special_tokens([token for token in _BYTE_LEVEL_SPECIAL_TOKENS if token in vocabulary])
    return {"tokenizer.json": tokenizer.to_str().encode()}


class CheckpointTensors:
    """The tensors of a checkpoint by name, without the prefix "model." that only some checkpoints have."""

    def __init__(self, directory: Path) -> None:
        self._tensors = {
            str(name).removeprefix("model."): tensor
            for path in _find_weight_files(directory)
            for name, tensor in _read_tensors(path).items()
            if isinstance(tensor, torch.Tensor)
        }

    def __contains__(self, name: str) -> bool:
        return name in self._tensors

    def get_array(self, name: str, *expected_shape: int) -> FloatArray:
        """Return a tensor as float32, whatever its stored type, because T5's activations overflow float16."""
        if name not in self._tensors:
            raise BoustroError(f"it lacks the tensor {name}")
        tensor = self._tensors[name]
        if tensor.shape != expected_shape:
            raise BoustroError(
                f"{name} has shape {tuple(tensor.shape)}, but config.json implies {expected_shape}"
            )
        if not tensor.is_floating_point() or not (tensor := tensor.float()).isfinite().all():
            raise BoustroError(
                f"{name} is quantized or corrupt: it must contain finite floating-point values"
            )
        return tensor.detach().numpy()


def _find_weight_files(directory: Path) -> list[Path]:
    for name in _WEIGHT_FILES:
        if (directory / name).is_file():
            return [directory / name]
        if (index_path := directory / f"{name}.index.json").is_file():
            shard_names = read_json_object(index_path)["weight_map"].values()
            return sorted({directory / Path(shard_name).name for shard_name in shard_names})
    raise BoustroError(f"it has no weights, which belong in {' or '.join(_WEIGHT_FILES)}")


def _require_content(path: Path) -> None:
    with path.open("rb") as stream:
        prefix = stream.read(len(_LFS_POINTER_PREFIX))
    if prefix == _LFS_POINTER_PREFIX:
        raise BoustroError(f"{path.name} is only a Git LFS pointer. Run `git lfs pull` in its directory")
    if not prefix:
        raise BoustroError(f"{path.name} is empty. Download it again")


def _read_tensors(path: Path) -> dict[str, Any]:
    _require_content(path)
    try:
        if path.suffix == ".safetensors":
            return safetensors.torch.load_file(path)
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except pickle.UnpicklingError as error:
        raise BoustroError(f"{path.name} contains objects other than tensors, and could run code") from error
    except (safetensors.SafetensorError, RuntimeError, EOFError) as error:
        raise BoustroError(f"{path.name} is truncated or corrupt") from error
