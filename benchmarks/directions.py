"""Compare the directions at equal training time, with paired bootstrap intervals.

    python benchmarks/directions.py DATA OUT [--minutes N] [--corpora ...] [--models ...]

DATA contains `multi30k`, `tainan_headlines` and `pydocs_en_zh`. Each model trains and runs on one core;
one training runs per core. Models already in OUT are reused, so the command can be resumed.
"""

import argparse
import json
import subprocess
import sys
import warnings
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import Any, NamedTuple

from tabulate import tabulate

import boustro
from boustro.data.corpus import Pair, read_corpus
from boustro.evaluation.evaluate import group_references
from boustro.evaluation.label_leakage import measure_label_leakage
from boustro.evaluation.metrics import SentenceStatistics
from boustro.evaluation.significance import BootstrapEstimate, bootstrap_scores
from boustro.formats.columns import ColumnSelector
from boustro.model_io.model_directory import is_model_directory
from boustro.system.resources import resolve_thread_count


class CorpusSpec(NamedTuple):
    train: list[str]
    dev: list[str]
    test: list[str]
    minutes: float
    fixed_flags: str  # the automatic hyperparameters would vary with the measured speed
    metric: str = "bleu"
    columns: tuple[str | None, str | None] = None, None


CORPORA = {
    "multi30k": CorpusSpec(
        ["train.en.gz", "train.de.gz"],
        ["val.en", "val.de"],
        ["test_2016_flickr.en", "test_2016_flickr.de"],
        8,
        "--width 128 --batch-tokens 2688 --dropout 0.1",
    ),
    "tainan_headlines": CorpusSpec(
        ["train.jsonl.gz"],
        ["dev.jsonl"],
        ["test.jsonl"],
        3,
        "--width 128 --batch-tokens 2048 --dropout 0",
        "rouge_l",
        ("text", "title"),
    ),
    "pydocs_en_zh": CorpusSpec(
        ["train.tsv.gz"], ["dev.tsv"], ["test.tsv"], 3, "--width 96 --batch-tokens 2048 --dropout 0"
    ),
}
# The options of `boustro train`, and the searches that the model is tested with.
PAIRINGS = {"by rank": {}, "mean": {"pairing": "mean"}}
MODELS: dict[str, tuple[str, dict[str, dict[str, Any]]]] = {
    "forward": ("--direction forward", {"": {}}),
    "backward": ("--direction backward", {"": {}}),
    "independent": ("--direction both", {"agreement": {}, "best of either": {"rerank": "none"}}),
    "two-pass": ("--streams synchronous", {**PAIRINGS, "agreement": {"rerank": "agreement"}}),
    "true-partner": ("--streams synchronous --partner true", PAIRINGS),
    "middle": ("--direction middle", {"": {}}),
    "lstm-forward": ("--model lstm --direction forward", {"": {}}),
    "lstm-two-pass": ("--model lstm --direction both", PAIRINGS),
    "lstm-true-partner": ("--model lstm --partner true", PAIRINGS),
}
DEV_PAIRS = 200  # small, so that a slow search spends little of the budget on the final dev score
LATENCY_LINE_COUNT, ROUND_COUNT = 40, 3


def read_split(directory: Path, files: list[str], corpus: CorpusSpec) -> list[Pair]:
    paths: list[Any] = [directory / name for name in files] + [None]
    return read_corpus(paths[0], paths[1], ColumnSelector(*corpus.columns)).get_usable_pairs()


def train_model(data: Path, out: Path, name: str, model: str, minutes: float | None) -> None:
    corpus, directory = CORPORA[name], out / name / model
    if is_model_directory(directory):
        return
    directory.mkdir(parents=True, exist_ok=True)
    keys = [key or default for key, default in zip(corpus.columns, ("source", "target"), strict=True)]
    dev = [
        dict(zip(keys, pair, strict=True)) for pair in read_split(data / name, corpus.dev, corpus)[:DEV_PAIRS]
    ]
    (directory / "dev.jsonl").write_text("".join(json.dumps(row) + "\n" for row in dev))
    command = [sys.executable, "-m", "boustro", "train", *(data / name / file for file in corpus.train)]
    command += ["--out", directory, "--dev", directory / "dev.jsonl", "--model", "transformer", "--no-memory"]
    command += (
        f"--minutes {minutes or corpus.minutes} --threads 1 {corpus.fixed_flags} {MODELS[model][0]}".split()
    )
    command += ["--source", keys[0], "--target", keys[1]] if corpus.columns[0] else []
    with (directory / "train.log").open("w") as log:
        subprocess.run(command, stderr=log, check=True)
    print(f"Trained {directory}.", file=sys.stderr)


def format_score(score: BootstrapEstimate, baseline: BootstrapEstimate) -> str:
    difference = (
        "" if score is baseline else " {:+.1f} ({:+.1f}, {:+.1f})".format(*score.compute_difference(baseline))
    )
    return f"{score.value:.1f}{difference}"


def compare_models(out: Path, pairs: list[Pair], metric: str, names: list[str]) -> None:
    references = group_references(pairs)
    sources, groups = list(references), list(references.values())
    models = {name: boustro.load(out / name, threads=1) for name in names}
    runs = {
        f"{name}, {search}".strip(", "): (models[name], search_options)
        for name in names
        for search, search_options in MODELS[name][1].items()
    }

    scores, speeds, latencies = {}, {}, {label: [] for label in runs}
    for label, (model, options) in runs.items():
        model.translate(sources[:2], **options)  # loads the kernels
        started = perf_counter()
        outputs = model.translate(sources, **options)
        speeds[label] = len(sources) / (perf_counter() - started)
        scores[label] = bootstrap_scores(SentenceStatistics(outputs, groups))
    for _ in range(ROUND_COUNT):
        for label, (model, options) in runs.items():
            started = perf_counter()
            for source in sources[:LATENCY_LINE_COUNT]:
                model.translate(source, **options)
            latencies[label].append(1000 * (perf_counter() - started) / len(sources[:LATENCY_LINE_COUNT]))

    # Quality and the middle are compared with forward; each end with the better unidirectional model.
    unidirectional = [label for label in ("forward", "backward") if label in scores]
    baselines = {
        key: max(unidirectional, key=lambda label: scores[label][key].value) for key in ("first4", "last4")
    }
    baselines = {
        metric: "forward",
        "first4": baselines["first4"],
        "middle4": "forward",
        "last4": baselines["last4"],
    }
    rows = [
        [
            label,
            f"{model.bundle.training_record['steps']:,}",
            *(format_score(scores[label][key], scores[baseline][key]) for key, baseline in baselines.items()),
            f"{speeds[label]:,.0f}",
            f"{median(latencies[label]):.1f}",
        ]
        for label, (model, _) in runs.items()
    ]
    headings = [
        "model, search",
        "steps",
        *(f"{key}, against {baseline}" for key, baseline in baselines.items()),
    ]
    print(
        tabulate(rows, [*headings, "sentences/s", "latency, ms"], "github", disable_numparse=True), end="\n\n"
    )
    leaks = [
        [name, opposite_stream, *losses]
        for name, model in models.items()
        if (leak := measure_label_leakage(model, pairs))
        for opposite_stream, losses in asdict(leak).items()
    ]
    print(tabulate(leaks, ["model", "loss with", "1st", "2nd", "3rd", "4th"], "github", ".2f"), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument(
        "--minutes", type=float, help="for each model; by default 8 on Multi30k and 3 on the others"
    )
    parser.add_argument("--corpora", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument(
        "--models", nargs="+", choices=MODELS, help="by default all, but the LSTMs only on titles"
    )
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    args = parser.parse_args()
    default_models = {
        corpus_name: [
            model_name
            for model_name in MODELS
            if "lstm" not in model_name or corpus_name == "tainan_headlines"
        ]
        for corpus_name in args.corpora
    }
    names = {
        corpus_name: list(dict.fromkeys(["forward", *(args.models or default_models[corpus_name])]))
        for corpus_name in args.corpora
    }
    warnings.simplefilter("ignore")  # warnings about outputs that reach the length limit

    with ThreadPoolExecutor(resolve_thread_count(None)) as pool:
        jobs = [
            pool.submit(train_model, args.data, args.out, corpus_name, name, args.minutes)
            for corpus_name in args.corpora
            for name in names[corpus_name]
        ]
    for job in jobs:
        job.result()
    for name in args.corpora:
        corpus = CORPORA[name]
        print(f"\n## {name}\n")
        compare_models(
            args.out / name,
            read_split(args.data / name, getattr(corpus, args.split), corpus),
            corpus.metric,
            names[name],
        )


if __name__ == "__main__":
    main()
