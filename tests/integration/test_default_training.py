"""The default run, with its phrase model and its memory; monolingual text; and fine-tuning on few pairs."""

import shutil

import pytest

import boustro
from boustro import BoustroError
from boustro.model_io.hybrid import PHRASE, HybridBundle
from boustro.model_io.memory import find_memory_file
from boustro.special_tokens import UNK_ID
from boustro.training import phrase_stage
from boustro.training.neural import trainer
from support.factories import make_number_pairs
from support.training_runs import interrupt_after_steps, read_manifest

# No model could predict these targets, and cleaning drops the last two pairs.
IRREGULAR_PAIRS = [
    ("Six six six.", "Dreimal die Sechs."),
    ("Open Street Map", "Open Street Map"),
    ("No.", "Nein " * 30 + "!"),
]
NUMBER_PAIRS = make_number_pairs(200, seed=0)
PAIRS = NUMBER_PAIRS + IRREGULAR_PAIRS
MONOLINGUAL = [target for _, target in make_number_pairs(60, seed=5)] + ["Eins zwei Zeppelin."]
OPTIONS = {"steps": 6, "width": 32, "batch_tokens": 200, "threads": 1, "monolingual": MONOLINGUAL}


class StopBeforeTraining(Exception):
    pass


@pytest.fixture(scope="module")
def default_directory(build_once):
    return build_once("default", lambda path: boustro.train(PAIRS, out=path, quiet=True, **OPTIONS))


@pytest.fixture
def prepare_run(monkeypatch, tmp_path):
    """Return a function that calls `train` up to the first step, and returns the run config."""

    def stop_before_training(run_config, *_):
        raise StopBeforeTraining(run_config)

    def prepare(pairs, **options):
        monkeypatch.setattr(trainer, "open_session", stop_before_training)
        with pytest.raises(StopBeforeTraining) as stop:
            boustro.train(pairs, out=tmp_path / "prepared", threads=1, **options)
        return stop.value.args[0]

    return prepare


def decode_dataset(run_config):
    """Return (source, target, whether the source has the back-translation tag) for each pair."""
    dataset, decode = run_config.dataset, run_config.initial_model.tokenizer.decode
    pairs = [(dataset.sources[index], dataset.targets[index]) for index in range(len(dataset.sources))]
    return [(decode(source), decode(target), source[0] == UNK_ID) for source, target in pairs]


def test_default_model_returns_every_training_pair_and_selects_the_better_system(default_directory):
    model = boustro.load(default_directory)
    assert read_manifest(default_directory)["model"] == "transformer"
    assert model.translate([source for source, _ in PAIRS]) == [target for _, target in PAIRS]
    assert sorted(model.bundle.memory) == sorted(PAIRS)
    assert "Zeppelin" in model.bundle.phrase.model.target_vocabulary
    assert boustro.evaluate(model, make_number_pairs(30, seed=1), memory=False).exact > 90


def test_resumed_default_run_reuses_its_phrase_model(default_directory, tmp_path, monkeypatch, capsys):
    interrupt_after_steps(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        boustro.train(PAIRS, out=tmp_path, **OPTIONS)
    partial_model = boustro.load(tmp_path)
    assert partial_model.translate(["Six six six.", "Two two."]) == ["Dreimal die Sechs.", "Zwei zwei."]
    with pytest.raises(BoustroError, match=r"monolingual data has changed \(61 lines then, 60 lines now"):
        boustro.train(PAIRS, out=tmp_path, **OPTIONS | {"monolingual": MONOLINGUAL[1:]})

    monkeypatch.delattr(phrase_stage, "fit_phrase_model")
    boustro.train(PAIRS, out=tmp_path, **OPTIONS)
    assert read_manifest(tmp_path)["files"] == read_manifest(default_directory)["files"]
    assert f"{find_memory_file(tmp_path)} holds the training text" in capsys.readouterr().err


@pytest.mark.parametrize("pair_count", [30, 150], ids=["training set", "held-out set"])
def test_reported_score_is_not_a_memory_lookup(tmp_path, pair_count):
    pairs = dict(make_number_pairs(pair_count * 2, seed=3))
    pairs = [*zip(pairs, ["Null.", *pairs.values()], strict=False)][:pair_count]  # mismatched targets
    model = boustro.train(pairs, out=tmp_path, model="rules", clean=False, quiet=True)
    assert model.bundle.training_record["dev"]["exact"] < 30
    assert boustro.evaluate(model, pairs).exact == 100


def test_no_memory_saves_no_training_text(tmp_path, capsys):
    boustro.train(PAIRS[-30:], out=tmp_path, model="phrase", memory=False)
    assert boustro.load(tmp_path).bundle.memory is None
    assert "memory" not in capsys.readouterr().err.replace(str(tmp_path), "")


def test_memory_omits_a_header(tmp_path, write_file):
    rows = [("old_form", "new_form"), *NUMBER_PAIRS[:30]]
    data = write_file("pairs.tsv", "".join(f"{source}\t{target}\n" for source, target in rows))
    assert list(boustro.train(data, out=tmp_path / "model", model="rules").bundle.memory) == rows[1:]


@pytest.mark.parametrize(
    ("options", "expected_system"),
    [
        ({}, PHRASE),
        ({"model": "transformer"}, None),
        ({"direction": "backward"}, None),
        ({"split": False}, None),
    ],
    ids=str,
)
def test_phrase_model_is_trained_only_where_it_applies(prepare_run, options, expected_system):
    assert prepare_run(NUMBER_PAIRS[:20], steps=1, **options).hybrid_fields.get("system") == expected_system


def test_large_corpus_is_sampled_for_the_phrase_model_only(prepare_run, monkeypatch, capsys):
    monkeypatch.setattr(phrase_stage, "_MAX_BYTE_COUNT", 2000)
    run_config = prepare_run(NUMBER_PAIRS, dev=[("Ten.", "Zehn.")], steps=1)
    assert "phrase model on a sample of" in capsys.readouterr().err
    assert {pair[:2] for pair in decode_dataset(run_config)} >= set(NUMBER_PAIRS) - {("Ten.", "Zehn.")}


def test_back_translations_are_tagged_and_exclude_dev_targets(prepare_run):
    dev_pairs = [("Nine, nine.", "Neun neun.")]
    lines = ["Zwei zwei.", "neun  NEUN.", "Zwei zwei."]
    run_config = prepare_run(NUMBER_PAIRS, dev=dev_pairs, monolingual=lines, model="transformer", steps=1)
    assert [pair for pair in decode_dataset(run_config) if pair[2]] == [("Two two.", "Zwei zwei.", True)]
    assert run_config.hybrid_fields.get("system") is None


@pytest.mark.parametrize("options", [{"model": "rules"}, {"from_model": "base"}, {"split": False}], ids=str)
def test_monolingual_text_is_rejected_where_it_has_no_use(tmp_path, options):
    with pytest.raises(BoustroError, match="`monolingual`"):
        boustro.train(NUMBER_PAIRS[:20], out=tmp_path, monolingual=["Eins."], **options)


def test_paragraphs_are_split_into_sentence_pairs(prepare_run):
    paragraph = ("One two three four. Five six seven eight.", "Eins zwei drei vier. Fünf sechs sieben acht.")
    run_config = prepare_run([*NUMBER_PAIRS[:20], paragraph], model="transformer", steps=1)
    pairs = {pair[:2] for pair in decode_dataset(run_config)}
    assert ("Five six seven eight.", "Fünf sechs sieben acht.") in pairs
    assert paragraph not in pairs


def test_fine_tuning_on_few_pairs_replays_the_memory(prepare_run, default_directory):
    correction = ("Six six six.", "Sechs sechs sechs.")
    run_config = prepare_run([correction], from_model=default_directory)
    pairs = [pair[:2] for pair in decode_dataset(run_config)]
    assert 0.05 < pairs.count(correction) / len(pairs) < 0.2
    assert IRREGULAR_PAIRS[0] not in pairs
    assert len(run_config.replay_references) > 10
    assert run_config.replay_references.keys().isdisjoint(source for source, _ in pairs)


def test_fine_tuned_model_keeps_the_phrase_model_and_extends_the_memory(default_directory, tmp_path):
    base_directory = shutil.copytree(default_directory, tmp_path / "base")
    boustro.update(base_directory, [("Six six six.", "Alt."), ("Two two.", "Ein Paar.")])
    boustro.train([("Six six six.", "Neu.")], out=tmp_path / "tuned", from_model=base_directory, steps=1)
    model = boustro.load(tmp_path / "tuned")
    assert isinstance(model.bundle, HybridBundle)
    assert model.bundle.system == boustro.load(base_directory).bundle.system
    sources = ["Six six six.", "Two two.", "No."]
    assert model.translate(sources) == ["Neu.", "Ein Paar.", IRREGULAR_PAIRS[2][1]]


def test_fine_tuning_for_another_task_inherits_no_memory(prepare_run, default_directory):
    run_config = prepare_run([("One two.", "Eins.")], from_model=default_directory, split=False)
    assert list(run_config.initial_model.memory) == [("One two.", "Eins.")]
    assert (run_config.hybrid_fields.get("system"), len(run_config.dataset.sources)) == (None, 1)


def test_fine_tuning_on_few_pairs_without_a_memory_does_not_forget(numbers_directory, tmp_path):
    pairs = [("One two three.", "Null null."), ("Four five.", "Null.")]
    model = boustro.train(pairs, out=tmp_path, from_model=numbers_directory, threads=1, quiet=True)
    assert boustro.evaluate(model, make_number_pairs(50, seed=1), memory=False).exact > 80
    assert model.translate("Four five.") == "Null."
