import pytest

from boustro.data.task_detection import is_sentence_aligned


@pytest.mark.parametrize(
    ("source", "target", "expected"),
    [
        ("It rained. We left early.", "Es regnete. Wir gingen früh.", True),
        ("I would like a cup of coffee.", "我想喝一杯咖啡。", True),
        ("The council opened a new bridge over the river on Monday.", "New bridge", False),
        ("It rained. We left.", "Rain sent us home", False),
    ],
)
def test_translations_are_sentence_aligned_and_titles_are_not(source, target, expected):
    assert is_sentence_aligned([(source, target)], "en") == expected
