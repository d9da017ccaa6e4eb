"""Word alignment compared with eflomal: the error rate, and the wall time of each whole command.

    python benchmarks/against_eflomal.py DATA EFLOMAL_ALIGN

DATA contains the directories `alignment` and `hansards_fr_en`. EFLOMAL_ALIGN is the path of that program,
best installed in its own environment. eflomal receives lowercased, tokenized text, and runs both with its
defaults and with words truncated to four letters. Its best symmetrization is used, and is not timed.
"""

import re
import subprocess
import sys
import tempfile
import unicodedata
from pathlib import Path
from statistics import median
from time import perf_counter

from tabulate import tabulate

from boustro.alignment.error_rate import GoldAlignment, compute_error_rate, read_gold_alignments
from boustro.alignment.symmetrization import SYMMETRIZATION_METHODS, UNALIGNED, symmetrize_alignments
from boustro.alignment.token_alignment import segment_words
from boustro.arrays import PackedSequences
from boustro.data.corpus import Pair, read_corpus
from boustro.formats.io.text_files import read_lines

PEER_OPTIONS = {"eflomal": [], "eflomal, 4 letters": ["--source-prefix", "4", "--target-prefix", "4"]}


def time_command(command: list[object]) -> tuple[float, str]:
    started = perf_counter()
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True, encoding="utf-8").stdout
    return perf_counter() - started, output


def parse_links(lines: list[str]) -> list[list[tuple[int, int]]]:
    return [[(int(i), int(j)) for i, j in re.findall(r"(\d+)-(\d+)", line)] for line in lines]


def compute_best_error_rate(
    paths: list[Path], test: list[Pair], gold_alignments: list[GoldAlignment]
) -> float:
    directions = []
    for side, path in zip((1, 0), paths, strict=True):
        links_by_word = [
            {link[side]: link[1 - side] for link in row} for row in parse_links(read_lines(path)[: len(test)])
        ]
        sizes = [len(pair[side].split()) for pair in test]
        directions.append(
            PackedSequences.from_lists(
                [
                    [links.get(i, UNALIGNED) for i in range(size)]
                    for links, size in zip(links_by_word, sizes, strict=True)
                ]
            )
        )
    return min(
        compute_error_rate(symmetrize_alignments(*directions, method), gold_alignments)[0]
        for method in SYMMETRIZATION_METHODS
    )


def compare_aligners(
    peer: str,
    test: list[Pair],
    training_pairs: list[Pair],
    preprocessed: list[Pair],
    gold: Path,
    round_count: int,
) -> list[list]:
    """Time and score each aligner. `preprocessed` is all the pairs, tokenized for eflomal."""
    gold_alignments, results = (
        read_gold_alignments(gold, test),
        {name: [] for name in ["boustro", *PEER_OPTIONS]},
    )
    with tempfile.TemporaryDirectory() as directory:
        our_input, peer_input, *paths = (
            Path(directory, name) for name in ("boustro", "eflomal", "forward", "backward")
        )
        our_input.write_text(
            "".join(f"{source} ||| {target}\n" for source, target in test + training_pairs), "utf-8"
        )
        peer_input.write_text(
            "".join(f"{source} ||| {target}\n".lower() for source, target in preprocessed), "utf-8"
        )
        for _ in range(round_count):
            seconds, output = time_command([sys.executable, "-m", "boustro", "align", our_input])
            results["boustro"].append(
                (compute_error_rate(parse_links(output.split("\n")), gold_alignments)[0], seconds)
            )
            for name, options in PEER_OPTIONS.items():
                seconds, _ = time_command(
                    [peer, "--overwrite", "-i", peer_input, "-f", paths[0], "-r", paths[1], *options]
                )
                results[name].append((compute_best_error_rate(paths, test, gold_alignments), seconds))
    return [[gold.name, name, *map(median, zip(*runs, strict=True))] for name, runs in results.items()]


def strip_accents(text: str) -> str:
    return "".join(
        character for character in unicodedata.normalize("NFD", text) if not unicodedata.combining(character)
    )


def main(data: Path, peer: str) -> None:
    files = [data / "alignment" / f"xlwa_en_es.{part}.tsv" for part in ("test", "dev", "train")]
    test, dev, train = (read_corpus(file).pairs for file in files)
    rows = compare_aligners(peer, test, dev + train, test + dev + train, files[0], round_count=5)

    test = read_corpus(data / "alignment/enfr.src-tgt").pairs
    train = read_corpus(
        data / "hansards_fr_en/train.en.gz", data / "hansards_fr_en/train.fr.gz"
    ).get_usable_pairs()
    preprocessed = [(strip_accents(en), strip_accents(fr)) for en, fr in test]
    preprocessed += [(segment_words(en), segment_words(fr)) for en, fr in train]
    rows += compare_aligners(peer, test, train, preprocessed, data / "alignment/enfr.gold", round_count=1)
    print(tabulate(rows, ["Gold", "Aligner", "Error rate", "Seconds"], "github", floatfmt=".1f"))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
