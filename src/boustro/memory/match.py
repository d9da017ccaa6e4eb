"""The result of a translation memory lookup."""

from dataclasses import dataclass

EXACT_SIMILARITY = 100
# Of a source that differs only in numbers, placeholders, case, spacing or final punctuation.
VARIANT_SIMILARITY = 99
MAX_FUZZY_SIMILARITY = 98
MIN_SIMILARITY = 50  # of a match that is reported or guides a translation

TRAINING, CORRECTIONS, EXTRA = "training", "corrections", "extra"  # the layers of a memory


@dataclass(frozen=True, slots=True)
class MemoryMatch:
    """A pair of the translation memory that resembles a text.

    - `source`, `target`: the stored pair.
    - `similarity`: from 0 to 100, by word-level edit distance. Only an identical source has 100.
    - `in_context`: true if the pair is from a PO or XLIFF entry with the same context, plural form and codes.
    - `layer`: where the pair is from: "training", "corrections", or "extra" for the `memory` of a call.
    - `is_excerpt`: true if the pair is a sentence of a longer stored pair. Its alignment is not reviewed.
    """

    source: str
    target: str
    similarity: float
    in_context: bool = False
    layer: str = TRAINING
    is_excerpt: bool = False
