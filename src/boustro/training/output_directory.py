"""The output directory of a run: locking, overwrite protection, and the unfinished run inside it."""

import hashlib
import json
import logging
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from itertools import batched
from pathlib import Path

from filelock import FileLock, Timeout

from boustro.data.corpus import Corpus
from boustro.errors import BoustroError, format_parameter
from boustro.model_io.model_directory import (
    DICTIONARY_FILE,
    RULES_FILE,
    UNFINISHED_RUN_DIRECTORY,
    ModelBundle,
    is_model_directory,
    parse_metadata,
    read_model_directory,
)
from boustro.model_io.resolve import is_checkpoint_directory
from boustro.model_io.schema import JsonObject
from boustro.system.atomic_write import open_atomic, remove_staging_files
from boustro.training.config import TrainingOptions

logger = logging.getLogger(__name__)

METRICS_FILE = "metrics.jsonl"
CHECKPOINT_FILE = "state.safetensors"
_FINGERPRINT_FILE = "fingerprint.json"
_LOCK_FILE = ".boustro-lock"
_RUN_FORMAT_VERSION = 3  # increment this when any file of an unfinished run changes its layout
# A run can be resumed with other values of these. The data digests cover the effect of the last three.
_OPTIONS_OUTSIDE_FINGERPRINT = (
    *("threads", "device", "overwrite", "quiet", "tensorboard"),
    *("encoding", "source", "target"),
)


class OutputDirectory:
    """The directory in which a run saves its model.

    While a neural model trains, `run_path` is a model directory with the initial weights. It also contains
    the run fingerprint, the run config, the tokenized dataset, any phrase model and the latest training
    checkpoint. It is built in `staging_path`, and is created and removed by a single rename, so a partial
    run is never mistaken for a complete one.
    """

    def __init__(self, path: Path, options: TrainingOptions) -> None:
        self.path = path
        self.run_path = path / UNFINISHED_RUN_DIRECTORY
        self.staging_path = path / ".boustro-draft"
        self.is_resuming = False
        self._trash_path = path / ".boustro-trash"
        self._options = options
        self._fingerprint: JsonObject = {}

    @property
    def has_checkpoint(self) -> bool:
        return (self.run_path / CHECKPOINT_FILE).exists()

    @property
    def metrics_path(self) -> Path:
        """The metrics log of this run. It stays in `run_path` while a finished model has its own log."""
        pending_path = self.run_path / METRICS_FILE
        return pending_path if pending_path.exists() else self.path / METRICS_FILE

    @contextmanager
    def acquire_lock(self) -> Iterator[None]:
        """Lock the directory for the block, and raise before training if the model cannot be saved there.

        A run that fails before its first checkpoint leaves nothing behind.
        """
        new_directories = [path for path in (self.path, *self.path.parents) if not path.exists()]
        lock = self._create_lock()
        try:
            self._remove_temporary_files()
            if not is_model_directory(self.run_path):
                self._require_no_conflict()
            yield
        except BaseException:
            if not self.has_checkpoint:
                self._discard_run()
            raise
        finally:
            self._remove_temporary_files()
            # Unlink before the release, or another run could lock a file that is about to be deleted.
            with suppress(OSError):
                (self.path / _LOCK_FILE).unlink()
            lock.release()
            for path in new_directories:
                with suppress(OSError):
                    path.rmdir()

    def match_unfinished_run(
        self, corpus: Corpus | None, dev_corpus: Corpus | None, monolingual: Sequence[str]
    ) -> None:
        """Set `is_resuming` if there is an unfinished run with the same data and options.

        A different run that has a checkpoint is an error, unless `overwrite` is set.
        """
        self._fingerprint = _compute_fingerprint(self._options, corpus, dev_corpus, monolingual)
        if not is_model_directory(self.run_path):
            return
        mismatches = self._describe_mismatches()
        if not mismatches:
            self.is_resuming = True
        elif not self.has_checkpoint:
            self._discard_run()
            self._require_no_conflict()
        elif self._options.overwrite:
            logger.warning(f"The unfinished run in {self.path} will be replaced: {'; '.join(mismatches)}.")
        else:
            raise BoustroError(
                f"{self.path} contains an unfinished run, but {'; '.join(mismatches)}. Resume it with its "
                f"original command and version, pass {format_parameter('overwrite', True)} to start again, "
                f"or choose another {format_parameter('out')}."
            )

    def commit_staged_run(self) -> None:
        """Rename `staging_path` to `run_path`. Any earlier run is kept until this point."""
        with open_atomic(self.staging_path / _FINGERPRINT_FILE) as stream:
            stream.write(json.dumps(self._fingerprint).encode())
        self._discard_run()
        if self._has_finished_model():
            (self.staging_path / METRICS_FILE).touch()
        self.staging_path.rename(self.run_path)

    def save_model(self, bundle: ModelBundle) -> Path:
        """Save the final model, remove the run, and return the model's directory.

        If another model has appeared during training, the new one goes to a subdirectory.
        """
        directory = self.path
        has_existing_model = is_model_directory(directory)
        if has_existing_model and not (self._options.overwrite or self.is_resuming):
            directory = Path(tempfile.mkdtemp(prefix="second-", dir=directory))
        bundle.save(directory)
        if self._options.is_neural:
            with suppress(FileNotFoundError):
                self.metrics_path.replace(directory / METRICS_FILE)
        elif has_existing_model:
            (directory / METRICS_FILE).unlink(missing_ok=True)
        self._remove_run()
        return directory

    def save_partial_model(self, bundle: ModelBundle) -> Path:
        """Save the model of an interrupted run and return its directory. No finished model is replaced."""
        directory = self.run_path / "model" if self._has_finished_model() else self.path
        bundle.save(directory)
        return directory

    def _create_lock(self) -> FileLock:
        """Create the directory, check that it is writable, and return its acquired lock."""
        lock = FileLock(self.path / _LOCK_FILE, blocking=False)  # the OS releases it if the process is killed
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path).close()
            lock.acquire()
        except Timeout:
            raise BoustroError(
                f"Another run is writing {self.path}. Wait for it, or choose another "
                f"{format_parameter('out')}."
            ) from None
        except OSError as error:
            raise BoustroError(
                f"Cannot write in {self.path}: {error.strerror}. Choose another {format_parameter('out')}."
            ) from error
        return lock

    def _has_finished_model(self) -> bool:
        with suppress(BoustroError):
            metadata = read_model_directory(self.path, lambda _, manifest: parse_metadata(manifest))
            return metadata.unfinished is not True
        return is_model_directory(self.path) or is_checkpoint_directory(self.path)

    def _remove_temporary_files(self) -> None:
        """Remove the staging files and directories that a killed process may have left."""
        for directory in (self.staging_path, self._trash_path):
            shutil.rmtree(directory, ignore_errors=True)
        for directory in (self.path, self.run_path):
            remove_staging_files(directory)

    def _remove_run(self) -> None:
        if is_model_directory(self.run_path):
            self.run_path.rename(self._trash_path)
            shutil.rmtree(self._trash_path, ignore_errors=True)

    def _discard_run(self) -> None:
        """Remove the unfinished run together with its metrics log."""
        if is_model_directory(self.run_path):
            self.metrics_path.unlink(missing_ok=True)
        self._remove_run()

    def _require_no_conflict(self) -> None:
        """Raise if a new run would replace a model or a file of the user's."""
        out_parameter = format_parameter("out")
        overwrite_parameter = format_parameter("overwrite", True)
        if self.run_path.exists():
            raise BoustroError(
                f"{self.run_path} exists, but is not a training run. Move it, or choose another "
                f"{out_parameter}."
            )
        if self._options.overwrite:
            return
        has_conflicting_files = self._options.model_kind.has_editable_files and any(
            (self.path / name).exists() for name in (DICTIONARY_FILE, RULES_FILE)
        )
        if is_model_directory(self.path) or is_checkpoint_directory(self.path) or has_conflicting_files:
            raise BoustroError(
                f"{self.path} already contains a model, and no run to resume. Choose another "
                f"{out_parameter}, or pass {overwrite_parameter} to replace it. To fine-tune it, use "
                f"{format_parameter('from_model')}."
            )
        if (self.path / METRICS_FILE).exists():
            raise BoustroError(
                f"{self.path} already contains {METRICS_FILE}. Choose another {out_parameter}, or pass "
                f"{overwrite_parameter}."
            )

    def _describe_mismatches(self) -> list[str]:
        """Return a clause for each reason why the unfinished run cannot be resumed."""
        path = self.run_path / _FINGERPRINT_FILE
        try:
            previous = json.loads(path.read_bytes()) if path.exists() else None  # format 1 has no such file
            if previous is None or previous["format_version"] != _RUN_FORMAT_VERSION:
                return ["it was started by another version of boustro"]
            return _compare_fingerprints(previous, self._fingerprint)
        except (OSError, ValueError, KeyError, TypeError):
            return [f"its {_FINGERPRINT_FILE} is corrupt"]


def _compute_fingerprint(
    options: TrainingOptions, corpus: Corpus | None, dev_corpus: Corpus | None, monolingual: Sequence[str]
) -> JsonObject:
    """Return everything that determines the trained model: the options and digests of the data."""
    option_values = {
        name: os.fspath(value) if isinstance(value, os.PathLike) else value
        for name, value in asdict(options).items()
        if name not in _OPTIONS_OUTSIDE_FINGERPRINT
    }
    return {
        "format_version": _RUN_FORMAT_VERSION,
        "options": option_values,
        "data": {
            "training": _compute_corpus_digest(corpus),
            "dev": _compute_corpus_digest(dev_corpus),
            "monolingual": _compute_digest(monolingual, f"{len(monolingual):,} lines"),
        },
    }


def _compute_corpus_digest(corpus: Corpus | None) -> JsonObject:
    pairs = corpus.pairs if corpus else ()
    return _compute_digest(map("\1".join, pairs), f"{len(pairs):,} pairs")


def _compute_digest(texts: Iterable[str], size: str) -> JsonObject:
    """Hash the texts rather than the files, so that a file may be moved or compressed between sessions."""
    digest = hashlib.sha256()
    for block in batched(texts, 1000):
        digest.update("\0".join(block).encode())
    return {"size": size, "sha256": digest.hexdigest()}


def _compare_fingerprints(previous: JsonObject, current: JsonObject) -> list[str]:
    mismatches = [
        f"{format_parameter(name)} was {_format_value(previous_value)} and is now {_format_value(value)}"
        for name, value in current["options"].items()
        if (previous_value := previous["options"][name]) != value
    ]
    for split_name, digest in current["data"].items():
        if (previous_digest := previous["data"][split_name]) != digest:
            mismatches.append(
                f"the {split_name} data has changed ({previous_digest['size']} then, {digest['size']} now)"
            )
    return mismatches


def _format_value(value: object) -> str:
    return "not set" if value is None else str(value)


def is_being_trained(directory: Path) -> bool:
    """Return whether a run holds the lock of `directory`. A killed run leaves the file, but not the lock."""
    if not (directory / _LOCK_FILE).exists():
        return False
    try:
        with FileLock(directory / _LOCK_FILE, timeout=0.2):  # another caller may be testing it too
            return False
    except Timeout:
        return True
