import random

from boustro.training.sentence_crossover import generate_crossover_sources


def test_sentences_are_joined_at_a_shared_word():
    sources = ["A dog runs in the park.", "Two cats sleep in a box.", "没有空格。", "Nothing else fits."] * 9
    new_sources = generate_crossover_sources(sources, random.Random(0))
    assert sorted(new_sources) == ["A dog runs in a box.", "Two cats sleep in the park."]


def test_text_without_spaces_yields_no_sources():
    assert generate_crossover_sources(["没有空格。"] * 9, random.Random(0)) == []
