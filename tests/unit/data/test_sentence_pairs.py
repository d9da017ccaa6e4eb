"""Splitting a pair of paragraphs into pairs of sentences."""

import pytest

from boustro.data.sentence_pairs import split_sentence_pair


@pytest.mark.parametrize(
    ("sources", "source_gap", "targets", "target_gap"),
    [
        (["Mr. Smith is here.", "Can he wait?"], " ", ["Herr Smith ist hier.", "Kann er warten?"], " "),
        (["Call open() first.", "It returns 2 files."], "  ", ["先调用 open()。", "它返回 2 个文件。"], ""),
        (["First line", "Second line"], "\n", ["Erste Zeile", "Zweite Zeile"], "\n"),
        (["यह घर है।", "वह बहुत बड़ा है।"], " ", ["This is a house.", "It is very large."], " "),
    ],
)
def test_corresponding_sentences_are_paired(sources, source_gap, targets, target_gap):
    pairs = split_sentence_pair(source_gap.join(sources), target_gap.join(targets))
    assert pairs == list(zip(sources, targets, strict=True))


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("One sentence only.", "Nur ein Satz."),
        ("He came. He saw. He won.", "Er kam und sah. Er siegte."),
        (
            "It rained. We stayed at home all day, and read a book.",
            "Es regnete, also blieben wir daheim. Wir lasen.",
        ),
        ("It opened in 1990. It closed much later.", "Es schloss viel später. Es öffnete im Jahr 1990."),
    ],
    ids=["single", "counts", "lengths", "reordered"],
)
def test_doubtful_pair_is_not_split(source, target):
    assert split_sentence_pair(source, target) == []
