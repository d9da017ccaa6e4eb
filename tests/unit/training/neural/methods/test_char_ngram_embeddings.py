import pytest
import torch

from boustro.training.neural.methods.char_ngram_embeddings import CharNgramMatrix
from boustro.training.neural.optimizer import OptimizerConfig, create_optimizers

PIECES = ["<0x41>", "<0x42>", "▁Temple", "temple", "▁temples", "東寺", "寺", "東京", "▁dog"]


def convert_to_dense(char_ngrams):
    return char_ngrams.project_to_tokens(torch.eye(char_ngrams.ngram_count))


def test_token_similarity_follows_shared_char_ngrams():
    matrix = convert_to_dense(CharNgramMatrix(PIECES))
    similarity = matrix @ matrix.T
    assert similarity.diag().tolist() == pytest.approx([0, 0, 1, 1, 1, 1, 1, 1, 0])
    assert similarity[2, 3] == pytest.approx(1)
    assert similarity[2, 4] > 0.9
    assert similarity[5, 6] == pytest.approx(0.5**0.5)
    assert similarity[6, 7] == similarity[2, 5] == 0


def test_embedding_is_updated_like_a_sum_of_token_and_ngram_vectors():
    char_ngrams = CharNgramMatrix(PIECES)
    matrix = convert_to_dense(char_ngrams)
    initial, target = torch.randn(2, len(PIECES), 4, generator=torch.Generator().manual_seed(0))
    weights = {"embedding": initial.clone()}
    beta1, beta2 = 0.8, 0.99
    config = OptimizerConfig(
        muon_learning_rate=0, adam_learning_rate=0.1, weight_decay=0, betas=(beta1, beta2)
    )
    [optimizer] = create_optimizers(weights, weights, config, 1, char_ngrams=char_ngrams)

    # The oracle is Adam (Kingma and Ba 2015, algorithm 1) on the explicit sum. The `torch.optim` classes
    # would import the compiler, which takes seconds.
    token_vectors = initial.clone().requires_grad_()
    ngram_vectors = torch.zeros(char_ngrams.ngram_count, 4, requires_grad=True)
    parameters = [token_vectors, ngram_vectors]
    moments = [(torch.zeros_like(parameter), torch.zeros_like(parameter)) for parameter in parameters]
    for step in range(1, 6):
        optimizer({"embedding": 2 * (weights["embedding"] - target)}, 1)
        loss = (token_vectors + matrix @ ngram_vectors - target).square().sum()
        gradients = torch.autograd.grad(loss, parameters)
        for parameter, gradient, (mean, square), learning_rate in zip(
            parameters, gradients, moments, (0.1, 0.04), strict=True
        ):
            mean.lerp_(gradient, 1 - beta1)
            square.lerp_(gradient.square(), 1 - beta2)
            denominator = (square / (1 - beta2**step)).sqrt() + 1e-8
            parameter.detach().sub_(learning_rate * mean / (1 - beta1**step) / denominator)
    assert torch.allclose(weights["embedding"], token_vectors + matrix @ ngram_vectors, atol=1e-5)
