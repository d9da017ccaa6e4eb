"""Parsing and validation of a rule file, which has one rule per line."""

import re
from pathlib import Path

from boustro.errors import BoustroError
from boustro.formats.io.text_files import read_lines
from boustro.rule_based.dictionary import DELETION_MARKER, Tags, format_tag, parse_tags
from boustro.rule_based.grammar import (
    ANY_CLASS,
    DIGITS_CLASS,
    PUNCTUATION_CLASS,
    SOURCE_FEATURE,
    UNKNOWN_CLASS,
    AffixRule,
    Grammar,
    MatchRule,
    OutputItem,
    PatternItem,
    WildcardPattern,
)

_MAX_PATTERN_ITEMS = 30
_BUILT_IN_TAGS = {(name, "") for name in (ANY_CLASS, DIGITS_CLASS, UNKNOWN_CLASS, PUNCTUATION_CLASS)}
_TOKEN_PATTERN = re.compile(
    r"""\s*(?: (?P<comment>\#.*) | (?P<arrow>[-=]>|→) | (?P<text>"[^"]*"|“[^”]*”) | (?P<tags>\[[^\[\]]*\])
    | (?P<word>(?:(?![-=]>)[^\s"“\[\]|+?:,^$\#→])+) | (?P<operator>[|+?:,^$]) | (?P<unmatched>\S) )""",
    re.VERBOSE,
)


def read_grammar(path: Path | None, dictionary_tags: set[tuple[str, str]]) -> Grammar:
    """Parse the rule file at `path`, and check its tags. If `path` is None, return an empty grammar."""
    if path is None:
        return Grammar()
    lines = "\n".join(read_lines(path)).replace("\r", "\n").split("\n")
    grammar = Grammar(path.name, "".join(line + "\n" for line in lines))
    dictionary_classes = {name for name, value in dictionary_tags if not value}
    for line_number, line in enumerate(lines, 1):
        parser = _RuleParser(line, path, line_number)
        if parser.is_next("end"):
            continue
        match parser.expect_token("word", "stem, match or affix").lower():
            case "stem":
                grammar.stem_rules.append(parser.parse_affix_rule(is_stem_rule=True))
            case "affix":
                grammar.transfer_rules.append(parser.parse_affix_rule(is_stem_rule=False))
            case "match":
                grammar.transfer_rules.append(parser.parse_match_rule(dictionary_classes))
            case keyword:
                raise parser.create_error(f"a rule starts with stem, match or affix, not {keyword!r}")
    _validate_tags(grammar, dictionary_tags, path)
    return grammar


def _validate_tags(grammar: Grammar, dictionary_tags: set[tuple[str, str]], path: Path) -> None:
    """Raise if a rule uses a tag that nothing defines. It would never apply, so it is probably a typo."""
    outputs = [
        (rule.line, output)
        for rule in grammar.transfer_rules
        if isinstance(rule, MatchRule)
        for output in rule.outputs
    ]
    defined_tags = dictionary_tags | _BUILT_IN_TAGS
    defined_tags |= {tag for rule in grammar.stem_rules for tag in rule.item.tags.items()}
    defined_tags |= {tag for _, output in outputs for tag in output.tags.items()}
    defined_features = {name for name, value in defined_tags if value}

    required_tags = [(rule.line, name, "") for rule in grammar.stem_rules for name in rule.item.classes]
    for rule in grammar.transfer_rules:
        for item in rule.pattern if isinstance(rule, MatchRule) else [rule.item]:
            required_tags += [
                (rule.line, *tag) for tag in (dict.fromkeys(item.classes, "") | item.tags).items()
            ]
    undefined_tags = [
        (line, name, value)
        for line, name, value in required_tags
        if (name, value) not in defined_tags and name != SOURCE_FEATURE
    ]
    undefined_tags += [
        (line, name, "")
        for line, output in outputs
        for name in output.copied_features
        if name not in defined_features
    ]
    if undefined_tags:
        line, name, value = min(undefined_tags)
        raise BoustroError(
            f"{path}:{line}: no entry or rule defines the tag {format_tag(name, value)!r}. "
            "Check its spelling, or add it to the dictionary. Put literal text in double quotes."
        )


class _RuleParser:
    """A recursive descent parser for one line.

    A token's kind is its group in `_TOKEN_PATTERN`, the operator itself, or "end".
    """

    def __init__(self, line: str, path: Path, line_number: int) -> None:
        tokens = []
        for match in _TOKEN_PATTERN.finditer(line.strip()):
            if not match["comment"]:
                tokens.append((match["operator"] or str(match.lastgroup), match[0].strip()))
        self._token_stack = [("end", ""), *reversed(tokens)]
        self._line_number = line_number
        self._location = f"{path}:{line_number}"

    def create_error(self, problem: str) -> BoustroError:
        return BoustroError(f"{self._location}: {problem}.")

    def is_next(self, *kinds: str) -> bool:
        return self._token_stack[-1][0] in kinds

    def accept_token(self, *kinds: str) -> str:
        """Consume and return the next token if it has one of `kinds`, and otherwise return ""."""
        return self._token_stack.pop()[1] if self.is_next(*kinds) else ""

    def expect_token(self, kind: str, description: str) -> str:
        """Consume and return a token of `kind`, which an error message calls `description`."""
        actual_kind, text = self._token_stack[-1]
        if actual_kind == "unmatched":
            raise self.create_error(f"unmatched {text}. Close each quote and bracket")
        if actual_kind != kind:
            actual = repr(text[:40]) if text else "the end of the line"
            raise self.create_error(f"expected {description}, but found {actual}")
        return self._token_stack.pop()[1]

    def parse_affix_rule(self, is_stem_rule: bool) -> AffixRule:
        item = self._parse_pattern_item()
        if item.quantifier or (is_stem_rule and item.forms):
            raise self.create_error(
                "this rule applies to a single word of a class, as in noun[number=plural]"
            )
        self.expect_token(":", "a colon, and then substitutions such as *o -> *a")
        substitutions = [self._parse_substitution()]
        while self.accept_token(","):
            substitutions.append(self._parse_substitution())
        self.expect_token("end", "a comma or the end of the line")
        return AffixRule(self._line_number, item, tuple(substitutions))

    def parse_match_rule(self, dictionary_classes: set[str]) -> MatchRule:
        is_anchored_at_start = bool(self.accept_token("^"))
        pattern = [self._parse_pattern_item()]
        while self.is_next("word", "text"):
            pattern.append(self._parse_pattern_item())
        is_anchored_at_end = bool(self.accept_token("$"))
        if len(pattern) > _MAX_PATTERN_ITEMS or all(item.quantifier == "?" for item in pattern):
            raise self.create_error(
                f"a pattern needs from 1 to {_MAX_PATTERN_ITEMS} items, including one that is not optional"
            )
        self.expect_token("arrow", "-> and the output")
        outputs: list[OutputItem] = []
        while not outputs or not self.is_next("end"):
            content = self._parse_output_content(len(pattern))
            if isinstance(content, int) and any(content == output.content for output in outputs):
                raise self.create_error(f"item {content + 1} appears twice in the output. Remove one")
            outputs.append(self._parse_output_tags(content, len(pattern), dictionary_classes))
        return MatchRule(
            self._line_number, tuple(pattern), tuple(outputs), is_anchored_at_start, is_anchored_at_end
        )

    def _parse_substitution(self) -> tuple[WildcardPattern, WildcardPattern]:
        pattern = self._parse_form()
        self.expect_token("arrow", "->")
        replacement = self._parse_form()
        if replacement.has_wildcard and not pattern.has_wildcard:
            raise self.create_error("a * after the arrow needs a * before the arrow")
        return pattern, replacement

    def _parse_pattern_item(self) -> PatternItem:
        classes: list[str] = []
        forms: list[WildcardPattern] = []
        while not (classes or forms) or self.accept_token("|"):
            if self.is_next("text"):
                forms.append(self._parse_form())
            else:
                classes.append(self.expect_token("word", 'a class or "text" to match').lower())
        tags = self._parse_tags()
        if any(value.startswith("@") for value in tags.values()):
            raise self.create_error("@ copies a feature, and is only allowed after the arrow of a match rule")
        return PatternItem(tuple(classes), tuple(forms), tags, self.accept_token("+", "?"))

    def _parse_output_content(self, item_count: int) -> int | str:
        is_quoted = self.is_next("text")
        text = self._parse_quoted_text() if is_quoted else self.expect_token("word", 'a number or "text"')
        if text.lower() == DELETION_MARKER:
            return ""
        return text if is_quoted else self._parse_item_index(text, item_count)

    def _parse_output_tags(
        self, content: int | str, item_count: int, dictionary_classes: set[str]
    ) -> OutputItem:
        """Parse the tags after `content`, and sort them into the fields of an output item."""
        output = OutputItem(content, tags={}, copied_features={}, selected_classes=[])
        for name, value in self._parse_tags().items():
            if value.startswith("@"):
                output.copied_features[name] = self._parse_item_index(value[1:], item_count)
            elif name in dictionary_classes and isinstance(content, int):
                output.selected_classes.append(name)
            else:
                output.tags[name] = value
        return output

    def _parse_quoted_text(self) -> str:
        if not (text := self.expect_token("text", "text")[1:-1].strip()):
            raise self.create_error(
                "the quoted text is empty. To delete a word, omit its number from the output"
            )
        return text

    def _parse_form(self) -> WildcardPattern:
        text = (
            self._parse_quoted_text()
            if self.is_next("text")
            else self.expect_token("word", "a form such as *s")
        )
        if text.lower() == DELETION_MARKER:
            raise self.create_error(
                f'only a match rule can delete a word, as in: match "el" -> {DELETION_MARKER}'
            )
        if text.count("*") > 1:
            raise self.create_error(f"{text} has more than one *")
        prefix, wildcard, suffix = text.partition("*")
        return WildcardPattern(prefix, bool(wildcard), suffix)

    def _parse_tags(self) -> Tags:
        return parse_tags(self.accept_token("tags")[1:-1], self._location)

    def _parse_item_index(self, text: str, item_count: int) -> int:
        if text not in map(str, range(1, item_count + 1)):
            raise self.create_error(
                f"{text!r} is not a number from 1 to {item_count}, an item of the pattern. "
                "Put literal text in double quotes"
            )
        return int(text) - 1
