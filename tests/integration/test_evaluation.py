"""`evaluate` and its HTML report, on trained models."""

import json
from dataclasses import replace
from pathlib import Path

import lxml.html
import pytest

import boustro
from boustro.evaluation.evaluate import evaluate_pairs
from boustro.evaluation.report.page import ReportEntry, render_report
from support.factories import make_number_pairs

SAVED_MODELS = Path(__file__).parents[1] / "saved" / "format-1"


def test_repeated_source_has_several_references(numbers_model):
    pairs = [("One two.", "Etwas anderes."), ("Six ten.", "Sechs zehn."), ("One two.", "Eins zwei.")]
    evaluation = boustro.evaluate(numbers_model, pairs)
    assert (evaluation.sentences, evaluation.exact, evaluation.rouge_l, evaluation.last4) == (
        2,
        100,
        100,
        100,
    )
    assert "nrefs:var" in evaluation.signature


def test_every_reference_file_counts(run_cli, write_file, numbers_directory):
    write_file("sources", "One.\nTwo.\n")
    write_file("first", "Eins.\nNein.\n")
    write_file("second", "Nein.\nZwei.\n")
    arguments = "--data", "sources", "--data-target", "first", "--data-target", "second", "--json"
    [result] = json.loads(run_cli("evaluate", numbers_directory, *arguments).stdout)
    assert result["exact"] == 100


def test_label_leakage_is_measured_with_the_prefix():
    model = boustro.load(SAVED_MODELS / "synchronous")
    pairs = make_number_pairs(5, seed=0)
    expected = boustro.evaluate(model, [(f"Ten {source}", target) for source, target in pairs]).leak
    assert boustro.evaluate(model, pairs).leak != expected
    assert boustro.evaluate(model, pairs, prefix="Ten").leak == expected
    model.bundle = replace(model.bundle, generation_config=model.bundle.generation_config.with_prefix("Ten"))
    assert boustro.evaluate(model, pairs).leak == expected


def test_report_on_one_sentence_has_no_confidence_intervals(numbers_model):
    entry = ReportEntry("m", numbers_model.bundle, evaluate_pairs(numbers_model, [("One.", "Eins.")]))
    page = render_report([entry], {"One.": ["Eins."]}, "test", {"beam": 2, "protect": True, "seed": None})
    assert "too few sources" in page
    assert "p &lt;" not in page
    assert "Options: beam 2." in page


def test_report_compares_two_models(run_cli, write_file, tmp_path):
    write_file(
        "test.tsv", "".join(f"{source}\t{target}\n" for source, target in make_number_pairs(30, seed=5))
    )
    models = SAVED_MODELS / "synchronous", SAVED_MODELS / "rules"
    result = run_cli("evaluate", *models, "--data", "test.tsv", "--report", "report.html")
    assert "label leakage" in result.stdout
    page = lxml.html.parse(tmp_path / "report.html")
    assert page.xpath("//table[@id='scores']//bdi/text()") == ["synchronous", "rules"]
    assert len(page.xpath("//table[@id='differences']/tbody/tr/td")) == 4
    assert len(page.xpath("//svg")) == 6


@pytest.mark.parametrize("report_name", ["test.tsv", "missing/report.html"])
def test_invalid_report_path_is_rejected_before_evaluation(
    run_cli, write_file, numbers_directory, report_name
):
    write_file("test.tsv", "One.\tEins.\n")
    result = run_cli(
        "evaluate", numbers_directory, "--data", "test.tsv", "--report", report_name, expect_success=False
    )
    assert "Name an .html file" in result.stderr
    assert result.stdout == ""
