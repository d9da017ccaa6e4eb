"""Transfer: applying match and affix rules to the lexical units of a sentence."""

from functools import cache

from boustro.errors import BoustroError
from boustro.rule_based.grammar import (
    ANY_CLASS,
    SOURCE_FEATURE,
    AffixRule,
    Grammar,
    MatchRule,
    OutputItem,
    PatternItem,
)
from boustro.rule_based.lookup import LexicalUnit
from boustro.text.words import normalize_word

type _MatchGroups = tuple[range, ...]  # the indices of the units that each pattern item matched

_MAX_GROWTH_FACTOR = 20


def apply_transfer_rules(units: list[LexicalUnit], grammar: Grammar) -> list[LexicalUnit]:
    """Apply the rules in order. Deleted units are returned last, with empty text, for the explanation."""
    deleted_units: list[LexicalUnit] = []
    max_unit_count = _MAX_GROWTH_FACTOR * (len(units) + 1)
    for rule in grammar.transfer_rules:
        if isinstance(rule, AffixRule):
            _apply_affix_rule(rule, units)
            continue
        units = _apply_match_rule(rule, units, deleted_units)
        if len(units) > max_unit_count:
            raise BoustroError(
                f"{grammar.file_name}:{rule.line}: after this rule, a sentence has grown to over "
                f"{_MAX_GROWTH_FACTOR} times its length. Restrict the rules that insert words."
            )
    return units + deleted_units


def _is_match(item: PatternItem, unit: LexicalUnit) -> bool:
    return (
        any(name == ANY_CLASS or name in unit.tags for name in item.classes)
        or any(form.match_wildcard(unit.text) is not None for form in item.forms)
    ) and all(
        normalize_word(unit.source) == normalize_word(value)
        if name == SOURCE_FEATURE
        else unit.tags.get(name) == value
        for name, value in item.tags.items()
    )


def _apply_affix_rule(rule: AffixRule, units: list[LexicalUnit]) -> None:
    for unit in units:
        if _is_match(rule.item, unit):
            text = next(rule.generate_forms(unit.text), unit.text)
            if text != unit.text:
                unit.text = text
                unit.rule_lines.append(rule.line)


def _apply_match_rule(
    rule: MatchRule, units: list[LexicalUnit], deleted_units: list[LexicalUnit]
) -> list[LexicalUnit]:
    """Rewrite all non-overlapping matches in one pass from the start. Quantifiers are greedy."""

    @cache  # makes matching linear in the number of units, for any pattern
    def match_suffix(item_index: int, position: int) -> _MatchGroups | None:
        """Match the pattern from `item_index` on against the units from `position` on."""
        if item_index == len(rule.pattern):
            return None if rule.is_anchored_at_end and position < len(units) else ()
        item = rule.pattern[item_index]
        if position < len(units) and _is_match(item, units[position]):
            if item.quantifier == "+" and (groups := match_suffix(item_index, position + 1)):
                return range(position, groups[0].stop), *groups[1:]
            if (groups := match_suffix(item_index + 1, position + 1)) is not None:
                return range(position, position + 1), *groups
        if item.quantifier == "?" and (groups := match_suffix(item_index + 1, position)) is not None:
            return range(position, position), *groups
        return None

    # Filling the cache from the end keeps the recursion shallow.
    if any(item.quantifier == "+" for item in rule.pattern):
        for position in reversed(range(len(units))):
            for item_index in range(len(rule.pattern)):
                match_suffix(item_index, position)

    result = []
    position = 0
    while position < len(units):
        can_start = position == 0 or not rule.is_anchored_at_start
        if can_start and (groups := match_suffix(0, position)):
            result += _rewrite_match(
                rule, [units[group.start : group.stop] for group in groups], deleted_units
            )
            position = groups[-1].stop
        else:
            result.append(units[position])
            position += 1
    return result


def _rewrite_match(
    rule: MatchRule, groups: list[list[LexicalUnit]], deleted_units: list[LexicalUnit]
) -> list[LexicalUnit]:
    """Return the output of `rule` for one match, and append the omitted units to `deleted_units`."""
    group_tags = [group[0].tags.copy() if group else {} for group in groups]
    original_states = {unit: (unit.text, unit.tags.copy()) for group in groups for unit in group}
    output_units: list[LexicalUnit] = []
    for output in rule.outputs:
        copied_tags = {
            name: group_tags[index][name]
            for name, index in output.copied_features.items()
            if name in group_tags[index]
        }
        for unit in _resolve_output_units(output, groups, rule.line):
            for class_name in output.selected_classes:
                _select_class(unit, class_name)
            unit.tags |= output.tags | copied_tags
            output_units.append(unit)

    # A unit's explanation cites the rule only if the rule moved, changed or deleted the unit.
    retained_units = dict.fromkeys(unit for unit in output_units if unit in original_states)
    original_order = (unit for unit in original_states if unit in retained_units)
    for unit, original_unit in zip(retained_units, original_order, strict=True):
        if unit is not original_unit or (unit.text, unit.tags) != original_states[unit]:
            unit.rule_lines.append(rule.line)
    for unit in original_states:
        if unit not in retained_units:
            unit.text = ""
            unit.rule_lines.append(rule.line)
            deleted_units.append(unit)
    return output_units


def _resolve_output_units(
    output: OutputItem, groups: list[list[LexicalUnit]], line: int
) -> list[LexicalUnit]:
    if isinstance(output.content, int):
        return groups[output.content]
    return [LexicalUnit(output.content, rule_lines=[line])] if output.content else []


def _select_class(unit: LexicalUnit, class_name: str) -> None:
    """Switch `unit` to its first analysis of that class, unless it already has the class."""
    if class_name in unit.tags:
        return
    for analysis in unit.analyses:
        if class_name in analysis.entry.tags:
            unit.select_analysis(analysis)
            return
