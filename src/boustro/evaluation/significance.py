"""Paired bootstrap resampling (Koehn 2004): every system is scored on the same resampled test sets."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from boustro.arrays import Float64Array
from boustro.evaluation.metrics import SentenceStatistics

_SAMPLE_COUNT = 1000


@dataclass(frozen=True)
class BootstrapEstimate:
    """A metric on the test set, and on each bootstrap sample of it."""

    value: float
    samples: Float64Array

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% confidence interval."""
        low, high = np.quantile(self.samples, [0.025, 0.975])
        return float(low), float(high)

    def compute_p_value(self, other: BootstrapEstimate) -> float:
        """Return the two-sided p-value: twice the fraction of samples that the better system does not win."""
        differences = self.samples - other.samples
        tail_count = min(int((differences <= 0).sum()), int((differences >= 0).sum()))
        return min(1.0, 2 * tail_count / len(differences))

    def compute_difference(self, other: BootstrapEstimate) -> tuple[float, float, float]:
        """Return `self - other`, and the bounds of its 95% confidence interval."""
        difference = BootstrapEstimate(self.value - other.value, self.samples - other.samples)
        return difference.value, *difference.interval


def bootstrap_scores(statistics: SentenceStatistics) -> dict[str, BootstrapEstimate]:
    """Bootstrap each metric. The seed is fixed, so test sets of equal size get the same samples."""
    sentence_count = len(statistics.hypotheses)
    rng = np.random.default_rng(0)
    # Row 0 is the test set itself. Each other row holds how many times a sample drew each sentence.
    weights = np.ones((1 + _SAMPLE_COUNT, sentence_count))
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(sentence_count, size=sentence_count), minlength=sentence_count)
    return {
        name: BootstrapEstimate(float(scores[0]), scores[1:])
        for name, scores in statistics.compute_weighted_scores(weights).items()
    }
