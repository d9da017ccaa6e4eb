"""The training checkpoint: the state of a run between two steps, in one atomically replaced file."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

import numpy as np
import safetensors.numpy

from boustro.arrays import FloatArray
from boustro.errors import BoustroError, format_parameter
from boustro.system.atomic_write import open_atomic

_METADATA_KEY = "metadata"


class ComponentState(NamedTuple):
    metadata: dict[str, Any]  # JSON-serializable
    arrays: dict[str, FloatArray]


class Checkpointable(Protocol):
    """A part of the training process whose state is saved in the checkpoint."""

    def get_state(self) -> ComponentState: ...

    def restore_state(self, state: ComponentState) -> None: ...


@dataclass(frozen=True)
class TrainingCheckpoint:
    """A safetensors file, and the components whose state it stores under their names."""

    path: Path
    components: Mapping[str, Checkpointable]

    def save_components(self) -> None:
        states = {name: component.get_state() for name, component in self.components.items()}
        arrays = {
            f"{name}/{key}": array for name, state in states.items() for key, array in state.arrays.items()
        }
        metadata = json.dumps({name: state.metadata for name, state in states.items()})
        with open_atomic(self.path) as stream:
            stream.write(safetensors.numpy.save(arrays, {_METADATA_KEY: metadata}))

    def restore_components(self) -> None:
        """Restore every component from the file, if it exists."""
        if not self.path.exists():
            return
        with report_corrupt_run(self.path.parent):
            file: Any = safetensors.safe_open(self.path, "numpy")  # its methods are untyped
            metadata = json.loads(file.metadata()[_METADATA_KEY])
            for name, component in self.components.items():
                prefix = f"{name}/"
                arrays = {
                    key.removeprefix(prefix): np.asarray(file.get_tensor(key))
                    for key in file.offset_keys()
                    if key.startswith(prefix)
                }
                component.restore_state(ComponentState(metadata[name], arrays))


@contextmanager
def report_corrupt_run(run_directory: Path) -> Iterator[None]:
    """Convert a failure to parse the files of an unfinished run into a `BoustroError`."""
    try:
        yield
    except (ValueError, KeyError, TypeError, safetensors.SafetensorError) as error:
        reason = str(error.__cause__ or error).rstrip(".")
        raise BoustroError(
            f"The run in {run_directory} is corrupt ({reason}). To start again, remove it and pass "
            f"{format_parameter('overwrite', True)}."
        ) from error
