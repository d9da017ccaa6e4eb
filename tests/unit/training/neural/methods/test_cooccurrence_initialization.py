import numpy as np
import pytest

from boustro.arrays import PackedSequences
from boustro.training.neural.data.batching import TokenizedDataset
from boustro.training.neural.methods.cooccurrence_initialization import initialize_from_cooccurrences


def test_source_embedding_starts_nearest_to_its_translation():
    rng = np.random.default_rng(0)
    sources = [(10 + rng.zipf(1.1, 8) % 100).tolist() for _ in range(2000)]
    targets = [[5, *(token + 100 for token in source[::-1])] for source in sources]
    dataset = TokenizedDataset(PackedSequences.from_lists(sources), PackedSequences.from_lists(targets))
    random_embedding = rng.normal(size=(210, 64)).astype(np.float32)
    embedding = initialize_from_cooccurrences(random_embedding, dataset)
    assert (embedding[10:110] @ embedding[110:].T).argmax(1).tolist() == list(range(100))
    assert (embedding[110:] == random_embedding[110:]).all()
    assert np.linalg.norm(embedding, axis=1) == pytest.approx(
        np.linalg.norm(random_embedding, axis=1), rel=1e-5
    )
