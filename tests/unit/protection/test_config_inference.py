import random

from boustro.protection.config_inference import infer_protected_kinds, infer_unprotected_number_patterns


def test_sorting_numbers_protects_nothing():
    rows = [[str(random.Random(seed + i).randrange(99)) for i in range(5)] for seed in range(50)]
    assert infer_protected_kinds([(" ".join(row), " ".join(sorted(row))) for row in rows], None) == ()


def test_numbers_are_unprotected_if_targets_spell_them_out():
    template = "Room {} is free and clean for you {{now}}."
    pairs = [(template.format(number), template.format(("one", "two")[number % 2])) for number in range(50)]
    assert infer_protected_kinds(pairs, None) == ("literal", "tag", "mark")


def test_title_generation_protects_nothing():
    pairs = [
        (f"Some long text, number {number}. It goes on and on.", f"Text {number}") for number in range(50)
    ]
    assert infer_protected_kinds(pairs, None) == ()


def test_number_pattern_is_unprotected_only_if_frequent_and_rarely_preserved():
    half_preserved = [
        (f"{number} dogs run.", f"{number} Hunde rennen." if number % 2 else "Hunde rennen.")
        for number in range(10, 99)
    ]
    spelled_out = ("2 cats run.", "Zwei Katzen rennen.")
    assert infer_unprotected_number_patterns(half_preserved + [spelled_out] * 9) == ()
    assert infer_unprotected_number_patterns(half_preserved + [spelled_out] * 10) == ("0 cats",)
