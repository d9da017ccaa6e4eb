"""Training of a rule-based model from sentence pairs, a word list, a user's dictionary, or a combination."""

import logging
from dataclasses import replace
from pathlib import Path

from boustro.data.cleaning import is_word_list
from boustro.formats.columns import ColumnSelector
from boustro.model_io.model_directory import DICTIONARY_FILE, RULES_FILE
from boustro.model_io.rules import RulesBundle
from boustro.phrase_based.preprocessing import PhrasePreprocessor
from boustro.protection.config_inference import infer_protection
from boustro.protection.spans import SPAN_KINDS
from boustro.rule_based.dictionary import (
    MAX_ENTRY_LENGTH,
    Dictionary,
    DictionaryEntry,
    compute_lookup_keys,
    read_dictionary,
)
from boustro.rule_based.dictionary_induction import induce_entries
from boustro.rule_based.grammar_parser import read_grammar
from boustro.text.truecasing import truecase_first_words
from boustro.training.classic.aligned_corpus import build_aligned_corpus
from boustro.training.config import TrainingOptions
from boustro.training.job import DataSplit, TrainingJob, TrainingResult
from boustro.training.pair_preparation import PairPreparer

logger = logging.getLogger(__name__)


def train_rules(job: TrainingJob) -> TrainingResult:
    """Build a rule-based model. The user's entries take precedence over those from the training pairs."""
    options = job.options
    has_corpus = job.corpora[0] is not None
    dictionary = _read_user_dictionary(options, has_corpus)
    grammar = read_grammar(Path(options.rules) if options.rules else None, dictionary.tags)
    user_bundle = RulesBundle(
        dictionary,
        grammar,
        source_lang=options.source_lang,
        protected_span_kinds=SPAN_KINDS,
        unprotected_number_patterns=(),
    )

    needs_alignment = _has_sentence_pairs(job)
    split = job.take_split(hold_out=needs_alignment)
    if needs_alignment:
        evaluated_bundle, bundle = _add_induced_entries(user_bundle, job, split)
    else:
        evaluated_bundle = bundle = _add_word_list(user_bundle, split)
    logger.info(
        f"The dictionary has {len(bundle.dictionary.entries):,} sources. "
        f"Edit {DICTIONARY_FILE} and {RULES_FILE} to improve the translations."
    )

    scores = None
    if needs_alignment or split.dev_pairs:
        dev_set = job.build_dev_set(split.dev_pairs, split.training_pairs)
        evaluated_bundle, scores = job.evaluate_model(evaluated_bundle, dev_set, bool(split.dev_pairs))
        bundle = replace(evaluated_bundle, dictionary=bundle.dictionary)
    return TrainingResult(bundle, scores, is_dev_unseen=bool(split.dev_pairs))


def _read_user_dictionary(options: TrainingOptions, has_corpus: bool) -> Dictionary:
    """Read the `dictionary` option. `source` and `target` name its columns only if there is no corpus."""
    if not options.dictionary:
        return Dictionary([])
    columns = (None, None) if has_corpus else (options.source, options.target)
    selector = ColumnSelector(*columns, options.source_lang, options.target_lang)
    dictionary = read_dictionary(Path(options.dictionary), selector, options.encoding)
    if dictionary.entries:
        entry = next(iter(dictionary.entries.values()))[0]
        logger.info(f"Read {options.dictionary}, whose first entry is {entry.source} -> {entry.target}.")
    return dictionary


def _has_sentence_pairs(job: TrainingJob) -> bool:
    corpus = job.corpora[0]
    return corpus is not None and not is_word_list(corpus.get_usable_pairs())


def _add_induced_entries(
    bundle: RulesBundle, job: TrainingJob, split: DataSplit
) -> tuple[RulesBundle, RulesBundle]:
    """Return the bundle to evaluate, and the bundle to save, which may also use the held-out pairs."""
    span_kinds, number_patterns = infer_protection(split.training_pairs, job.options.source_lang)
    bundle = replace(bundle, protected_span_kinds=span_kinds, unprotected_number_patterns=number_patterns)
    preprocessor = PhrasePreprocessor.from_pairs(split.training_pairs, units="subwords")
    corpus = build_aligned_corpus(job, split, preprocessor, PairPreparer())
    truecase_first_words(corpus.sources)
    if corpus.lexicon:  # the user can add any word to the dictionary
        bundle = replace(bundle, lexicon=replace(corpus.lexicon, is_vocabulary_complete=False))

    def induce_bundle(include_held_out: bool) -> RulesBundle:
        return _merge_entries(
            bundle, induce_entries(*corpus.select_pairs(include_held_out), preprocessor.spacing)
        )

    evaluated_bundle = induce_bundle(include_held_out=False)
    return evaluated_bundle, induce_bundle(include_held_out=True) if corpus.should_refit else evaluated_bundle


def _add_word_list(bundle: RulesBundle, split: DataSplit) -> RulesBundle:
    if split.training_pairs:
        logger.info("The pairs are a word list, so each becomes a dictionary entry.")
    entries = [
        DictionaryEntry(source, target, {})
        for source, target in dict.fromkeys(split.training_pairs)
        if len(source) <= MAX_ENTRY_LENGTH
    ]
    return _merge_entries(bundle, entries)


def _merge_entries(bundle: RulesBundle, entries: list[DictionaryEntry]) -> RulesBundle:
    """Append those `entries` whose source is not yet in the dictionary of `bundle`."""
    existing_keys = bundle.dictionary.entries.keys()
    new_entries = [entry for entry in entries if existing_keys.isdisjoint(compute_lookup_keys(entry.source))]
    return replace(bundle, dictionary=Dictionary([*bundle.dictionary.rows, *new_entries]))
