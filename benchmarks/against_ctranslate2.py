"""Time boustro and CTranslate2 on the same weights: int8, text to text, alternating. Linux only.

    python benchmarks/against_ctranslate2.py table DATA MULTI30K_MODEL
    python benchmarks/against_ctranslate2.py one MODEL SOURCES [--references FILE] [--prefix TEXT]

`table` runs that model, t5-small and bart-large-cnn; DATA contains `multi30k` and `wmt`.
CTranslate2's thread, batch and backend settings are swept first, and the fastest is used.
"""

import argparse
import math
import re
import sys
import tempfile
import warnings
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import gemm_utilization
from engine_workers import TimedRun, start_worker
from tabulate import tabulate

from boustro.backends.cpu.kernels import x86
from boustro.evaluation.metrics import compute_corpus_scores
from boustro.formats.io.text_files import read_lines
from boustro.model_io.export.ctranslate2 import export_ctranslate2
from boustro.model_io.neural import NeuralBundle
from boustro.model_io.resolve import load_neural_bundle
from boustro.system.resources import resolve_thread_count

type Settings = dict[str, Any]
type Timer = Callable[..., TimedRun]

TABLE_CASES = ("multi30k", "t5", "bart")
ARTICLE_COUNT, ARTICLE_LINES = 4, 24


class BenchmarkCase(NamedTuple):
    model: str
    texts: dict[str, str | None]  # each source's reference; no source is repeated
    prefix: str | None = None
    timing_stride: int = 1  # time every Nth line
    single_line_count: int = 100  # lines to time one at a time
    scoring_stride: int = 1


def read_texts(sources: Path, references: Path | None) -> dict[str, str | None]:
    lines = read_lines(sources)
    pairs = zip(lines, read_lines(references) if references else [None] * len(lines), strict=True)
    return {source: reference for source, reference in pairs if source.strip()}


def build_table_cases(data: Path, model: str) -> dict[str, BenchmarkCase]:
    captions, news = (
        read_texts(data / f"{stem}.en", data / f"{stem}.de")
        for stem in ("multi30k/test_2016_flickr", "wmt/newstest2014.en-de")
    )
    starts = range(0, len(news), len(news) // ARTICLE_COUNT)[:ARTICLE_COUNT]
    articles = dict.fromkeys(" ".join(list(news)[start : start + ARTICLE_LINES]) for start in starts)
    return {
        "multi30k": BenchmarkCase(model, captions),
        "t5": BenchmarkCase(
            "google-t5/t5-small",
            news,
            "translate English to German: ",
            timing_stride=20,
            single_line_count=30,
        ),
        "bart": BenchmarkCase("facebook/bart-large-cnn", articles, single_line_count=0),
    }


def build_peer_options(bundle: NeuralBundle, case: BenchmarkCase, directory: str) -> Settings:
    """Return the CTranslate2 options that match boustro's search."""
    generation_config, tokenizer = bundle.generation_config.with_prefix(case.prefix), bundle.tokenizer
    return {
        "directory": directory,
        "prefix": f"{generation_config.source_prefix} ".lstrip(),
        "forced_tokens": []
        if generation_config.constraints.forced_bos_token is None
        else [tokenizer.pieces[generation_config.constraints.forced_bos_token]],
        "max_decoding_length": generation_config.compute_length_limit(
            max(len(tokenizer.encode(text)) for text in case.texts)
        ),
        "min_decoding_length": max(1, generation_config.constraints.min_length),
        "length_penalty": generation_config.length_penalty,
        "no_repeat_ngram_size": generation_config.no_repeat_ngram_size,
    }


def build_peer_grid(threads: int, line_count: int) -> list[Settings]:
    def make_settings(inter_threads: int, size: int, unit: str = "examples") -> Settings:
        cores = {"inter_threads": inter_threads, "intra_threads": threads // inter_threads}
        return cores | {"max_batch_size": size, "batch_type": unit}

    if line_count == 1:
        return [make_settings(1, 0), make_settings(1, 0) | {"intra_threads": 1}]
    lines_per_thread = math.ceil(line_count / threads)
    grid = [
        make_settings(threads, size)
        for size in sorted({min(size, lines_per_thread) for size in (8, 16, 32, 64, 128)})
    ]
    by_tokens = [make_settings(threads, size, "tokens") for size in (512, 1024, 2048)]
    return [
        *grid,
        *(by_tokens if lines_per_thread > 8 else [make_settings(threads, 1)]),
        make_settings(1, 32),
    ]


def select_fastest(peer: Timer, grid: list[Settings]) -> Settings:
    best_two = sorted(grid, key=lambda settings: peer(**settings).seconds)[:2]
    return min(best_two, key=lambda settings: peer(**settings).seconds) if len(grid) > 2 else best_two[0]


def plan_searches(
    bundle: NeuralBundle, case: BenchmarkCase, sources: list[str]
) -> list[tuple[int, list, dict[str, Settings]]]:
    """Return the beam size, the batches and the boustro searches for each CTranslate2 run."""
    beam_4: dict[str, Settings] = {"beam 4": {"direction": "forward"}}
    if not bundle.generation_config.with_prefix(
        case.prefix
    ).split_sentences:  # document-level input is not pruned
        return [(4, [sources], beam_4)]
    unpruned = {"direction": "forward", "margin": math.inf}
    beam_4["beam 4, no margin"] = unpruned
    if bundle.direction == "both":
        beam_4 |= {"both directions": {}, "both directions, no margin": {"margin": math.inf}}
    single_line = {"one at a time": beam_4["beam 4"], "one at a time, no margin": unpruned}
    return [
        (4, [sources], beam_4),
        (1, [sources], {"greedy": beam_4["beam 4"]}),
        (4, [[line] for line in sources[: case.single_line_count]], single_line),
    ]


def compare_engines(case: BenchmarkCase, threads: int, rounds: int) -> None:
    bundle, lines = load_neural_bundle(case.model), list(case.texts)
    sources, scored, rows = lines[:: case.timing_stride], lines[:: case.scoring_stride], []
    our_options = {"model": case.model, "threads": threads, "prefix": case.prefix}
    peaks = [gemm_utilization.measure_peaks()]  # repeated after each search, as machine speed varies

    def format_bleu(run: Timer, batches: list[list[str]], result: TimedRun) -> str:
        if len(batches) > 1 or case.texts[lines[0]] is None:
            return ""
        outputs = (result if batches == [scored] else run([scored])).outputs
        return f"{compute_corpus_scores(outputs, [[case.texts[line]] for line in scored]).bleu:.2f}"

    with tempfile.TemporaryDirectory() as directory, start_worker() as our_worker:
        export_ctranslate2(bundle, Path(directory), "int8")
        peer_options = build_peer_options(bundle, case, directory)

        def time_peer_backend(mkl: str) -> float:  # the wrong backend is many times slower
            with start_worker(CT2_USE_MKL=mkl) as peer:
                settings = peer_options | build_peer_grid(threads, 1)[0] | {"max_decoding_length": 20}
                settings["min_decoding_length"] = 1
                sample = [[line[:200] for line in sources[:16]]]
                return min(peer("ctranslate2", sample, **settings).seconds for _ in range(2))

        mkl = min("01", key=time_peer_backend)
        for beam, batches, variants in plan_searches(bundle, case, sources):
            with start_worker(CT2_USE_MKL=mkl) as peer:
                sweep = partial(peer, "ctranslate2", batches, **peer_options, beam_size=beam)
                best_settings = select_fastest(sweep, build_peer_grid(threads, len(batches[0])))
            print(
                f"Beam {beam}: CTranslate2 is fastest with {best_settings}, CT2_USE_MKL={mkl}.",
                file=sys.stderr,
            )
            with start_worker(CT2_USE_MKL=mkl) as peer:  # a new process, to isolate the peak memory
                runs = {
                    name: partial(our_worker, "boustro", **our_options, beam=beam, **search_options)
                    for name, search_options in variants.items()
                }
                runs["peer"] = partial(peer, "ctranslate2", **peer_options, beam_size=beam, **best_settings)
                for run in runs.values():
                    run([[sources[0][:40]]])
                results = [{name: run(batches) for name, run in runs.items()} for _ in range(rounds)]
                scores = {name: format_bleu(run, batches, results[0][name]) for name, run in runs.items()}
            peaks.append(gemm_utilization.measure_peaks())
            timed_lines = [line for batch in batches for line in batch]
            seconds = {name: median(result[name].seconds for result in results) for name in runs}
            for name, options in variants.items():
                ratios = [result["peer"].seconds / result[name].seconds for result in results]
                speeds = [f"{float(f'{len(timed_lines) / seconds[side]:.3g}'):,g}" for side in (name, "peer")]
                operation_count = gemm_utilization.count_operations(
                    bundle, timed_lines, prefix=case.prefix, beam=beam, **options
                )
                ratio = f"{median(ratios):.2f} ({min(ratios):.2f}-{max(ratios):.2f})"
                rate = operation_count / seconds[name] / threads
                rows.append([name, *speeds, ratio, scores[name], scores["peer"], rate])
            if len(rows) == len(variants):
                beam_4_results = [results[0][name] for name in ("beam 4", "peer")]

    peak = {kernel: max(measurement[kernel] for measurement in peaks) for kernel in peaks[0]}
    rows = [[*row, f"{rate / max(peak.values()):.0%}"] for *row, rate in rows]
    headings = ["search", "lines/s", "CTranslate2", "ratio (range)", "BLEU", "CTranslate2", "of peak"]
    print(f"\n## {case.model}: {len(sources):,} lines timed, {len(scored):,} scored\n")
    print(tabulate(rows, headings, "github", disable_numparse=True))
    memory, words = (
        [measurement.peak_megabytes for measurement in beam_4_results],
        [len(" ".join(measurement.outputs).split()) for measurement in beam_4_results],
    )
    print("\nPeak int8 GOPS on one core:", ", ".join(f"{name} {ops / 1e9:.0f}" for name, ops in peak.items()))
    print(f"At beam 4, peak memory: {memory[0]:,.0f} MB against {memory[1]:,.0f} MB.", end=" ")
    print(f"Words generated: {words[0]:,} against {words[1]:,}.", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    commands = parser.add_subparsers(dest="command", required=True)
    table, single = commands.add_parser("table"), commands.add_parser("one")
    table.add_argument("data", type=Path)
    table.add_argument("model")
    table.add_argument("--only", nargs="+", choices=TABLE_CASES, default=TABLE_CASES)
    single.add_argument("model", help="a checkpoint, or a model trained forward or in both directions")
    single.add_argument("sources", type=Path)
    single.add_argument("--references", type=Path)
    single.add_argument("--prefix")
    single.add_argument("--every", type=int, default=1, metavar="N", help="take every Nth line")
    args = parser.parse_args()
    if args.command == "table":
        cases = [case for name, case in build_table_cases(args.data, args.model).items() if name in args.only]
    else:
        texts = read_texts(args.sources, args.references)
        cases = [BenchmarkCase(args.model, texts, args.prefix, args.every, scoring_stride=args.every)]

    warnings.simplefilter("ignore", UserWarning)
    threads = resolve_thread_count(args.threads)
    cpu_info = re.findall(r"(?m)^(model name|cpu family|model)\s*: (.*)", Path("/proc/cpuinfo").read_text())
    print(f"{', '.join(f'{key} {value}' for key, value in dict(cpu_info).items())}; {x86.INSTRUCTION_SET}.")
    print(f"{threads} threads, median of {args.rounds} rounds, CTranslate2 {version('ctranslate2')}.")
    for case in cases:
        compare_engines(case, threads, args.rounds)


if __name__ == "__main__":
    main()
