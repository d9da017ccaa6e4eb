"""Names and pairing of markup tags."""

import re
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator


def parse_tag_name(tag: str) -> str:
    """Return the lowercase element name of an opening, closing or self-closing tag in HTML or BBCode."""
    return re.split(r"[\s/>=\]]", tag.lstrip("<[/"), maxsplit=1)[0].lower()


def pair_tags(tags: Iterable[tuple[int, Hashable, bool]]) -> Iterator[tuple[int, int]]:
    """Yield the opening and closing index of each properly nested pair, in the order in which they close.

    Each tag is `(index, name, is_opening)`. Tags that are still open inside a pair stay unpaired.
    """
    stack: list[tuple[int, Hashable]] = []
    open_counts: Counter[Hashable] = Counter()
    for index, name, is_opening in tags:
        if is_opening:
            stack.append((index, name))
            open_counts[name] += 1
            continue
        while open_counts[name]:
            opening_index, innermost_name = stack.pop()
            open_counts[innermost_name] -= 1
            if innermost_name == name:
                yield opening_index, index
                break
