"""The translator for a rule-based model: a dictionary and transfer rules."""

from dataclasses import replace

from boustro.decoding.options import TranslationOptions
from boustro.errors import BoustroError
from boustro.model_io.rules import RulesBundle
from boustro.protection.span_detection import ProtectionConfig
from boustro.rule_based.dictionary import compute_lookup_keys, split_lookup_tokens
from boustro.rule_based.generation import generate_surface_forms
from boustro.rule_based.grammar import UNKNOWN_CLASS
from boustro.rule_based.lookup import LexicalUnit, analyze_sentence
from boustro.rule_based.transfer import apply_transfer_rules
from boustro.special_tokens import PLACEHOLDER_TOKENS
from boustro.text.words import has_alphanumeric, normalize_word
from boustro.translation.classic import ClassicTranslator
from boustro.translation.lazy_candidates import LazyCandidates
from boustro.translation.results import Attribution, Candidate
from boustro.translation.sentence_translator import ModelInput

_STEM_LENGTH = 3  # characters
_UNMATCHED_WORD_SCORE = -5


class RulesTranslator(ClassicTranslator):
    """A rule-based model. It gives one output per sentence, and no probabilities."""

    kind = "rules"
    bundle: RulesBundle
    default_review_threshold = 1.0

    def __init__(self, bundle: RulesBundle, **_runtime_options: object) -> None:
        """Precision, threads and device are accepted, and have no effect."""
        self.bundle = bundle

    def _create_protection_config(self, options: TranslationOptions) -> ProtectionConfig:
        return replace(super()._create_protection_config(options), dictionary=self.bundle.dictionary)

    def _translate_sentences(
        self, sentences: list[ModelInput], n: int, options: TranslationOptions
    ) -> list[LazyCandidates]:
        return [LazyCandidates([self._translate_sentence(item.text, options.explain)]) for item in sentences]

    def _score_pairs(self, pairs: list[tuple[str, str]], options: TranslationOptions) -> list[float]:
        raise BoustroError(
            "A rules model has no probabilities to score with. Use a phrase or a neural model."
        )

    def _score_words(self, source: str, target: str) -> list[tuple[str, float]]:
        """Match by stem, because a word can be inflected differently when it is translated alone."""

        def get_stem(word: str) -> str:
            return normalize_word(word)[:_STEM_LENGTH]

        output_tokens = split_lookup_tokens(self._translate_sentence(source).text) if source else ()
        stems = {get_stem(token.text) for token in output_tokens}
        return [
            (token.text, 0 if get_stem(token.text) in stems else _UNMATCHED_WORD_SCORE)
            for token in split_lookup_tokens(target)
        ]

    def _is_known_word(self, word: str) -> bool:
        return any(key in self.bundle.dictionary.entries for key in compute_lookup_keys(word))

    def _can_translate_term(self, source: str, target: str) -> bool:
        entries = self.bundle.dictionary.entries
        return any(entries[key][0].target == target for key in compute_lookup_keys(source) if key in entries)

    def _translate_sentence(self, sentence: str, explain: bool = False) -> Candidate:
        """Translate one sentence. Confidence is the fraction of its words that are known or placeholders."""
        grammar = self.bundle.grammar
        units = apply_transfer_rules(
            analyze_sentence(sentence, self.bundle.dictionary, grammar.stem_rules), grammar
        )
        outputs = generate_surface_forms(units, sentence)
        has_output = any(map(has_alphanumeric, outputs)) if has_alphanumeric(sentence) else any(outputs)
        if not has_output:
            copied = Attribution(sentence, sentence, "copied, as all of it would be dropped")
            return Candidate(
                sentence, 0.0, "forward", 0.0, confidence=0.0, explanation=(copied,) if explain else ()
            )
        unknown_count = sum(
            UNKNOWN_CLASS in unit.tags and unit.source not in PLACEHOLDER_TOKENS for unit in units
        )
        word_count = sum(len(unit.token_range) for unit in units if has_alphanumeric(unit.source))
        attributions = (
            Attribution(output.strip(), unit.source, self._describe_provenance(unit))
            for output, unit in zip(outputs, units, strict=True)
        )
        return Candidate(
            "".join(outputs),
            0.0,
            "forward",
            0.0,
            confidence=1 - unknown_count / max(1, word_count),
            explanation=tuple(attributions) if explain else (),
        )

    def _describe_provenance(self, unit: LexicalUnit) -> str:
        """List the file and line of the dictionary entry and of each rule that produced `unit`."""
        locations = []
        rule_lines = unit.rule_lines
        if unit.analysis:
            entry, stem_rule = unit.analysis
            locations.append(f"{self.bundle.dictionary.file_name}:{entry.line}")
            if stem_rule:
                rule_lines = [stem_rule.line, *rule_lines]
        elif unit.source:
            locations.append("no entry")
        locations += [f"{self.bundle.grammar.file_name}:{line}" for line in rule_lines]
        return ", ".join(locations)
