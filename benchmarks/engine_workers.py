"""Run each engine in its own process, which imports only what that engine needs.

A worker reads one JSON request per line, and writes one JSON response per line.
"""

import json
import os
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

type Runner = Callable[[list[str]], list[str]]


class TimedRun(NamedTuple):
    seconds: float
    outputs: list[str]
    peak_megabytes: float  # of the process so far


@contextmanager
def start_worker(**environment: str) -> Iterator[Callable[..., TimedRun]]:
    """Yield `time_engine(engine, batches, **options)`. The options go to the engine's `create_*_runner`."""
    with subprocess.Popen(
        [sys.executable, __file__],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | environment,
    ) as process:

        def time_engine(engine: str, batches: list[list[str]], **options: Any) -> TimedRun:
            print(json.dumps([engine, batches, options]), file=process.stdin, flush=True)
            return TimedRun(*json.loads(process.stdout.readline()))

        yield time_engine


@cache
def _load_boustro(model: str, threads: int) -> Any:
    import boustro

    warnings.simplefilter("ignore", UserWarning)  # length limits; BLEU shows any harm
    return boustro.load(model, threads=threads)


def create_boustro_runner(model: str, threads: int, **options: Any) -> Runner:
    translator = _load_boustro(model, threads)
    return lambda lines: translator.translate(lines, protect=False, **options)  # the peer has no protection


@cache
def _load_peer(directory: str, inter_threads: int, intra_threads: int) -> Any:
    sys.modules.update(torch=None, transformers=None)  # its converters would import them, unused
    import ctranslate2

    threads = {"inter_threads": inter_threads, "intra_threads": intra_threads}
    return ctranslate2.Translator(directory, device="cpu", compute_type="int8", **threads)


@cache
def _load_tokenizer(directory: Path) -> tuple[Callable[..., Any], Callable[..., Any]]:
    """Return functions that encode lines to pieces, and decode pieces to lines."""
    if (directory / "tokenizer.json").exists():
        import tokenizers

        tokenizer = tokenizers.Tokenizer.from_file(str(directory / "tokenizer.json"))
        tokenizer.no_padding()
        return (
            lambda lines: [
                encoding.tokens for encoding in tokenizer.encode_batch(lines, add_special_tokens=False)
            ],
            lambda texts: tokenizer.decode_batch(
                [list(map(tokenizer.token_to_id, pieces)) for pieces in texts]
            ),
        )
    import sentencepiece

    files = sorted([*directory.glob("*.model"), *directory.glob("*.spm")])
    source, target = (sentencepiece.SentencePieceProcessor(str(files[i])) for i in (0, -1))
    return (
        lambda lines: [source.encode(line, out_type=str) for line in lines],
        lambda texts: list(map(target.decode_pieces, texts)),
    )


def create_ctranslate2_runner(
    directory: str,
    inter_threads: int,
    intra_threads: int,
    prefix: str,
    forced_tokens: list[str],
    **options: Any,
) -> Runner:
    translator = _load_peer(directory, inter_threads, intra_threads)
    encode, decode = _load_tokenizer(Path(directory))

    def run(lines: list[str]) -> list[str]:
        sources = [forced_tokens + pieces for pieces in encode([prefix + line for line in lines])]
        results = translator.translate_batch(
            sources, [forced_tokens] * len(lines) if forced_tokens else None, **options
        )
        return [text.strip() for text in decode([result.hypotheses[0] for result in results])]

    return run


def serve_requests() -> None:
    for request in sys.stdin:
        engine, batches, options = json.loads(request)
        run = {"boustro": create_boustro_runner, "ctranslate2": create_ctranslate2_runner}[engine](**options)
        started = perf_counter()
        outputs = [line for batch in batches for line in run(batch)]
        seconds = perf_counter() - started
        # Unlike `ru_maxrss`, this does not start from the parent's peak.
        peak = re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
        print(json.dumps(TimedRun(seconds, outputs, int(peak[1]) / 1024)), flush=True)


if __name__ == "__main__":
    serve_requests()
