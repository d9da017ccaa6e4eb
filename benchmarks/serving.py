"""Single sentences over HTTP: `boustro serve` compared with CTranslate2 behind a plain FastAPI handler.

python benchmarks/serving.py MODEL SOURCES
"""

import asyncio
import socket
import sys
import tempfile
import warnings
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path
from statistics import median
from subprocess import run
from time import perf_counter

import uvloop
from http_client import HttpClient, start_server
from tabulate import tabulate

SECONDS, ROUND_COUNT, CONCURRENT_CLIENTS = 4, 5, 32


def serve_peer(directory: str, inter_threads: int, intra_threads: int) -> None:
    import uvicorn
    from engine_workers import create_ctranslate2_runner
    from fastapi import FastAPI

    search, app = (
        create_ctranslate2_runner(directory, inter_threads, intra_threads, "", [], beam_size=4),
        FastAPI(),
    )

    @app.post("/translate")
    def translate(request: dict[str, str]) -> dict[str, str]:
        return {"translatedText": search([request["q"]])[0]}

    listener = socket.create_server(("127.0.0.1", 0))
    print(f"http://127.0.0.1:{listener.getsockname()[1]}", file=sys.stderr, flush=True)
    uvicorn.Server(uvicorn.Config(app, log_level="error")).run([listener])


async def measure_throughput(port: int, clients: int, bodies: list[dict[str, str]]) -> float:
    """Return the responses per second."""
    body_cycle, start, response_count = cycle(bodies), perf_counter(), 0

    async def run_client(client: HttpClient) -> None:
        nonlocal response_count
        while perf_counter() < start + SECONDS:
            status, _ = await client.send_request("/translate", next(body_cycle))
            assert status == 200
            response_count += 1
        client.writer.close()

    await asyncio.gather(*[run_client(await HttpClient.connect(port)) for _ in range(clients)])
    return response_count / (perf_counter() - start)


async def measure_http_overhead(port: int, model: str, bodies: list[dict[str, str]]) -> tuple[float, float]:
    """Return the median latency in Python and the median extra latency over HTTP, in milliseconds."""
    import boustro

    warnings.simplefilter("ignore", UserWarning)
    translator, direct, added = boustro.load(model), [], []
    translator.translate("Warm.")
    client = await HttpClient.connect(port)
    for body in bodies:
        start = perf_counter()
        text = translator.translate(body["q"])
        python_end = perf_counter()
        assert (await client.send_request("/translate", body))[1] == {"translatedText": text}
        direct.append(python_end - start)
        added.append(perf_counter() - python_end - direct[-1])
    return 1000 * median(direct), 1000 * median(added)


def main(model: str, sources: str) -> None:
    lines = Path(sources).read_text(encoding="utf-8").splitlines()
    with ExitStack() as stack:
        export = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "export"
        run(
            [sys.executable, "-m", "boustro", "export", model, "--to", "ctranslate2", "--out", export],
            check=True,
        )
        ports = {
            "boustro": stack.enter_context(start_server("-m", "boustro", "serve", model, "--port", 0))[0]
        }
        for threads in ((2, 1), (1, 2)):
            ports["CTranslate2, {} x {} threads".format(*threads)] = stack.enter_context(
                start_server(__file__, "peer", export, *threads)
            )[0]
        bodies = [{"q": line, "model": Path(model).name} for line in lines]
        rates = {(name, clients): [] for name in ports for clients in (1, CONCURRENT_CLIENTS)}
        for _ in range(ROUND_COUNT):
            for name, clients in rates:
                rates[name, clients].append(uvloop.run(measure_throughput(ports[name], clients, bodies)))
        direct, added = uvloop.run(measure_http_overhead(ports["boustro"], model, bodies))
    our_rates, rows = rates["boustro", CONCURRENT_CLIENTS], []
    for (name, clients), server_rates in rates.items():
        ratios = [a / b for a, b in zip(our_rates, server_rates, strict=True)]
        rows.append([name, clients, median(server_rates), median(ratios), min(ratios), max(ratios)])
    print(
        tabulate(
            rows,
            [
                "server",
                "clients",
                "responses/s",
                f"speedup of boustro with {CONCURRENT_CLIENTS} clients",
                "min",
                "max",
            ],
            floatfmt=".2f",
        )
    )
    print(f"\nOne client: {direct:.2f} ms in Python, and {added:.2f} ms more over HTTP.")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["peer", directory, inter, intra]:
            serve_peer(directory, int(inter), int(intra))
        case [model, sources]:
            main(model, sources)
        case _:
            sys.exit(__doc__)
