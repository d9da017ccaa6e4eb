from dataclasses import replace
from pathlib import Path

from boustro.arrays import PackedSequences
from boustro.decoding.directions import resolve_direction
from boustro.model_io.resolve import load_neural_bundle
from boustro.training.neural.data.batching import BatchSampler, TokenizedDataset
from boustro.training.neural.data.loader import TwoPassBatchLoader
from boustro.training.neural.hardware import TrainingHardware


def test_exact_match_on_the_dev_set_uses_the_source_prefix(monkeypatch):
    bundle = load_neural_bundle(Path(__file__).parents[4] / "saved" / "format-1" / "synchronous")
    bundle = replace(bundle, generation_config=replace(bundle.generation_config, source_prefix="say:"))
    sequences = PackedSequences.from_lists([bundle.tokenizer.encode("one")])
    dataset = TokenizedDataset(sequences, sequences)
    direction = resolve_direction(None, bundle.direction, bundle.config)
    sampler = BatchSampler(dataset.pair_lengths, 1, direction.orders, seed=0)
    loader = TwoPassBatchLoader(dataset, sampler, direction, bundle, dict, TrainingHardware("float32", 1))
    monkeypatch.setattr(loader, "_decode_greedy", lambda sources, order: sources)  # a model that copies
    assert loader.compute_exact_match_percentages({"two": ["say: two"]}) is None
    loader.load_batch(progress=0.5)
    assert loader.compute_exact_match_percentages({"two": ["say: two"], "six": ["ten"]}) == (100, 50)
