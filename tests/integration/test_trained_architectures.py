"""Every neural architecture and search method, trained and then used through the Python API and the CLI."""

import json

import numpy as np
import pytest
from sacrebleu.metrics import CHRF

import boustro
from boustro import BoustroError
from boustro.model_io.export.ctranslate2 import export_ctranslate2
from support.factories import make_number_pairs
from support.training_runs import train_neural_model

TRAINING_PAIRS = make_number_pairs(1500, 0)
TEST_PAIRS = make_number_pairs(60, 1)
TEST_SOURCES = [source for source, _ in TEST_PAIRS]
COMMON_OPTIONS = {"width": 64, "batch_tokens": 320, "clean": False, "threads": 1, "quiet": True}
SHALLOW_TRANSFORMER = {"encoder_layers": 1, "decoder_layers": 1, "steps": 100}
OPTIONS_BY_MODEL = {
    "gru": {"model": "gru", "direction": "forward", "steps": 350, "batch_tokens": 256},
    "gru-middle": {"model": "gru", "attention": True, "direction": "middle", "own_share": 0.2, "steps": 170},
    "lstm": {"model": "lstm", "direction": "both", "steps": 150},
    "lstm-backward": {"model": "lstm", "direction": "backward", "steps": 150},
    "synchronous": {**SHALLOW_TRANSFORMER, "streams": "synchronous", "schedule": "inverse-sigmoid"},
    "middle": {**SHALLOW_TRANSFORMER, "direction": "middle"},
    "copying": {**SHALLOW_TRANSFORMER, "copy": True, "direction": "both", "seed": 1},
}
SYNCHRONOUS_MODELS = ["lstm", "synchronous"]


@pytest.fixture(scope="module")
def get_model_directory(build_once):
    """Return `get(name)`, which trains a model of `OPTIONS_BY_MODEL` on first use."""

    def get(name):
        options = COMMON_OPTIONS | OPTIONS_BY_MODEL[name]
        return build_once(
            f"architecture-{name}",
            lambda path: train_neural_model(TRAINING_PAIRS, out=path, dev=TRAINING_PAIRS[:8], **options),
        )

    return get


def generate_best_texts(model, count, **options):
    return [candidates[0].text for candidates in model.candidates(TEST_SOURCES, count, **options)]


@pytest.mark.parametrize("name", OPTIONS_BY_MODEL)
def test_saved_model_has_learned_the_task(get_model_directory, name):
    model = boustro.load(get_model_directory(name))
    evaluation = boustro.evaluate(model, TEST_PAIRS)
    assert evaluation.exact > 80
    assert (evaluation.leak is not None) == (name in SYNCHRONOUS_MODELS)
    correct, reordered, empty = model.score(["Two six."] * 3, ["Zwei sechs.", "Sechs zwei.", ""])
    assert 0 > correct > max(reordered, empty) + 1
    assert model.translate("Two six. One.", rerank="mbr") == "Zwei sechs. Eins."
    assert model.translate("Two six. One.", temperature=0.05) == "Zwei sechs. Eins."


@pytest.mark.parametrize("name", SYNCHRONOUS_MODELS)
@pytest.mark.parametrize("pairing", ["rank", "mean"])
def test_synchronous_search_returns_the_better_or_the_requested_direction(get_model_directory, name, pairing):
    model = boustro.load(get_model_directory(name))
    best_by_direction = {
        direction: [
            nbest[0] for nbest in model.candidates(TEST_SOURCES, 1, pairing=pairing, direction=direction)
        ]
        for direction in ("both", "forward", "backward")
    }
    assert {best.direction for best in best_by_direction["both"]} == {"forward", "backward"}
    for best, forward, backward in zip(*best_by_direction.values(), strict=True):
        assert (forward.direction, backward.direction) == ("forward", "backward")
        assert best == max(forward, backward, key=lambda candidate: candidate.score)


def test_mbr_selects_the_candidate_with_the_highest_expected_chrf(numbers_model):
    nbest = numbers_model.candidates("Seven, seven, eleven.", 6, direction="forward", margin=np.inf)
    reranked = numbers_model.candidates("Seven, seven, eleven.", 6, direction="forward", rerank="mbr")
    texts = [candidate.text for candidate in nbest]
    weights = np.exp([candidate.score for candidate in nbest])
    expected = {
        text: np.average(
            [CHRF().sentence_score(text, [reference]).score for reference in texts], weights=weights
        )
        for text in texts
    }
    assert {candidate.text: candidate.score for candidate in reranked} == pytest.approx(expected)
    assert reranked[0].text == max(expected, key=expected.get)


def test_seeded_samples_do_not_depend_on_threads_nbest_size_or_interface(
    numbers_model, numbers_directory, run_cli
):
    options = {"temperature": 1.3, "top_p": 0.95}
    samples = generate_best_texts(numbers_model, 1, seed=3, threads=1, **options)
    assert generate_best_texts(numbers_model, 1, seed=4, **options) != samples
    assert generate_best_texts(numbers_model, 5, seed=3, threads=2, **options) == samples
    flags = ["--temperature", 1.3, "--top-p", 0.95, "--seed", 3, "--format", "jsonl"]
    result = run_cli("translate", numbers_directory, *flags, stdin="\n".join(TEST_SOURCES))
    assert [json.loads(line)["text"] for line in result.stdout.splitlines()] == samples


def test_different_architectures_form_an_ensemble(get_model_directory, run_cli):
    members = [get_model_directory("copying"), get_model_directory("gru")]  # trained with different seeds
    assert (
        run_cli("translate", members[0], "--ensemble", members[1], stdin="Two six.").stdout == "Zwei sechs.\n"
    )
    probabilities = [
        np.exp(boustro.load(member).score("Two.", "", direction="forward")) for member in members
    ]
    ensemble_probability = np.exp(boustro.load(*members).score("Two.", "", direction="forward"))
    assert ensemble_probability == pytest.approx(np.mean(probabilities), rel=1e-4)


def test_ensemble_members_must_share_a_direction(get_model_directory):
    with pytest.raises(BoustroError, match=r"must all decode in the same direction.*forward.*backward"):
        boustro.load(get_model_directory("gru"), get_model_directory("lstm-backward")).translate("Two.")


def test_ensemble_requires_one_vocabulary_which_training_can_reuse(get_model_directory, tmp_path):
    directory = get_model_directory("copying")
    pairs = [("Cat.", "Katze."), ("Dog.", "Hund.")]
    train_neural_model(pairs, out=tmp_path / "separate", steps=1)
    with pytest.raises(BoustroError, match="`vocabulary_from"):
        boustro.load(directory, tmp_path / "separate")
    train_neural_model(pairs, out=tmp_path / "shared", steps=1, vocabulary_from=directory)
    assert boustro.load(directory, tmp_path / "shared").translate("Two six.") == "Zwei sechs."


def test_evaluate_reports_label_leakage_only_for_synchronous_models(get_model_directory, run_cli, write_file):
    data = write_file("test.tsv", "".join(f"{source}\t{target}\n" for source, target in TEST_PAIRS))
    directories = [get_model_directory("lstm"), get_model_directory("middle")]
    synchronous, interleaved = json.loads(run_cli("evaluate", *directories, "--data", data, "--json").stdout)
    assert interleaved["leak"] is None
    assert [len(losses) for losses in synchronous["leak"].values()] == [4, 4]
    table = run_cli("evaluate", directories[0], "--data", data, "--pairing", "mean").stdout
    assert f"{synchronous['leak']['generated_partner'][3]:.2f}" in table.split("generated")[1]


def test_title_model_gets_a_pointer_that_copies_tokens_unseen_in_targets(tmp_path, numbers_model):
    rng = np.random.default_rng(0)
    characters = [chr(0x4E00 + offset) for offset in range(400)]

    def make_pair(title_characters):
        body = "".join(rng.choice(characters, 5))
        title = "".join(rng.choice(title_characters, 3, replace=False))
        return f"{body}、{title}", title

    training_pairs = [make_pair(characters[:300]) for _ in range(4000)]
    test_pairs = [make_pair(characters[300:]) for _ in range(100)]
    options = (
        COMMON_OPTIONS | SHALLOW_TRANSFORMER | {"units": "characters", "split": False, "batch_tokens": 512}
    )
    default_model, model_without_pointer = (
        train_neural_model(
            training_pairs, out=tmp_path / str(copy), dev=training_pairs[:8], copy=copy, **options
        )
        for copy in (None, False)
    )
    assert default_model.bundle.config.use_pointer
    assert not numbers_model.bundle.config.use_pointer
    baseline = boustro.evaluate(model_without_pointer, test_pairs).rouge_l
    assert boustro.evaluate(default_model, test_pairs).rouge_l > baseline + 25


@pytest.mark.parametrize("name", ["gru", "lstm", "synchronous", "middle", "copying"])
def test_export_that_would_change_the_output_is_rejected(get_model_directory, tmp_path, name):
    with pytest.raises(BoustroError, match=r"CTranslate2 cannot .* Train with"):
        export_ctranslate2(boustro.load(get_model_directory(name)).bundle, tmp_path / "ct2")
    assert not (tmp_path / "ct2").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "gru", "streams": "synchronous"}, "cannot be synchronous"),
        ({"direction": "middle", "streams": "synchronous"}, "only for `direction='both'`"),
        ({"partner": "true"}, "requires `direction='both'` and `streams='synchronous'`"),
        ({"model": "gru", "heads": 2}, "requires `attention=True`"),
        ({"attention": True}, "only for `model='gru'`"),
        ({"model": "lstm", "encoder_layers": 3}, "`encoder_layers` is only for `model='transformer'`"),
        ({"model": "lstm", "width": 48}, "multiple of 32, got 48"),
        ({"regime": "free-running", "own_share": 0.5}, "only for `regime='scheduled-sampling'`"),
        ({"own_share": 1.5}, "`own_share` must be between"),
    ],
)
def test_invalid_training_options_are_rejected(tmp_path, options, message):
    with pytest.raises(BoustroError, match=message):
        train_neural_model(TRAINING_PAIRS[:9], out=tmp_path / "model", steps=1, **options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pairing": "mean"}, "`streams='synchronous'`"),
        ({"pairing": "mean", "beam": 17}, "at most 16"),
        ({"rerank": "agreement", "direction": "forward"}, "`direction='both'`"),
        ({"seed": 1}, "Add `sample=True`"),
        ({"temperature": 0}, "`temperature` must be between"),
        ({"top_p": float("nan")}, "`top_p` must be between"),
        ({"direction": "middle"}, "train with `direction='middle'`"),
    ],
)
def test_invalid_translation_options_are_rejected(numbers_model, options, message):
    with pytest.raises(BoustroError, match=message):
        numbers_model.translate("One.", **options)
