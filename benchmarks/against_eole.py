"""Multi30k, English to German: Eole trained for ten minutes, and boustro for a quarter of that.

    python benchmarks/against_eole.py DATA WORK EOLE [NAME=VALUE]...

EOLE is the `eole` program, in its own environment. Its tokenization is not timed.
With any NAME=VALUE, only Eole is trained, with that setting changed, and only the dev set is scored.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import sacrebleu
import sentencepiece

from boustro.formats.io.text_files import read_lines

MINUTES, TRIAL_STEPS = 10, 100
SETTINGS = {
    "width": 128,
    "vocabulary": 4000,
    "positions": "Rotary",
    "learning_rate": 0.002,
    "warmup_fraction": 0.1,
    "batch_size": 1500,
    "dropout": 0.05,
    "threads": 2,
    "steps": 0,  # 0 fills the time budget
}
SPLITS = {"train": "train.{}.gz", "dev": "val.{}", "test": "test_2016_flickr.{}"}


def build_eole_config(work: Path, settings: dict[str, object], steps: int) -> dict[str, object]:
    return {
        "seed": 1,
        "report_every": 20,
        "src_vocab": str(work / "vocabulary"),
        "share_vocab": True,
        "data": {"corpus": {"path_src": str(work / "train.en"), "path_tgt": str(work / "train.de")}},
        "model": {
            "architecture": "transformer",
            "hidden_size": settings["width"],
            "heads": 4,
            "transformer_ff": 4 * settings["width"],
            "encoder": {"layers": 4},
            "decoder": {"layers": 2},
            "rope_config": {"rotary_theta": 1000},  # with its default, Eole cannot reload the model
            "share_embeddings": True,
            "share_decoder_embeddings": True,
            "embeddings": {
                "word_vec_size": settings["width"],
                "position_encoding_type": settings["positions"],
            },
        },
        "training": {
            "model_path": str(work / "eole"),
            "compute_dtype": "fp32",
            "train_steps": steps,
            "save_checkpoint_steps": 10**6,
            "num_workers": 0,
            "batch_type": "tokens",
            "normalization": "tokens",
            "batch_size": settings["batch_size"],
            "bucket_size": 29000,
            "optim": "adamw",
            "adam_beta2": 0.98,
            "weight_decay": 0.01,
            "learning_rate": settings["learning_rate"],
            "decay_method": "cosine",
            "warmup_steps": int(settings["warmup_fraction"] * steps),
            "max_grad_norm": 1,
            "param_init_method": "xavier_uniform",
            "dropout": [settings["dropout"]],
            "attention_dropout": [0],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
        },
    }


def main(data: str, work_name: str, eole: str, *overrides: str) -> None:
    settings = SETTINGS | {
        name: type(SETTINGS[name])(value) for name, value in (override.split("=") for override in overrides)
    }
    (work := Path(work_name).resolve()).mkdir(parents=True, exist_ok=True)
    files = {
        name: [Path(data, "multi30k", SPLITS[name].format(side)) for side in ("en", "de")] for name in SPLITS
    }
    texts = {name: [list(read_lines(file)) for file in sides] for name, sides in files.items()}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for side in texts["train"] for line in side),
        model_prefix=work / "pieces",
        model_type="bpe",
        vocab_size=settings["vocabulary"],
        character_coverage=1,
        minloglevel=2,
    )
    tokenizer = sentencepiece.SentencePieceProcessor(model_file=str(work / "pieces.model"))
    (work / "vocabulary").write_text(
        "".join(f"{tokenizer.id_to_piece(i)}\t1\n" for i in range(3, len(tokenizer)))
    )
    for name, sides in texts.items():
        for side, lines in zip(("en", "de"), sides, strict=True):
            tokenized = tokenizer.encode(lines, out_type=str)
            (work / f"{name}.{side}").write_text(
                "".join(" ".join(line) + "\n" for line in tokenized), "utf-8"
            )

    def time_command(*command: object) -> tuple[float, str]:
        start, threads = perf_counter(), {"OMP_NUM_THREADS": str(settings["threads"])}
        result = subprocess.run(
            [*map(str, command)], capture_output=True, text=True, env=os.environ | threads
        )
        return sys.exit(result.stderr) if result.returncode else (perf_counter() - start, result.stderr)

    def train_eole(steps: int) -> tuple[float, str]:
        shutil.rmtree(work / "eole", ignore_errors=True)
        (work / "train.yaml").write_text(json.dumps(build_eole_config(work, settings, steps)))
        return time_command(eole, "train", "-config", work / "train.yaml")

    def report_bleu(title: str, translate: Callable[[str], list[str]]) -> None:
        scored = ["dev"] if overrides else ["dev", "test"]
        scores = (
            f"{name} {sacrebleu.corpus_bleu(translate(name), texts[name][1:]).score:.1f}" for name in scored
        )
        print(f"{title}: BLEU on {', '.join(scores)}", flush=True)

    def translate_with_eole(name: str) -> list[str]:
        search = ["-beam_size", 4, "-max_length", 80, "-batch_size", 32, "-compute_dtype", "fp32"]
        time_command(
            eole,
            "predict",
            "-model_path",
            work / "eole",
            "-src",
            work / f"{name}.en",
            "-output",
            work / "out",
            *search,
        )
        return tokenizer.decode([line.split() for line in read_lines(work / "out")])

    if not (steps := settings["steps"]):  # Eole has no time limit, so a trial finds how many steps fit
        seconds, log = train_eole(TRIAL_STEPS)
        step_seconds = int(re.findall(r"(\d+) sec", log)[-1])
        steps = int((60 * MINUTES - (seconds - step_seconds)) * TRIAL_STEPS / step_seconds)
    report_bleu(
        " ".join([f"Eole, {steps} steps in {train_eole(steps)[0]:.0f} s", *overrides]), translate_with_eole
    )
    if not overrides:
        boustro, model = (sys.executable, "-m", "boustro"), work / "boustro"
        budget = "--minutes", MINUTES / 4, "--threads", settings["threads"]
        seconds, _ = time_command(*boustro, "train", *files["train"], "--out", model, "--overwrite", *budget)

        def translate_with_boustro(name: str) -> list[str]:
            time_command(*boustro, "translate", model, files[name][0], "-o", work / "out")
            return list(read_lines(work / "out"))

        report_bleu(f"boustro, in {seconds:.0f} s", translate_with_boustro)


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) > 3 else sys.exit(__doc__)
