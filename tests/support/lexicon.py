"""A small English-German corpus, and the lexicon that is estimated from it."""

import random
from functools import cache

from boustro.alignment.aligned_words import align_pairs
from boustro.training.lexicon_training import build_lexicon

SUBJECTS = {
    "dog": "Hund",
    "man": "Mann",
    "waiter": "Kellner",
    "teacher": "Lehrer",
    "player": "Spieler",
    "doctor": "Arzt",
    "bird": "Vogel",
}
ADJECTIVES = {"small": "kleine", "young": "junge", "tired": "müde", "friendly": "freundliche"}
VERBS = {"sees": "sieht", "paints": "malt", "carries": "trägt", "sells": "verkauft", "finds": "findet"}
OBJECTS = {"house": "Haus", "window": "Fenster", "book": "Buch", "water": "Wasser", "picture": "Bild"}


def make_sentence_pairs(count, seed=0):
    """Return pairs that translate word by word, except that "really" never has a counterpart."""
    rng = random.Random(seed)
    pairs = []
    for _ in range(count):
        adjective, subject, verb, noun = (
            rng.choice(list(words.items())) for words in (ADJECTIVES, SUBJECTS, VERBS, OBJECTS)
        )
        source = ["The", adjective[0], subject[0], verb[0], "a", noun[0]]
        target = ["Der", adjective[1], subject[1], verb[1], "ein", noun[1]]
        if rng.random() < 0.5:
            del source[1], target[1]
        if rng.random() < 0.2:
            source.insert(rng.randrange(1, len(source)), "really")
        pairs.append((" ".join(source) + ".", " ".join(target) + "."))
    return pairs


def train_lexicon(pairs, source_lang="en", target_lang="de", base_model=None):
    return build_lexicon(pairs, align_pairs(pairs, 1), source_lang, target_lang, base_model)


@cache
def get_sentence_lexicon():
    return train_lexicon(make_sentence_pairs(600))
