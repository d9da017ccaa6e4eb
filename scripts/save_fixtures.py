"""Save a tiny model of each kind, with its expected outputs, for the compatibility tests.

python scripts/save_fixtures.py

Run it when the format version increases. It never replaces the models of an earlier version.
"""

import json
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import boustro
from boustro.model_io.resolve import load_neural_bundle
from boustro.model_io.schema import FORMAT_VERSION

TESTS = Path(__file__).parents[1] / "tests"
sys.path.append(str(TESTS))

from support import tiny_checkpoints  # noqa: E402
from support.factories import make_number_pairs  # noqa: E402

SMALL = {"steps": 1500, "width": 32, "vocabulary": 300, "threads": 1, "dropout": 0.0}
LAYERS = {"feed_forward": 32, "encoder_layers": 1, "decoder_layers": 1}
KINDS = {
    "transformer": SMALL | LAYERS | {"direction": "both", "copy": False},
    "middle-copying": SMALL | LAYERS | {"direction": "middle", "copy": True},
    "synchronous": SMALL | LAYERS | {"streams": "synchronous"},
    "gru": SMALL | {"model": "gru", "attention": True, "direction": "backward"},
    "lstm": SMALL | {"model": "lstm", "direction": "forward"},
    "phrase": {"model": "phrase"},
    "rules": {"model": "rules"},
}
SOURCES = ["One two three.", "Seven.", "Ten four six nine."]


def main() -> None:
    directory = TESTS / "saved" / f"format-{FORMAT_VERSION}"
    directory.mkdir(parents=True)
    for name, options in KINDS.items():
        pairs = make_number_pairs(60 if name == "phrase" else 1500, 0)
        boustro.train(
            pairs,
            out=directory / name,
            clean=False,
            quiet=True,
            device="cpu",
            **{"model": "transformer", "memory": False} | options,
        )
        (directory / name / "metrics.jsonl").unlink(missing_ok=True)
    # Without SentencePiece's normalization table, which is larger than the model.
    tiny_checkpoints.train_sentencepiece = partial(
        tiny_checkpoints.train_sentencepiece, normalization_rule_name="identity"
    )
    for name in ("t5", "bart", "marian"):
        with tempfile.TemporaryDirectory() as checkpoint:
            tiny_checkpoints.save_tiny_checkpoint(name, Path(checkpoint), max_new_tokens=6)
            model = load_neural_bundle(checkpoint)
            record = model.training_record | {"imported": name, "conversion": ""}
            replace(model, imported_from=name, conversion_stamp="", training_record=record).save(
                directory / name
            )
    expected = {}
    for path in sorted(directory.iterdir()):
        candidates = boustro.load(path, precision="float32", device="cpu").candidates(SOURCES, 1)
        expected[path.name] = {
            source: [best.text, round(best.score, 5)]
            for source, [best] in zip(SOURCES, candidates, strict=True)
        }
    (directory / "expected.json").write_text(
        json.dumps(expected, indent=1, ensure_ascii=False) + "\n", encoding="utf-8"
    )


if __name__ == "__main__":
    main()
