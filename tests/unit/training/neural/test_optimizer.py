import numpy as np
import pytest
import torch

from boustro.backends.pytorch.int8_training import batch_matmul_int8
from boustro.training.neural.hardware import can_train_in_int8
from boustro.training.neural.optimizer import orthogonalize

requires_int8 = pytest.mark.skipif(not can_train_in_int8("cpu"), reason="training in int8 needs AVX2")


@pytest.mark.parametrize("shape", [(32, 96), (96, 32)])
@pytest.mark.parametrize("batch_matmul", [torch.bmm, pytest.param(batch_matmul_int8, marks=requires_int8)])
def test_orthogonalization_approximates_the_polar_factor(shape, batch_matmul):
    matrices = torch.randn(3, *shape, generator=torch.Generator().manual_seed(0))
    left_vectors, _, right_vectors = torch.linalg.svd(matrices, full_matrices=False)
    error = orthogonalize(matrices, batch_matmul) - left_vectors @ right_vectors
    assert torch.linalg.matrix_norm(error, ord=2).max() < 0.4


@requires_int8
def test_quantization_error_does_not_amplify_a_rank_one_gradient():
    """A normalized rank-one matrix has a singular value of 1, and the polynomials diverge just above 1."""
    rng = np.random.default_rng(0)
    columns = rng.standard_t(2, (200, 32, 1)).astype(np.float32)
    rows = rng.standard_t(2, (200, 1, 48)).astype(np.float32)
    updates = orthogonalize(torch.from_numpy(columns @ rows), batch_matmul_int8)
    assert torch.linalg.matrix_norm(updates, ord=2).max() < 1.5
