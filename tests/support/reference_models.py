"""The published models, transcribed for one source in float64. They share no code with `boustro.models`."""

from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from boustro.special_tokens import EOS_ID, FORWARD_BOS_ID


class Stream(NamedTuple):
    """The state of one stream of a bidirectional decoder."""

    tokens: list[int]  # including the start token
    cache: list  # for a Transformer: per completed step, each layer's keys and values


class _ReferenceModel:
    def __init__(self, config, weights, source):
        self.config = config
        self.hidden_size = config.hidden_size
        self.source = [*source, EOS_ID]
        self.weights = {name: torch.tensor(weight, dtype=torch.float64) for name, weight in weights.items()}

    def embed_tokens(self, tokens):
        return self.weights["embedding"][tokens] * self.hidden_size**0.5

    def apply_linear(self, name, x):
        return x @ self.weights[name].T + self.weights.get(f"{name}.bias", 0)

    def apply_norm(self, name, x):
        return functional.layer_norm(
            x, (self.hidden_size,), self.weights[f"{name}.gain"], self.weights[f"{name}.bias"]
        )

    def compute_attention(self, query, keys_values):
        """Compute multi-head attention for a single query."""
        num_heads = self.config.num_heads
        head_size = self.hidden_size // num_heads
        keys, values = keys_values.reshape(-1, 2, num_heads, head_size).unbind(1)
        scores = (keys * query.view(num_heads, -1)).sum(-1) / head_size**0.5
        return (scores.softmax(0)[:, :, None] * values).sum(0).flatten()


class ReferenceGru(_ReferenceModel):
    """The encoder-decoder of Cho et al. (2014)."""

    def apply_cell(self, name, x, hidden, context_gates=0):
        reset_input, update_input, candidate_input = (
            self.apply_linear(f"{name}.input", x) + context_gates
        ).chunk(3)
        reset_weight, update_weight, candidate_weight = self.weights[f"{name}.recurrent"].chunk(3)
        reset = torch.sigmoid(reset_input + reset_weight @ hidden)
        update = torch.sigmoid(update_input + update_weight @ hidden)
        candidate = torch.tanh(candidate_input + candidate_weight @ (reset * hidden))
        return update * hidden + (1 - update) * candidate

    def compute_log_probs(self, tokens):
        """Return the next-token log probabilities after each of `tokens`."""
        encoded = [torch.zeros(self.hidden_size, dtype=torch.float64)]
        for x in self.embed_tokens(self.source):
            encoded.append(self.apply_cell("encoder", x, encoded[-1]))
        context = torch.tanh(self.apply_linear("summary.context", encoded[-1]))
        hidden = torch.tanh(self.apply_linear("summary.start", context))
        log_probs = []
        for x in self.embed_tokens(tokens):
            hidden = self.apply_cell("decoder", x, hidden, self.apply_linear("summary.gates", context))
            features = [hidden, x, context]
            if self.config.use_attention:
                memory = self.apply_linear("decoder.source.kv", torch.stack(encoded[1:]))
                features.append(self.compute_attention(self.apply_linear("decoder.source.q", hidden), memory))
            maxout = self.apply_linear("decoder.readout", torch.cat(features)).view(2, -1).amax(0)
            log_probs.append(self.apply_linear("output", maxout).log_softmax(0))
        return torch.stack(log_probs).numpy()


class ReferenceLstm(_ReferenceModel):
    """Su's bidirectional decoder. It has no incremental state: each prefix is decoded from its start."""

    def __init__(self, config, weights, source):
        super().__init__(config, weights, source)
        self._states_by_prefix = {}
        x = self.embed_tokens(self.source)
        for layer in range(2):
            name = f"encoder.{layer}"
            x = self.run_lstm(self.apply_norm(f"{name}.norm", x), f"{name}.forward", f"{name}.backward")
        self.encoded = x

    def run_lstm(self, x, *names):
        """Run `torch.nn.LSTM`, bidirectionally if `names` has the weights of two directions."""
        lstm = torch.nn.LSTM(
            self.hidden_size, self.hidden_size // len(names), bidirectional=len(names) == 2, device="meta"
        )
        state_dict = {}
        for name, suffix in zip(names, ("_l0", "_l0_reverse"), strict=False):
            state_dict |= {
                f"weight_ih{suffix}": self.weights[f"{name}.input"],
                f"weight_hh{suffix}": self.weights[f"{name}.recurrent"],
                f"bias_ih{suffix}": self.weights[f"{name}.input.bias"],
                f"bias_hh{suffix}": torch.zeros_like(self.weights[f"{name}.input.bias"]),
            }
        lstm.load_state_dict(state_dict, assign=True)
        return lstm(x)[0].detach()

    def apply_conditional_norm(self, name, x):
        pooled = self.encoded.amax(0)
        scale, shift = (
            self.apply_linear(
                f"{name}.{parameter}.out", self.apply_linear(f"{name}.{parameter}.in", pooled).relu()
            )
            for parameter in ("scale", "shift")
        )
        return (1 + scale) * (x - x.mean(1, True)) / (
            x.var(1, correction=0, keepdim=True) + 1e-5
        ).sqrt() + shift

    def compute_states(self, tokens):
        if tuple(tokens) not in self._states_by_prefix:
            decoder = self.get_decoder_name(tokens)
            x = self.embed_tokens(tokens)
            for layer in range(2):
                x = self.run_lstm(self.apply_conditional_norm(f"{decoder}.{layer}", x), f"{decoder}.{layer}")
            self._states_by_prefix[tuple(tokens)] = self.apply_conditional_norm(f"{decoder}.2", x)
        return self._states_by_prefix[tuple(tokens)]

    @staticmethod
    def get_decoder_name(tokens):
        return "forward" if tokens[0] == FORWARD_BOS_ID else "backward"

    def decode_step(self, stream, opposite):
        """Return the new cache of `stream`, which is empty, and its next-token probabilities."""
        decoder = self.get_decoder_name(stream.tokens)
        hidden = self.compute_states(stream.tokens)[-1]
        inputs = [hidden]
        for name, memory in (("partner", self.compute_states(opposite.tokens)), ("source", self.encoded)):
            query = self.apply_linear(f"{decoder}.{name}.q", hidden)
            inputs.append(self.compute_attention(query, self.apply_linear(f"{decoder}.{name}.kv", memory)))
        features = functional.leaky_relu(self.apply_linear(f"{decoder}.feature", torch.cat(inputs)), 0.2)
        source_mask = torch.tensor([token in self.source for token in range(self.config.vocab_size)])
        prior = self.weights["prior"].exp() * source_mask + 2 * self.weights["output.bias"]
        return [], ((self.weights["output"] @ features + prior) / 2).softmax(0).numpy()


class ReferenceSynchronousTransformer(_ReferenceModel):
    """The synchronous bidirectional Transformer of Zhou et al. (2019)."""

    def __init__(self, config, weights, source):
        super().__init__(config, weights, source)
        size = self.hidden_size
        x = torch.stack(
            [self.embed_at_position(token, position) for position, token in enumerate(self.source)]
        )
        for layer in range(config.num_encoder_layers):
            name = f"encoder.{layer}"
            qkv = self.apply_linear(f"{name}.self.qkv", self.apply_norm(f"{name}.self.norm", x))
            attended = torch.stack([self.compute_attention(row[:size], qkv[:, size:]) for row in qkv])
            x = self.apply_feed_forward(name, x + self.apply_linear(f"{name}.self.out", attended))
        self.encoded = self.apply_norm("encoder.norm", x)

    def embed_at_position(self, token, position):
        angles = position / 10000 ** (
            torch.arange(0, self.hidden_size, 2, dtype=torch.float64) / self.hidden_size
        )
        return self.embed_tokens(token) + torch.cat([angles.sin(), angles.cos()])

    def embed_last_token(self, tokens):
        step = len(tokens) - 1
        if tokens[0] == FORWARD_BOS_ID:
            return self.embed_at_position(tokens[-1], step)
        direction_vector = torch.tensor([0.6, 0.6, -0.6, -0.6]).repeat(self.hidden_size // 4)
        return self.embed_at_position(tokens[-1], len(self.source) - 1 - step) + direction_vector

    def apply_feed_forward(self, layer_name, x):
        name = f"{layer_name}.feed_forward"
        hidden = self.apply_linear(f"{name}.in", self.apply_norm(f"{name}.norm", x)).relu()
        return x + self.apply_linear(f"{name}.out", hidden)

    def apply_cross_attention(self, layer_name, x):
        name = f"{layer_name}.cross"
        query = self.apply_linear(f"{name}.q", self.apply_norm(f"{name}.norm", x))
        attended = self.compute_attention(query, self.apply_linear(f"{name}.kv", self.encoded))
        return x + self.apply_linear(f"{name}.out", attended)

    def compute_self_attention(self, query, history, opposite_history):
        return (
            self.compute_attention(query, history)
            + 0.1 * self.compute_attention(query, opposite_history).tanh()
        )

    def decode_step(self, stream, opposite):
        """Return the new cache of `stream` and its next-token probabilities.

        `opposite` advances in the same step, unless its cache already covers all its tokens.
        """
        streams = (stream, opposite)
        caches = [list(stream.cache), list(opposite.cache)]
        advancing = [index for index in (0, 1) if len(caches[index]) < len(streams[index].tokens)]
        x = {index: self.embed_last_token(streams[index].tokens) for index in advancing}
        for index in advancing:
            caches[index].append([])
        for layer in range(self.config.num_decoder_layers):
            name = f"decoder.{layer}"
            queries = {}
            for index in advancing:
                qkv = self.apply_linear(f"{name}.self.qkv", self.apply_norm(f"{name}.self.norm", x[index]))
                queries[index] = qkv[: self.hidden_size]
                caches[index][-1].append(qkv[self.hidden_size :])
            histories = [torch.stack([entry[layer] for entry in cache]) for cache in caches]
            for index in advancing:
                attended = self.compute_self_attention(queries[index], histories[index], histories[1 - index])
                y = x[index] + self.apply_linear(f"{name}.self.out", attended)
                x[index] = self.apply_feed_forward(name, self.apply_cross_attention(name, y))
        logits = self.weights["embedding"] @ self.apply_norm("decoder.norm", x[0])
        return caches[0], logits.softmax(0).numpy()


class ReferenceInterleavedTransformer(ReferenceSynchronousTransformer):
    """The interleaved decoder of Zhang et al. (2020): one attention softmax over both streams."""

    def compute_self_attention(self, query, history, opposite_history):
        return self.compute_attention(query, torch.cat([history, opposite_history]))


def compute_paired_probabilities(model, tokens, opposite_tokens):
    """Return the next-token probabilities after each of `tokens`, with `opposite_tokens` decoded in step."""
    cache, opposite_cache = [], []
    rows = []
    for length in range(1, len(tokens) + 1):
        stream, opposite = Stream(tokens[:length], cache), Stream(opposite_tokens[:length], opposite_cache)
        cache, probabilities = model.decode_step(stream, opposite)
        if length <= len(opposite_tokens):
            opposite_cache, _ = model.decode_step(opposite, stream)
        rows.append(probabilities)
    return np.array(rows)
