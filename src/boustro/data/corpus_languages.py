"""Checking the languages that the files of a corpus declare against those of a model."""

from boustro.data.corpus import Corpus
from boustro.data.table_languages import PO_SOURCE_KEY
from boustro.errors import BoustroError
from boustro.text.languages import are_conflicting_languages


def require_corpus_languages(corpus: Corpus, source_lang: str | None, target_lang: str | None) -> None:
    """Raise if a part of `corpus` declares another language or script for either side."""
    for part in corpus.parts:
        declared_source, declared_target = part.languages
        # An undeclared msgid may be in any source language, but it is a target only if it is English.
        if part.columns and part.columns.names[part.columns.target_index] == PO_SOURCE_KEY:
            declared_target = "en"
        for side, declared, expected in [
            ("source", declared_source, source_lang),
            ("target", declared_target, target_lang),
        ]:
            if declared and expected and are_conflicting_languages(declared, expected):
                raise BoustroError(
                    f"{part.name} has the {side} language {declared!r}, but the model's is {expected!r}. "
                    "Pass pairs in the model's languages."
                )
