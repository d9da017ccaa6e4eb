import numpy as np
import pytest
import torch

from boustro.backends.pytorch.dropout import Dropout


def test_each_mask_is_independent_and_preserves_the_mean():
    dropout = Dropout(0.2, np.random.default_rng(0))
    activations = torch.empty(300, 64)
    first_mask = dropout.sample_mask(activations)
    second_mask = dropout.sample_mask(activations)
    assert (first_mask == 0).float().mean() == pytest.approx(0.2, abs=0.01)
    assert first_mask.mean() == pytest.approx(1, abs=0.02)
    assert ((first_mask == 0) & (second_mask == 0)).float().mean() == pytest.approx(0.04, abs=0.01)
