"""Finding negations, in order to tell whether a translation drops or adds one."""

import re
from functools import cache
from typing import NamedTuple


class _NegationPatterns(NamedTuple):
    """Space-separated regular expressions. In a script with spaces, each matches a whole word."""

    explicit: str  # negations that a translation must keep
    implicit: str = ""  # words that can translate a negation, but need not be translated by one
    is_countable: bool = False  # whether a clause has only one explicit negation, unlike in "ne ... jamais"
    matches_words: bool = True


_SLAVIC_PREFIX = r"(?:ne|nie|bez)\w{3,}"
_CYRILLIC_PREFIX = r"(?:не|бе[зс])\w{3,}"
_GERMANIC_AFFIX = r"[uo]\w{5,}(?:lig|bar|t)\w? \w{3,}l[øö]s\w?"
_ROMANCE_PREFIX = r"(?:i[lmnr]|d[eé]s)\w{3,}(?:[bv][ie]l[ei]?s?|bles?|v[eé]is) in(?:c|v[aá]l|[eé]x|suf)\w{3,}"
_NORWEGIAN = _NegationPatterns(
    "ikke ikkje aldri ingen ingenting intet uten nei h?verken", _GERMANIC_AFFIX, is_countable=True
)
_CROATIAN = _NegationPatterns(
    r"ne nije nis(?:am|i|mo|te|u) nem\w+ neć\w+ nikada? ništa ni[t]?ko bez не није нема без никада? ништа",
    f"{_SLAVIC_PREFIX} {_CYRILLIC_PREFIX}",
)
_PATTERNS_BY_LANGUAGE = {
    "en": _NegationPatterns(
        r"not(?!\sonly)(?<!\bor\snot) \w+n['’]t(?!\s\w+\?) cannot never nobody nothing none nowhere neither "
        r"without no(?!\.\s|(?<=[aiou]\sno)\s(?-i:[A-Z]))",  # not as in "No. 5" or "Minamoto no Yoritomo"
        r"not \w+n['’]t(?=\s\w+\?) nor non\w* un(?!der|i[tqfov])\w{3,} \w*less \w+-free "
        r"i(?:[lmnr])\w{2,}ble in(?:val|corr|compl|act|suff|adeq|appr)\w+ dis(?:ab|al|ag|li|co)\w+ "
        r"only(?<!not\sonly) hardly barely fail\w* lack\w* missing refus\w+ bare\w* naked except "
        r"instead rather",
        is_countable=True,
    ),
    "de": _NegationPatterns(
        r"nicht(?!\snur) nichts nie niemals niemand\w* nirgend\w+ kein\w* weder ohne nein",
        r"nicht(?=\snur) nicht\w{2,} un(?!ter|ser|i[fv])\w{4,} \w{3,}los(?:e[mnrs]?)? nackt\w* kaum "
        r"fehl[et]\w* (?:an)?statt anstelle außer",
        is_countable=True,
    ),
    "nl": _NegationPatterns(
        "niet niets niks nooit niemand nergens geen zonder noch nee",
        r"on(?!der|ze|t)\w{4,} \w{3,}lo(?:os|ze) nauwelijks",
        is_countable=True,
    ),
    "sv": _NegationPatterns(
        "inte ej icke aldrig ingen inget inga ingenting varken nej",
        f"utan {_GERMANIC_AFFIX}",
        is_countable=True,
    ),
    "da": _NegationPatterns(
        "ikke aldrig ingen ingenting intet uden nej hverken", _GERMANIC_AFFIX, is_countable=True
    ),
    "no": _NORWEGIAN,
    "nb": _NORWEGIAN,
    "nn": _NORWEGIAN,
    "fr": _NegationPatterns(
        r"(?:ne|n(?=['’](?!importe)))(?![^,.;]{0,30}\b(?:que?|pas|jamais|rien|aucune?)\b) jamais rien "
        r"aucune?s? sans non pas(?!\sseulement)(?<!\b(?:un|le|de|ce)\spas)(?<!\b[dl]es\spas) nullement",
        rf"ne n(?=['’]) pas ni nul(?:le)? sauf plut[oô]t gu[eè]re nue?s? manqu\w+ ignor\w+ {_ROMANCE_PREFIX}",
    ),
    "es": _NegationPatterns(
        r"no(?!\ss[oó]lo) nunca jamás nadie ning[uú]n[oa]?s? tampoco sin", f"no nada ni {_ROMANCE_PREFIX}"
    ),
    "pt": _NegationPatterns("não nunca jamais ninguém nenhuma?s? sem", f"nada nem {_ROMANCE_PREFIX}"),
    "it": _NegationPatterns(r"non no nessun\w? niente nulla senza", f"mai né neanche {_ROMANCE_PREFIX}"),
    "ca": _NegationPatterns("no mai ningú tampoc sense", f"cap res ni {_ROMANCE_PREFIX}"),
    "ro": _NegationPatterns(
        r"nu n(?=-) niciodat[aă] nimic nimeni niciun\w* nicio f[aă]r[aă]", r"nici ne\w{5,}"
    ),
    "pl": _NegationPatterns(r"nie nigdy nikt nic żad\w+ beze?", rf"ani brak\w* {_SLAVIC_PREFIX}"),
    "cs": _NegationPatterns(r"ne není nejs\w+ nelze nikdy nikdo nic žádn\w+ beze?", r"ani ne(?!bo\b)\w{2,}"),
    "sk": _NegationPatterns(r"nie nikdy nikto nič žiadn\w+ bez", r"ani ne\w{2,}"),
    "hr": _CROATIAN,
    "bs": _CROATIAN,
    "sr": _CROATIAN,
    "ru": _NegationPatterns(
        r"не нет нельзя никогда никто ничего ничто никак\w* нигде безо?",
        rf"ни отсутств\w+ {_CYRILLIC_PREFIX}",
    ),
    "uk": _NegationPatterns(
        r"не ні немає? ніколи ніхто нічого жод\w+ без", rf"відсутн\w+ {_CYRILLIC_PREFIX}"
    ),
    "bg": _NegationPatterns(r"не няма\w* никога никой нищо без", f"нито {_CYRILLIC_PREFIX}"),
    "el": _NegationPatterns("δεν? μην? όχι ποτέ χωρίς", r"ούτε καν[εέ]\w+ καμία τίποτα αδύνατ\w+"),
    "fi": _NegationPatterns(
        r"e(?:n|t|i|mme|tte|ivät)(?:k[äö])? äl(?:ä|kää) ilman", r"ettei\w* \w+t(?:on|ön|t[aä])"
    ),
    "hu": _NegationPatterns(
        r"nem ne sem soha\w* nincs\w* senki\w* semmi\w* nélkül\w*", r"se \w+t[ae]l[ae]n\w*"
    ),
    "tr": _NegationPatterns(
        r"değil\w* yok(?:t[u]\w*)? hayır asla hiçbir\w* \w+m[ıiuü]yor\w* \w+m[ae]d[ıi]\w*",
        r"hiç \w+m[ae](?:[zmyd]\w*|mış\w*|miş\w*)? \w+s[ıiuü]z\w*",
    ),
    "id": _NegationPatterns(r"tidak tak bukan\w* belum jangan\w* tanpa", "gagal"),
    "vi": _NegationPatterns(r"không(?!\s(?:khí|gian)|\s?\?) chẳng chưa đừng", "vô bất"),
    "ar": _NegationPatterns(r"[وف]?(?:لا|لم|لن|ليس\w{0,2}) بدون دون", r"و?(?:ما|غير|عدم|بلا) [يت]تعذر"),
    "he": _NegationPatterns(r"[וש]{0,2}(?:לא|אין|אינ\w{1,2}) ללא בלי", "אל אי אף בלתי"),
    "hi": _NegationPatterns("नहीं बिना", r"(?<!\S)(?:न|ना|मत)(?!\S) गैर", matches_words=False),
    "zh": _NegationPatterns(
        "(?<![对對])不(?![同过過仅僅但断斷少久错錯管论論然起]|得不) [没沒] [无無]法 并非 並非 勿 [从從尚]未",
        "不 [无無] 非(?!常) 未(?![来來]) [别別]让? 否 免 缺 禁止",
        matches_words=False,
    ),
    "ja": _NegationPatterns(
        "(?<![少危])な(?:い|かった) ません (?<=[かがさたなばまらわきけせれえ])ず",
        "な[くしけ] ず ぬ [不無非未否] いいえ",
        matches_words=False,
    ),
    "ko": _NegationPatterns(
        r"않 없 못 아[니닙닌] (?<!\S)안(?!\S)",
        r"마세요 마십시오 말[고아] 모[르릅] [불무비미]",
        matches_words=False,
    ),
}


class NegationFinder:
    """Finds the negations of one language."""

    def __init__(self, patterns: _NegationPatterns) -> None:
        template = r"\b(?:{})\b" if patterns.matches_words else "{}"
        explicit, implicit = ("|".join(group.split()) for group in (patterns.explicit, patterns.implicit))
        self.find_explicit = re.compile(template.format(explicit), re.IGNORECASE).findall
        self._find_all = re.compile(template.format(f"{explicit}|{implicit}"), re.IGNORECASE).findall
        self.is_countable = patterns.is_countable
        self.matches_words = patterns.matches_words

    def count_implicit(self, text: str) -> int:
        return len(self._find_all(text)) - len(self.find_explicit(text))


@cache
def get_negation_finder(language: str | None) -> NegationFinder | None:
    """Return the finder for a language tag, or `None` if its negations are not listed."""
    patterns = _PATTERNS_BY_LANGUAGE.get((language or "").partition("-")[0])
    return NegationFinder(patterns) if patterns else None


class NegationComparison(NamedTuple):
    dropped_words: tuple[str, ...] = ()  # as the source spells them
    is_added: bool = False


_UNCHANGED = NegationComparison()


def compare_negations(
    source: str, output: str, source_finder: NegationFinder, output_finder: NegationFinder
) -> NegationComparison:
    """Return the negations of `source` if `output` has too few, or whether only `output` has one."""
    source_words, output_words = source_finder.find_explicit(source), output_finder.find_explicit(output)
    if not source_words:
        # Without word boundaries, a negation cannot be told reliably from a part of a word.
        if output_words and output_finder.matches_words and not source_finder.count_implicit(source):
            return NegationComparison(
                is_added=not all(_is_copied_name(word, output, source) for word in output_words)
            )
        return _UNCHANGED
    source_words = [
        word for word in source_words if word in output_words or not _is_copied_name(word, source, output)
    ]
    expected_count = len(source_words) if source_finder.is_countable else min(1, len(source_words))
    if len(output_words) >= expected_count:
        return _UNCHANGED
    implicit_count = max(0, output_finder.count_implicit(output) - source_finder.count_implicit(source))
    if len(output_words) + implicit_count >= expected_count:
        return _UNCHANGED
    return NegationComparison(tuple(dict.fromkeys(source_words)))


def _is_copied_name(word: str, text: str, other_text: str) -> bool:
    """Return whether the negation `word` of `text` is a name or an identifier, as in "it returns None"."""
    return word.istitle() and not text.startswith(word) and word in other_text
