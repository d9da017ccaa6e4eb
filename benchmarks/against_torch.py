"""Compare the CPU engine's output, at float32 and int8, with that of the PyTorch reference backend.

python benchmarks/against_torch.py MODEL SOURCES REFERENCES
"""

import sys
from pathlib import Path

import boustro
from boustro.backends.pytorch.reference import TorchOps
from boustro.evaluation.metrics import compute_corpus_scores
from boustro.formats.io.text_files import read_lines
from boustro.translation.model_runner import ModelRunner
from boustro.translation.neural import NeuralTranslator


class TorchTranslator(NeuralTranslator):
    def get_model_runner(self, precision: str | None) -> ModelRunner:
        return ModelRunner(self.bundle.config.build_model(TorchOps(self.bundle.weights)), on_gpu=False)


def main() -> None:
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    model = boustro.load(sys.argv[1])
    sources, references = (read_lines(Path(name)) for name in sys.argv[2:])
    expected = TorchTranslator(model.bundle, threads=1).translate(sources)
    outputs = {precision: model.translate(sources, precision=precision) for precision in ("float32", "int8")}
    for name, lines in {"torch": expected, **outputs}.items():
        bleu = compute_corpus_scores(lines, [[reference] for reference in references]).bleu
        identical_count = sum(map(str.__eq__, lines, expected))
        print(f"{name:8} BLEU {bleu:.2f}, {identical_count} of {len(lines)} lines identical to torch")


if __name__ == "__main__":
    main()
