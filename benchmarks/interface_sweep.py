"""Time each command, kind of model, direction and document format, through each interface.

    python benchmarks/interface_sweep.py DATA WORK [PATTERN]

Small Multi30k French to English models are trained into WORK, unless they exist. The large input is
held-out French. With PATTERN, only the rows whose name contains it are timed.
"""

import shutil
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from itertools import batched
from pathlib import Path
from time import perf_counter

import httpx
from http_client import start_server
from sample_documents import WRITERS
from tabulate import tabulate

import boustro
from boustro.formats.io.text_files import read_lines
from boustro.model_io.model_directory import is_model_directory

LARGE_LINE_COUNT, TRAINING_PAIR_COUNT, TEXTS_PER_REQUEST = 4000, 10_000, 500
_SMALL = {"steps": 300, "width": 64, "vocabulary": 2000}
MODELS = {
    "forward": _SMALL | {"direction": "forward"},
    "both": _SMALL | {"direction": "both"},
    "middle": _SMALL | {"direction": "middle"},
    "synchronous": _SMALL | {"direction": "both", "streams": "synchronous"},
    "gru": _SMALL | {"model": "gru", "direction": "forward"},
    "lstm": _SMALL | {"model": "lstm", "direction": "forward"},
    "phrase": {"model": "phrase"},
    "rules": {"model": "rules"},
}
SEARCHES = [(name, {}) for name in MODELS] + [
    ("both", {"direction": "backward"}),
    ("forward", {"beam": 1}),
    ("forward", {"sample": True}),
    ("forward", {"rerank": "mbr"}),
]

type Call = Callable[[], object] | None
type Row = tuple[str, Call, Call, Call]  # through the command, Python and HTTP


def format_flags(options: dict[str, object]) -> list[str]:
    return [f"--{name}" if value is True else f"--{name}={value}" for name, value in options.items()]


def run_command(*arguments: object) -> None:
    result = subprocess.run([sys.executable, "-m", "boustro", *map(str, arguments)], capture_output=True)
    if result.returncode:
        sys.exit(result.stderr.decode())


def time_call(call: Call) -> float | None:
    if call is None:
        return None
    start = perf_counter()
    call()
    return perf_counter() - start


def write_pairs(path: Path, pairs: list[tuple[str, str]]) -> Path:
    path.write_text("".join(f"{source}\t{target}\n" for source, target in pairs), "utf-8")
    return path


def build_rows(work: Path, pairs: list[tuple[str, str]], client: httpx.Client) -> Iterator[Row]:
    sources, targets = map(list, zip(*pairs, strict=True))
    directory, models = work / str(len(pairs)), {name: boustro.load(work / name) for name in MODELS}
    directory.mkdir(exist_ok=True)
    table, text = write_pairs(directory / "pairs.tsv", pairs), directory / "sources.txt"
    text.write_text("".join(source + "\n" for source in sources), "utf-8")

    def post_texts(**fields: object) -> None:
        for texts in batched(sources, TEXTS_PER_REQUEST):
            client.post("/api/translate", json={"text": texts, **fields}).raise_for_status()

    def upload_file(path: Path) -> None:
        files = {"file": (path.name, path.read_bytes())}
        response = client.post("/translate_file", data={"model": "forward"}, files=files).raise_for_status()
        client.get(response.json()["translatedFileUrl"]).raise_for_status()

    def export_model(name: str, to: str) -> None:
        shutil.rmtree(directory / to, ignore_errors=True)
        run_command("export", work / name, "--to", to, "--out", directory / to)

    for name, options in SEARCHES:
        yield (
            " ".join(["translate", name, *format_flags(options)]),
            partial(run_command, "translate", work / name, text, *format_flags(options)),
            partial(models[name].translate, sources, **options),
            partial(post_texts, model=name, **options),
        )
    forward = work / "forward"
    yield (
        "translate forward --explain",
        partial(run_command, "translate", forward, text, "--explain"),
        partial(models["forward"].candidates, sources, n=1, explain=True),
        partial(post_texts, model="forward", explain=True),
    )
    for suffix, write in WRITERS.items():
        write(path := directory / f"document.{suffix}", sources)
        out = path.with_stem("translated")
        yield (
            f"translate forward, .{suffix}",
            partial(run_command, "translate", forward, path, "-o", out),
            partial(boustro.translate_file, models["forward"], path, out),
            partial(upload_file, path),
        )
    evaluate = partial(run_command, "evaluate", forward, "--data", table)
    score = partial(models["forward"].score, sources, targets)
    yield "score", partial(run_command, "score", forward, table), score, None
    yield "evaluate", evaluate, partial(boustro.evaluate, models["forward"], table), None
    yield "evaluate --report", partial(evaluate, "--report", directory / "report.html"), None, None
    for name in ("inspect", "align"):
        yield name, partial(run_command, name, table), None, None
    yield "export --to ctranslate2", partial(export_model, "forward", "ctranslate2"), None, None
    yield "export --to moses", partial(export_model, "phrase", "moses"), None, None
    output_options = {"out": directory / "new", "overwrite": True, "quiet": True}
    for options in ({"steps": 20}, {"model": "phrase"}, {"model": "rules"}):
        yield (
            " ".join(["train", *format_flags(options)]),
            partial(run_command, "train", table, *format_flags(output_options | options)),
            partial(boustro.train, table, **output_options, **options),
            None,
        )
    yield (
        "distill --steps=20",
        partial(run_command, "distill", forward, table, "--steps=20", *format_flags(output_options)),
        partial(boustro.distill, forward, table, steps=20, **output_options),
        None,
    )


def main(data: str, work_name: str, pattern: str = "") -> None:
    warnings.simplefilter("ignore", UserWarning)
    (work := Path(work_name)).mkdir(parents=True, exist_ok=True)
    sides = (read_lines(Path(data, f"multi30k/train.{language}.gz")) for language in ("fr", "en"))
    pairs = list(
        {source: target for source, target in zip(*sides, strict=True) if "\t" not in source}.items()
    )
    training = write_pairs(work / "training.tsv", pairs[:TRAINING_PAIR_COUNT])
    for name, options in MODELS.items():
        if not is_model_directory(work / name):
            boustro.train(training, out=work / name, quiet=True, **options)
    start, table = perf_counter(), []
    with (
        start_server("-m", "boustro", "serve", *(work / name for name in MODELS), "--port", 0) as (port, _),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=None, trust_env=False) as client,
    ):
        print(f"Serving all the models after {perf_counter() - start:.1f} s.")
        both_sizes = zip(
            build_rows(work, pairs[-1:], client),
            build_rows(work, pairs[-LARGE_LINE_COUNT:], client),
            strict=True,
        )
        for (name, *small), (_, *large) in both_sizes:
            if pattern in name:
                # The better of two, as the first call may compile kernels or import a module.
                fastest = [call and 1000 * min(time_call(call), time_call(call)) for call in small]
                table.append([name, *fastest, *map(time_call, large)])
                print(name, file=sys.stderr)
    headers = [f"{interface}, {unit}" for unit in ("ms", "s") for interface in ("Command", "Python", "HTTP")]
    print(f"One line in milliseconds, and {LARGE_LINE_COUNT:,} in seconds.")
    print(tabulate(table, ["", *headers], "github", floatfmt=("", *[".0f"] * 3, *[".1f"] * 3)))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) in (3, 4) else sys.exit(__doc__)
