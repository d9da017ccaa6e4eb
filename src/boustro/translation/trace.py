"""A record of every step of a neural model's search for one sentence."""

from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

from boustro.decoding.beam_search import Hypothesis, PartialHypothesis
from boustro.decoding.directions import BACKWARD, MIDDLE
from boustro.decoding.generator import SearchTrace
from boustro.errors import BoustroError
from boustro.protection.segmentation import segment_text
from boustro.tokenization.base import Tokenizer
from boustro.translation.neural import NeuralTranslator
from boustro.translation.source_encoding import encode_source_chunks
from boustro.translation.translator import Translator


@dataclass(frozen=True)
class TracedHypothesis:
    """A hypothesis at one step. The text between `head` and `tail` has not been generated yet."""

    direction: str
    head: str
    tail: str
    log_prob: float
    finished: bool


@dataclass(frozen=True)
class RankedOutput:
    """A finished hypothesis with its final score."""

    text: str
    direction: str
    score: float


@dataclass(frozen=True)
class DecodedTrace:
    """The search for one sentence, with its tokens decoded to text."""

    source: str  # the traced sentence
    text: str  # its translation, with protected spans restored
    steps: list[list[TracedHypothesis]]
    ranking: list[RankedOutput]  # best first


def trace_translation(translator: Translator, text: str, options: Mapping[str, Any]) -> DecodedTrace:
    """Translate the first sentence of `text` with the keyword `options`, and record the search."""
    if not isinstance(translator, NeuralTranslator):
        raise BoustroError("Only a neural model's search can be traced. Choose a neural model.")
    bundle = translator.bundle
    tokenizer = bundle.tokenizer
    config = bundle.generation_config.with_prefix(options.get("prefix"))
    if config.split_sentences:
        sentences = segment_text(text, [], bundle.source_lang, at_sentences=True)
        text = text[sentences[0].start : sentences[0].end] if sentences else ""
    if len(encode_source_chunks(text, tokenizer, config)) > 1:
        raise BoustroError("This sentence is too long for one search. Shorten it.")
    tracing_translator = copy(translator)
    tracing_translator.search_trace = search_trace = SearchTrace([], [])
    [best] = tracing_translator.candidates(text, 1, **options)
    if not search_trace.steps:  # a translation from the memory has no search
        [best] = tracing_translator.candidates(text, 1, **{**options, "memory": False})
    steps = [_decode_step(active, finished, tokenizer) for active, finished in search_trace.steps]
    ranking = [
        RankedOutput(tokenizer.decode(hypothesis.tokens).strip(), hypothesis.order.name, hypothesis.score)
        for hypothesis in search_trace.nbest
    ]
    return DecodedTrace(text, best.text, steps, ranking)


def _decode_step(
    active: Sequence[PartialHypothesis], finished: Sequence[Hypothesis], tokenizer: Tokenizer
) -> list[TracedHypothesis]:
    """Detokenize one step: the finished hypotheses, best first, and then the active ones."""
    traced = [
        TracedHypothesis(
            hypothesis.order.name, tokenizer.decode(hypothesis.tokens), "", hypothesis.log_prob, True
        )
        for hypothesis in sorted(finished, key=lambda hypothesis: -hypothesis.score)
    ]
    for order, tokens, log_prob in active:
        head, tail = (tokens[::2], tokens[1::2]) if order == MIDDLE else (tokens, ())
        if order.name == BACKWARD.name:
            head, tail = tail, head
        traced.append(
            TracedHypothesis(
                order.name, tokenizer.decode(head), tokenizer.decode(tail[::-1]), log_prob, False
            )
        )
    return traced
