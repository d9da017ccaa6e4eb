"""The CPU engine against the PyTorch reference ops, and those against `torch.nn.Transformer`."""

import numpy as np
import pytest
import torch

from boustro.backends.pytorch.reference import TorchOps
from boustro.decoding.directions import DIRECTIONS
from boustro.models.transformer.positions import compute_sinusoids
from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID
from support.factories import MODEL_CONFIGS, make_random_weights
from support.random_search import SOURCES, TARGETS, build_cpu_model, generate_nbest, score_targets

SUBLAYERS_BY_STACK = {"encoder": ["self", "feed_forward"], "decoder": ["self", "cross", "feed_forward"]}


def build_reference_model(config):
    return config.build_model(TorchOps(make_random_weights(config)))


def build_torch_transformer(weights):
    """Load the weights of `MODEL_CONFIGS["transformer"]` into `torch.nn.Transformer`, with zero biases."""
    transformer = torch.nn.Transformer(64, 2, 2, 2, 96, dropout=0, norm_first=True)
    state = {name: torch.zeros_like(weight) for name, weight in transformer.state_dict().items()}

    def copy_norm(torch_name, name):
        state[f"{torch_name}.weight"] = weights[f"{name}.norm.gain"]
        state[f"{torch_name}.bias"] = weights[f"{name}.norm.bias"]

    for stack, sublayers in SUBLAYERS_BY_STACK.items():
        copy_norm(f"{stack}.norm", stack)
        for index in range(2):
            torch_layer = f"{stack}.layers.{index}"
            layer = f"{stack}.{index}"
            for number, sublayer in enumerate(sublayers, 1):
                copy_norm(f"{torch_layer}.norm{number}", f"{layer}.{sublayer}")
            state[f"{torch_layer}.self_attn.in_proj_weight"] = weights[f"{layer}.self.qkv"]
            state[f"{torch_layer}.self_attn.out_proj.weight"] = weights[f"{layer}.self.out"]
            state[f"{torch_layer}.linear1.weight"] = weights[f"{layer}.feed_forward.in"]
            state[f"{torch_layer}.linear2.weight"] = weights[f"{layer}.feed_forward.out"]
            if "cross" in sublayers:
                qkv = torch.cat([weights[f"{layer}.cross.q"], weights[f"{layer}.cross.kv"]])
                state[f"{torch_layer}.multihead_attn.in_proj_weight"] = qkv
                state[f"{torch_layer}.multihead_attn.out_proj.weight"] = weights[f"{layer}.cross.out"]
    transformer.load_state_dict(state)
    return transformer


@pytest.mark.filterwarnings("ignore:enable_nested_tensor")
def test_transformer_matches_the_standard_pre_norm_architecture():
    config = MODEL_CONFIGS["transformer"]
    weights = {name: torch.tensor(weight) for name, weight in make_random_weights(config).items()}
    transformer = build_torch_transformer(weights)

    def embed_tokens(tokens):
        return weights["embedding"][tokens] * 8 + torch.tensor(compute_sinusoids(64, np.arange(len(tokens))))

    expected = []
    for source, target in zip(SOURCES, TARGETS, strict=True):
        mask = transformer.generate_square_subsequent_mask(len(target) + 1)
        features = transformer(
            embed_tokens([*source, EOS_ID]), embed_tokens([FORWARD_BOS_ID, *target]), tgt_mask=mask
        )
        logits = features @ weights["embedding"].T
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor([*target, EOS_ID]), reduction="sum")
        expected.append(-loss.item())
    actual = score_targets(build_reference_model(config), direction=DIRECTIONS["forward"])
    assert actual == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize("config", MODEL_CONFIGS.values(), ids=MODEL_CONFIGS)
def test_float32_beam_search_matches_pytorch(config):
    actual_nbests = generate_nbest(build_cpu_model(config, "float32"))
    expected_nbests = generate_nbest(build_reference_model(config))
    for actual, expected in zip(actual_nbests, expected_nbests, strict=True):
        assert [hypothesis.tokens for hypothesis in actual] == [hypothesis.tokens for hypothesis in expected]
        expected_scores = [hypothesis.score for hypothesis in expected]
        assert [hypothesis.score for hypothesis in actual] == pytest.approx(expected_scores, abs=1e-4)


@pytest.mark.parametrize("config", MODEL_CONFIGS.values(), ids=MODEL_CONFIGS)
def test_teacher_forced_scores_match_pytorch(config):
    expected = score_targets(build_reference_model(config))
    assert score_targets(build_cpu_model(config, "float32")) == pytest.approx(expected, rel=2e-5)
    assert score_targets(build_cpu_model(config, "int8")) == pytest.approx(expected, rel=0.03)
