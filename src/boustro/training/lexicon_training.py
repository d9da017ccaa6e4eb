"""Building the lexicon of a model from its training pairs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import batched
from math import ceil

from boustro.alignment.aligned_words import AlignedWords
from boustro.alignment.lexicon import Lexicon, merge_lexicons
from boustro.alignment.lexicon_estimation import estimate_lexicon
from boustro.alignment.word_keys import split_word_keys
from boustro.data.corpus import Pair
from boustro.data.task_detection import is_sentence_aligned, is_single_word_data
from boustro.model_io.model_directory import ModelBundle
from boustro.protection.names import infer_copying
from boustro.system.spooled_list import sample_evenly

_TASK_SAMPLE_SIZE = 1000  # pairs
_COPYING_SAMPLE_SIZE = 20_000
_LANGUAGE_SAMPLE_SIZE = 100
_MAX_DETECTED_LENGTH = 200  # characters of each text
_MAX_COUNTED_CHARACTERS = 100_000_000  # of the sources; a larger corpus is sampled
# Text without spaces is segmented by dictionary, which is about ten times slower.
_MAX_COUNTED_UNSPACED_CHARACTERS = 2_000_000
_MAX_SPACED_TOKEN_LENGTH = 12  # the mean, with the space
_MAX_VOCABULARY_SIZE = 300_000
_PAIRS_PER_BLOCK = 50_000


def needs_lexicon(pairs: Sequence[Pair], source_lang: str | None) -> bool:
    """Return whether `pairs` are translated sentence by sentence, unlike titles and pronunciations."""
    sources = [source for source, _ in sample_evenly(pairs, _TASK_SAMPLE_SIZE)]
    return is_sentence_aligned(pairs, source_lang) and not is_single_word_data(sources)


def build_lexicon(
    pairs: Sequence[Pair],
    aligned: AlignedWords,
    source_lang: str | None,
    target_lang: str | None,
    base_model: ModelBundle | None = None,
) -> Lexicon:
    """Return the lexicon of a model that is trained on `pairs`, of which `aligned` is a sample.

    It includes the lexicon of `base_model`, except for translations into a language other than `target_lang`.
    """
    lexicon = replace(estimate_lexicon(aligned), source_counts=_count_source_words(pairs))
    if lexicon.omission_threshold is not None and not (source_lang and target_lang):
        sources, targets = zip(*sample_evenly(pairs, _LANGUAGE_SAMPLE_SIZE), strict=True)
        lexicon = replace(lexicon, source_lang=detect_language(sources), target_lang=detect_language(targets))
    if base_model:
        base = base_model.lexicon or Lexicon(is_vocabulary_complete=False)
        if target_lang and base_model.target_lang not in (None, target_lang):
            base = Lexicon(
                source_counts=base.source_counts, is_vocabulary_complete=base.is_vocabulary_complete
            )
        lexicon = merge_lexicons(base, lexicon)
    if not lexicon.is_vocabulary_complete:
        return lexicon
    shapes, words = infer_copying(list(sample_evenly(pairs, _COPYING_SAMPLE_SIZE)), lexicon.get_source_count)
    return replace(
        lexicon,
        copied_shapes=tuple(dict.fromkeys(lexicon.copied_shapes + shapes)),
        copied_words=lexicon.copied_words | words,
    )


def detect_language(texts: Sequence[str]) -> str:
    import py3langid

    language: str = py3langid.classify(" ".join(text[:_MAX_DETECTED_LENGTH] for text in texts))[0]
    return language


def _count_source_words(pairs: Sequence[Pair]) -> dict[str, int]:
    sample = [source for source, _ in sample_evenly(pairs, _TASK_SAMPLE_SIZE)]
    sample_length = sum(map(len, sample))
    is_spaced = sample_length <= _MAX_SPACED_TOKEN_LENGTH * sum(len(source.split()) for source in sample)
    max_length = _MAX_COUNTED_CHARACTERS if is_spaced else _MAX_COUNTED_UNSPACED_CHARACTERS
    stride = ceil(sample_length / len(sample) * len(pairs) / max_length)
    word_counts: Counter[str] = Counter()
    for block in batched(pairs[::stride] if stride > 1 else pairs, _PAIRS_PER_BLOCK):
        token_counts: Counter[str] = Counter()
        for source, _ in block:
            token_counts.update(source.split())
        for token, count in token_counts.items():
            for word in split_word_keys(token):
                word_counts[word] += count
    return dict(word_counts.most_common(_MAX_VOCABULARY_SIZE))
