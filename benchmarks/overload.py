"""Overload a server, with invalid requests and client disconnects, and check every response against Python.

python benchmarks/overload.py MODEL SOURCES MINUTES
"""

import asyncio
import random
import re
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from time import monotonic

import uvloop
from http_client import HttpClient, start_server

import boustro

CLIENT_COUNT = 400  # the queue holds 256
SEARCHES = [{}, {}, {}, {"beam": 1}, {"direction": "forward"}, {"beam": 6}]
INVALID_BODIES = [
    b'{"text": "broken',
    b'{"text": "half \\ud800"}',
    b"[" * 5000,
    b"\xff\xfe",
    {"text": 7},
    {"text": ["a"] * 5000},
    {"text": "a " * 40_000},
    {"text": "a" * 1_200_000},
    {"text": "a", "beam": 10_000},
    {"text": "a", "beam": -1},
    {"text": "a", "direction": "sideways"},
    {"text": "a", "model": "../other"},
    {"text": "a", "glossary": "terms.tsv"},
]


async def run_load(port: int, pid: int, lines: list[str], expected: list[list[str]], minutes: float) -> bool:
    deadline, outcomes, health_latencies, resource_samples = (
        monotonic() + 60 * minutes,
        Counter[str](),
        [],
        [],
    )

    async def send_random_request(client: HttpClient, rng: random.Random) -> HttpClient:
        uniform, search = rng.random(), rng.randrange(len(SEARCHES))
        indices = rng.choices(range(len(lines)), k=rng.choices([1, 5, 100], [94, 5, 1])[0])
        body = {"text": [lines[i] for i in indices], **SEARCHES[search]}
        if uniform < 0.02:
            client.write_request("/api/translate", body)
            await asyncio.sleep(rng.random() / 20)
            client.writer.close()
            outcomes["disconnected"] += 1
            return await HttpClient.connect(port)
        status, rows = await client.send_request(
            "/api/translate", rng.choice(INVALID_BODIES) if uniform < 0.15 else body
        )
        if status == 429:
            outcome = "429"
            await asyncio.sleep(rng.random())
        elif uniform < 0.15:
            outcome = f"invalid, {status}" if 400 <= status < 500 else "WRONG"
        else:
            is_correct = status == 200 and [row["text"] for row in rows] == [
                expected[search][i] for i in indices
            ]
            outcome = "correct" if is_correct else "WRONG"
        outcomes[outcome] += 1
        return client

    async def run_client(seed: int) -> None:
        client, rng = await HttpClient.connect(port), random.Random(seed)
        while monotonic() < deadline:
            client = await send_random_request(client, rng)

    async def monitor_server() -> None:
        while (start := monotonic()) < deadline:
            client = await HttpClient.connect(port)
            outcomes["healthy" if (await client.send_request("/health"))[0] == 200 else "WRONG"] += 1
            client.writer.close()
            health_latencies.append(monotonic() - start)
            status = Path(f"/proc/{pid}/status").read_text()
            resource_samples.append(
                [int(re.search(rf"{key}:\s*(\d+)", status)[1]) for key in ("VmRSS", "Threads")]
            )
            await asyncio.sleep(0.5)

    await asyncio.gather(monitor_server(), *map(run_client, range(CLIENT_COUNT)))
    deciles = [
        resource_samples[len(resource_samples) * i // 10 : len(resource_samples) * (i + 1) // 10]
        for i in range(10)
    ]
    print(dict(sorted(outcomes.items())))
    print(
        f"/health: median {1000 * median(health_latencies):.0f} ms, max {1000 * max(health_latencies):.0f} ms"
    )
    print(
        "Peak MB in each tenth of the run:",
        [max(kilobytes for kilobytes, _ in part) >> 10 for part in deciles],
    )
    print("Peak threads:", [max(threads for _, threads in part) for part in deciles])
    return not outcomes["WRONG"]


def main(model: str, sources: str, minutes: str) -> None:
    lines, translator = Path(sources).read_text(encoding="utf-8").splitlines(), boustro.load(model)
    expected = [[translator.candidates(line, 1, **search)[0].text for line in lines] for search in SEARCHES]
    with start_server("-m", "boustro", "serve", model, "--port", 0) as (port, server):
        sys.exit(not uvloop.run(run_load(port, server.pid, lines, expected, float(minutes))))


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 else sys.exit(__doc__)
