"""Distillation. Most tests use a dictionary model as the teacher, so that its every output is known."""

from types import SimpleNamespace

import pytest

import boustro
from boustro.training import api, distillation
from boustro.training.neural.data import preprocessing
from support.factories import NUMBER_WORDS, make_number_pairs
from support.servers import train_dictionary_model
from support.training_runs import read_manifest, train_neural_model

PAIRS = list(dict.fromkeys(make_number_pairs(400, seed=0)))


class StopBeforeTraining(Exception):
    pass


def capture_teacher_targets(monkeypatch, teacher, **options):
    """Run `distill` up to the teacher's translation, and return the pairs before and after it."""
    captured = SimpleNamespace()

    def generate_targets_and_stop(job, teacher, pairs, dev_pairs):
        distilled_pairs, captured.distilled_dev_pairs = distillation.generate_teacher_targets(
            job, teacher, pairs, dev_pairs
        )
        captured.distilled_pairs = list(distilled_pairs)
        captured.pairs = list(pairs)
        captured.dev_pairs = dev_pairs
        raise StopBeforeTraining

    monkeypatch.setattr(preprocessing, "generate_teacher_targets", generate_targets_and_stop)
    with pytest.raises(StopBeforeTraining):
        boustro.distill(teacher, PAIRS, **options)
    return captured


def test_student_equals_a_model_trained_on_the_teacher_translations(tmp_path, write_file, run_cli):
    teacher = train_dictionary_model(tmp_path / "teacher", NUMBER_WORDS | {"two": "zwo"}, ("en", "de"))
    sources = [source for source, _ in PAIRS]
    teacher_pairs = list(zip(sources, boustro.load(teacher).translate(sources), strict=True))
    assert teacher_pairs != PAIRS
    options = {"direction": "forward", "decoder_layers": 1, "source_lang": "en", "target_lang": "de"}
    train_neural_model(teacher_pairs, out=tmp_path / "expected", steps=5, **options)
    expected_files = read_manifest(tmp_path / "expected")["files"]

    student = boustro.distill(teacher, PAIRS, out=tmp_path / "from-pairs", steps=5, memory=False).bundle
    assert student.generation_config.beam_size == 1
    assert (student.target_lang, student.training_record["teacher"]) == ("de", "teacher")
    assert read_manifest(tmp_path / "from-pairs")["files"] == expected_files

    sources_path = write_file("sources.txt", "\n".join(sources))
    stderr = run_cli("distill", teacher, sources_path, "--out", "from-sources", "--steps", 5).stderr
    assert "against the teacher's" in stderr
    assert "untranslated" not in stderr
    assert read_manifest(tmp_path / "from-sources")["files"] == expected_files


def test_student_starts_from_a_small_transformer_unless_width_is_set(numbers_directory, tmp_path):
    test_pairs = make_number_pairs(200, seed=1)
    initialized_student = boustro.distill(
        numbers_directory, PAIRS, out=tmp_path / "initialized", steps=30, memory=False
    )
    assert initialized_student.bundle.config.num_decoder_layers == 1
    assert initialized_student.bundle.direction == "forward"
    assert boustro.evaluate(initialized_student, test_pairs).exact > 80
    new_student = boustro.distill(
        numbers_directory, PAIRS, out=tmp_path / "new", steps=30, width=64, memory=False
    )
    assert boustro.evaluate(new_student, test_pairs).exact < 60


def test_slow_teacher_is_stopped_and_the_other_pairs_keep_their_references(tmp_path, monkeypatch):
    clock = [100.0]

    class SlowTeacher:
        """Takes one second for each source."""

        bundle = boustro.load(train_dictionary_model(tmp_path / "teacher")).bundle

        def candidates(self, texts, n, prefix, memory):
            clock[0] += len(texts)
            return [[boustro.Candidate(f"{prefix} {text}", 0, "forward", 0)] for text in texts]

    monkeypatch.setattr(api, "load", lambda *_, **__: SlowTeacher())
    monkeypatch.setattr(distillation, "monotonic", lambda: clock[0])
    captured = capture_teacher_targets(
        monkeypatch, "slow", out=tmp_path / "model", minutes=1, started=100.0, prefix="say:"
    )
    translated_pairs = [(source, f"say: {source}") for source, _ in captured.pairs[:24]]
    assert captured.distilled_pairs == translated_pairs + captured.pairs[24:]
    assert captured.distilled_dev_pairs == captured.dev_pairs


def test_teacher_with_spare_time_translates_synthetic_sources(tmp_path, monkeypatch):
    teacher = train_dictionary_model(tmp_path / "teacher", NUMBER_WORDS)
    captured = capture_teacher_targets(monkeypatch, teacher, out=tmp_path / "model", minutes=60)
    synthetic_pairs = dict(captured.distilled_pairs[len(captured.pairs) :])
    assert len(synthetic_pairs) > 50
    assert synthetic_pairs.keys().isdisjoint(source for source, _ in PAIRS)
    assert list(synthetic_pairs.values()) == boustro.load(teacher).translate(list(synthetic_pairs))


def test_teacher_translates_without_its_memory(tmp_path, monkeypatch):
    teacher = train_dictionary_model(tmp_path / "teacher", NUMBER_WORDS | {"two": "zwo"}, ("en", "de"))
    boustro.update(teacher, PAIRS)
    captured = capture_teacher_targets(monkeypatch, teacher, out=tmp_path / "student", steps=1)
    assert any("zwo" in target for _, target in captured.distilled_pairs)
