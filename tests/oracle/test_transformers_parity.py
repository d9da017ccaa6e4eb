"""Imported checkpoints against `transformers`: scores, searches, tokenization, gradients and exports."""

import shutil
from functools import partial

import ctranslate2
import numpy as np
import pytest
import torch
import transformers

import boustro
from boustro import BoustroError
from boustro.arrays import PackedSequences
from boustro.backends.pytorch.cpu_training import CpuTrainingOps
from boustro.backends.pytorch.reference import TorchOps
from boustro.decoding.beam_search import Hypothesis
from boustro.decoding.directions import FORWARD
from boustro.decoding.generator import SequenceGenerator
from boustro.decoding.options import TranslationOptions
from boustro.model_io.export.ctranslate2 import export_ctranslate2
from boustro.special_tokens import EOS_ID
from boustro.training.neural.data.batching import SampleIndex, TokenizedDataset
from boustro.translation.hypotheses import generate_candidates
from boustro.translation.source_encoding import encode_source_chunks
from support.tiny_checkpoints import CHECKPOINT_VARIANTS, SCORING_PAIRS, SOURCES, TARGETS, get_tiny_checkpoint

pytestmark = pytest.mark.filterwarnings("ignore:Text", "ignore:Recommended")

IGNORED_LABEL = -100
GENERATION_SETTINGS = {
    "greedy": {"num_beams": 1, "max_length": 16},
    "beam": {"num_beams": 3, "max_new_tokens": 40, "early_stopping": True, "length_penalty": 2.0},
    "constrained": {
        "num_beams": 3,
        "min_length": 9,
        "max_length": 40,
        "early_stopping": True,
        "no_repeat_ngram_size": 2,
        "repetition_penalty": 1.2,
        "bad_words_ids": [[first, second] for first in range(9, 60, 2) for second in range(5, 60, 3)],
    },
}


@pytest.fixture
def get_checkpoint(tmp_path_factory):
    return partial(get_tiny_checkpoint, tmp_path_factory.getbasetemp())


def encode_reference_batch(tokenizer, pairs):
    sources, targets = map(list, zip(*pairs, strict=True))
    return tokenizer(sources, text_target=targets, padding=True, return_tensors="pt")


def compute_reference_log_probs(model, tokenizer, pairs):
    """Return the log probability of each target token, for each pair."""
    batch = encode_reference_batch(tokenizer, pairs)
    with torch.no_grad():
        log_probs = model(**batch).logits.log_softmax(-1).gather(2, batch["labels"][..., None])[..., 0]
    return [
        row[labels != tokenizer.pad_token_id] for row, labels in zip(log_probs, batch["labels"], strict=True)
    ]


def create_generator(translator, model=None):
    bundle = translator.bundle
    return SequenceGenerator(
        model or translator.get_model_runner(None).model,
        translator.resolve_direction(),
        bundle.tokenizer.blank_mask,
        bundle.generation_config.compute_length_limit,
        bundle.generation_config.constraints,
    )


@pytest.mark.parametrize("backend", ["cpu", "torch"])
@pytest.mark.parametrize("variant", CHECKPOINT_VARIANTS)
def test_token_log_probs_match(get_checkpoint, variant, backend):
    checkpoint = get_checkpoint(variant)
    bundle = checkpoint.translator.bundle
    model = bundle.config.build_model(TorchOps(bundle.weights)) if backend == "torch" else None
    log_probs = create_generator(checkpoint.translator, model).score_tokens(
        [bundle.tokenizer.encode_source(source) for source, _ in SCORING_PAIRS],
        [bundle.tokenizer.encode(target) for _, target in SCORING_PAIRS],
    )
    expected_log_probs = compute_reference_log_probs(
        checkpoint.reference_model, checkpoint.reference_tokenizer, SCORING_PAIRS
    )
    for [actual], expected in zip(log_probs, expected_log_probs, strict=True):
        np.testing.assert_allclose(actual, expected, atol=1e-3)


def save_with_generation_settings(checkpoint, variant, search, directory):
    """Copy `checkpoint` to `directory` with the settings of `search`, and return its reference model."""
    token_ids = checkpoint.translator.bundle.tokenizer.checkpoint_ids
    eos_id, bos_id = token_ids.eos_id, token_ids.bos_id
    # boustro never generates padding or an all-blank output, but a random model might.
    settings = GENERATION_SETTINGS[search] | {
        "suppress_tokens": [token for token in token_ids.blank_ids if token not in (eos_id, bos_id)],
        "forced_bos_token_id": bos_id,
        "begin_suppress_tokens": [eos_id, bos_id or eos_id],
    }
    if variant == "bart":  # its start token is EOS, so `transformers` would penalize EOS as a repetition
        settings["repetition_penalty"] = 1.0
    shutil.copytree(checkpoint.directory, directory)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(directory)
    if search != "greedy":  # raise the probability of EOS, so that hypotheses finish at many lengths
        with torch.no_grad():
            model.lm_head.weight[eos_id] *= 3
            if hasattr(model, "final_logits_bias"):
                model.final_logits_bias[0, eos_id] += 3
    model.generation_config.update(**settings)
    model.save_pretrained(directory)
    return model


@pytest.mark.parametrize("search", GENERATION_SETTINGS)
@pytest.mark.parametrize("variant", ["t5", "flan", "bart", "marian"])
def test_generation_settings_give_the_same_tokens(get_checkpoint, tmp_path, variant, search):
    checkpoint = get_checkpoint(variant)
    reference_model = save_with_generation_settings(checkpoint, variant, search, tmp_path / "copy")
    translator = boustro.load(tmp_path / "copy", precision="float32")
    tokenizer = translator.bundle.tokenizer
    config = translator.bundle.generation_config
    options = TranslationOptions(
        beam=config.beam_size, length_penalty=config.length_penalty, no_repeat=config.no_repeat_ngram_size
    )
    sources = SOURCES[:12]
    nbest_lists = create_generator(translator).generate(list(map(tokenizer.encode_source, sources)), options)

    comparison_count = 0
    for source, hypotheses in zip(sources, nbest_lists, strict=True):
        # The two libraries treat beam hypotheses at the length limit differently.
        if search != "greedy" and any(hypothesis.hit_limit for hypothesis in hypotheses):
            continue
        [output] = reference_model.generate(**checkpoint.reference_tokenizer(source, return_tensors="pt"))
        expected = list(map(tokenizer.checkpoint_ids.to_model_id, output.tolist()[1:-1]))
        best = hypotheses[0]
        assert best.tokens == (expected[: len(best.tokens)] if best.hit_limit else expected)
        comparison_count += 1
    assert comparison_count >= 4


@pytest.mark.parametrize("variant", CHECKPOINT_VARIANTS)
def test_tokenization_matches(get_checkpoint, variant):
    checkpoint = get_checkpoint(variant)
    tokenizer = checkpoint.translator.bundle.tokenizer

    def encode_with_reference(**texts):
        token_ids = checkpoint.reference_tokenizer(**texts)["input_ids"]
        return list(map(tokenizer.checkpoint_ids.to_model_id, token_ids))

    for text in [*SOURCES[:20], "Two í {three}", ">>fra<< One two"]:
        assert [*tokenizer.encode_source(text), EOS_ID] == encode_with_reference(text=text)
    for text in TARGETS[:20]:
        assert [*tokenizer.encode(text), EOS_ID] == encode_with_reference(text_target=text)
        assert tokenizer.decode(tokenizer.encode(text)).strip() == text


def test_float16_checkpoint_runs_in_float32_without_overflow(get_checkpoint, tmp_path):
    checkpoint = get_checkpoint("t5")
    directory = shutil.copytree(checkpoint.directory, tmp_path / "copy")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(directory)
    with torch.no_grad():
        model.encoder.block[0].layer[1].DenseReluDense.wo.weight.mul_(30000).clamp_(-60000, 60000)
    model.half().save_pretrained(directory)
    pair = SCORING_PAIRS[0]
    [expected] = compute_reference_log_probs(model.float(), checkpoint.reference_tokenizer, [pair])
    score = boustro.load(directory, precision="float32").score(*pair)
    assert score == pytest.approx(expected.sum().item(), abs=0.01)
    assert np.isfinite(boustro.load(directory).score(*pair))


@pytest.mark.parametrize("variant", CHECKPOINT_VARIANTS)
def test_ctranslate2_export_gives_the_same_log_probs(get_checkpoint, variant, tmp_path):
    checkpoint = get_checkpoint(variant)
    tokenizer = checkpoint.reference_tokenizer

    def tokenize_without_eos(**texts):
        return tokenizer.convert_ids_to_tokens(tokenizer(**texts)["input_ids"])[:-1]

    export_ctranslate2(checkpoint.translator.bundle, tmp_path)
    results = ctranslate2.Translator(str(tmp_path), compute_type="float32").score_batch(
        [tokenize_without_eos(text=source) for source, _ in SCORING_PAIRS],
        [tokenize_without_eos(text_target=target) for _, target in SCORING_PAIRS],
    )
    expected_log_probs = compute_reference_log_probs(checkpoint.reference_model, tokenizer, SCORING_PAIRS)
    for result, expected in zip(results, expected_log_probs, strict=True):
        np.testing.assert_allclose(result.log_probs, expected, atol=2e-3)


@pytest.mark.parametrize("variant", ["flan", "bart", "marian"])
def test_training_gradients_match(get_checkpoint, variant):
    checkpoint = get_checkpoint(variant)
    bundle = checkpoint.translator.bundle
    dataset = TokenizedDataset(
        PackedSequences.from_lists([bundle.tokenizer.encode_source(source) for source, _ in SCORING_PAIRS]),
        PackedSequences.from_lists([bundle.tokenizer.encode(target) for _, target in SCORING_PAIRS]),
    )
    samples = [SampleIndex(index, FORWARD) for index in range(len(SCORING_PAIRS))]
    batch = dataset.collate_samples(samples, checkpoint.translator.resolve_direction())
    weights = {name: torch.tensor(weight) for name, weight in bundle.weights.items()}
    # The gradient of a weight in the first layer passes through all later layers.
    weight = weights["encoder.0.feed_forward.out"].requires_grad_()
    model = bundle.config.build_model(CpuTrainingOps(weights, torch.float32, None))
    prediction = model.decode_teacher_forced(batch.decoder_input, model.encode(batch.sources, 0))
    prediction.compute_loss(batch.labels, 0).backward()

    inputs = encode_reference_batch(checkpoint.reference_tokenizer, SCORING_PAIRS)
    is_token = inputs["labels"] != checkpoint.reference_tokenizer.pad_token_id
    inputs["labels"][~is_token] = IGNORED_LABEL
    reference_weight = next(
        parameter
        for name, parameter in checkpoint.reference_model.named_parameters()
        if name.endswith(("wo.weight", "fc2.weight"))
    )
    [expected] = torch.autograd.grad(
        checkpoint.reference_model(**inputs).loss * is_token.sum(), reference_weight
    )
    assert (weight.grad[:, : expected.shape[1]] - expected).norm() < 1e-3 * expected.norm()


def test_pretrained_t5_small_gives_the_same_translations():
    name = "google-t5/t5-small"
    prefix = "translate English to German: "
    try:
        translator = boustro.load(name)
    except BoustroError as error:
        if "could not be fetched" not in str(error):
            raise
        pytest.skip(f"{name} cannot be fetched")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(name)
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    sources = [
        "The old bridge was closed for the whole winter.",
        "She asked whether anyone had seen her keys.",
    ]
    batch = tokenizer([prefix + source for source in sources], padding=True, return_tensors="pt")
    outputs = model.generate(**batch, num_beams=4, early_stopping=True, max_length=300)
    expected = tokenizer.batch_decode(outputs, skip_special_tokens=True)
    assert translator.translate(sources, prefix=prefix, precision="float32", margin=np.inf) == expected
    assert "Díaz" in translator.translate("Mr Díaz is here.", prefix=prefix)

    # An output that copies the source tokens is the source after Unicode normalization.
    bundle = translator.bundle
    for text, expected_copy in [
        ("1½ or ¾", "1 1⁄2 or 3⁄4"),
        ("10⁶ m²", "10^6 m2"),
        ("Di\u0301az <extra_id_0>", "Díaz <extra_id_0>"),
    ]:
        [chunk] = encode_source_chunks(text, bundle.tokenizer, bundle.generation_config)
        hypothesis = Hypothesis(chunk.tokens, 0, 0, FORWARD, False)
        [candidate] = generate_candidates(bundle.tokenizer, [hypothesis], chunk)
        assert candidate.text == expected_copy
