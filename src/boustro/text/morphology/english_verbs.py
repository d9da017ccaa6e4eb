"""Recognizing an English verb by its neighbors, since many verbs are spelled like nouns."""

from boustro.text.morphology.word_forms import get_morphology

_DETERMINERS = frozenset({"the", "a", "an", "my", "your", "his", "her", "its", "our", "their"})
_OBJECT_STARTS = _DETERMINERS | {"him", "them", "me", "us"}
_BEFORE_THIRD_PERSON = frozenset(
    {"he", "she", "it", "who", "someone", "somebody", "everyone", "nobody", "never", "always", "usually"}
)
_SINGULAR_DETERMINERS = frozenset({"a", "an", "each", "every", "another"})
_QUANTIFIERS = frozenset({"few", "couple", "dozen", "hundred", "thousand", "million", "billion", "several"})
_PREPOSITIONS = frozenset({"of", "for", "with", "to", "in", "on", "at", "by", "from", "about"})
_PHRASE_BREAKS = (
    _DETERMINERS
    | _QUANTIFIERS
    | _PREPOSITIONS
    | {"and", "or", "but", "while", "as", "that", "where", "when", "near", "over", "under", "through", "into"}
    | {"behind", "between", "around", "without", "against", "past", "up", "down", "like", "some", "many"}
)
_MAX_PHRASE_LENGTH = 4
_BEFORE_BASE_FORM = frozenset(
    {"", ".", "!", "?", "i", "we", "you", "they", "to", "please", "not", "'t"}
    | {"can", "could", "may", "might", "must", "shall", "should", "will", "would"}
)


def is_used_as_verb(keys: list[str], index: int, is_inflected: bool) -> bool:
    """Return whether the context shows a verb at `index` of the normalized words of a line.

    `is_inflected` tells that it has the ending -s.
    """
    previous, following = (keys[i] if 0 <= i < len(keys) else "" for i in (index - 1, index + 1))
    has_object = following in _OBJECT_STARTS
    if not is_inflected:
        return has_object and previous in _BEFORE_BASE_FORM
    if not previous.isalpha() or previous in _PHRASE_BREAKS - {"and", "that"}:
        return False
    return has_object or previous in _BEFORE_THIRD_PERSON or _follows_singular_phrase(keys, index)


def _follows_singular_phrase(keys: list[str], index: int) -> bool:
    """Return whether words such as "a young boy" precede `index`. A plural noun cannot continue them."""
    morphology = get_morphology("en")
    for key in reversed(keys[max(0, index - _MAX_PHRASE_LENGTH) : index]):
        if key in _SINGULAR_DETERMINERS:
            return True
        if not key.isalpha() or key in _PHRASE_BREAKS or morphology.lookup_lemma(key) not in (key, None):
            break
    return False
