"""Adding corrected pairs to the translation memory of a saved model. No weights are read or changed."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from boustro.data.corpus import Corpus, CorpusInput, FilePath, LanguagePair, read_corpus
from boustro.data.corpus_languages import require_corpus_languages
from boustro.errors import BoustroError, format_parameter
from boustro.memory.store import TranslationMemory
from boustro.model_io.memory import add_corrections, reload_corrections
from boustro.model_io.model_directory import (
    DICTIONARY_FILE,
    ModelBundle,
    apply_metadata,
    is_model_directory,
    parse_metadata,
    read_memory,
    read_model_directory,
)
from boustro.model_io.resolve import is_checkpoint_directory, is_repository_id
from boustro.training.output_directory import is_being_trained
from boustro.translation.translator import Translator

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class UpdateCounts:
    """The result of `update`, in distinct sources.

    - `added`: those that the translation memory lacked.
    - `changed`: those that it had with another target.
    - `unchanged`: those that it had with the same target.
    """

    added: int
    changed: int
    unchanged: int


def update(
    model: Translator | FilePath,
    data: CorpusInput,
    target_file: FilePath | None = None,
    *,
    source: str | int | None = None,
    target: str | int | None = None,
    encoding: str = "utf-8",
) -> UpdateCounts:
    """Add corrected pairs to a model's translation memory, and return how many were new.

    `model` is a model directory, or a `Translator` that was loaded from one or trained into one; for an
    ensemble, the first model is updated. `data`, `target_file` and the keywords are those of `train`. A PO
    or XLIFF file contributes only its reviewed entries.

    The pairs are saved atomically. Every `Translator` of that directory, in any process, uses them from its
    next call: it returns their targets for their sources, and they guide the translation of similar texts.

    A Hugging Face checkpoint, and a file in other languages than the model's, raise `BoustroError`.

    ```python
    boustro.update(model, [("A dog runs.", "Ein Hund läuft.")])
    ```
    """
    directory = _resolve_directory(model)
    metadata = _read_metadata(directory)
    selector = replace(
        metadata.create_column_selector(source, target),
        error_hint=f"Pass pairs in the model's languages, or select {format_parameter('source')} and "
        f"{format_parameter('target')} from",
    )
    corpus = read_corpus(data, target_file, selector, encoding)
    languages = metadata.source_lang, metadata.target_lang
    require_corpus_languages(corpus, *languages)
    logger.info(f"Read {corpus}.")
    for message in filter(None, [*corpus.format_skip_messages(), corpus.format_blank_report()]):
        logger.warning(message)
    return save_corrections(directory, corpus, languages)


def save_corrections(directory: Path, corpus: Corpus, languages: LanguagePair) -> UpdateCounts:
    """Add `corpus` to the model in `directory`. Raise `BoustroError` if it is in training or not writable."""
    sources = list({source for source, _ in corpus.get_usable_pairs()})
    previous = read_memory(directory) or TranslationMemory()
    try:
        _require_no_training(directory)
        add_corrections(directory, corpus, *languages)
    except OSError as error:
        raise BoustroError(
            f"Cannot write in {directory}: {error.strerror}. Fix that, or update a copy of the directory."
        ) from error
    current = reload_corrections(previous, directory) or previous
    # A PO or XLIFF entry can change in only one plural form or context.
    changed_sources = {
        pair.key.source
        for pair in corpus.keyed_pairs
        if previous.find_keyed_pair(pair.key) not in (None, pair)
    }
    old_matches, new_matches = previous.find_exact_matches(sources), current.find_exact_matches(sources)
    added_count = old_matches.count(None)
    changed_count = sum(
        old.target != new.target or source in changed_sources
        for source, old, new in zip(sources, old_matches, new_matches, strict=True)
        if old and new
    )
    return UpdateCounts(added_count, changed_count, len(sources) - added_count - changed_count)


def _require_no_training(directory: Path) -> None:
    if is_being_trained(directory):
        raise BoustroError(f"{directory} is being trained. Update it when the run has finished.")


def _resolve_directory(model: Translator | FilePath) -> Path:
    """Return the directory of `model`. A checkpoint has none: its converted copy is in a shared cache."""
    if isinstance(model, Translator):
        if model.bundle.directory:
            return model.bundle.directory
        name = model.bundle.imported_from or "This model"
    else:
        path = Path(model)
        if is_model_directory(path) or not (is_checkpoint_directory(path) or is_repository_id(path)):
            return path
        name = str(path)
    raise BoustroError(
        f"{name} is not a directory that `boustro train` wrote, so it cannot store corrections. For a "
        f"Hugging Face checkpoint, pass the pairs as {format_parameter('memory')} when you translate, or "
        f"train a model with {format_parameter('from_model')} and update that."
    )


def _read_metadata(directory: Path) -> ModelBundle:
    """Return a bundle with only the metadata of the manifest, which a rules model may lack."""
    if not is_model_directory(directory):
        if (directory / DICTIONARY_FILE).is_file():
            return ModelBundle()
        _require_no_training(directory)  # a first run has no manifest yet
    metadata = read_model_directory(directory, lambda _, manifest: parse_metadata(manifest))
    return apply_metadata(ModelBundle(), metadata)
