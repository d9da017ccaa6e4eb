"""Rewriting a message so that each variant is a whole sentence, with the target's plural categories."""

from collections import Counter
from dataclasses import replace

from boustro.formats.text_unit import merge_adjacent_text
from boustro.messages.plural_rules import LanguagePair, parse_exact_key, plan_variants, select_key
from boustro.messages.syntax_tree import (
    Node,
    Pattern,
    Placeholder,
    QuotedText,
    Selection,
    Selector,
    Variant,
    list_markers,
    split_outer_whitespace,
    walk_nodes,
)

MAX_COPY_COUNT = 64  # of any part of the source
_MAX_DISTRIBUTED_DEPTH = 8

# The selections around a position, outermost first, each with the key of the variant that contains it.
type _Path = tuple[tuple[Selection, str], ...]


class _DistributionError(Exception):
    """Distributing text into the variants would change the message's meaning or exceed a limit."""


class MessageExpander:
    """Expands patterns. Unless `can_copy_codes`, no rewrite copies or drops one of the format's codes."""

    def __init__(self, languages: LanguagePair, can_copy_codes: bool) -> None:
        self._can_copy_codes = can_copy_codes
        self._languages = languages
        self._remaining_leaf_count = 0
        self.lacks_categories = False  # whether a plural could not get the target's categories

    def expand_pattern(self, pattern: Pattern, copy_limit: int = MAX_COPY_COUNT) -> Pattern:
        """Return the expanded `pattern`. A selection that stays inside a sentence acts as a placeholder."""
        leading, content, trailing = split_outer_whitespace(pattern)
        if len(content) > 1 and any(isinstance(node, Selection) for node in content):
            content = self._try_distribution(content, copy_limit)
        nodes = (
            self._expand_selection(node, copy_limit) if isinstance(node, Selection) else node
            for node in content
        )
        return merge_adjacent_text([leading, *nodes, trailing])

    def _expand_selection(self, selection: Selection, copy_limit: int) -> Selection:
        patterns = selection.patterns_by_key
        plans = plan_variants(selection, self._languages)
        copy_counts = Counter(plan.source_key for plan in plans)
        changes_codes = not self._can_copy_codes and any(
            copy_counts[key] != 1 and _count_markers(pattern) for key, pattern in patterns.items()
        )
        if changes_codes or max(copy_counts.values()) > copy_limit:
            source_plans = plan_variants(selection, self._languages._replace(target=None))
            self.lacks_categories |= not patterns.keys() >= {plan.key for plan in plans}
            plans, copy_counts = source_plans, Counter(patterns.keys())
        variants = [
            Variant(key, self.expand_pattern(patterns[source], copy_limit // copy_counts[source]), sample)
            for key, source, sample in plans
        ]
        has_same_keys = patterns.keys() == {variant.key for variant in variants}
        default_key = selection.default_key if has_same_keys else "other"
        return replace(selection, variants=variants, default_key=default_key)

    def _try_distribution(self, pattern: Pattern, copy_limit: int) -> Pattern:
        self._remaining_leaf_count = copy_limit
        try:
            distributed = self._distribute_text(pattern, ())
        except _DistributionError:
            return pattern
        is_within_limit = self._count_target_leaves(distributed) <= copy_limit
        has_valid_codes = self._can_copy_codes or _count_markers(distributed) == _count_markers(pattern)
        return distributed if is_within_limit and has_valid_codes else pattern

    def _distribute_text(self, pattern: Pattern, path: _Path) -> Pattern:
        """Move everything around a selection into each of its variants, recursively."""
        pattern = merge_adjacent_text(self._resolve_selections(pattern, path))
        selections = {index: node for index, node in enumerate(pattern) if isinstance(node, Selection)}
        if not selections:
            self._remaining_leaf_count -= 1
            if self._remaining_leaf_count < 0:
                raise _DistributionError
            return [_move_node(node, path[-1][0].selector) for node in pattern]
        # Plurals go innermost, where their `#` is valid.
        index = min(
            selections, key=lambda i: (selections[i].selector.is_plural, selections[i].selector.offset)
        )
        selection = selections[index]
        if len(path) == _MAX_DISTRIBUTED_DEPTH or (path and path[-1][0].selector.kind == "choice"):
            raise _DistributionError
        variants = [
            Variant(
                variant.key,
                self._distribute_text(
                    [*pattern[:index], *variant.pattern, *pattern[index + 1 :]],
                    (*path, (selection, variant.key)),
                ),
            )
            for variant in selection.variants
        ]
        return [replace(selection, variants=variants)]

    def _resolve_selections(self, pattern: Pattern, path: _Path) -> Pattern:
        """Inline each selection that `path` decides, as in `{n, plural, one {is}...} {n, plural, ...}`."""
        nodes: Pattern = []
        for node in pattern:
            if isinstance(node, Selection) and (key := self._find_decided_key(node, path)):
                nodes += self._resolve_selections(node.patterns_by_key[key], path)
            else:
                nodes.append(node)
        return nodes

    def _find_decided_key(self, selection: Selection, path: _Path) -> str | None:
        keys = selection.patterns_by_key.keys()
        for ancestor, key in path:
            if ancestor.selector != selection.selector or selection.selector.kind == "choice":
                continue
            if selection.selector.is_plural and (value := parse_exact_key(key)) is not None:
                return select_key(selection, value, self._languages.source)
            if keys <= ancestor.patterns_by_key.keys() and selection.default_key == ancestor.default_key:
                return key if key in keys else selection.default_key
        return None

    def _count_target_leaves(self, pattern: Pattern) -> int:
        if not (pattern and isinstance(selection := pattern[0], Selection)):
            return 1
        copy_counts = Counter(plan.source_key for plan in plan_variants(selection, self._languages))
        return sum(
            copy_counts[item.key] * self._count_target_leaves(item.pattern) for item in selection.variants
        )


def _move_node(node: Node, parent: Selector) -> Node:
    """Return `node` as it is written directly inside a variant of `parent`."""
    if parent.kind == "choice" and isinstance(node, Placeholder | QuotedText):
        # Quoting and number patterns are not reliable inside a choice.
        if isinstance(node, QuotedText) or any(character in node.text for character in "#|'"):
            raise _DistributionError
    elif isinstance(node, Placeholder) and node.scope not in (None, parent):
        if node.unscoped_text is None:
            raise _DistributionError
        return Placeholder(node.unscoped_text, node.name, can_be_count=True)
    return node


def _count_markers(pattern: Pattern) -> Counter[str]:
    return Counter(marker for node in walk_nodes(pattern) for marker in list_markers(node))
