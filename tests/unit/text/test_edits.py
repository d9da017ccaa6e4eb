from boustro.text.edits import TextEdit, apply_edits


def test_offsets_refer_to_the_original_text():
    edits = [TextEdit(6, 9, ""), TextEdit(0, 1, "The"), TextEdit(2, 5, "brown")]
    assert apply_edits("A red dog.", edits) == "The brown ."


def test_insertions_at_one_offset_keep_their_order_and_precede_a_replacement():
    edits = [TextEdit(0, 3, "cat"), TextEdit(0, 0, "<i>"), TextEdit(0, 0, "<b>")]
    assert apply_edits("dog", edits) == "<i><b>cat"


def test_transform_applies_only_to_unedited_text():
    assert apply_edits("a x b", [TextEdit(2, 3, "{name}")], str.upper) == "A {name} B"
