"""The commands, run in the test process."""

import gzip
import json
import re

import pytest

import boustro
from boustro import BoustroError
from support.factories import make_number_pairs


def format_reversed_table(pairs):
    return "".join(f"{target}\t{source}\tcredit\n" for source, target in pairs)


def test_evaluate_reproduces_the_dev_scores_with_the_training_columns(run_cli, write_file, tmp_path):
    write_file("train.tsv", format_reversed_table(make_number_pairs(400, 0)))
    write_file("dev.tsv", format_reversed_table(make_number_pairs(60, 1)))
    arguments = "train train.tsv --dev dev.tsv --source 2 --target 1 --out m --steps 80 --width 64"
    training = run_cli(*arguments.split())
    assert training.stdout == ""
    assert "\x1b" not in training.stderr
    assert training.stderr.count("Saved") == 1
    assert re.search(r"step \d+  loss [\d.]+  dev chrF [\d.]+  [\d:]+ left", training.stderr)

    [result] = json.loads(run_cli("evaluate", "m", "--data", "dev.tsv", "--json").stdout)
    recorded = json.loads((tmp_path / "m/boustro.json").read_text())["training"]["dev"]
    assert list(result) == ["model", *recorded]
    for metric in ("bleu", "chrf", "rouge_l", "exact", "first4", "last4"):
        assert result[metric] == pytest.approx(recorded[metric])
    assert result["model"] == "m"
    assert result["chrf"] > 15
    assert result["sentences_per_second"] > 0
    assert f"chrF {result['chrf']:.1f}" in training.stderr
    assert result["signature"] in run_cli("evaluate", "m", "--data", "dev.tsv").stdout


def test_translate_writes_one_line_per_input_line(run_cli, numbers_directory, write_file, tmp_path):
    text = "One two.\n\n   \nSix. Ten nine."
    expected = "Eins zwei.\n\n\nSechs. Zehn neun.\n"
    assert run_cli("translate", numbers_directory, stdin=text).stdout == expected
    assert run_cli("translate", numbers_directory, write_file("in.txt", text), "-o", "out.txt").stdout == ""
    assert (tmp_path / "out.txt").read_text() == expected


def test_output_with_a_gz_suffix_is_compressed(run_cli, numbers_directory, tmp_path):
    run_cli("translate", numbers_directory, "-o", "out.gz", stdin="One.")
    assert gzip.decompress((tmp_path / "out.gz").read_bytes()) == b"Eins.\n"


def test_output_formats_agree(run_cli, numbers_directory):
    def translate_lines(*flags):
        return run_cli("translate", numbers_directory, *flags, stdin="One two.\nSix.\n").stdout.splitlines()

    row = json.loads(translate_lines("--format", "jsonl", "--direction", "backward")[0])
    assert row.pop("score") < 0
    assert 0.5 < row.pop("confidence") <= 1
    assert isinstance(row.pop("review"), bool)
    assert row == {"source": "One two.", "text": "Eins zwei.", "direction": "backward", "flags": []}

    nbest_lists = [
        [candidate["text"] for candidate in json.loads(line)["candidates"]]
        for line in translate_lines("--format", "jsonl", "--nbest", 3)
    ]
    assert [len(set(texts)) for texts in nbest_lists] == [3, 3]
    assert [line.split("\t") for line in translate_lines("--nbest", 3)] == nbest_lists
    moses_rows = [line.split(" ||| ") for line in translate_lines("--format", "moses", "--nbest", 3)]
    assert [(int(index), text) for index, text, _, _ in moses_rows] == [
        (index, text) for index, texts in enumerate(nbest_lists) for text in texts
    ]


def test_score_prints_one_line_per_pair(run_cli, numbers_model, numbers_directory, write_file):
    paths = write_file("sources", "One.\nTwo.\nSix.\n"), write_file("targets", "Eins.\n\nZehn.\n")
    output = run_cli("score", numbers_directory, *paths).stdout
    expected = numbers_model.score(["One.", "Two.", "Six."], ["Eins.", "", "Zehn."])
    assert list(map(float, output.split())) == pytest.approx(expected, abs=1e-5)


def test_failed_translation_preserves_the_input_and_the_existing_output(
    run_cli, numbers_directory, write_file
):
    input_path = write_file("in.txt", b"One.\n\xe9\n")
    output_path = write_file("out.txt", "existing")
    command = "translate", numbers_directory, input_path, "-o"
    assert "in.txt:2: byte 0xE9" in run_cli(*command, output_path, expect_success=False).stderr
    assert "also the input" in run_cli(*command, input_path, expect_success=False).stderr
    assert (input_path.read_bytes(), output_path.read_text()) == (b"One.\n\xe9\n", "existing")
    assert set(input_path.parent.iterdir()) == {input_path, output_path}


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("translate nowhere", "nowhere is not a model"),
        ("translate MODEL absent.txt", "Cannot read absent.txt"),
        ("translate MODEL --direction sideways", "forward, backward, both"),
        ("translate MODEL --format xml", "text, jsonl, moses"),
        ("translate MODEL -o no/directory/out.txt", "there is no directory"),
        ("train p.tsv --out m --minutes 1 --steps 5", "not both"),
        ("train p.tsv --out p.tsv/m", "Cannot write in p.tsv"),
        ("train p.tsv --out m --width 80 --heads 2", "multiple of 32"),
        ("export MODEL --to ctranslate2 --out .", "already exists"),
    ],
)
def test_user_error_ends_with_one_message(run_cli, numbers_directory, write_file, command, message):
    write_file("p.tsv", "a\tb\n")
    result = run_cli(
        *(numbers_directory if word == "MODEL" else word for word in command.split()), expect_success=False
    )
    assert message in result.stderr.splitlines()[-1]
    assert (result.returncode, result.stdout) == (1, "")


@pytest.mark.parametrize(
    ("keywords", "flags", "python_message", "cli_message"),
    [
        ({"top_p": 2}, "--top-p 2", "`top_p` must be", "--top-p must be"),
        ({"n": 0}, "--nbest 0", "`n` must be", "--nbest must be"),
        ({"seed": 1}, "--seed 1", "Add `sample=True`.", "Add --sample."),
        (
            {"rerank": "agreement", "direction": "forward"},
            "--rerank agreement --direction forward",
            "`rerank='agreement'` needs `direction='both'`.",
            "--rerank agreement needs --direction both.",
        ),
    ],
)
def test_translation_error_names_the_keyword_in_python_and_the_flag_in_the_cli(
    run_cli, numbers_model, numbers_directory, keywords, flags, python_message, cli_message
):
    assert cli_message in run_cli("translate", numbers_directory, *flags.split(), expect_success=False).stderr
    with pytest.raises(BoustroError, match=re.escape(python_message)):
        numbers_model.candidates("One.", **keywords)


def test_training_error_names_the_keyword_in_python_and_the_flag_in_the_cli(run_cli, tmp_path):
    result = run_cli("train", "p.tsv", "--out", "m", "--from", "base", "--width", 64, expect_success=False)
    assert re.search(r"--width .* --from\.", result.stderr)
    with pytest.raises(BoustroError, match=r"`width` .* `from_model`"):
        boustro.train("p.tsv", out=tmp_path / "m", from_model="base", width=64)


def test_demo_trains_and_shows_scores_and_samples(run_cli, tmp_path):
    result = run_cli("demo", "--minutes", 0.1, "--out", "pronunciation")
    assert "characters to subwords" in result.stderr
    assert "2,000 words" in result.stdout
    assert len(re.findall(r"^[a-z']+ +.*(correct|dictionary: [A-Z ]+)$", result.stdout, re.MULTILINE)) == 10
    assert boustro.load(tmp_path / "pronunciation").candidates("cat", 1)[0].text
