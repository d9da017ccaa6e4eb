"""The build time, peak memory, lookup time and recall of the translation memory.

    python benchmarks/memory_lookup.py DATA_DIRECTORY [--corpus NAME ...] [--queries COUNT]

The queries are the sentences of each corpus's dev sources. Recall is the fraction of the queries
whose best similarity by brute force is in a band, for which the lookup finds an equally similar source.
Queries with an exact match are left out, because they need no search. Times are CPU times on one core.

The corpus "synthetic" has 2.5 million pairs: those of hansards and multi30k, and copies of them in which a
third of the words are replaced by others from the corpus. Run one corpus at a time to measure peak memory.
"""

import argparse
import random
import resource
from collections.abc import Iterator, Sequence
from itertools import batched, chain, cycle, islice, pairwise
from pathlib import Path
from time import process_time

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cdist

from boustro.data.corpus import Pair, read_corpus
from boustro.memory.index import MemoryIndex
from boustro.memory.match import MAX_FUZZY_SIMILARITY
from boustro.memory.store import TranslationMemory
from boustro.memory.tokens import tokenize_texts
from boustro.system.spooled_list import spool_items
from boustro.text.sentences import split_sentences

# The training files, and the files of the queries.
CORPORA = {
    "multi30k": ("multi30k", "train.en.gz train.de.gz", "val.en val.de"),
    "pydocs": ("pydocs_en_zh", "train.tsv.gz", "dev.tsv"),
    "kyoto": ("kyoto_ja_en", "train.tsv.gz", "dev.tsv"),
    "hansards": ("hansards_fr_en", "train.en.gz train.fr.gz", "dev.en dev.fr"),
}
SYNTHETIC_PAIR_COUNT = 2_500_000
REPLACEMENT_PROBABILITY = 1 / 3
BANDS = [(70, 100), (50, 70), (40, 50)]
BRUTE_FORCE_BATCH_SIZE = 20_000


def read_pairs(data_directory: Path, name: str) -> tuple[Sequence[Pair], Sequence[Pair]]:
    """Return the training and the dev pairs of a corpus."""
    if name == "synthetic":
        corpora = [read_pairs(data_directory, part) for part in ("hansards", "multi30k")]
        training, dev = (list(chain(*parts)) for parts in zip(*corpora, strict=True))
        return spool_items(islice(generate_edited_pairs(training), SYNTHETIC_PAIR_COUNT)), dev
    directory, *splits = CORPORA[name]
    training, dev = (
        read_corpus([data_directory / directory / file for file in files.split()]).pairs for files in splits
    )
    return training, dev


def generate_edited_pairs(pairs: list[Pair]) -> Iterator[Pair]:
    rng = random.Random(0)
    words = [word for source, _ in pairs[::10] for word in source.split()]
    yield from pairs
    for source, target in cycle(pairs):
        edited = (
            rng.choice(words) if rng.random() < REPLACEMENT_PROBABILITY else word for word in source.split()
        )
        yield " ".join(edited), target


def encode_tokens(texts: Sequence[str], characters: dict[int, int]) -> list[str]:
    """Spell each token as its character in `characters`, or else as U+0000, for a fast edit distance."""
    tokens, offsets, _ = tokenize_texts(texts)
    distinct, inverse = np.unique(tokens, return_inverse=True)
    code_points = np.array([characters.get(token, 0) for token in distinct.tolist()], np.uint32)[inverse]
    text = code_points.tobytes().decode("utf-32-le", "surrogatepass")
    return [text[start:end] for start, end in pairwise(offsets.tolist())]


def compute_best_similarities(queries: list[str], index: MemoryIndex) -> np.ndarray:
    """Compare each query with the source of every record, including the derived sentences."""
    query_tokens = dict.fromkeys(tokenize_texts(queries).tokens.tolist())
    characters = {token: number for number, token in enumerate(query_tokens, 1)}
    encoded_queries = encode_tokens(queries, characters)
    best = np.zeros(len(queries))
    for records in batched(range(index.record_count), BRUTE_FORCE_BATCH_SIZE):
        sources = encode_tokens([index.read_record(record)[0] for record in records], characters)
        scores = cdist(encoded_queries, sources, scorer=Levenshtein.normalized_similarity, dtype=np.float64)
        best = np.maximum(best, 100 * scores.max(axis=1))
    return np.minimum(best, MAX_FUZZY_SIMILARITY).round(6)


def get_peak_megabytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def measure_corpus(data_directory: Path, name: str, query_count: int) -> None:
    training, dev = read_pairs(data_directory, name)
    initial_megabytes, start = get_peak_megabytes(), process_time()
    memory = TranslationMemory.from_pairs(training)
    index = memory.layers[0].pairs
    print(
        f"{name}: {len(memory):,} pairs and {index.record_count - len(memory):,} derived sentences, "
        f"{len(index.content) / 2**20:.0f} MB, built in {process_time() - start:.1f} s; "
        f"peak RSS {initial_megabytes} MB before and {get_peak_megabytes()} MB after"
    )

    sentences = [sentence for source, _ in dev for sentence in split_sentences(source)]
    queries = [
        text for text, match in zip(sentences, memory.find_exact_matches(sentences), strict=True) if not match
    ]
    queries = random.Random(0).sample(queries, min(query_count, len(queries)))
    for label, batch_size in (("in a batch", len(queries)), ("one at a time", 1)):
        start = process_time()
        for batch in batched(queries, batch_size):
            memory.find_matches(batch)
        print(f"  {1000 * (process_time() - start) / len(queries):.3f} ms per sentence {label}")

    results = memory.find_matches(queries, min_similarity=BANDS[-1][0])
    found = np.array([matches[0].similarity if matches else 0 for matches in results]).round(6)
    best = compute_best_similarities(queries, index)
    for low, high in BANDS:
        in_band = (low <= best) & (best < high)
        print(f"  {low} to {high}%: recall {(found >= best)[in_band].mean():.1%} of {in_band.sum()} queries")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--corpus", nargs="+", choices=[*CORPORA, "synthetic"], default=list(CORPORA))
    parser.add_argument("--queries", type=int, default=1000)
    arguments = parser.parse_args()
    TranslationMemory.from_pairs([("Load the kernels", "Lade die Kernel")]).find_matches(["Load"])
    for name in arguments.corpus:
        measure_corpus(arguments.data_directory, name, arguments.queries)


if __name__ == "__main__":
    main()
