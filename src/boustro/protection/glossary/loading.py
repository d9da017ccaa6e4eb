"""Loading a glossary: the user's term translations."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from os import PathLike
from pathlib import Path

from boustro.data.corpus import Pair, read_corpus
from boustro.errors import BoustroError
from boustro.protection.glossary.files import read_glossary_entries
from boustro.protection.glossary.matching import Glossary
from boustro.rule_based.dictionary import MAX_ENTRY_LENGTH, DictionaryEntry

type GlossaryInput = str | PathLike[str] | Mapping[str, str] | Iterable[Sequence[str]] | Glossary


def load_glossary(
    terms: GlossaryInput, source_lang: str | None = None, target_lang: str | None = None
) -> Glossary:
    """Load `terms`, skipping those without a translation. The languages select the columns of a file."""
    if isinstance(terms, Glossary):
        return terms
    if isinstance(terms, str | PathLike):
        path = Path(terms)
        stat = path.stat() if path.exists() else None
        file_version = stat and (stat.st_ino, stat.st_mtime_ns, stat.st_size)
        return _read_glossary_file(path, file_version, source_lang, target_lang)
    items = list(terms.items() if isinstance(terms, Mapping) else terms)
    return _build_glossary(tuple(read_corpus(items).pairs))


@lru_cache(8)  # a long input is translated in many calls
def _read_glossary_file(
    path: Path, file_version: object, source_lang: str | None, target_lang: str | None
) -> Glossary:
    """Read a glossary. `file_version` is only part of the cache key, so that a changed file is read again."""
    return Glossary(read_glossary_entries(path, source_lang, target_lang))


@lru_cache(2)
def _build_glossary(pairs: tuple[Pair, ...]) -> Glossary:
    if any(len(source) > MAX_ENTRY_LENGTH for source, _ in pairs):
        raise BoustroError(f"A glossary term can have at most {MAX_ENTRY_LENGTH:,} characters.")
    return Glossary([DictionaryEntry(*pair, {}) for pair in pairs if all(pair)])
