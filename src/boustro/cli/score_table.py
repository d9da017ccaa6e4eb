"""The table of scores that `boustro evaluate` and `boustro demo` print."""

from collections.abc import Sequence

from tabulate import tabulate

from boustro.evaluation.evaluate import Evaluation, HypothesesEvaluation

type _NamedResults = Sequence[tuple[str, Evaluation | HypothesesEvaluation]]

_HEADING_BY_ATTRIBUTE = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "rouge_l": "ROUGE-L",
    "exact": "exact",
    "first4": "first 4",
    "middle4": "middle 4",
    "last4": "last 4",
}


def print_score_table(results: _NamedResults) -> None:
    """Print a row for each (system name, evaluation), then any other tables, and the metric signatures."""
    has_exact_matches = any(getattr(evaluation, "exact_matches", 0) for _, evaluation in results)
    headings = _HEADING_BY_ATTRIBUTE | {"sentences_per_second": "sent./s"}
    _print_scores(results, headings | ({"exact_matches": "exact matches (%)"} if has_exact_matches else {}))
    if has_exact_matches:
        subsets = [(name, item.without_exact_matches) for name, item in results if item.without_exact_matches]
        if subsets:
            print("\nWithout the sources that have an exact match in a translation memory:\n")
            _print_scores(subsets, _HEADING_BY_ATTRIBUTE | {"sentences": "sources"})
        else:
            print(
                "\nEvery source has an exact match in a translation memory, so no score is the model's own."
            )
    _print_leakage_table(results)
    footnotes = dict.fromkeys(
        f"\nBLEU: {evaluation.signature}\nchrF: {evaluation.chrf_signature}\n"
        f"ROUGE-L and the first, middle and last 4 count {evaluation.units}."
        for _, evaluation in results
    )
    print(*footnotes, sep="\n")


def _print_scores(results: Sequence[tuple[str, object]], heading_by_attribute: dict[str, str]) -> None:
    rows = [
        [name, *(getattr(scores, attribute, None) for attribute in heading_by_attribute)]
        for name, scores in results
    ]
    headings = ["model", *heading_by_attribute.values()]
    print(tabulate(rows, headings, floatfmt=".1f", missingval="-", disable_numparse=[0]))


def _print_leakage_table(results: _NamedResults) -> None:
    rows = []
    for name, evaluation in results:
        if isinstance(evaluation, Evaluation) and (leakage := evaluation.leak):
            rows += [
                [name, "reference", *leakage.true_partner],
                [name, "generated", *leakage.generated_partner],
            ]
    if rows:
        print("\nLoss per token in each quarter of a stream. A drop with the reference is label leakage.\n")
        headings = ["model", "opposite stream", "1st", "2nd", "3rd", "4th"]
        print(tabulate(rows, headings, floatfmt=".2f", disable_numparse=[0]))
