"""Training and batch translation on a GPU, compared with `transformers`.

python benchmarks/against_transformers.py DATA

A Marian model is trained on Multi30k with `transformers`, and boustro trains its own Transformer of the same
size. Both then translate with the Marian model.
"""

import io
import json
import random
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median
from time import perf_counter

import sacrebleu
import sentencepiece
import torch
import transformers
from tabulate import tabulate

import boustro
from boustro.data.corpus import Pair, read_corpus

BATCH_TOKENS, STEPS, WARMUP_STEPS, ROUND_COUNT = 16_000, 1200, 100, 3


def make_marian(
    directory: Path, pairs: list[Pair]
) -> tuple[transformers.MarianMTModel, transformers.MarianTokenizer]:
    pieces = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(text for pair in pairs for text in pair),
        model_writer=pieces,
        vocab_size=8000,
        model_type="bpe",
        minloglevel=2,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=pieces.getvalue())
    names = ["</s>", "<unk>", *map(processor.id_to_piece, range(3, 8000)), "<pad>"]
    for name in ("source.spm", "target.spm"):
        (directory / name).write_bytes(pieces.getvalue())
    (directory / "vocab.json").write_text(json.dumps({name: i for i, name in enumerate(names)}))
    sizes = {
        f"{stack}_{key}": value
        for stack in ("encoder", "decoder")
        for key, value in {"layers": 4, "attention_heads": 8, "ffn_dim": 2048}.items()
    }
    ids = {
        "eos_token_id": 0,
        "forced_eos_token_id": 0,
        "pad_token_id": len(names) - 1,
        "decoder_start_token_id": len(names) - 1,
    }
    config = transformers.MarianConfig(
        vocab_size=len(names), d_model=512, scale_embedding=True, dropout=0.1, **sizes, **ids
    )
    return transformers.MarianMTModel(config).cuda(), transformers.MarianTokenizer.from_pretrained(directory)


def train_peer(
    model: transformers.MarianMTModel, tokenizer: transformers.MarianTokenizer, pairs: list[Pair]
) -> float:
    """Train and return tokens per second. Sorting, padding and copying to the GPU are not timed."""
    encoded = tokenizer([source for source, _ in pairs], text_target=[target for _, target in pairs])
    rows = sorted(
        zip(encoded["input_ids"], encoded["labels"], strict=True), key=lambda row: (len(row[1]), len(row[0]))
    )
    groups, size = [[]], 0
    for row in rows:
        if (size := size + len(row[0]) + len(row[1])) > BATCH_TOKENS:
            groups, size = [*groups, []], len(row[0]) + len(row[1])
        groups[-1].append(row)
    collate = transformers.DataCollatorForSeq2Seq(tokenizer, model, pad_to_multiple_of=None)
    batches = [
        (
            collate([{"input_ids": a, "labels": b} for a, b in group]).to("cuda"),
            sum(len(a) + len(b) for a, b in group),
        )
        for group in groups
    ]
    optimizer = torch.optim.AdamW(model.parameters(), 7e-4, (0.9, 0.98), fused=True)
    schedule = transformers.get_linear_schedule_with_warmup(optimizer, 300, STEPS)
    tokens, start = 0, 0.0
    model.train()
    for step, (batch, size) in enumerate(random.Random(0).choices(batches, k=STEPS)):
        if step == WARMUP_STEPS:
            torch.cuda.synchronize()
            tokens, start = 0, perf_counter()
        with torch.autocast("cuda", torch.bfloat16):
            model(**batch).loss.backward()
        optimizer.step()
        schedule.step()
        optimizer.zero_grad()
        tokens += size
    torch.cuda.synchronize()
    return tokens / (perf_counter() - start)


def measure_training_throughput(pairs: list[Pair], out: Path, **options: object) -> float:
    boustro.train(
        pairs,
        out=out,
        model="transformer",
        memory=False,
        steps=300,
        batch_tokens=BATCH_TOKENS,
        direction="forward",
        dropout=0.1,
        quiet=True,
        **options,
    )
    rows = map(json.loads, (out / "metrics.jsonl").read_text().splitlines())
    return median(row["tokens_per_second"] for row in rows if "loss" in row)


def measure_throughput(run: Callable[[], list[str]]) -> tuple[float, list[str]]:
    seconds = []
    for _ in range(ROUND_COUNT):
        start, outputs = perf_counter(), run()
        seconds.append(perf_counter() - start)
    return len(outputs) / median(seconds), outputs


def main(data: Path, directory: Path) -> None:
    warnings.simplefilter("ignore")
    torch.backends.cuda.enable_cudnn_sdp(False)  # cuDNN replans for every shape, which slows the peer
    pairs = read_corpus(data / "multi30k/train.en.gz", data / "multi30k/train.de.gz").get_usable_pairs()
    test = [
        pair
        for name in ("val", "test_2016_flickr")
        for pair in read_corpus(data / f"multi30k/{name}.en", data / f"multi30k/{name}.de").pairs
    ]
    sources, references = (list(side) for side in zip(*test, strict=True))
    model, tokenizer = make_marian(directory, pairs)
    peer_rate = train_peer(model, tokenizer, pairs)
    model.eval().save_pretrained(directory)
    size_options = {
        "width": 512,
        "heads": 8,
        "feed_forward": 2048,
        "encoder_layers": 4,
        "decoder_layers": 4,
        "vocabulary": 8000,
    }
    our_rate = measure_training_throughput(pairs, directory / "boustro", **size_options)
    rows = [["training, tokens/s", our_rate, peer_rate, our_rate / peer_rate]]

    translator, model = boustro.load(directory), model.bfloat16()
    order = sorted(range(len(sources)), key=lambda i: len(sources[i]))

    def generate(beam: int, size: int) -> list[str]:
        outputs = {}
        for first in range(0, len(order), size):
            inputs = tokenizer(
                [sources[i] for i in order[first : first + size]], padding=True, return_tensors="pt"
            )
            generated = model.generate(
                **inputs.to("cuda"), num_beams=beam, max_new_tokens=2 * inputs["input_ids"].shape[1] + 10
            )
            outputs |= zip(
                order[first:],
                tokenizer.batch_decode(generated.tolist(), skip_special_tokens=True),
                strict=False,
            )
        return [outputs[i] for i in range(len(sources))]

    for beam in (1, 4):
        our_rate, our_outputs = measure_throughput(
            lambda beam=beam: translator.translate(sources, beam=beam, protect=False)
        )
        peer_rate, peer_outputs = max(
            measure_throughput(lambda beam=beam, size=size: generate(beam, size))
            for size in (256, 1024, 2048)
        )
        scores = [
            sacrebleu.corpus_bleu(outputs, [references]).score for outputs in (our_outputs, peer_outputs)
        ]
        rows.append([f"beam {beam}, lines/s", our_rate, peer_rate, our_rate / peer_rate, *scores])
    print(torch.cuda.get_device_name(), "torch", torch.__version__, "transformers", transformers.__version__)
    print(tabulate(rows, ["", "boustro", "transformers", "ratio", "BLEU", "peer BLEU"], floatfmt=".2f"))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as temporary_directory:
        main(Path(sys.argv[1]), Path(temporary_directory))
