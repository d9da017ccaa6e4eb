"""Back-translation by a reverse phrase-based model, which reuses the forward model's word alignment."""

from collections.abc import Sequence
from itertools import batched
from time import monotonic

from boustro.data.corpus import Pair
from boustro.model_io.phrase import PhraseBundle
from boustro.phrase_based.estimation import estimate_phrase_model
from boustro.phrase_based.features import DEFAULT_WEIGHTS, flatten_weights
from boustro.text.truecasing import truecase_first_words
from boustro.training.classic.phrase import PhraseTraining
from boustro.translation.phrase import PhraseTranslator

_TEXTS_PER_BATCH = 1000  # the deadline is checked between batches


def build_reverse_bundle(training: PhraseTraining, training_pairs: Sequence[Pair]) -> PhraseBundle:
    """Return an untuned model from the target language to the source language, without the held-out pairs."""
    forward = training.bundle
    sources, targets, alignments = training.corpus.select_pairs(include_held_out=False)
    preprocessor = forward.model.preprocessor.reverse_direction(training_pairs)
    if not preprocessor.character_level_target:
        sources = [list(words) for words in sources]
        truecase_first_words(sources)
    return PhraseBundle(
        estimate_phrase_model(
            preprocessor, targets, sources, alignments.swap_sides(), is_masked=training.corpus.is_masked
        ),
        flatten_weights(DEFAULT_WEIGHTS),
        source_lang=forward.target_lang,
        target_lang=forward.source_lang,
        protected_span_kinds=forward.protected_span_kinds,
    )


def back_translate(
    reverse_bundle: PhraseBundle, texts: Sequence[str], deadline: float, thread_count: int
) -> list[Pair]:
    """Return (synthetic source, text) for the first `texts`, until `deadline`, a `monotonic` time."""
    translator = PhraseTranslator(reverse_bundle, threads=thread_count)
    pairs: list[Pair] = []
    for batch in batched(texts, _TEXTS_PER_BATCH):
        if monotonic() >= deadline:
            break
        results = translator.candidates(batch, 1, beam=1)
        pairs += [(candidates[0].text, text) for candidates, text in zip(results, batch, strict=True)]
    return pairs
