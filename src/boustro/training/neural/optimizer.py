"""Muon (Jordan et al. 2024) for the hidden matrices, and Adam for all other weights.

`torch.optim.Muon` takes one matrix at a time and always computes in bfloat16, which is very slow on a CPU
without native support. Here matrices of one shape are batched, in the dtype that training uses.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Protocol

import torch
from torch import Tensor
from torch.optim.adam import adam

from boustro.training.neural.methods.char_ngram_embeddings import CharNgramMatrix

type NamedTensors = Mapping[str, Tensor]
type BatchMatmul = Callable[[Tensor, Tensor], Tensor]  # like `torch.bmm`

VOCABULARY_WEIGHTS = ("embedding", "output")  # the matrices with one row per token

_MUON_MOMENTUM = 0.9
_NGRAM_LEARNING_RATE_FACTOR = 0.4  # relative to Adam's learning rate
_MIN_WEIGHT_RMS = 1e-3
# Three odd polynomials that map singular values in [0.02, 1] to within 15% of 1. They train as well as the
# standard five iterations.
_NEWTON_SCHULZ_COEFFICIENTS = ((7.5, -19.95, 13.67), (3.25, -2.39, 0.48), (2.28, -1.63, 0.40))


@dataclass(frozen=True)
class OptimizerConfig:
    """Peak learning rates and other optimizer hyperparameters."""

    muon_learning_rate: float
    adam_learning_rate: float
    weight_decay: float  # Muon only
    scale_by_weight_rms: bool = False  # use only Adam, with each weight's learning rate times its RMS
    betas: Sequence[float] = (0.9, 0.98)  # Adam only


class Optimizer(Protocol):
    """Updates a subset of the weights. The subsets are disjoint, so optimizers can run in parallel."""

    def __call__(self, gradients: NamedTensors, learning_rate_scale: float) -> None:
        """Take one step, at `learning_rate_scale` times the peak learning rate."""

    def get_state(self) -> dict[str, Tensor]:
        """Return the live state tensors, under names that do not depend on how the weights are sharded."""


def create_optimizers(
    weights: NamedTensors,
    model_weights: NamedTensors,
    config: OptimizerConfig,
    shard_count: int,
    batch_matmul: BatchMatmul = torch.bmm,
    char_ngrams: CharNgramMatrix | None = None,
) -> list[Optimizer]:
    """Partition the float32 master `weights` among optimizers, with up to `shard_count` per matrix shape.

    `model_weights` are the copies that the model reads, possibly in lower precision. Each step updates them.
    """
    if config.scale_by_weight_rms:  # the scale of the weights differs a hundredfold between checkpoints
        return [
            _Adam(
                [name], weights, model_weights, config.adam_learning_rate * _compute_rms(weight), config.betas
            )
            for name, weight in weights.items()
        ]
    muon_names_by_shape: dict[tuple[int, ...], list[str]] = {}
    adam_names = []
    for name, weight in weights.items():
        if weight.ndim == 2 and name not in VOCABULARY_WEIGHTS:
            muon_names_by_shape.setdefault(tuple(weight.shape), []).append(name)
        else:
            adam_names.append(name)
    adam_optimizer: Optimizer = _Adam(
        adam_names, weights, model_weights, config.adam_learning_rate, config.betas
    )
    if char_ngrams:
        adam_optimizer = _CharNgramOptimizer(adam_optimizer, weights["embedding"], char_ngrams, config)
    optimizers = [adam_optimizer]
    for shape in sorted(muon_names_by_shape, key=prod, reverse=True):
        names = muon_names_by_shape[shape]
        optimizers += [
            _Muon(names[shard::shard_count], weights, model_weights, config, batch_matmul)
            for shard in range(min(shard_count, len(names)))
        ]
    return optimizers


def _compute_rms(weight: Tensor) -> float:
    return max(weight.square().mean().sqrt().item(), _MIN_WEIGHT_RMS)


def orthogonalize(matrices: Tensor, batch_matmul: BatchMatmul = torch.bmm) -> Tensor:
    """Move the singular values of each matrix in a batch towards 1, by Newton-Schulz iteration."""
    is_tall = matrices.shape[1] > matrices.shape[2]
    x: Tensor = matrices / (torch.linalg.vector_norm(matrices, dim=(1, 2), keepdim=True) + 1e-12)
    for a, b, c in _NEWTON_SCHULZ_COEFFICIENTS:
        gram = batch_matmul(x.mT, x) if is_tall else batch_matmul(x, x.mT)
        polynomial = batch_matmul(gram, gram).mul_(c).add_(gram, alpha=b)
        x = (batch_matmul(x, polynomial) if is_tall else batch_matmul(polynomial, x)).add_(x, alpha=a)
    return x


class _ParameterGroup:
    """Weights that are updated together, because a GPU kernel launch costs more than a small update."""

    def __init__(self, names: list[str], weights: NamedTensors, model_weights: NamedTensors) -> None:
        self._names = names
        self._weights = [weights[name] for name in names]
        self._model_weights = [model_weights[name].detach() for name in names]

    def _update_model_weights(self) -> None:
        # A float32 model weight shares its storage with the master weight.
        if indices := [i for i, weight in enumerate(self._model_weights) if weight.dtype != torch.float32]:
            torch._foreach_copy_(
                [self._model_weights[i] for i in indices], [self._weights[i] for i in indices]
            )

    def _build_state_dict(self, **tensors_by_kind: Iterable[Tensor]) -> dict[str, Tensor]:
        """Name each tensor "kind:weight". Training checkpoints store these names."""
        return {
            f"{kind}:{name}": tensor
            for kind, tensors in tensors_by_kind.items()
            for name, tensor in zip(self._names, tensors, strict=True)
        }


class _Muon(_ParameterGroup):
    """Muon with Nesterov momentum and decoupled weight decay, for matrices of one shape."""

    def __init__(
        self,
        names: list[str],
        weights: NamedTensors,
        model_weights: NamedTensors,
        config: OptimizerConfig,
        batch_matmul: BatchMatmul,
    ) -> None:
        super().__init__(names, weights, model_weights)
        self._config = config
        self._batch_matmul = batch_matmul
        self._momentum = torch.zeros_like(torch.stack(self._weights))

    def __call__(self, gradients: NamedTensors, learning_rate_scale: float) -> None:
        gradient = torch.stack([gradients[name] for name in self._names]).float()
        self._momentum.lerp_(gradient, 1 - _MUON_MOMENTUM)
        gradient.lerp_(self._momentum, _MUON_MOMENTUM)
        updates = orthogonalize(gradient.to(self._model_weights[0].dtype), self._batch_matmul)
        learning_rate = learning_rate_scale * self._config.muon_learning_rate
        aspect_scale = max(1, updates.shape[1] / updates.shape[2]) ** 0.5
        torch._foreach_mul_(self._weights, 1 - learning_rate * self._config.weight_decay)
        torch._foreach_add_(self._weights, updates.float().unbind(), alpha=-learning_rate * aspect_scale)
        self._update_model_weights()

    def get_state(self) -> dict[str, Tensor]:
        return self._build_state_dict(momentum=self._momentum.unbind())


class _Adam(_ParameterGroup):
    """Adam in functional form. The `torch.optim` classes import the compiler, which takes seconds."""

    def __init__(
        self,
        names: list[str],
        weights: NamedTensors,
        model_weights: NamedTensors,
        learning_rate: float,
        betas: Sequence[float],
    ) -> None:
        super().__init__(names, weights, model_weights)
        self._learning_rate = learning_rate
        self._betas = betas
        self._step_counts = [weight.new_zeros(()) for weight in self._weights]
        self._first_moments = [torch.zeros_like(weight) for weight in self._weights]
        self._second_moments = [torch.zeros_like(weight) for weight in self._weights]

    def __call__(self, gradients: NamedTensors, learning_rate_scale: float) -> None:
        adam(
            self._weights,
            [gradients[name].float().contiguous() for name in self._names],
            self._first_moments,
            self._second_moments,
            [],
            self._step_counts,
            fused=True,
            amsgrad=False,
            beta1=self._betas[0],
            beta2=self._betas[1],
            lr=learning_rate_scale * self._learning_rate,
            weight_decay=0,
            eps=1e-8,
            maximize=False,
        )
        self._update_model_weights()

    def get_state(self) -> dict[str, Tensor]:
        return self._build_state_dict(
            mean=self._first_moments, square=self._second_moments, steps=self._step_counts
        )


class _CharNgramOptimizer:
    """Runs `optimizer`, and then adds to `embedding` an Adam step on the n-gram vectors that tokens share."""

    _NAME = "fragments"  # of the n-gram vectors in training checkpoints

    def __init__(
        self, optimizer: Optimizer, embedding: Tensor, char_ngrams: CharNgramMatrix, config: OptimizerConfig
    ) -> None:
        self._optimizer = optimizer
        self._embedding = embedding
        self._char_ngrams = char_ngrams
        # The n-gram vectors are not stored. Adam is applied to zeros, which then hold its update.
        self._ngram_update = embedding.new_zeros(char_ngrams.ngram_count, embedding.shape[1])
        weights = {self._NAME: self._ngram_update}
        learning_rate = _NGRAM_LEARNING_RATE_FACTOR * config.adam_learning_rate
        self._ngram_adam = _Adam([self._NAME], weights, weights, learning_rate, config.betas)

    def __call__(self, gradients: NamedTensors, learning_rate_scale: float) -> None:
        self._optimizer(gradients, learning_rate_scale)
        self._ngram_update.zero_()
        ngram_gradient = self._char_ngrams.project_to_ngrams(gradients["embedding"])
        self._ngram_adam({self._NAME: ngram_gradient}, learning_rate_scale)
        self._embedding.add_(self._char_ngrams.project_to_tokens(self._ngram_update))

    def get_state(self) -> dict[str, Tensor]:
        return self._optimizer.get_state() | self._ngram_adam.get_state()
