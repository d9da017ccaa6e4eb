"""Compare a student with its teacher, both in boustro and in CTranslate2 (forward, beam size 4).

python benchmarks/student.py TEACHER STUDENT SOURCES REFERENCES
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from against_ctranslate2 import BenchmarkCase, build_peer_options
from engine_workers import start_worker

from boustro.evaluation.metrics import compute_corpus_scores
from boustro.formats.io.text_files import read_lines
from boustro.model_io.export.ctranslate2 import export_ctranslate2
from boustro.model_io.resolve import load_neural_bundle

ROUND_COUNT = 5


def main(teacher: str, student: str, *files: str) -> None:
    sources, references = (list(read_lines(Path(name))) for name in files)
    with tempfile.TemporaryDirectory() as directory, start_worker(CT2_USE_MKL="0") as time_engine:
        export_ctranslate2(bundle := load_neural_bundle(teacher), Path(directory), "int8")
        peer = build_peer_options(bundle, BenchmarkCase(teacher, dict.fromkeys(sources)), directory)
        peer |= {"inter_threads": 2, "intra_threads": 1, "beam_size": 4}
        runs = {
            name: ("boustro", {"model": model, "threads": 2})
            for name, model in (("student", student), ("teacher", teacher))
        }
        runs |= {
            f"CTranslate2, batches of {size}": ("ctranslate2", peer | {"max_batch_size": size})
            for size in (16, 32, 64)
        }
        rounds = [
            {name: time_engine(engine, [sources], **options) for name, (engine, options) in runs.items()}
            for _ in range(ROUND_COUNT)
        ]
    for name in runs:
        bleu = compute_corpus_scores(rounds[0][name].outputs, [[reference] for reference in references]).bleu
        rate = len(sources) / median(results[name].seconds for results in rounds)
        ratio = median(results[name].seconds / results["student"].seconds for results in rounds)
        print(f"{name}: BLEU {bleu:.1f}, {rate:,.0f} lines/s. The student is {ratio:.1f} times as fast.")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 5 else sys.exit(__doc__)
