import random

import pytest

from boustro.memory.match import MemoryMatch
from boustro.memory.post_edits import PostEditor, transfer_edits
from support.protection import translate_with_stub

ORIGINAL, EDITED = "Ein Junge fährt Fahrrad.", "Ein Bub fährt Velo."


@pytest.mark.parametrize(
    ("original", "edited", "output", "expected"),
    [
        (ORIGINAL, EDITED, "Ein Mädchen fährt Fahrrad.", "Ein Mädchen fährt Velo."),
        (ORIGINAL, EDITED, "Ein kleiner Junge fährt Ski.", "Ein kleiner Bub fährt Ski."),
        (ORIGINAL, EDITED, "Zwei Hunde laufen.", "Zwei Hunde laufen."),
        ("auf einer Couch", "auf einem Sofa", "auf einer roten Couch", "auf einem roten Sofa"),
        ("Datei öffnen", "Dokument öffnen", "Datei schließen", "Dokument schließen"),
        ("打开这个文件。", "打开这个档案。", "关闭这个文件。", "关闭这个档案。"),
        # Half of a move would lose the verb.
        ("Er hat gesehen den Hund .", "Er hat den Hund gesehen .", "Er hat gesehen den Wal .", None),
        # The deleted word may have been merged into the word that conflicts.
        ("ein rotes und altes Auto", "ein Oldtimer", "ein rotes und altes Boot", None),
    ],
)
def test_edits_apply_only_where_the_output_has_the_original_words(original, edited, output, expected):
    assert transfer_edits([original], edited, output) == (expected or output)


def test_the_original_closest_to_the_output_is_used():
    originals = ["Sie geht auf dem Gehweg.", "Sie geht auf dem Bürgersteig."]
    output = transfer_edits(originals, "Sie geht auf dem Trottoir.", "Er geht auf dem Bürgersteig.")
    assert output == "Er geht auf dem Trottoir."


def test_merge_with_an_unchanged_side_gives_the_other_side():
    rng = random.Random(0)
    for _ in range(300):
        original, changed = (" ".join(rng.choices("abcdef", k=rng.randint(1, 8))) for _ in range(2))
        assert transfer_edits([original], changed, original) == changed
        assert transfer_edits([original], original, changed) == changed


def test_correction_changes_a_similar_sentence_with_a_model_that_ignores_matches():
    memory = [("the small boy rides a bike", "THE SMALL LAD RIDES A VELO")]
    candidate = translate_with_stub("the small girl rides a bike", str.upper, memory=memory)
    assert candidate.text == "THE SMALL GIRL RIDES A VELO"
    assert not candidate.from_memory


@pytest.mark.parametrize(
    ("pair", "text"),
    [
        (("he is rarely at home today", "HE IS SELDOM AT HOME TODAY"), "he is at home today"),
        (("he is rarely at home today", "HE IS SELDOM AT HOME TODAY"), "she is at home today"),
        (("the wombat runs in the park", "THE WOMBAT RUNS IN THE PARK"), "the dog runs in the park"),
    ],
)
def test_edit_of_a_word_that_the_source_lacks_is_not_applied(pair, text):
    def translate(source):
        return source.replace("rarely ", "").replace("wombat", "dog").upper()

    assert translate_with_stub(text, translate, memory=[pair]).text == text.upper()


def test_edit_that_adds_a_negation_is_not_applied():
    outputs = {"The door is hardly open": "Tür ist offen", "The door is wide open": "Tor ist offen"}
    memory = [("The door is hardly open", "Tür ist nicht offen")]
    candidate = translate_with_stub("The door is wide open", outputs.get, memory=memory, target_lang="de")
    assert candidate.text == "Tor ist offen"


def test_lower_ranked_original_does_not_restore_a_word_of_the_stored_source():
    match = MemoryMatch("A man jogs on the beach", "Ein Mann joggt am Strand", 80)
    originals = ["Ein Mann joggt an dem Strand", "Der Mann geht am Strand"]
    editor = PostEditor(match, originals, "A man walks on the beach", "Ein Mann geht am Strand")
    assert editor.apply_edits("Ein Mann geht am Strand") == "Ein Mann geht am Strand"


@pytest.mark.parametrize(
    ("source", "unguided_output", "output", "expected"),
    [
        ("A girl rides a red bike", "Ein Mädchen fährt rotes Rad", "Ein Bub fährt rotes Velo", True),
        ("A girl rides a red bike", "Ein Mädchen fährt rotes Rad", "Ein Junge fährt Velo", True),
        ("A girl rides a red bike", "Ein Mädchen fährt rotes Rad", "Ein Mädchen fährt rotes Velo", False),
        ("A boy rides a bike", "Ein Junge fährt Rad", "Ein Bub fährt rotes Velo", True),
        ("A boy rides a bike", "Ein Junge fährt Rad", "Ein Bub fährt Velo", False),
        ("A boy is riding a red bike", "Ein Junge fährt rotes Rad", "Ein Bub fährt rotes Velo", False),
    ],
)
def test_guided_output_must_reflect_the_source_difference(source, unguided_output, output, expected):
    match = MemoryMatch("A boy rides a red bike", "Ein Bub fährt rotes Velo", 80)
    editor = PostEditor(match, ["Ein Junge fährt rotes Rad"], source, unguided_output)
    assert editor.ignores_source_difference(output) is expected
