"""Computing the contents of a report, and rendering its template."""

from collections.abc import Collection, Mapping, Sequence
from itertools import combinations, pairwise
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from boustro.decoding.options import TranslationOptions
from boustro.evaluation.evaluate import References, ScoredSystem, find_exactly_matched_sources
from boustro.evaluation.metrics import (
    WORD_TOKENIZER,
    choose_bleu_tokenizer,
    compute_positional_accuracy,
    get_unit_splitter,
)
from boustro.evaluation.report.figures import PlotSeries, get_legend_key, render_plot
from boustro.evaluation.report.sentences import (
    find_best_and_worst,
    find_largest_disagreements,
    mark_differences,
    score_outputs,
)
from boustro.evaluation.significance import BootstrapEstimate, bootstrap_scores
from boustro.model_io.model_directory import ModelBundle

_MAX_POSITIONS = 8
_MAX_LENGTH_BUCKETS = 5
_MIN_SOURCE_COUNT = 20  # for a length bucket, and for confidence intervals


class ReportEntry(NamedTuple):
    """One system's results."""

    name: str
    bundle: ModelBundle | None  # `None` for another system's output
    system: ScoredSystem


class _Comparison(NamedTuple):
    """The scores of all entries on the same sources."""

    source_count: int
    has_intervals: bool
    estimates: list[dict[str, BootstrapEstimate]]
    model_pairs: list[tuple[int, int]]  # indices of entries, with the higher BLEU first


def render_report(
    entries: Sequence[ReportEntry], references: References, test_set_name: str, options: Mapping[str, Any]
) -> str:
    """Return the HTML page. Every entry has an output for each source of `references`.

    `options` are the translation options of the evaluation. The page lists those that were set.
    """
    reference_groups = list(references.values())
    outputs_by_model = [score_outputs(entry.system.statistics) for entry in entries]
    matched_sources = find_exactly_matched_sources(entry.system for entry in entries)
    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    return environment.get_template("report.html").render(
        test_set_name=test_set_name,
        options={name: value for name, value in options.items() if _is_option_set(name, value)},
        sources=list(references),
        reference_groups=reference_groups,
        entries=entries,
        legend_keys=[get_legend_key(index) for index in range(len(entries))],
        all_sources=_compare_entries(entries, ()),
        matched_sources=matched_sources,
        unmatched_sources=_compare_entries(entries, matched_sources) if matched_sources else None,
        position_plots=_plot_accuracy_by_position(entries, reference_groups),
        length_plots=_plot_scores_by_length(entries, list(references)),
        training_plots=_plot_training_curves(entries),
        has_training_curve=[bool(_get_training_curve(entry)) for entry in entries],
        outputs_by_model=outputs_by_model,
        best_and_worst=[find_best_and_worst(outputs) for outputs in outputs_by_model],
        disagreements=find_largest_disagreements(outputs_by_model),
        mark_differences=mark_differences,
    )


def _compare_entries(entries: Sequence[ReportEntry], excluded_sources: Collection[str]) -> _Comparison | None:
    """Return `None` if all sources are excluded."""
    subsets = list(filter(None, (entry.system.exclude_sources(excluded_sources) for entry in entries)))
    if not subsets:
        return None
    estimates = list(map(bootstrap_scores, subsets))
    model_pairs = [
        (first, second)
        if estimates[first]["bleu"].value >= estimates[second]["bleu"].value
        else (second, first)
        for first, second in combinations(range(len(entries)), 2)
    ]
    source_count = len(subsets[0].hypotheses)
    return _Comparison(source_count, source_count >= _MIN_SOURCE_COUNT, estimates, model_pairs)


def _is_option_set(name: str, value: object) -> bool:
    """Return whether the user set an option. An omitted switch has its default, and any other `None`."""
    return value != getattr(TranslationOptions, name) if isinstance(value, bool) else value is not None


def _plot_accuracy_by_position(
    entries: Sequence[ReportEntry], reference_groups: list[list[str]]
) -> list[str]:
    unit = entries[0].system.evaluation.units.removesuffix("s").capitalize()
    accuracies = [
        compute_positional_accuracy(entry.system.statistics.hypotheses, reference_groups, _MAX_POSITIONS)
        for entry in entries
    ]
    y_max = 1.05 * max(1, *(value for sides in accuracies for values in sides for value in values))
    return [
        render_plot(
            [
                PlotSeries(model_index, range(1, len(sides[side_index]) + 1), sides[side_index])
                for model_index, sides in enumerate(accuracies)
            ],
            f"{unit}, counted from the {side_name}",
            "Accuracy (%)",
            invert_x=side_name == "end",
            ylim=(0, y_max),
        )
        for side_index, side_name in enumerate(("start", "end"))
    ]


def _plot_scores_by_length(entries: Sequence[ReportEntry], sources: list[str]) -> list[str]:
    """Plot BLEU and chrF in buckets of source length that hold about equally many sources."""
    tokenizer_name = choose_bleu_tokenizer(sources)
    split_units = get_unit_splitter(tokenizer_name)
    lengths = np.array([len(split_units(source)) for source in sources])
    unit = "words" if tokenizer_name == WORD_TOKENIZER else "characters"
    if np.median(lengths) <= 1:  # the sources are single words
        lengths = np.array([len(source) for source in sources])
        unit = "characters"
    bucket_count = min(_MAX_LENGTH_BUCKETS, max(1, len(sources) // _MIN_SOURCE_COUNT))
    edges = [*np.unique(np.quantile(lengths, np.arange(bucket_count) / bucket_count, method="lower")), np.inf]
    bucket_masks = np.array([(lengths >= low) & (lengths < high) for low, high in pairwise(edges)])
    labels = []
    for mask in bucket_masks:
        length_range = "–".join(map(str, sorted({lengths[mask].min(), lengths[mask].max()})))
        labels.append(f"{length_range}\n({mask.sum():,})")
    axes_settings: dict[str, Any] = {"ylim": (0, 100)} if len(bucket_masks) == 1 else {}
    scores_by_model = [
        entry.system.statistics.compute_weighted_scores(bucket_masks.astype(float)) for entry in entries
    ]
    return [
        render_plot(
            [
                PlotSeries(index, labels, scores[metric].tolist())
                for index, scores in enumerate(scores_by_model)
            ],
            f"Source length in {unit} (number of sources)",
            heading,
            **axes_settings,
        )
        for metric, heading in (("bleu", "BLEU"), ("chrf", "chrF"))
    ]


def _plot_training_curves(entries: Sequence[ReportEntry]) -> list[str]:
    plots = []
    for key, heading in (("loss", "Training loss"), ("dev_chrf", "Dev chrF, by greedy search")):
        series = []
        for index, entry in enumerate(entries):
            if points := [point for point in _get_training_curve(entry) if key in point]:
                minutes = [point["seconds"] / 60 for point in points]
                series.append(PlotSeries(index, minutes, [point[key] for point in points]))
        if series:
            plots.append(render_plot(series, "Minutes", heading))
    return plots


def _get_training_curve(entry: ReportEntry) -> Sequence[Mapping[str, float]]:
    curve: Sequence[Mapping[str, float]] = (
        entry.bundle.training_record.get("curve", ()) if entry.bundle else ()
    )
    return curve
