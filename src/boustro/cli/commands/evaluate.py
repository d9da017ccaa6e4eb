"""`boustro evaluate`."""

import json
import sys
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from boustro.cli.flags import add_flags, derive_flags
from boustro.cli.options import (
    CORPUS_FLAGS,
    MODEL_HELP,
    DeviceFlag,
    EnsembleFlag,
    load_and_report_glossary,
)
from boustro.decoding.options import TranslationOptions
from boustro.errors import BoustroError
from boustro.system.atomic_write import open_atomic

if TYPE_CHECKING:
    from boustro.data.corpus import Corpus, Pair
    from boustro.evaluation.evaluate import ScoredSystem
    from boustro.evaluation.report.page import ReportEntry
    from boustro.formats.columns import ColumnSelector
    from boustro.translation.translator import Translator


class _TestRun:
    """A loaded model, and the test set as read with its columns."""

    def __init__(self, model: Path, translator: "Translator", corpora: "list[Corpus]") -> None:
        self.model = model
        self.translator = translator
        self.corpora = corpora
        self.pairs = _list_usable_pairs(corpora)


@add_flags(CORPUS_FLAGS, derive_flags(TranslationOptions, exclude=("explain",), apply_defaults=False))
def run_evaluate_command(
    data: Annotated[
        list[Path],
        Option(
            "--data",
            metavar="DATA",
            help="A file or directory of test pairs, or a text file of sources; may be repeated.",
        ),
    ],
    models: Annotated[list[Path] | None, Argument(metavar="MODEL...", help=MODEL_HELP)] = None,
    hypotheses: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE",
            help="Another system's output to score, with a line for each test pair; may be repeated.",
        ),
    ] = None,
    data_target: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="A text file with a reference for each line of --data; may be repeated."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON instead of a table.")] = False,
    report: Annotated[
        Path | None,
        Option(metavar="FILE.html", help="Also write a self-contained HTML report that compares the models."),
    ] = None,
    ensemble: EnsembleFlag = None,
    device: DeviceFlag = "auto",
    *,
    source: str | None,
    target: str | None,
    encoding: str,
    glossary: Path | None,
    precision: str | None,
    threads: int | None,
    **options: Any,
) -> None:
    """Translate a test set with each model, and score its output and any other against the references."""
    from boustro.evaluation.evaluate import score_hypotheses, score_without_exact_matches
    from boustro.evaluation.hypotheses import read_hypotheses
    from boustro.formats.columns import ColumnSelector
    from boustro.translation.loading import load

    models, hypotheses, ensemble = models or [], hypotheses or [], ensemble or []
    if not models and not hypotheses:
        raise BoustroError("Name a MODEL to evaluate, or pass another system's output with --hypotheses.")
    if ensemble and not models:
        raise BoustroError("--ensemble needs a MODEL. Name one, or omit the flag.")
    _validate_paths(models, report)
    test_runs = []
    for model in models:
        translator = load(model, *ensemble, precision=precision, threads=threads, device=device)
        # A model records the columns that it was trained on, so the test set is read once per model.
        selector = translator.bundle.create_column_selector(source, target)
        test_runs.append(_TestRun(model, translator, _read_corpora(data, data_target, selector, encoding)))
    if (report or hypotheses) and any(run.pairs != test_runs[0].pairs for run in test_runs):
        raise BoustroError(
            "These models read different columns, and a report or --hypotheses needs the same pairs for all. "
            "Pass --source and --target."
        )
    corpora = (
        test_runs[0].corpora
        if test_runs
        else _read_corpora(data, data_target, ColumnSelector(source, target), encoding)
    )
    pairs = _list_usable_pairs(corpora)
    if not test_runs:
        _report_corpora("Test set", corpora)
    other_systems = [score_hypotheses(read_hypotheses(path, corpora, encoding), pairs) for path in hypotheses]
    systems = [*(_evaluate_model(run, glossary, options) for run in test_runs), *other_systems]
    if test_runs:
        systems = score_without_exact_matches(systems)
    names = [" + ".join(map(str, [model, *ensemble])) for model in models]
    _print_results([*names, *map(str, hypotheses)], systems, as_json)
    if report:
        entries = _create_report_entries(test_runs, ensemble, hypotheses, systems)
        shown_options = {**options, "glossary": glossary, "precision": precision} if models else {}
        _write_report(report, entries, pairs, ", ".join(path.name for path in data), shown_options)


def _validate_paths(models: list[Path], report: Path | None) -> None:
    for path in models:
        if path.is_file():
            raise BoustroError(
                f"{path} is a file, not a model. A file of references goes after --data-target, "
                "and each file of outputs after its own --hypotheses."
            )
    if report and (
        report.suffix.lower() not in (".html", ".htm") or not report.parent.is_dir() or report.is_dir()
    ):
        raise BoustroError(
            f"Cannot write the report to {report}. Name an .html file in an existing directory."
        )


def _read_corpora(
    data: list[Path], reference_paths: list[Path] | None, selector: "ColumnSelector", encoding: str
) -> "list[Corpus]":
    """Read the test set once for each file of references."""
    from boustro.data.corpus import read_corpus

    if not reference_paths:
        return [read_corpus(data, None, selector, encoding)]
    return [read_corpus(data, path, selector, encoding) for path in reference_paths]


def _list_usable_pairs(corpora: "list[Corpus]") -> "list[Pair]":
    return [pair for corpus in corpora for pair in corpus.get_usable_pairs()]


def _report_corpora(label: str, corpora: "list[Corpus]") -> None:
    for corpus in corpora:
        messages = filter(None, [*corpus.format_skip_messages(), corpus.format_blank_report()])
        print(f"{label}: {corpus}.", *messages, file=sys.stderr)


def _evaluate_model(run: _TestRun, glossary_path: Path | None, options: dict[str, Any]) -> "ScoredSystem":
    from boustro.evaluation.evaluate import Evaluation, evaluate_pairs

    _report_corpora(str(run.model), run.corpora)
    glossary = load_and_report_glossary(
        glossary_path, run.translator.resolve_languages(options.get("prefix"))
    )
    system = evaluate_pairs(run.translator, run.pairs, glossary=glossary, **options)
    if isinstance(system.evaluation, Evaluation) and system.evaluation.flagged:
        print(
            f"{run.model}: {system.evaluation.flagged:,} output(s) have a flag, such as an omission. "
            "`boustro translate` shows each one.",
            file=sys.stderr,
        )
    return system


def _print_results(names: list[str], systems: "list[ScoredSystem]", as_json: bool) -> None:
    named_evaluations = [(name, system.evaluation) for name, system in zip(names, systems, strict=True)]
    if as_json:
        from boustro.evaluation.schema import serialize_evaluation

        rows = [{"model": name, **serialize_evaluation(evaluation)} for name, evaluation in named_evaluations]
        print(json.dumps(rows, indent=2))
    else:
        from boustro.cli.score_table import print_score_table

        print_score_table(named_evaluations)


def _create_report_entries(
    test_runs: list[_TestRun], ensemble: list[Path], hypotheses: list[Path], systems: "list[ScoredSystem]"
) -> "list[ReportEntry]":
    from boustro.evaluation.report.page import ReportEntry
    from boustro.model_io.resolve import derive_model_names

    models = [run.model for run in test_runs]
    if ensemble:
        names = [" + ".join(derive_model_names([model, *ensemble])) for model in models]
        names += derive_model_names(hypotheses)
    else:
        names = derive_model_names([*models, *hypotheses])
    bundles = [run.translator.bundle for run in test_runs]
    return [ReportEntry(*fields) for fields in zip_longest(names, bundles, systems)]


def _write_report(
    path: Path, entries: "list[ReportEntry]", pairs: "list[Pair]", test_set_name: str, options: dict[str, Any]
) -> None:
    from boustro.evaluation.evaluate import group_references
    from boustro.evaluation.report.page import render_report

    # The report may be shared, so it shows no directories.
    options = {name: value.name if isinstance(value, Path) else value for name, value in options.items()}
    if memory_paths := options.get("memory"):
        options["memory"] = ", ".join(item.name for item in memory_paths)
    html = render_report(entries, group_references(pairs), test_set_name, options)
    with open_atomic(path) as stream:
        stream.write(html.encode(errors="replace"))
    print(f"Wrote the report to {path}.", file=sys.stderr)
