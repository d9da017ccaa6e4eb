"""Translating a test set and scoring the output."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import compress, islice
from time import perf_counter
from typing import Any, NamedTuple

from boustro.data.corpus import CorpusInput, FilePath, Pair, read_corpus
from boustro.errors import BoustroError, format_parameter
from boustro.evaluation.confidence import ConfidenceAnalysis, analyze_confidence
from boustro.evaluation.hypotheses import HypothesesInput, read_hypotheses
from boustro.evaluation.label_leakage import LabelLeakage, measure_label_leakage
from boustro.evaluation.metrics import CorpusScores, SentenceStatistics
from boustro.formats.columns import ColumnSelector
from boustro.option_fields import materialize_iterators
from boustro.translation.loading import load
from boustro.translation.results import Candidate
from boustro.translation.translator import Translator

type References = dict[str, list[str]]  # by source

_PROBE_SIZE = 100  # sources that measure the model if the translation memory translates a whole test set


@dataclass(frozen=True)
class SubsetScores(CorpusScores):
    """The scores of `Evaluation`, from `bleu` to `units`, on a number of `sentences` of the test set."""

    sentences: int


@dataclass(frozen=True)
class HypothesesEvaluation(SubsetScores):
    """The scores of another system's output. `without_exact_matches` needs a model to compare with."""

    without_exact_matches: SubsetScores | None = None


@dataclass(frozen=True)
class Evaluation(CorpusScores):
    """The result of `evaluate`. Its attributes are the JSON keys of `boustro evaluate`.

    Scores range from 0 to 100.

    - `bleu`, `signature`: sacreBLEU's cased BLEU. The script of the references selects the tokenizer.
    - `chrf`, `chrf_signature`: sacreBLEU's chrF.
    - `rouge_l`: the mean F1 of the longest common subsequence, ignoring case and punctuation.
    - `exact`: the percentage of outputs that equal a reference.
    - `first4`, `middle4`, `last4`: positional accuracy on the first, middle and last four words.
    - `units`: what ROUGE-L and positional accuracy count: "words", or "characters" for unspaced scripts.
    - `sentences`: the number of distinct sources.
    - `flagged`: the number of outputs that have a flag (see `Candidate`).
    - `sentences_per_second`: throughput from text to text, without loading the model.
    - `low_confidence`: the 20th percentile of the outputs' confidence.
    - `confidence`: the Spearman `correlation` of confidence with sentence-level chrF, the number of
      outputs marked for review (`reviewed`), and the mean `reviewed_chrf` and `other_chrf`.
    - `leak`: for synchronous streams, the loss in each quarter of a stream when the opposite stream holds
      the reference (`true_partner`) or the model's output (`generated_partner`). Otherwise `None`.
    - `exact_matches`: the percentage of sources that the translation memory has an exact match for.
    - `without_exact_matches`: the scores, and the number of `sentences`, for the other sources.
      It is `None` if there are none.

    `sentences_per_second`, `low_confidence` and `confidence` count only the model's own outputs, and none
    from the translation memory.
    """

    sentences: int
    flagged: int
    sentences_per_second: float
    low_confidence: float
    confidence: ConfidenceAnalysis | None = None
    leak: LabelLeakage | None = None
    exact_matches: float = 0.0
    without_exact_matches: SubsetScores | None = None


class ScoredSystem(NamedTuple):
    """The results of a model, or of another system's output."""

    evaluation: Evaluation | HypothesesEvaluation
    statistics: SentenceStatistics  # for each of `sources`
    sources: Sequence[str]
    exactly_matched_sources: frozenset[str] = frozenset()

    def exclude_sources(self, excluded: Collection[str]) -> SentenceStatistics | None:
        """Return the statistics of the sources that are not `excluded`, or `None` if there are none."""
        indices = [index for index, source in enumerate(self.sources) if source not in excluded]
        return self.statistics.select_sentences(indices) if indices else None


def evaluate(
    model: Translator | FilePath | None = None,
    data: CorpusInput | None = None,
    target_file: FilePath | None = None,
    *,
    hypotheses: HypothesesInput | None = None,
    source: str | int | None = None,
    target: str | int | None = None,
    encoding: str = "utf-8",
    **options: Any,
) -> Any:
    """Translate a test set with `model`, a `Translator` or a model to `load`, and return an `Evaluation`.

    `data` is a file or directory of pairs, a list of those, a list of (source, target), or a file of
    sources with a reference on each line of `target_file`. A source that occurs in several pairs has
    several references. `source` and `target` select columns, by header name, JSON key, language code or
    number from 1. `encoding` is that of text files. `options` are those of `Translator.translate`.

    `hypotheses` is another system's output: a file with a line for each pair, or a list of strings. Its
    result has only the scores, `sentences` and `without_exact_matches`. With both `model` and `hypotheses`,
    a tuple of the two results is returned, and each `without_exact_matches` omits the model's exact matches.
    """
    if data is None or (model is None and hypotheses is None):
        raise BoustroError(
            f"Pass {format_parameter('data')}, and {format_parameter('model')} or "
            f"{format_parameter('hypotheses')} to score on it."
        )
    if model is None and options:
        raise BoustroError(f"{format_parameter(min(options))} needs a model. Omit it, or pass one.")
    translator = model if model is None or isinstance(model, Translator) else load(model)
    create_selector = translator.bundle.create_column_selector if translator else ColumnSelector
    corpus = read_corpus(data, target_file, create_selector(source, target), encoding)
    pairs = corpus.get_usable_pairs()
    systems = []
    if hypotheses is not None:  # first, because it fails faster
        systems.append(score_hypotheses(read_hypotheses(hypotheses, [corpus], encoding), pairs))
    if translator:
        systems.insert(0, evaluate_pairs(translator, pairs, **materialize_iterators(options)))
        systems = score_without_exact_matches(systems)
    evaluations = tuple(system.evaluation for system in systems)
    return evaluations if len(evaluations) > 1 else evaluations[0]


def evaluate_pairs(translator: Translator, pairs: Sequence[Pair], **options: Any) -> ScoredSystem:
    """Return the full evaluation on `pairs`, and the statistics of the output for each distinct source."""
    evaluation, system, outputs = _translate_and_score(translator, group_references(pairs), options)
    leakage = measure_label_leakage(
        translator, pairs, options.get("direction"), options.get("precision"), options.get("prefix")
    )
    confidence = analyze_confidence(outputs, system.statistics.sentence_chrf)
    return system._replace(evaluation=replace(evaluation, leak=leakage, confidence=confidence))


def evaluate_references(translator: Translator, references: References, **options: Any) -> Evaluation:
    """Evaluate without the slower analyses, leaving `leak` and `confidence` as `None`."""
    evaluation, _, _ = _translate_and_score(translator, references, options)
    return evaluation


def score_hypotheses(outputs: Mapping[str, str], pairs: Iterable[Pair]) -> ScoredSystem:
    """Score another system's `outputs`, which are keyed by source."""
    references = group_references(pairs)
    statistics = SentenceStatistics([outputs[source] for source in references], list(references.values()))
    evaluation = HypothesesEvaluation(**asdict(statistics.compute_scores()), sentences=len(references))
    return ScoredSystem(evaluation, statistics, list(references))


def find_exactly_matched_sources(systems: Iterable[ScoredSystem]) -> set[str]:
    return {source for system in systems for source in system.exactly_matched_sources}


def score_without_exact_matches(systems: Sequence[ScoredSystem]) -> list[ScoredSystem]:
    """Set each `without_exact_matches` on the same sources: those that no system has an exact match for."""
    excluded = find_exactly_matched_sources(systems)
    return [
        system._replace(
            evaluation=replace(system.evaluation, without_exact_matches=_score_subset(system, excluded))
        )
        for system in systems
    ]


def take_first_sources(references: References, count: float) -> References:
    """Return the first `count` sources with their references. `count` may be infinite."""
    return dict(islice(references.items(), int(min(count, len(references)))))


def group_references(pairs: Iterable[Pair]) -> References:
    """Collect the distinct targets of each source, in order of first occurrence."""
    references: References = {}
    for source, target in dict.fromkeys(pairs):
        references.setdefault(source, []).append(target)
    return references


def _translate_and_score(
    translator: Translator, references: References, options: Mapping[str, Any]
) -> tuple[Evaluation, ScoredSystem, list[Candidate]]:
    sources = list(references)
    model_options = {**options, "memory": False}
    # Warm-up, so that loading the kernels is not timed. An exact match would run neither kind of search.
    translator.candidates(sources[0], 1, **model_options)
    translator.candidates(f"{sources[0]} a", 1, **options)
    outputs, elapsed_seconds = _measure_translation(translator, sources, options)
    model_outputs = [output for output in outputs if not output.from_memory]
    if not model_outputs:
        model_outputs, elapsed_seconds = _measure_translation(
            translator, sources[:_PROBE_SIZE], model_options
        )
    statistics = SentenceStatistics([output.text for output in outputs], list(references.values()))
    matched_sources = frozenset(compress(sources, (output.is_exact_match for output in outputs)))
    evaluation = Evaluation(
        **asdict(statistics.compute_scores()),
        sentences=len(sources),
        flagged=sum(1 for output in outputs if output.flags),
        sentences_per_second=len(model_outputs) / elapsed_seconds,
        low_confidence=sorted(output.confidence for output in model_outputs)[len(model_outputs) // 5],
        exact_matches=100 * len(matched_sources) / len(sources),
    )
    system = ScoredSystem(evaluation, statistics, sources, matched_sources)
    evaluation = replace(evaluation, without_exact_matches=_score_subset(system, matched_sources))
    return evaluation, system._replace(evaluation=evaluation), outputs


def _measure_translation(
    translator: Translator, sources: list[str], options: Mapping[str, Any]
) -> tuple[list[Candidate], float]:
    """Return the best output for each source, and the elapsed seconds."""
    start_time = perf_counter()
    outputs = [candidates[0] for candidates in translator.candidates(sources, 1, **options)]
    return outputs, perf_counter() - start_time


def _score_subset(system: ScoredSystem, excluded_sources: Collection[str]) -> SubsetScores | None:
    if not (statistics := system.exclude_sources(excluded_sources)):
        return None
    return SubsetScores(**asdict(statistics.compute_scores()), sentences=len(statistics.hypotheses))
