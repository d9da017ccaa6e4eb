"""Analysis: splitting a sentence into lexical units by left-to-right longest match in the dictionary."""

from dataclasses import dataclass, field
from typing import NamedTuple

from boustro.rule_based.dictionary import (
    DELETION_MARKER,
    Dictionary,
    DictionaryEntry,
    LookupKey,
    Tags,
    split_lookup_tokens,
)
from boustro.rule_based.grammar import ANY_CLASS, DIGITS_CLASS, PUNCTUATION_CLASS, UNKNOWN_CLASS, AffixRule
from boustro.text.words import Word, find_leading_spaces, has_alphanumeric, normalize_word

_QUOTATION_MARKS = frozenset("\"'“„‘«»")


class LexicalAnalysis(NamedTuple):
    """A dictionary entry that matches the source, directly or through a stem rule."""

    entry: DictionaryEntry
    stem_rule: AffixRule | None


@dataclass(eq=False)
class LexicalUnit:
    """A span of the source with its current translation, or text that a rule inserted."""

    text: str
    source: str = ""
    token_range: range = range(0)  # among the sentence's lookup tokens
    source_word: Word | None = None  # `source`, with the sides on which it had no space
    leading_space: str = ""  # in the source
    analyses: list[LexicalAnalysis] = field(default_factory=list)
    analysis: LexicalAnalysis | None = None  # the selected one
    opens_quotation: bool = False  # whether it is a quotation mark directly before a capitalized word
    tags: Tags = field(default_factory=dict)
    rule_lines: list[int] = field(default_factory=list)  # of the rules that changed it

    def select_analysis(self, analysis: LexicalAnalysis) -> None:
        """Take the text and the tags from `analysis`."""
        self.analysis = analysis
        entry, stem_rule = analysis
        self.text = "" if entry.target.lower() == DELETION_MARKER else entry.target or self.source
        self.tags = entry.tags | (stem_rule.item.tags if stem_rule else {})


def analyze_sentence(sentence: str, dictionary: Dictionary, stem_rules: list[AffixRule]) -> list[LexicalUnit]:
    """Return the units of `sentence`, each translated by its preferred entry or else copied."""
    tokens = split_lookup_tokens(sentence)
    spaces = find_leading_spaces(sentence, tokens)
    keys = [normalize_word(token.text) for token in tokens]
    units = []
    start = 0
    is_sentence_initial = True
    while start < len(tokens):
        end, analyses = find_longest_match(keys, start, len(keys), dictionary, stem_rules)
        source = "".join(spaces[i] + tokens[i].text for i in range(start, end)).lstrip()
        source_word = Word(source, tokens[start].joins_left, tokens[end - 1].joins_right)
        # Prefer an entry in the exact case of the text, but ignore a sentence-initial capital.
        preferred_source = source[0].lower() + source[1:] if is_sentence_initial else source
        analyses.sort(key=lambda analysis: analysis.entry.source != preferred_source)
        unit = LexicalUnit(source, source, range(start, end), source_word, spaces[start], analyses)
        if source in _QUOTATION_MARKS and source_word.joins_right and end < len(tokens):
            unit.opens_quotation = tokens[end].text.istitle()
        if analyses:
            unit.select_analysis(analyses[0])
        else:
            unit.tags = {_classify_unknown_token(source): ""}
        units.append(unit)
        start = end
        is_sentence_initial = is_sentence_initial and not has_alphanumeric(source)
    return units


def _classify_unknown_token(text: str) -> str:
    if text[0].isdigit():
        return DIGITS_CLASS
    return UNKNOWN_CLASS if has_alphanumeric(text) else PUNCTUATION_CLASS


def find_longest_match(
    keys: list[str], start: int, max_end: int, dictionary: Dictionary, stem_rules: list[AffixRule]
) -> tuple[int, list[LexicalAnalysis]]:
    """Return the end and the analyses of the longest match at `start`, or `start + 1` and no analyses.

    At most one word of a match may be stemmed.
    """
    prefixes: list[tuple[LookupKey, AffixRule | None]] = [((), None)]  # the unstemmed one, if any, is first
    longest_match: tuple[int, list[LexicalAnalysis]] = start + 1, []
    for end in range(start + 1, max_end + 1):
        word = keys[end - 1]
        candidates = [((*key, word), rule) for key, rule in prefixes]
        first_key, first_rule = prefixes[0]
        if first_rule is None:
            candidates += [
                ((*first_key, normalize_word(stem)), rule)
                for rule in stem_rules
                for stem in rule.generate_forms(word)
            ]
        analyses = [
            LexicalAnalysis(entry, rule)
            for key, rule in candidates
            for entry in dictionary.entries.get(key, ())
            if rule is None or any(name == ANY_CLASS or name in entry.tags for name in rule.item.classes)
        ]
        if analyses:
            longest_match = end, analyses
        prefixes = [candidate for candidate in candidates if candidate[0] in dictionary.key_prefixes]
        if not prefixes:
            break
    return longest_match
