"""Finding the sentences of subtitles that continue from one cue to the next."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

from boustro.formats.io.line_offsets import Line
from boustro.formats.text_unit import Fragment, InlineCode, join_visible_text, merge_adjacent_text, pair_codes
from boustro.text.scripts import is_cjk_text
from boustro.text.sentences import is_sentence_boundary, split_sentences
from boustro.text.words import has_alphanumeric

_MAX_GAP = 2.0  # seconds between the cues of one sentence
_MAX_CUE_COUNT = 6  # per sentence
_SENTENCE_END = re.compile(r"[.!?…。！？؟।۔։።]['\"”’»」』)]*\Z")
_SONG_OR_SOUND = re.compile(r"[♪♫♬]|\A[#*]|\A[\[(（【].*[\])）】]\Z", re.DOTALL)
_SPEAKER_LABEL = re.compile(r"\[[^\[\]]{1,30}\]|(?:[^\W\d_][\w.'-]*+ ?){1,2}(?:\d ?)?[:：](?!\d)")
_BRACKETED_ANNOTATION = re.compile(r"([\[(（【] ?)(\w[^\[\]()（）【】]*?)( ?[\])）】]:?)(?: +|\Z)")
_LABEL_ANNOTATION = re.compile(r"([^\[:]+?)( ?:) +")
_TRAILING_ELLIPSIS = re.compile(r" ?(?:\.\.\.|…)\Z")
_LEADING_ELLIPSIS = re.compile(r"\A(?:\.\.\.|…) ?")
_WORD = re.compile(r"[^\W\d_]+")
_FUNCTION_WORDS = (
    "a an and but he how it my no she so that the there they this we what when where why yes you"
)


class Cue(NamedTuple):
    start_time: float  # in seconds
    end_time: float
    settings: str  # the position on screen
    lines: list[Line]


class Annotation(NamedTuple):
    """A speaker label or a sound description, which is translated without its delimiters."""

    opening: str
    text: str
    closing: str


@dataclass(slots=True, eq=False)
class Utterance:
    """Consecutive lines of one speaker in a cue. They replace the range `start:end` of the file."""

    cue: Cue
    lines: list[Line]
    start: int
    end: int
    starts_turn: bool  # it has a speaker dash
    prefix: list[Fragment]  # outer tags and whitespace, which stay in this cue
    content: list[Fragment]
    suffix: list[Fragment]
    annotations: list[Annotation]  # before `content`

    @property
    def text(self) -> str:
        return join_visible_text(self.content)


class UtterancePart(NamedTuple):
    """The part of an utterance that belongs to one text unit."""

    utterance: Utterance
    fragments: list[Fragment]
    leading_text: str = ""  # an ellipsis that marks the continuation, or a bracket; it is not translated
    trailing_text: str = ""


def ends_utterance(line: str, next_line: str, language: str | None) -> bool:
    """Return whether the line break between two lines of one cue is more than layout."""
    return (
        line.endswith(("]", ")", "♪"))
        or _ends_sentence(line, next_line, language)
        or _has_speaker_label(next_line)
    )


def _ends_sentence(text: str, next_text: str, language: str | None) -> bool:
    if not _SENTENCE_END.search(text[-10:]):
        return False
    if _TRAILING_ELLIPSIS.search(text[-4:]):
        return not (next_text[:1].islower() or _LEADING_ELLIPSIS.match(next_text))
    return not text.endswith(".") or is_sentence_boundary(text, next_text, language)


def _has_speaker_label(text: str) -> bool:
    match = _SPEAKER_LABEL.match(text)
    return bool(
        match and (match[0].isupper() or match[0][0] == "[" or (match[0].istitle() and text[match.end() :]))
    )


def split_annotations(content: list[Fragment]) -> tuple[list[Annotation], list[Fragment]]:
    """Return the annotations that `content` starts with, and the remaining fragments."""
    annotations = []
    if not content or not isinstance(text := content[0], str):
        return [], content
    while True:
        if match := _BRACKETED_ANNOTATION.match(text):
            annotations.append(Annotation(*match.groups()))
        elif _has_speaker_label(text) and (match := _LABEL_ANNOTATION.match(text)):
            annotations.append(Annotation("", *match.groups()))
        else:
            return annotations, merge_adjacent_text([text, *content[1:]])
        text = text[match.end() :]


def group_sentences(utterances: Sequence[Utterance], language: str | None) -> Iterator[list[UtterancePart]]:
    """Yield the parts of each text unit, in order. A unit has several if it is a sentence across cues."""
    common_words = {word for item in utterances for word in _WORD.findall(item.text) if word.islower()}
    common_words.update(_FUNCTION_WORDS.split())
    chain: list[UtterancePart] = []  # the parts of an unfinished sentence
    for utterance, following in pairwise([*utterances, None]):
        assert utterance
        for opening, text, closing in utterance.annotations:
            yield [UtterancePart(utterance, [text], opening, closing)]
        if utterance.annotations and not utterance.content:
            continue
        is_continued = following is not None and _is_continued(utterance, following, language, common_words)
        sentences = _split_content(utterance, language) if chain or is_continued else [utterance.content]
        for index, fragments in enumerate(sentences):
            is_last = index == len(sentences) - 1
            chain.append(UtterancePart(utterance, fragments))
            if is_last and is_continued:
                break
            # Without final punctuation, nothing shows that the cues are one sentence.
            is_complete = not is_last or _SENTENCE_END.search(utterance.text[-10:])
            if is_complete and len(chain) <= _MAX_CUE_COUNT:
                yield _extract_ellipses(chain)
            else:
                yield from ([part] for part in chain)
            chain = []


def _is_continued(
    utterance: Utterance, following: Utterance, language: str | None, common_words: set[str]
) -> bool:
    cue, next_cue = utterance.cue, following.cue
    text, next_text = utterance.text, following.text
    if (
        cue is next_cue
        or following.starts_turn
        or following.annotations
        or not (
            cue.start_time < next_cue.start_time and -0.5 <= next_cue.start_time - cue.end_time <= _MAX_GAP
        )
        or not (_is_speech(utterance) and _is_speech(following))
        or _ends_sentence(text, next_text, language)
        or _has_speaker_label(next_text)
        or text.endswith(("-", "—"))  # interrupted
        or _get_voice(following) not in (_get_voice(utterance), "")
    ):
        return False
    first_word = _WORD.search(next_text)
    if not first_word or not first_word[0][0].isupper() or text.endswith((",", ".", ";", ":")):
        return True
    if text.isupper() or next_text.isupper():
        return text.isupper() == next_text.isupper() or len(text) == 1
    # A capital starts a new sentence after a caption, or unless the word is a name or a German noun.
    return (
        not text.istitle() and first_word[0].lower() not in common_words and cue.settings == next_cue.settings
    )


def _is_speech(utterance: Utterance) -> bool:
    """Return whether `utterance` is prose whose codes are all pairs that can move to another cue."""
    codes = [code for code in utterance.content if isinstance(code, InlineCode)]
    return (
        2 * len(pair_codes(codes)) == len(codes)
        and not any(code.is_verbatim or code.name == "v" for code in codes)
        and bool(utterance.text)
        and not _SONG_OR_SOUND.search(utterance.text)
    )


def _get_voice(utterance: Utterance) -> str:
    """Return the markup that identifies a speaker: a voice or a color."""
    codes = (code for code in utterance.prefix if isinstance(code, InlineCode))
    return "".join(code.markup for code in codes if code.name in ("v", "c", "font"))


def _split_content(utterance: Utterance, language: str | None) -> list[list[Fragment]]:
    """Split at the sentence boundaries outside tag pairs, and drop the spaces there."""
    text = utterance.text
    gaps = []
    end = 0
    for sentence in split_sentences(text, language):
        start = text.index(sentence, end)
        if has_alphanumeric(text[:end]):  # a leading ellipsis is not a sentence
            gaps.append((end, start))
        end = start + len(sentence)
    gaps.reverse()
    sentences: list[list[Fragment]] = [[]]
    offset = depth = 0
    for fragment in utterance.content:
        if isinstance(fragment, InlineCode):
            depth += 1 if fragment.role == "open" else -1
            sentences[-1].append(fragment)
            continue
        position = 0
        while gaps and gaps[-1][1] <= offset + len(fragment):
            start, end = gaps.pop()
            if not depth and start >= offset:
                sentences[-1].append(fragment[position : start - offset])
                sentences.append([])
                position = end - offset
        sentences[-1].append(fragment[position:])
        offset += len(fragment)
    return list(map(merge_adjacent_text, sentences))


def _extract_ellipses(parts: list[UtterancePart]) -> list[UtterancePart]:
    """Move the ellipses between consecutive `parts` out of their fragments."""
    for index in range(len(parts) - 1):
        left, right = parts[index : index + 2]
        if isinstance(last := left.fragments[-1], str) and (match := _TRAILING_ELLIPSIS.search(last, 1)):
            parts[index] = left._replace(
                fragments=[*left.fragments[:-1], last[: match.start()]], trailing_text=match[0]
            )
        if isinstance(first := right.fragments[0], str) and (match := _LEADING_ELLIPSIS.match(first[:-1])):
            parts[index + 1] = right._replace(
                fragments=[first[match.end() :], *right.fragments[1:]], leading_text=match[0]
            )
    return parts


def join_parts(parts: Sequence[Sequence[Fragment]]) -> list[Fragment]:
    """Concatenate consecutive pieces of text, with a space unless the script has none between them."""
    fragments = list(parts[0])
    for before, after in pairwise(parts):
        if not (is_cjk_text(join_visible_text(before)[-1:]) and is_cjk_text(join_visible_text(after)[:1])):
            fragments.append(" ")
        fragments += after
    return merge_adjacent_text(fragments)
