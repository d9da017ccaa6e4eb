"""The manual builds, its reference is current, and its examples run with a reduced training budget."""

import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from boustro.formats.extraction import DocumentSource
from boustro.formats.registry import PLAIN_TEXT, DocumentOptions
from support.factories import make_number_pairs

ROOT = Path(__file__).parents[2]
CODE_BLOCK = re.compile(r"```(sh|python)\n(.*?)```(?:\n\n```(?:text|markdown)\n(.*?)```)?", re.DOTALL)
BOUSTRO_COMMAND = re.compile(r'(?:echo "(?P<stdin>[^"]*)" \| )?boustro (?P<arguments>[^>]*)(?:> \S+)?')


def read_examples(page, step_count):
    """Return (language, code, displayed output) for each example, with `step_count` steps as the budget."""
    text = re.sub(r"minutes([ =])\d+", rf"steps\g<1>{step_count}", (ROOT / page).read_text(encoding="utf-8"))
    examples = CODE_BLOCK.findall(text)
    assert examples
    return examples


@pytest.fixture
def run_example(run_cli, tmp_path, monkeypatch):
    """Return `run(language, code)`, which gives the output of a shell example's last line."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "examples").symlink_to(ROOT / "examples")

    def run_line(line):
        if command := BOUSTRO_COMMAND.fullmatch(line):
            stdin = f"{command['stdin']}\n" if command["stdin"] else ""
            arguments = shlex.split(command["arguments"])
            stdout = run_cli(*arguments, stdin=stdin).stdout
            return Path(arguments[-1]).read_text(encoding="utf-8") if arguments[-2] == "-o" else stdout
        return subprocess.run(["sh", "-ec", line], check=True, capture_output=True, text=True).stdout

    def run(language, code):
        if language == "python":
            return exec(code, {})
        return [run_line(line) for line in code.splitlines()][-1]

    return run


@pytest.fixture
def example_files(write_file):
    pairs = make_number_pairs(20, 0)
    for name in ("pairs.tsv", "test.tsv"):
        write_file(name, "".join(f"{source}\t{target}\n" for source, target in pairs))
    for name in ("input.txt", "train.en", "test.en"):
        write_file(name, "".join(f"{source}\n" for source, _ in pairs))
    for name in ("train.de", "test.de", "other.de"):
        write_file(name, "".join(f"{target}\n" for _, target in pairs))
    write_file("terms.csv", "one,eins\ntwo,zwei\n")


@pytest.mark.usefixtures("example_files")
def test_readme_examples_run(tmp_path):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    installation, *examples = read_examples("README.md", step_count=5)
    assert "pip install" in installation[1]
    outputs = []
    for language, code, _ in examples:
        command = ["sh", "-ec", code] if language == "sh" else [sys.executable, "-c", code]
        outputs.append(subprocess.check_output(command, cwd=tmp_path, env=environment, text=True))
    shell_output, python_output = outputs
    assert shell_output.strip() and shell_output == python_output


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize(
    "guide",
    [
        "alignment",
        "distillation",
        "evaluation",
        "export",
        "phrase-based",
        "protection",
        "python",
        "translation",
    ],
)
def test_guide_examples_run(guide, run_example, numbers_directory, tmp_path):
    for model in ("en-de", "small", "large"):
        (tmp_path / model).symlink_to(numbers_directory)
    for language, code, _ in read_examples(f"docs/guides/{guide}.md", step_count=5):
        run_example(language, code)


@pytest.mark.usefixtures("example_files")
@pytest.mark.parametrize(
    "page", ["getting-started/tutorial", "guides/documents", "guides/memory", "guides/rule-based"]
)
def test_examples_print_the_displayed_output(page, run_example):
    examples = read_examples(f"docs/{page}.md", step_count=150)
    assert any(expected for _, _, expected in examples)
    for language, code, expected in examples:
        output = run_example(language, code)
        if expected:
            assert output == expected


def test_example_format_translates_a_document(write_file):
    [(_, code, _)] = read_examples("docs/internals/adding-a-format.md", step_count=0)
    module = {}
    exec(code, module)
    path = write_file("song.lrc", "[ar:Ann]\n[00:12.50]red house\n")
    extraction = module["extract_segments"](DocumentSource(path, PLAIN_TEXT, DocumentOptions()))
    assert [unit.fragments for unit in extraction.units] == [["red house"]]
    assert module["merge_translations"](extraction, [["casa roja"]]) == b"[ar:Ann]\n[00:12.50]casa roja\n"


def test_reference_pages_are_current():
    pages = runpy.run_path(str(ROOT / "scripts" / "generate_reference.py"))["render_pages"]()
    for path, content in pages.items():
        assert path.read_text(encoding="utf-8") == content, "Run `make docs`."


def test_site_builds_without_broken_links(tmp_path):
    shutil.copytree(ROOT / "docs", tmp_path / "docs")
    shutil.copy(ROOT / "zensical.toml", tmp_path)
    subprocess.run([sys.executable, "-m", "zensical", "build", "--strict"], cwd=tmp_path, check=True)
    navigation = (ROOT / "zensical.toml").read_text(encoding="utf-8")
    pages = {path.relative_to(ROOT / "docs").as_posix() for path in (ROOT / "docs").rglob("*.md")}
    assert set(re.findall(r'"([\w/-]+\.md)"', navigation)) == pages


@pytest.mark.parametrize("page", ["README.md", "CHANGELOG.md", "CONTRIBUTING.md"])
def test_links_outside_the_site_exist(page):
    links = re.findall(r"\]\(([^)#]+)", (ROOT / page).read_text(encoding="utf-8"))
    assert [link for link in links if not (ROOT / link).exists()] == []


def test_source_paths_in_the_manual_exist():
    pages = [ROOT / "CONTRIBUTING.md", *(ROOT / "docs" / "internals").glob("*.md")]
    text = "".join(page.read_text(encoding="utf-8") for page in pages)
    paths = re.findall(r"`((?:\w+/)+(?:\w+\.py)?)`", text)
    assert paths
    roots = ROOT, ROOT / "src" / "boustro"
    assert [path for path in paths if not any((root / path).exists() for root in roots)] == []
