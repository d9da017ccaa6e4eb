from boustro.translation.combination import generate_crossovers


def test_crossovers_exchange_one_region_or_the_rest():
    crossovers = set(generate_crossovers("a cat sat on grass", "a dog sat on green grass"))
    assert crossovers - {"a cat sat on grass", "a dog sat on green grass"} == {
        "a dog sat on grass",
        "a cat sat on green grass",
    }


def test_crossovers_keep_the_spacing_of_each_script():
    assert "新的 Python 文件。" in generate_crossovers("Python 文件。", "新的 Python 目录。")
    assert "Now, Hunde laufen." in generate_crossovers("Hunde laufen.", "Now, Hunde rennen.")


def test_equal_texts_have_no_crossovers():
    assert not list(generate_crossovers("a cat", "a cat"))
