"""Each kind of model on the first lines of Multi30k, English to German, with default settings.

    python benchmarks/model_kinds.py DATA WORK

DATA contains the directory `multi30k`. Each model is trained into WORK, unless it is there already.
"""

import re
import subprocess
import sys
from pathlib import Path

from tabulate import tabulate

import boustro
from boustro.formats.io.text_files import read_lines
from boustro.model_io.model_directory import is_model_directory

SIZES = (1000, 5000, 29000)


def main(data: Path, work: Path) -> None:
    work.mkdir(parents=True, exist_ok=True)
    test, rows = [data / f"multi30k/test_2016_flickr.{language}" for language in ("en", "de")], []
    for size in SIZES:
        files = [work / f"{size}.{language}" for language in ("en", "de")]
        for file in files:
            lines = read_lines(data / f"multi30k/train{file.suffix}.gz")[:size]
            file.write_text("".join(line + "\n" for line in lines), "utf-8")
        kinds = {kind: ["--model", kind] for kind in ("rules", "phrase", "transformer", "auto")}
        for kind, options in kinds.items():
            directory, log = work / f"{kind}-{size}", work / f"{kind}-{size}.log"
            if not is_model_directory(directory):
                with log.open("wb") as stream:
                    command = [sys.executable, "-m", "boustro", "train", *files, "--out", directory, *options]
                    subprocess.run(command, check=True, stderr=stream)
            seconds, scores = (
                re.findall(r"after (\d+) s\.", log.read_text("utf-8"))[-1],
                boustro.evaluate(directory, *test),
            )
            rows.append([size, kind, scores.bleu, scores.chrf, seconds, round(scores.sentences_per_second)])
    print(
        tabulate(rows, ["Pairs", "Model", "BLEU", "chrF", "Seconds", "Sentences/s"], "github", floatfmt=".1f")
    )


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
