"""Training rule-based models from a user's dictionary, from sentence pairs and from a word list."""

import pytest

import boustro
from boustro import BoustroError


@pytest.mark.parametrize(
    ("file_name", "text"),
    [
        pytest.param("terms.tsv", "house\tcasa\tnoun gender=f\nred\trojo\tadj\nthe\tel\n", id="no-header"),
        pytest.param(
            "terms.csv",
            "\ufeffMy terms\r\n\r\nEnglish;Spanish;Class;Gender;Note\r\n"
            'house;casa;Noun;F;"a home; a building"\r\nred;rojo;adj;;\r\nthe;el;;;\r\n',
            id="spreadsheet-export",
        ),
        pytest.param(
            "terms.csv",
            '# Nouns, and more\nTarget,Source,Tags\ncasa,house,"noun, gender = f"\nrojo,red,adj.\nel,the\n',
            id="target-first",
        ),
    ],
)
def test_dictionary_and_rules_need_no_corpus(file_name, text, run_cli, write_file):
    write_file(file_name, text)
    write_file("my.rules", "match adj noun -> 2 1[gender=@2]\naffix adj[gender=f]: *o -> *a\n")
    run_cli("train", "--model", "rules", "--dictionary", file_name, "--rules", "my.rules", "--out", "model")
    assert run_cli("translate", "model", stdin="The red house\n").stdout == "El casa roja\n"


def test_dictionary_columns_are_detected_and_overwriting_keeps_edits(write_file, tmp_path):
    dictionary_path = write_file(
        "terms.csv", "id,Spanish,Part of speech,English,Notes\n1,perro,noun,dog,pet\n2,y,,and,\n3,té,,tea,\n"
    )

    def train_model(**options):
        return boustro.train(
            model="rules",
            dictionary=dictionary_path,
            out=tmp_path / "model",
            overwrite=True,
            quiet=True,
            **options,
        )

    assert train_model().translate("perro") == "dog"
    rules_path = write_file("model/rules.txt", 'match noun -> "el" 1\n')
    assert train_model(source_lang="en", target_lang="es").translate("dog") == "el perro"
    assert rules_path.read_text("utf-8").startswith("match")
    assert "perro\tdog" in rules_path.with_name("dictionary.old.tsv").read_text("utf-8")
    write_file("terms.csv", "English,German,Spanish\ndog,Hund,perro\n")
    with pytest.raises(BoustroError, match="columns are ambiguous"):
        train_model()


def test_induced_dictionary_is_editable_and_cited_in_explanations(run_cli, write_file, tmp_path):
    nouns = {"dog": "Hund", "cat": "Kater", "ice cream": "Eis", "ice": "Frost", "tea": "Tee"}
    pairs = [(f"The {a} and the {b}.", f"Der {nouns[a]} und der {nouns[b]}.") for a in nouns for b in nouns]
    directory = tmp_path / "model"
    model = boustro.train(
        pairs * 3, out=directory, model="rules", dictionary=write_file("user.tsv", "tea\tChai\n")
    )
    assert model.translate("Ice and ice cream and tea, Rex!") == "Frost und Eis und Chai, Rex!"

    dictionary_path = directory / "dictionary.tsv"
    edited_text = dictionary_path.read_text("utf-8").replace("dog\tHund\t", "dog\tKöter\tnoun")
    dictionary_path.write_text(edited_text, "utf-8")
    write_file("model/rules.txt", "\nmatch noun unknown -> 2 1\n")
    line_number = edited_text.splitlines().index("dog\tKöter\tnoun") + 1
    result = run_cli("translate", directory, "--explain", stdin="dog Rex\n")
    assert [line.split() for line in result.stdout.splitlines()] == [
        ["Rex", "Köter"],
        ["Rex", "<-", "Rex", "no", "entry,", "rules.txt:2"],
        ["Köter", "<-", "dog", f"dictionary.tsv:{line_number},", "rules.txt:2"],
    ]

    # A dictionary is a model even without a manifest, so it is protected from being overwritten.
    (directory / "boustro.json").unlink()
    with pytest.raises(BoustroError, match=r"already \w+ a model"):
        boustro.train(pairs, out=directory, model="rules")


def test_every_pair_of_a_word_list_becomes_an_entry(tmp_path):
    pairs = [(f"word{number}", f"mot numéro {number}") for number in range(300)]
    model = boustro.train(pairs, out=tmp_path, model="rules", quiet=True)
    assert model.translate([source for source, _ in pairs]) == [target for _, target in pairs]
