"""Batch-level data augmentation.

After many epochs on a small corpus, a model memorizes the targets and ignores the source. Varying the
pairs at each step prevents that.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from boustro.arrays import PackedSequences
from boustro.decoding.directions import Tokens
from boustro.training.neural.data.batching import GlobalBatch, SampleIndex, TokenizedDataset


def substitute_tokens(batch: GlobalBatch, probability: float, rng: np.random.Generator) -> GlobalBatch:
    """Replace each distinct token of a source, with `probability`, by a random source token of the corpus.

    The target gets the same substitution, so the model can predict it only by copying.
    """
    corpus_tokens = batch.dataset.sources.tokens
    sources, targets = [], []
    for sample in batch.samples:
        source, target = batch.dataset.sources[sample.pair_index], batch.dataset.targets[sample.pair_index]
        distinct_tokens = np.unique(source)
        old_tokens = distinct_tokens[rng.random(len(distinct_tokens)) < probability]
        new_tokens = corpus_tokens[rng.integers(len(corpus_tokens), size=len(old_tokens))]
        substitutions = dict(zip(old_tokens.tolist(), new_tokens.tolist(), strict=True))
        sources.append([substitutions.get(token, token) for token in source])
        targets.append([substitutions.get(token, token) for token in target])
    return _replace_pairs(batch, sources, targets)


def swap_alternate_pairs(batch: GlobalBatch) -> GlobalBatch:
    """Swap the source and the target of every second pair."""
    sources, targets = [], []
    for index, sample in enumerate(batch.samples):
        source, target = batch.dataset.sources[sample.pair_index], batch.dataset.targets[sample.pair_index]
        if index % 2:
            source, target = target, source
        sources.append(source)
        targets.append(target)
    return _replace_pairs(batch, sources, targets)


def _replace_pairs(batch: GlobalBatch, sources: Sequence[Tokens], targets: Sequence[Tokens]) -> GlobalBatch:
    batch.dataset.release_pages()
    return replace(
        batch,
        dataset=TokenizedDataset(PackedSequences.from_lists(sources), PackedSequences.from_lists(targets)),
        samples=[SampleIndex(index, sample.order) for index, sample in enumerate(batch.samples)],
    )
