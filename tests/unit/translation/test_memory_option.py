from dataclasses import replace

import pytest

from boustro.errors import BoustroError
from boustro.formats.columns import ColumnSelector
from boustro.memory.loading import load_memory
from boustro.memory.match import CORRECTIONS
from boustro.memory.store import TranslationMemory
from boustro.translation.schema import serialize_translation
from boustro.translation.trace import trace_translation
from support.examples import RULES_MODEL
from support.pair_files import build_tmx
from support.stub_translators import StubTranslator, copy_source

TRAINING_PAIRS = [("Good night", "Gute Nacht"), ("no no no ab", "nein")]


class RecordingTranslator(StubTranslator):
    """Copies its source, and records the target of each guide."""

    def __init__(self, prefix="", pairs=TRAINING_PAIRS, **bundle_fields):
        super().__init__(copy_source)
        corrections = TranslationMemory.from_pairs([("seldom a b ab", "selten")], layer=CORRECTIONS)
        config = self.bundle.generation_config
        tasks = {} if prefix else {name: replace(config, source_prefix=name) for name in ("a:", "b:")}
        self.bundle = replace(
            self.bundle,
            memory=TranslationMemory.from_pairs(pairs).combine(corrections),
            generation_config=replace(config, source_prefix=prefix, task_configs=tasks),
            **bundle_fields,
        )
        self.guide_targets = []

    def _translate_texts(self, inputs, *arguments, **keywords):
        self.guide_targets += [match.target for item in inputs for match in item.matches]
        return super()._translate_texts(inputs, *arguments, **keywords)


def translate_texts(translator, texts, **options):
    return [best.text for best, *_ in translator.candidates(texts, 1, **options)]


def test_added_pairs_win_over_the_models_and_false_disables_both():
    translator = RecordingTranslator()
    texts = ["Good night", "no no no ab"]
    assert translate_texts(translator, texts) == ["Gute Nacht", "nein"]
    assert translate_texts(translator, texts, memory=iter([("Good night", "Nacht")])) == ["Nacht", "nein"]
    assert translate_texts(translator, texts, memory=False) == texts
    assert translate_texts(translator, texts, sample=True, seed=0) == texts
    assert (translator.uses_memory(), translator.uses_memory(memory=False)) == (True, False)


@pytest.mark.parametrize("memory", [3, "absent.tsv", [("only a source",)]])
def test_invalid_memory_is_reported_without_any_text(memory):
    with pytest.raises(BoustroError):
        RecordingTranslator().candidates([], memory=memory)


def test_file_is_read_in_the_models_direction_and_again_only_after_a_change(tmp_path):
    path = tmp_path / "memory.tmx"
    path.write_text(build_tmx([{"de": "Nacht", "en": "night"}], source_lang="de"))
    translator = RecordingTranslator(source_lang="en", target_lang="de")
    assert translate_texts(translator, ["night"], memory=path) == ["Nacht"]
    assert load_memory(path, ColumnSelector()) is load_memory(str(path), ColumnSelector())
    path.write_text(build_tmx([{"de": "Die Nacht", "en": "night"}], source_lang="de"))
    assert translate_texts(translator, ["night"], memory=path) == ["Die Nacht"]
    with pytest.raises(BoustroError, match="fr"):
        RecordingTranslator(source_lang="en", target_lang="fr").translate("night", memory=path)


def test_dev_set_choices_apply_only_to_training_pairs():
    unused = RecordingTranslator(uses_training_memory=False)
    assert translate_texts(unused, ["Good night", "seldom a b ab"]) == ["Good night", "selten"]
    unguided = RecordingTranslator(guides_by_matches=False)
    [[fuzzy], _, [exact]] = unguided.candidates(["no no no b", "seldom a b b", "Good night"], 1)
    assert (unguided.guide_targets, fuzzy.memory_match.target, exact.text) == (
        ["selten"],
        "nein",
        "Gute Nacht",
    )


def test_own_pairs_apply_only_to_the_trained_prefix():
    translator = RecordingTranslator("a:")
    assert (
        translator.translate("Good night") == translator.translate("Good night", prefix="a:") == "Gute Nacht"
    )
    assert translator.candidates("Good night", prefix="b:")[0].memory_match is None
    assert translator.translate("Good night", prefix="b:", memory=[("Good night", "Nuit")]) == "Nuit"


def test_inline_prefix_selects_the_pairs_that_have_it():
    translator = RecordingTranslator(pairs=[("a: Good night", "Nacht"), ("b: Good night", "Nuit")])
    assert translate_texts(translator, ["a: Good night", "b: Good night"]) == ["Nacht", "Nuit"]
    assert translator.translate("Good night", prefix="b:") == "Nuit"
    assert translator.candidates("a: seldom a b ab")[0].memory_match is None


@pytest.mark.parametrize("rerank", ["none", "mbr"])
def test_match_leads_the_models_candidates(rerank):
    first, second = RecordingTranslator().candidates("Good night", 2, rerank=rerank, explain=True)
    assert [(item.text, item.from_memory) for item in (first, second)] == [
        ("Gute Nacht", True),
        ("Good night", False),
    ]
    assert first.score >= second.score
    assert first.memory_match == second.memory_match
    assert [(item.text, item.reason) for item in first.explanation] == [("Gute Nacht", "translation memory")]


def test_json_has_the_memory_keys_only_with_a_match():
    exact, fuzzy, other = (
        serialize_translation("", candidates, 1)
        for candidates in RecordingTranslator().candidates(["Good night", "no no no b", "ab"], 1)
    )
    assert exact["memory_match"] == {"source": "Good night", "target": "Gute Nacht", "similarity": 100}
    assert (exact["from_memory"], fuzzy["memory_match"]["similarity"]) == (True, 75)
    assert "from_memory" not in fuzzy
    assert "memory_match" not in other


def test_hidden_matches_are_reused_but_neither_shown_nor_guiding():
    translator = RecordingTranslator()
    translator.hides_matches = True
    [exact], [fuzzy] = translator.candidates(["Good night", "no no no b"], 1)
    assert (exact.text, exact.from_memory, exact.memory_match) == ("Gute Nacht", False, None)
    assert (fuzzy.memory_match, translator.guide_targets) == (None, [])


def test_trace_of_an_exact_match_shows_the_models_search():
    trace = trace_translation(RecordingTranslator(), "Good night", {})
    assert trace.text == trace.ranking[0].text == "Good night"


def test_repeated_flag_adds_every_file(run_cli, write_file):
    first, second = write_file("a.tsv", "Good night\tNacht\n"), write_file("b.tsv", "Good day\tTag\n")
    path = write_file("input.txt", "Good night\nGood day\n")
    result = run_cli("translate", RULES_MODEL, path, "--memory", first, "--memory", second)
    assert result.stdout == "Nacht\nTag\n"


def test_encoding_error_does_not_recommend_the_inputs_option(write_file):
    with pytest.raises(BoustroError, match=r"not valid UTF-8\. Save the translation memory as UTF-8\.$"):
        load_memory(write_file("a.tsv", "Open\tÖffnen\n".encode("cp1252")), ColumnSelector())
