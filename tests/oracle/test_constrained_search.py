"""Lexically constrained search over random table models, against exhaustive enumeration and a text check."""

import itertools
import random
from dataclasses import replace

import numpy as np
import pytest

from boustro.decoding.constrained.compiler import ConstraintCompiler
from boustro.decoding.constraints import GenerationConstraints
from boustro.decoding.directions import BACKWARD, FORWARD, Direction
from boustro.decoding.generator import SequenceGenerator
from boustro.decoding.options import TranslationOptions
from boustro.models.ensemble import Ensemble
from boustro.special_tokens import RESERVED_ID_COUNT
from boustro.text.lexical_constraints import LexicalConstraint
from support.factories import (
    MODEL_CONFIGS,
    StubModel,
    compute_stub_log_prob,
    get_default_direction,
    make_blank_mask,
    make_stub_generator,
)
from support.random_search import build_cpu_model

SOURCE = (5, 4)
DIRECTION_NAMES = ["forward", "backward", "both", "middle"]


class Vocabulary:
    """A tokenizer that takes the longest piece at each offset."""

    def __init__(self, *pieces):
        self.token_bytes = [b""] * RESERVED_ID_COUNT + [
            piece if isinstance(piece, bytes) else piece.encode() for piece in pieces
        ]
        self.compiler = ConstraintCompiler(self.token_bytes, self.encode)

    def encode(self, text):
        tokens, data = [], text.encode()
        while matches := [piece for piece in self.token_bytes if piece and data.startswith(piece)]:
            tokens.append(self.token_bytes.index(max(matches, key=len)))
            data = data.removeprefix(max(matches, key=len))
        return tokens

    def decode(self, tokens):
        return b"".join(self.token_bytes[token] for token in tokens).decode(errors="replace")

    def create_generator(self, seed, direction_name, length_limit):
        """Use a random model in which a token depends on the position and on the previous token."""
        size = len(self.token_bytes)
        logits = np.random.default_rng(seed).normal(0, 2, (length_limit + 2, size, size))
        model = StubModel(lambda source, prefix: logits[len(prefix) - 1, prefix[-1]])
        return make_stub_generator(model, direction_name, size, length_limit)

    def compile_constraints(self, constraints):
        source = " ".join(constraint.source_text for constraint in constraints)
        return self.compiler.compile_constraints(constraints, source)


def require(*forms, **fields):
    return LexicalConstraint(forms[0], forms, **fields)


def is_satisfied(constraints, text):
    """Check `text` against constraints of which any two have equal or disjoint forms."""
    for constraint in constraints:
        count, expected_count = len(constraint.find_ranges(text)), constraints.count(constraint)
        if count < expected_count or (count > expected_count and not constraint.is_term):
            return False
    starts = [constraint.find_ranges(text)[0] for constraint in constraints if constraint.is_ordered]
    return starts == sorted(starts)


EXHAUSTIVE_CASES = {
    "segmentations": (Vocabulary("a", "b", "ab", " "), [require("ab")]),
    "repeated": (Vocabulary("a", "ᚠ", "ᚠᚠ", " ᚠ"), [require("ᚠ"), require("ᚠ")]),
    "ordered": (
        Vocabulary("a", "ᚠ", "ᚢ", "ᚦ"),
        [require("ᚢ", is_ordered=True), require("ᚦ"), require("ᚠ", is_ordered=True)],
    ),
    "term": (Vocabulary(" Ö", "ö", "l", " e"), [require("öl", "öl e", is_term=True)]),
    "bytes": (Vocabulary(b"\xc3", b"\xa4", "x", " "), [require("ä")]),
    "number": (Vocabulary("1", "2", ",", " "), [require("1,2", "12")]),
}


@pytest.mark.parametrize("direction_name", DIRECTION_NAMES)
@pytest.mark.parametrize("case", EXHAUSTIVE_CASES)
def test_unpruned_search_finds_the_best_sequence_that_satisfies_the_constraints(case, direction_name):
    vocabulary, constraints = EXHAUSTIVE_CASES[case]
    generator = vocabulary.create_generator(len(case), direction_name, length_limit=4)

    def is_valid(tokens):
        text = vocabulary.decode(tokens)
        if not is_satisfied(constraints, text):
            return False
        start, end = constraints[0].find_ranges(text)[0]
        is_reachable = (
            direction_name != "middle" or len(generator.direction.orders[0].to_generation_order(tokens)) <= 4
        )
        return is_reachable and not (case == "number" and any(map(str.isdigit, text[:start] + text[end:])))

    text_tokens = range(RESERVED_ID_COUNT, len(vocabulary.token_bytes))
    sequences = (tokens for length in range(1, 5) for tokens in itertools.product(text_tokens, repeat=length))
    scores = {
        tokens: compute_stub_log_prob(generator.model, SOURCE, tokens, direction_name) / (len(tokens) + 1)
        for tokens in filter(is_valid, sequences)
    }
    [nbest] = generator.generate(
        [SOURCE], TranslationOptions(beam=256), [vocabulary.compile_constraints(constraints)]
    )
    assert {tuple(hypothesis.tokens) for hypothesis in nbest} <= scores.keys()
    assert tuple(nbest[0].tokens) == max(scores, key=scores.get)
    assert nbest[0].score == pytest.approx(max(scores.values()), abs=1e-4)


VOCABULARY = Vocabulary(
    *" X.,0148ᚠᚢ", *"redbalo", " ᚠ", " 1", " 18", "40", "1,", " red", " Red", " ball", "s", " the", "all"
)
CONSTRAINTS = [
    require("ᚠ", is_ordered=True),
    require("ᚢ", is_ordered=True),
    require("X1"),
    require("X14"),
    require("1840"),
    require("4.0", "4,0"),
    require("red ball", "red balls", is_term=True),
]
SEARCH_OPTIONS = [
    {"beam": 1, "margin": 2.5},
    {"beam": 4, "margin": 2.5},
    {"beam": 3, "no_repeat": 2},
    {"beam": 2, "sample": True, "seed": 0},
]


@pytest.mark.parametrize("direction_name", [*DIRECTION_NAMES, "synchronous"])
@pytest.mark.parametrize("options", SEARCH_OPTIONS)
def test_every_hypothesis_satisfies_random_constraints(direction_name, options):
    for seed in range(3):
        rng = random.Random(f"{direction_name} {options} {seed}")
        generator = VOCABULARY.create_generator(
            seed, direction_name.replace("synchronous", "both"), length_limit=30
        )
        if direction_name == "synchronous":
            generator = replace(generator, direction=Direction((FORWARD, BACKWARD), synchronous=True))
        constraints = rng.sample(CONSTRAINTS, rng.randint(1, 4))
        [nbest] = generator.generate(
            [SOURCE], TranslationOptions(**options), [VOCABULARY.compile_constraints(constraints)]
        )
        texts = [VOCABULARY.decode(hypothesis.tokens) for hypothesis in nbest]
        assert texts
        assert [text for text in texts if not is_satisfied(constraints, text)] == [], constraints


@pytest.mark.parametrize("direction_name", DIRECTION_NAMES)
@pytest.mark.parametrize("options", SEARCH_OPTIONS)
def test_results_do_not_depend_on_the_constraints_of_other_sources(direction_name, options):
    generator = VOCABULARY.create_generator(0, direction_name, length_limit=12)
    options = TranslationOptions(**options)
    batch = [
        VOCABULARY.compile_constraints(CONSTRAINTS[4:]),
        None,
        VOCABULARY.compile_constraints(CONSTRAINTS[:1]),
    ]
    expected = [generator.generate([SOURCE], options, [item])[0] for item in batch]
    assert generator.generate([SOURCE] * 3, options, batch) == expected


@pytest.mark.parametrize("direction_name", ["forward", "backward"])
def test_constraints_that_fill_the_length_limit_are_generated(direction_name):
    constraints = [require("1840"), require("ᚠ")]
    generator = VOCABULARY.create_generator(0, direction_name, length_limit=3)
    [nbest] = generator.generate(
        [SOURCE], TranslationOptions(beam=1), [VOCABULARY.compile_constraints(constraints)]
    )
    assert is_satisfied(constraints, VOCABULARY.decode(nbest[0].tokens))


@pytest.mark.parametrize("direction_name", DIRECTION_NAMES)
def test_constraints_that_exceed_the_length_limit_still_give_a_result(direction_name):
    generator = VOCABULARY.create_generator(0, direction_name, length_limit=3)
    [nbest] = generator.generate(
        [SOURCE], TranslationOptions(), [VOCABULARY.compile_constraints(CONSTRAINTS)]
    )
    assert nbest


def test_generation_constraints_of_a_checkpoint_still_apply():
    [first_token] = VOCABULARY.encode(" the")
    generator = replace(
        VOCABULARY.create_generator(1, "forward", length_limit=20),
        constraints=GenerationConstraints(
            first_token, min_length=9, repetition_penalty=2, early_stopping=True
        ),
    )
    [nbest] = generator.generate(
        [SOURCE], TranslationOptions(), [VOCABULARY.compile_constraints(CONSTRAINTS[2:5])]
    )
    assert nbest
    for tokens, *_ in nbest:
        assert tokens[0] == first_token
        assert len(tokens) >= 9
        assert is_satisfied(CONSTRAINTS[2:5], VOCABULARY.decode(tokens))


def test_forms_with_unknown_characters_are_skipped():
    assert VOCABULARY.compile_constraints([require("Öl", is_term=True)]) is None
    compiled = VOCABULARY.compile_constraints([require("Öl", "ball", is_term=True), require("ß")])
    [nbest] = VOCABULARY.create_generator(0, "forward", 12).generate(
        [SOURCE], TranslationOptions(), [compiled]
    )
    assert "ball" in VOCABULARY.decode(nbest[0].tokens)


@pytest.mark.parametrize("config", MODEL_CONFIGS.values(), ids=MODEL_CONFIGS)
def test_ensemble_of_each_architecture_satisfies_constraints(config):
    vocabulary = Vocabulary(*(chr(0x4E00 + index) for index in range(config.vocab_size - RESERVED_ID_COUNT)))
    constraints = [
        require("一丁七", is_term=True),
        require("万", is_ordered=True),
        require("丈", is_ordered=True),
    ]
    direction = get_default_direction(config)
    model = Ensemble([build_cpu_model(config, "float32")] * 2)
    generator = SequenceGenerator(model, direction, make_blank_mask(config), lambda _: 12)
    options = TranslationOptions(beam=2, pairing="mean" if direction.synchronous else "rank")
    [nbest] = generator.generate([SOURCE], options, [vocabulary.compile_constraints(constraints)])
    assert nbest
    assert all(is_satisfied(constraints, vocabulary.decode(hypothesis.tokens)) for hypothesis in nbest)
