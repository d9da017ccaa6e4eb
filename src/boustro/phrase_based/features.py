"""The features of the log-linear model, and their weights. A translation's score is their dot product."""

from collections.abc import Mapping, Sequence

import numpy as np

from boustro.arrays import Float64Array

type NamedValues = Mapping[str, Sequence[float]]  # weights or feature values, by feature name

# The initial weights for tuning and the center of its L2 penalty, under Moses's feature names.
# They are near the mean of the weights tuned on the dev sets of five translation corpora.
DEFAULT_WEIGHTS: dict[str, tuple[float, ...]] = {
    # log p(source | target), its lexical weight, log p(target | source), its lexical weight
    "TranslationModel0": (1.6, 1.2, 1.4, 0.4),
    "Rarity0": (-2.0,),  # 1 / the occurrence count of the phrase pair
    # by orientation to the previous phrase, then to the next phrase (msd-bidirectional-fe)
    "LexicalReordering0": (1.2, 0.6, 1.3, 1.2, 0.4, 1.2),
    "LM0": (2.6,),
    "WordPenalty0": (-3.2,),  # minus the number of target words
    "PhrasePenalty0": (1.0,),  # the number of phrases
    "UnknownWordPenalty0": (6.0,),  # minus the number of copied words
    "Distortion0": (0.9,),  # minus the total jump distance
    # Times the strength of a fuzzy match: the source words of its phrases, the number of those phrases, and
    # the output words that its target contains. Last, the source words of its phrases that the table lacks.
    "Match0": (4.5, -3.0, 2.4, -1.8),
}
MATCH_FEATURE_NAME = "Match0"  # optional in a saved model
NEURAL_FEATURE_NAME = "Neural0"  # a rescorer's log p(target | source); if present, it is the last feature

# Indices into a feature vector. A phrase table stores all features before LANGUAGE_MODEL.
INVERSE_PHRASE_PROB, INVERSE_LEXICAL_WEIGHT, DIRECT_PHRASE_PROB, DIRECT_LEXICAL_WEIGHT, RARITY = range(5)
PREVIOUS_ORIENTATION, NEXT_ORIENTATION = 5, 8  # each is the first of three
LANGUAGE_MODEL, WORD_PENALTY, PHRASE_PENALTY, UNKNOWN_WORD_PENALTY, DISTORTION = range(11, 16)
MATCH_SOURCE_WORDS, MATCH_PHRASE_COUNT, MATCH_TARGET_WORDS, NEW_PHRASE_WORDS, FEATURE_COUNT = range(16, 21)

_MAX_ABSOLUTE_WEIGHT = 1_000_000


def flatten_weights(named_weights: NamedValues, layout: NamedValues = DEFAULT_WEIGHTS) -> Float64Array:
    """Validate weights by feature name, and concatenate them in the order of a feature vector."""
    names = (*layout, NEURAL_FEATURE_NAME)
    if unknown_names := named_weights.keys() - set(names):
        raise ValueError(f"there is no feature {min(unknown_names)}")
    for name, defaults in layout.items():
        if np.shape(named_weights[name]) != (len(defaults),):
            raise ValueError(f"{name} needs a list of {len(defaults)} weight(s), such as {list(defaults)}")
    weights = np.array([weight for name in names for weight in named_weights.get(name, ())], np.float64)
    if not (np.abs(weights) < _MAX_ABSOLUTE_WEIGHT).all():
        raise ValueError(
            f"each weight must be a number with an absolute value below {_MAX_ABSOLUTE_WEIGHT:,}"
        )
    return weights


def group_by_feature(
    vector: Float64Array, layout: NamedValues = DEFAULT_WEIGHTS
) -> dict[str, tuple[float, ...]]:
    """Split a vector of weights or feature values by feature name: the inverse of `flatten_weights`."""
    values = tuple(vector.tolist())
    groups = {}
    start = 0
    for name, defaults in layout.items():
        groups[name] = values[start : start + len(defaults)]
        start += len(defaults)
    if len(values) > start:
        groups[NEURAL_FEATURE_NAME] = values[start:]
    return groups
