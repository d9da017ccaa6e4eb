"""`evaluate` with exact matches of a translation memory, and with another system's output."""

import json

import lxml.html
import pytest
import sacrebleu

from boustro import BoustroError, evaluate, load
from boustro.evaluation import evaluate as evaluate_module
from boustro.memory.match import MemoryMatch
from boustro.translation.results import Candidate
from support.examples import RULES_MODEL

PAIRS = [
    ("The red house", "Una vivienda de color rojo"),
    ("The boy eats an apple.", "El niño come una manzana."),
    ("The dog eats an apple.", "El perro se come una manzana."),
]


def test_scores_without_exact_matches_are_those_of_the_other_sources():
    evaluation = evaluate(RULES_MODEL, PAIRS, memory=iter(PAIRS[:1]))
    expected, subset = evaluate(RULES_MODEL, PAIRS[1:]), evaluation.without_exact_matches
    assert evaluation.exact_matches == pytest.approx(100 / 3)
    assert (subset.sentences, subset.bleu, subset.chrf) == (2, expected.bleu, expected.chrf)
    assert evaluation.chrf > subset.chrf


@pytest.mark.parametrize(("match_count", "model_output_count"), [(8, 2), (10, 10)])
def test_speed_and_confidence_count_only_model_outputs(monkeypatch, match_count, model_output_count):
    def create_candidates(sources, n, memory=None):
        stored = Candidate("b", 0, "forward", 0, memory_match=MemoryMatch("a", "b", 100), from_memory=True)
        generated = Candidate("c", 0, "forward", 0, confidence=0.25)
        return [[stored if memory is None and i < match_count else generated] for i in range(len(sources))]

    translator = load(RULES_MODEL)
    monkeypatch.setattr(translator, "candidates", create_candidates)
    monkeypatch.setattr(evaluate_module, "perf_counter", iter(range(9)).__next__)
    evaluation = evaluate(translator, [(f"a {number}", "b") for number in range(10)])
    assert (evaluation.sentences_per_second, evaluation.low_confidence) == (model_output_count, 0.25)
    assert evaluation.confidence.correlation is None
    assert (evaluation.without_exact_matches is None) == (match_count == 10)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_hypotheses_have_a_line_for_each_pair(write_file, encoding, caplog):
    pairs = [("a", "w x y z"), ("b", ""), ("c", "ü v w x y"), ("a", "w x y q"), ("d", "r s"), ("", "")]
    path = write_file("out.txt", "w x y q \r\nunscored\r\nü v w x\r\nrepeated\r\n\r\n".encode(encoding))
    evaluation = evaluate(data=pairs, hypotheses=path)
    references = [["w x y z", "ü v w x y", "r s"], ["w x y q", None, None]]
    assert evaluation.bleu == pytest.approx(
        sacrebleu.corpus_bleu(["w x y q", "ü v w x", ""], references).score
    )
    assert (evaluation.sentences, evaluation.exact) == (3, pytest.approx(100 / 3))
    assert "ignored 1 output(s)" in caplog.text


@pytest.mark.parametrize("line_count", [0, 2, 4])
def test_wrong_number_of_hypotheses_is_rejected(write_file, line_count):
    with pytest.raises(BoustroError, match=rf"out\.txt has {line_count} line\(s\), but .* has 3 pair"):
        evaluate(None, PAIRS, hypotheses=write_file("out.txt", "a\n" * line_count))


def test_hypotheses_are_compared_without_the_exact_matches_of_the_model():
    hypotheses = ["wrong", *(target for _, target in PAIRS[1:])]
    own, other = evaluate(RULES_MODEL, PAIRS, hypotheses=hypotheses, memory=PAIRS[:1])
    assert (own.without_exact_matches.exact, other.without_exact_matches.exact) == (50, 100)


def test_command_needs_a_model_or_hypotheses(run_cli, write_file):
    write_file("test.tsv", "A dog.\tUn perro.\n")
    assert "--hypotheses" in run_cli("evaluate", "--data", "test.tsv", expect_success=False).stderr
    write_file("out.txt", "Un perro.")
    [row] = json.loads(run_cli("evaluate", "--hypotheses", "out.txt", "--data", "test.tsv", "--json").stdout)
    assert (row["model"], row["exact"], row["sentences_per_second"]) == ("out.txt", 100, None)


def test_table_and_report_compare_all_systems_without_exact_matches(run_cli, write_file, tmp_path):
    lines = [f"The boy eats {number} apples.\tEl niño come {number} manzanas.\n" for number in range(20)]
    write_file("test.tsv", "".join(lines) + "Good night\tBuenas noches\n")
    write_file("memory.tsv", "Good night\tBuenas noches\n")
    write_file("other", "<b>no</b>\n" * 21)
    flags = "--hypotheses", "other", "--memory", tmp_path / "memory.tsv", "--report", "report.html"
    table = run_cli("evaluate", RULES_MODEL, "--data", "test.tsv", *flags).stdout
    assert [line.split()[-1] for line in table.splitlines() if line.startswith("other")] == ["-", "20"]
    page = lxml.html.parse(tmp_path / "report.html")
    assert page.xpath("//table[@id='scores']//td[6]/text()") == ["4.8%", "–"]
    assert page.xpath("//table[@id='unmatched-differences']//bdi/text()") == [RULES_MODEL.name, "other"]
    assert not page.xpath("//b") and str(tmp_path) not in page.getroot().text_content()
