"""Lookup in a translation memory."""

import random
import unicodedata
from contextlib import suppress

import pytest
from rapidfuzz.distance import Levenshtein

from boustro.data.corpus import read_corpus
from boustro.errors import BoustroError
from boustro.formats.segment import KeyedPair, SegmentKey
from boustro.memory import index_builder, index_format
from boustro.memory.index import MemoryIndex
from boustro.memory.match import CORRECTIONS, EXTRA, TRAINING, VARIANT_SIMILARITY, MemoryMatch
from boustro.memory.store import MemoryLayer, TranslationMemory
from boustro.memory.tokens import compute_similarity

PARAGRAPH = ("The dog barks. The cat sleeps all day.", "Der Hund bellt. Die Katze schläft den ganzen Tag.")


def index_sources(sources):
    return TranslationMemory.from_pairs((source, f"target of {source}") for source in sources)


def find_targets(memory, *texts):
    return [match and match.target for match in memory.find_exact_matches(texts)]


def generate_sentences(rng, count, length_range):
    words = [f"w{number}" for number in range(300)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(rng.choices(words, weights, k=rng.randint(*length_range))) for _ in range(count)]


def edit_words(rng, sentence, probability):
    edits = (
        rng.choice([[], ["new"], [word, "w1"]]) if rng.random() < probability else [word]
        for word in sentence.split()
    )
    return " ".join(word for words in edits for word in words)


def test_exact_match_ignores_surrounding_whitespace_and_normalization_only():
    memory = TranslationMemory.from_pairs([("Café ouvert", "Open café"), ("…", "..."), ("Blank", " ")])
    texts = [
        unicodedata.normalize("NFD", " Café ouvert\n"),
        "…",
        "Café  ouvert",
        "café ouvert",
        "Blank",
        "",
        "\ud800",
    ]
    assert [[match.similarity for match in matches] for matches in memory.find_matches(texts)] == [
        [100],
        [100],
        [99],
        [99],
        [],
        [],
        [],
    ]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("Delete 12 files", "delete 3 Files."),
        ("Save.", "SAVE"),
        ("Hi {0}", "Hi %s"),
        ("Hi %(userName)s!", "Hi {{ name }}"),
        ("Total: 1,234.50", "Total: -7"),
        ("50% done", "7% done"),
        ('Read <a href="/a">this</a>', "Read \U000f0000this\U000f0001"),
        ("¿Guardar?", "Guardar"),
        ("İptal", "iptal…"),
        ("删除12个文件", "删除３个文件。"),
        ("ลบ 12 ไฟล์", "ลบ ๓ ไฟล์"),
    ],
)
def test_variant_ranks_first(source, text):
    memory = index_sources([f"Please {text}", source, f"Now {text}"])
    assert [(match.source, match.similarity) for match in memory.find_matches([text])[0]] == [
        (source, VARIANT_SIMILARITY)
    ]


@pytest.mark.parametrize(
    ("source", "text"),
    [
        ("C++", "C"),
        ("Use mp3", "Use mp4"),
        ("12", "13"),
        ("No, stop", "No stop"),
        ("Page", "Page 2"),
        ("other {# files}", "other {new users}"),
    ],
)
def test_other_differences_are_not_variants(source, text):
    assert index_sources([source]).find_matches([text], min_similarity=VARIANT_SIMILARITY) == [[]]
    assert compute_similarity(text, source) < 70


def test_variants_are_ranked_by_spelling():
    [matches] = index_sources(["OPEN 1", "Open 1", "open 1!"]).find_matches(["Open 2"], count=2)
    assert [match.source for match in matches] == ["Open 1", "open 1!"]


def test_unspaced_script_is_compared_by_character():
    [[match]] = index_sources(["京都の寺を訪れた", "東京で働いている"]).find_matches(["奈良の寺を訪れた"])
    assert (match.source, match.similarity) == ("京都の寺を訪れた", 75)


def test_shared_punctuation_is_no_match():
    assert index_sources(["Yes."]).find_matches(["No."]) == [[]]


@pytest.mark.parametrize(("count", "length_range"), [(3000, (4, 20)), (100, (60, 200))])
def test_fuzzy_matches_agree_with_brute_force(count, length_range):
    rng = random.Random(0)
    sources = generate_sentences(rng, count, length_range)
    texts = [edit_words(rng, source, 0.25) for source in sources[:60]]
    source_words = [source.split() for source in sources]
    results = index_sources(sources).find_matches(texts, count=3, min_similarity=30, thread_count=2)
    for text, matches in zip(texts, results, strict=True):
        words = text.split()
        similarities = [
            100 * Levenshtein.normalized_similarity(words, match.source.split()) for match in matches
        ]
        assert [match.similarity for match in matches] == pytest.approx(similarities)
        assert [compute_similarity(text, match.source) for match in matches] == pytest.approx(similarities)
        expected = 100 * max(Levenshtein.normalized_similarity(words, other) for other in source_words)
        assert expected < 60 or similarities[0] == expected


def test_out_of_core_build_gives_the_same_index(monkeypatch):
    sources = generate_sentences(random.Random(1), 500, (1, 12))
    expected = index_sources(sources).layers[0].pairs.content
    for name, value in {"_MAX_IN_MEMORY_BYTES": 100, "_BATCH_SIZE": 7, "_POSTINGS_PER_PASS": 50}.items():
        monkeypatch.setattr(index_builder, name, value)
    assert index_sources(sources).layers[0].pairs.content == expected


@pytest.mark.parametrize(
    ("targets", "timestamps", "expected"),
    [
        ("aab", None, "a"),
        ("abba", None, "a"),
        ("abc", None, "c"),
        ("abb", [2, 1, 1], "a"),
        ("aab", [1, 2, 2], "a"),
    ],
)
def test_conflict_is_won_by_date_then_frequency_then_position(targets, timestamps, expected):
    memory = TranslationMemory.from_pairs(
        [("Open file", target) for target in targets], timestamps=timestamps
    )
    results = memory.find_matches(["Open file", "Open file now"], count=3)
    assert [[match.target for match in matches] for matches in results] == [[expected], [expected]]


def test_tmx_dates_decide_conflicts(write_file):
    def format_unit(source, targets, attributes=""):
        variants = "".join(f'<tuv xml:lang="de"><seg>{target}</seg></tuv>' for target in targets)
        return f'<tu {attributes}><tuv xml:lang="en"><seg>{source}</seg></tuv>{variants}</tu>'

    units = [
        format_unit("Save", ["Speichern"], 'creationdate="20010101T000000Z" changedate="20240101T000000Z"'),
        *[format_unit("Save", ["Sichern"], 'creationdate="20200101T000000Z"')] * 2,
        format_unit("Save", ["Retten"], 'changedate="yesterday"'),
        format_unit("Quit", ["Beenden", "Verlassen"]),
    ]
    tmx_path = write_file("memory.tmx", f'<tmx><header srclang="en"/><body>{"".join(units)}</body></tmx>')
    corpus = read_corpus([write_file("first.tsv", "en\tde\nSave\tSparen\n"), tmx_path])
    assert find_targets(TranslationMemory.from_corpus(corpus), "Save", "Quit") == ["Speichern", "Beenden"]


def test_newer_layer_wins_exact_and_fuzzy_matches():
    training = TranslationMemory.from_pairs(
        [("Open the red door", "old")] * 2 + [("Open the big door", "big")]
    )
    memory = training.combine(TranslationMemory.from_pairs([("Open the red door", "new")], layer=CORRECTIONS))
    assert memory.find_matches(["Open the blue door"], count=3) == [
        [
            MemoryMatch("Open the red door", "new", 75, layer=CORRECTIONS),
            MemoryMatch("Open the big door", "big", 75, layer=TRAINING),
        ]
    ]
    assert list(memory.exclude_training()) == [("Open the red door", "new")]
    assert not training.exclude_training()
    assert sorted(memory.sample_pairs(10, random.Random(0))) == [
        ("Open the big door", "big"),
        ("Open the red door", "new"),
    ]


def test_stored_pair_outranks_a_derived_sentence():
    memory = TranslationMemory.from_pairs([("The dog barks.", "Wau."), PARAGRAPH, PARAGRAPH])
    assert find_targets(memory, "The dog barks.", "The cat sleeps all day.") == [
        "Wau.",
        "Die Katze schläft den ganzen Tag.",
    ]
    assert len(memory) == len(list(memory)) == 3


def test_excluded_source_hides_its_sentences_unless_another_pair_has_them():
    other = ("The dog barks. It rains.", "Der Hund kläfft. Es regnet.")
    memory = TranslationMemory.from_pairs([other, PARAGRAPH]).exclude_sources([PARAGRAPH[0]])
    assert find_targets(memory, PARAGRAPH[0], "The cat sleeps all day.", "The dog barks.") == [
        None,
        None,
        "Der Hund kläfft.",
    ]
    assert memory.find_matches(["The cat sleeps all night."]) == [[]]
    assert list(memory) == [other]


def test_keyed_pairs_are_found_only_by_key():
    month, verb = (
        KeyedPair(SegmentKey("May", context), target, target)
        for context, target in [("month", "Mai"), ("verb", "Darf")]
    )
    memory = TranslationMemory.from_pairs([("May", "Mai")], keyed_pairs=[month])
    memory = memory.combine(TranslationMemory.from_pairs([("May", "Darf")], layer=EXTRA, keyed_pairs=[verb]))
    keys = [month.key, verb.key, SegmentKey("May", "name")]
    assert list(map(memory.find_keyed_pair, keys)) == [month, verb, None]
    assert memory.find_matches(['["May", "month"]'], min_similarity=30) == [[]]
    assert memory.exclude_sources(["May"]).find_keyed_pair(month.key) is None
    assert memory.combine(index_sources(["May"])).find_keyed_pair(month.key) is None


def test_repeated_key_is_won_by_frequency_then_position():
    first, second = (KeyedPair(SegmentKey("May", "month"), target, target) for target in ("Mai", "Maien"))
    for keyed_pairs, expected in [([first, first, second], first), ([first, second], second)]:
        memory = TranslationMemory.from_pairs([("May", "Mai")], keyed_pairs=keyed_pairs)
        assert memory.find_keyed_pair(first.key) == expected


def test_corrupt_large_index_gives_an_error_or_stored_pairs(monkeypatch):
    rng = random.Random(2)
    sources = generate_sentences(rng, 200, (3, 12))
    content = index_sources(sources).layers[0].pairs.content
    monkeypatch.setattr(index_format, "_MAX_VERIFIED_BYTES", 0)
    texts = [edit_words(rng, source, 0.2) for source in sources[:20]]
    trial_count, success_count = 200, 0
    for _ in range(trial_count):
        corrupt = bytearray(content)
        start = rng.randrange(len(content) - 256)
        corrupt[start : start + 256] = rng.choice([rng.randbytes(256), bytes(256), b"\xff" * 256])
        with suppress(BoustroError):
            memory = TranslationMemory((MemoryLayer(TRAINING, MemoryIndex.from_bytes(bytes(corrupt))),))
            for matches in memory.find_matches(texts, count=2):
                assert all(match.target == f"target of {match.source}" for match in matches)
            success_count += 1
    assert 0 < success_count < trial_count
