"""Translating a file with a model."""

import pytest

from boustro import BoustroError, load, translate_file
from support.examples import RULES_MODEL


def test_target_lang_must_match_the_model_except_in_a_table(write_file, tmp_path):
    model = load(RULES_MODEL)
    model.resolve_languages = lambda prefix=None: ("en", "es")
    page, output_path = write_file("a.html", '<html lang="en">the house'), tmp_path / "output"
    with pytest.raises(BoustroError, match=r"`target_lang='fr'` would be declared.*generates 'es'"):
        translate_file(model, page, output_path, target_lang="fr")
    assert not output_path.exists()
    translate_file(model, page, output_path, target_lang="es-MX")
    assert output_path.read_text() == '<html lang="es-MX">la casa'
    translate_file(model, write_file("a.csv", "en\nthe house\n"), output_path, target_lang="fr")
    assert output_path.read_text() == "en,fr\nthe house,la casa\n"
