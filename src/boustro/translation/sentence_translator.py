"""The interface between the translation pipeline and a model."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from boustro.arrays import FloatArray
from boustro.memory.match import MemoryMatch
from boustro.protection.placeholder_masking import (
    Truecaser,
)
from boustro.protection.span_detection import ProtectionConfig
from boustro.special_tokens import ASCII_PLACEHOLDER_TOKENS
from boustro.text.lexical_constraints import LexicalConstraint
from boustro.translation.results import Candidate


class ModelInput(NamedTuple):
    """A masked sentence, or a whole text for a document-level model, with any inline task prefix."""

    text: str
    constraints: tuple[LexicalConstraint, ...] = ()  # in source order
    matches: tuple[MemoryMatch, ...] = ()  # fuzzy matches, most similar first, masked like `text`


@dataclass(frozen=True)
class SentenceTranslator:
    """The operations that the pipeline needs from a model, bound to the options of one call."""

    # Returns the distinct candidates for each input, best first: n if possible, and then any others that the
    # search has found. They are consumed lazily, and should satisfy the input's constraints.
    translate: Callable[[list[ModelInput], int], Sequence[Iterable[Candidate]]]
    get_protection_config: Callable[[str], ProtectionConfig]
    # Returns, for each (source, target), a log probability per non-space character of the target.
    score_characters: Callable[[list[tuple[str, str]]], list[FloatArray]]
    placeholder_tokens: Sequence[str]
    is_ranked: bool = True  # false for samples, which do not come best first
    truecase: Truecaser = lambda _: None
    # Returns whether the model is likely to translate a source term to the target term without masking.
    can_translate_term: Callable[[str, str], bool] = lambda *_: False
    # Returns whether the model is likely to copy a term's translation from its source.
    can_copy_term: Callable[[str], bool] = lambda _: False
    count_tokens: Callable[[str], int] = lambda _: 1  # of a source word
    is_autoregressive: bool = False  # whether `score_characters` depends on the neighboring target words

    @property
    def copies_placeholders(self) -> bool:
        """Whether the model was trained on its placeholder tokens, or copies them by design."""
        return self.placeholder_tokens is not ASCII_PLACEHOLDER_TOKENS
