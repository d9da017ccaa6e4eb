import pytest

from boustro.text.scripts import is_inside_spaced_word, is_unspaced


@pytest.mark.parametrize("character", "猫𠊎ねネーｱแລកမབ")
def test_unspaced_script_has_no_word_interior(character):
    assert is_unspaced(character)
    assert not is_inside_spaced_word(f"a{character}", 1)
    assert not is_inside_spaced_word(f"{character}a", 1)


@pytest.mark.parametrize("character", "ak7ßệṃἀжაሀ한")
def test_spaced_script_continues_a_word(character):
    assert not is_unspaced(character)
    assert [is_inside_spaced_word(f"a{character}", offset) for offset in range(3)] == [False, True, False]
