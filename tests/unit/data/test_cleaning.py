import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boustro import BoustroError
from boustro.data.cleaning import clean_corpus
from boustro.data.corpus import read_corpus
from support.noisy_pairs import CLEAN_PAIRS, NOISY_PAIRS, WORD_PAIRS, format_tsv

SIDES = st.sampled_from(["", "a", "a b", "A b.", "猫。", "!", "\u200b", "\u0301", "long " * 30])


def clean_pairs(pairs, dev=()):
    return clean_corpus(read_corpus(pairs), dev).pairs


def make_title_pairs():
    rng = random.Random(0)
    return [(f"{source} " * rng.choice([9, 10, 11, 200]) + "End.", source) for source, _ in CLEAN_PAIRS]


def test_noisy_pairs_are_dropped():
    assert clean_pairs(CLEAN_PAIRS + NOISY_PAIRS) == CLEAN_PAIRS


def test_dropping_every_pair_is_an_error_that_names_the_parameter():
    with pytest.raises(BoustroError, match=r"leaves no pairs.* dev set.*`clean=False`"):
        clean_pairs(CLEAN_PAIRS, dev=CLEAN_PAIRS)


def test_frequent_target_still_outnumbers_a_rare_one():
    frequent = ("Agreed.", "Gut.")
    rare = ("Agreed.", "Nein.")
    assert clean_pairs([*[frequent] * 100, rare, *CLEAN_PAIRS * 2]) == [*[frequent] * 7, rare, *CLEAN_PAIRS]


@given(st.lists(st.tuples(st.sampled_from("abc"), st.sampled_from("xy")), min_size=1, max_size=40))
def test_deduplication_matches_a_naive_count(pairs):
    seen_counts = Counter()
    expected = []
    for pair in pairs:
        seen_counts[pair] += 1
        has_other_target = any(source == pair[0] and target != pair[1] for source, target in pairs)
        if seen_counts[pair] <= (pairs.count(pair).bit_length() if has_other_target else 1):
            expected.append(pair)
    assert clean_pairs(pairs) == expected


def test_copied_names_numbers_and_placeholders_are_retained():
    copies = [(text, text) for text in ("Apertium", "3.15", "%s: {name}", "https://example.org/a/b")]
    assert clean_pairs([*CLEAN_PAIRS, *copies, ("还没有翻译。", "还没有翻译。")]) == CLEAN_PAIRS + copies


def test_mostly_untranslated_corpus_is_still_cleaned():
    untranslated = [(source, source) for source, _ in CLEAN_PAIRS[10:] if " " in source]
    assert clean_pairs(CLEAN_PAIRS[:10] + untranslated) == CLEAN_PAIRS[:10]


@pytest.mark.parametrize(
    "pairs",
    [
        [(source.replace("eve", "ev"), source) for source, _ in CLEAN_PAIRS],
        [(source.upper() if i % 2 else source, source) for i, (source, _) in enumerate(CLEAN_PAIRS)],
        [(source, source) for source, _ in CLEAN_PAIRS],
        [(f"word{i}", f"Wort{i}") for i in range(20)]
        + [("hot dog", "hot dog"), ("EU", "Europäische Union, der Verbund von siebenundzwanzig Staaten")],
        [("read", "R IY D"), ("read", "R EH D"), ("reed", "R IY D"), ("w", "D AH B AH L Y UW"), ("B", "B")],
        make_title_pairs(),
    ],
    ids=["spelling", "capitals", "copying", "terms", "pronunciations", "titles"],
)
def test_tasks_other_than_translation_lose_no_pairs(pairs):
    assert clean_pairs(pairs) == pairs


@pytest.mark.parametrize(
    ("first_row", "pairs", "is_header"),
    [
        (("Kunde", "Agentur"), CLEAN_PAIRS, True),
        (("Their version", "Our version"), CLEAN_PAIRS, True),
        (("0", "1"), CLEAN_PAIRS, True),
        (("old_form", "new_form"), WORD_PAIRS, True),
        (("word", "meaning"), WORD_PAIRS, True),
        (("kanji", "kana"), [("猫", "ねこ"), ("犬", "いぬ"), ("山", "やま")], True),
        (("cat", "Katze"), WORD_PAIRS, False),
        (("Hi.", "Hallo."), CLEAN_PAIRS, False),
    ],
)
def test_unrecognized_header_is_read_as_a_pair_and_dropped_by_cleaning(
    write_file, first_row, pairs, is_header
):
    corpus = read_corpus(write_file("pairs.tsv", format_tsv([first_row, *pairs])))
    assert corpus.pairs == [first_row, *pairs]
    assert clean_corpus(corpus).pairs == (pairs if is_header else corpus.pairs)


@given(st.lists(st.tuples(SIDES, SIDES), max_size=30))
def test_every_pair_is_either_retained_or_reported_once(pairs):
    corpus = read_corpus([*pairs, ("One.", "Eins.")])  # which no filter drops, so that cleaning succeeds
    retained, findings = clean_corpus(corpus, [("a", "x")])
    dropped_indices = [index for finding in findings if not finding.keep_reason for index in finding.indices]
    assert len(dropped_indices) == len(set(dropped_indices))
    assert retained == [pair for index, pair in enumerate(corpus.pairs) if index not in dropped_indices]
    assert all(source and target and source != "a" for source, target in retained)
