"""The endings of nouns and adjectives, by language.

They overgenerate, because a lemma dictionary confirms each form. Unlike it, they give a form's number.
"""

import re
from typing import NamedTuple


class Paradigm(NamedTuple):
    """Words by grammatical number, each list in order of preference. The base form is omitted."""

    singular: tuple[str, ...] = ()
    plural: tuple[str, ...] = ()


class InflectionRules(NamedTuple):
    # "ending: singular endings / plural endings; ...". The longest ending applies, and "-" is the empty one.
    nouns: str = ""
    adjectives: str = ""  # likewise, for attributes; the first ending of a rule is one that nouns lack
    infinitive: str = "(?!)"  # a pattern that verbs match, and some nouns too
    has_regular_plural: bool = False  # nouns have no cases, and the first plural ending is almost certain


_SCANDINAVIAN_NOUNS = "-: en et s ens ets / er e ene erne ne; e: en et es ens / er ene erne"
_ROMANCE_INFINITIVE = r"[a-zà-ÿ]+[aeií]r(?:se)?"

RULES_BY_LANGUAGE = {
    "en": InflectionRules(
        "-: / s; s: / ses; x: / xes; z: / zes zzes; ch: / ches chs; sh: / shes; o: / os oes; y: / ies ys; "
        "ay: / ays; ey: / eys; oy: / oys; uy: / uys; lf: / lves lfs; eaf: / eaves; oaf: / oaves; "
        "ief: / iefs ieves; arf: / arves arfs; oof: / oofs ooves; ife: / ives; man: / men mans; "
        "child: / children; mouse: / mice; foot: / feet; tooth: / teeth; goose: / geese; us: / uses i; "
        "um: / ums a; rion: / ria; enon: / ena; sis: / ses; xis: / xes; ex: / exes ices; ix: / ixes ices",
        has_regular_plural=True,
    ),
    "de": InflectionRules(
        "-: s es / er e ern en n s; e: es / en; in: ins / innen ine inen; ung: / ungen; heit: / heiten; "
        "keit: / keiten; schaft: / schaften; ion: ions / ionen; tät: / täten; nis: nisses / nisse nissen; "
        "um: ums / en ume umen a ums; us: uses usses / use user usen usern usse ussen en; "
        "a: as / as en; tor: tors / toren tore",
        "-: e en em er es / e en er; e: en em er es / e en er; er: e en em es ere eren / e en er; "
        "es: e en em er / e en er; el: le len lem ler les / le len ler",
        r"[a-zäöü]\w+n",
    ),
    "nl": InflectionRules("-: / en s 's eren; e: / es en; heid: / heden; f: / ven fen; s: / zen sen"),
    "sv": InflectionRules(
        "-: en et n s ens ets / ar er arna erna na; a: an as ans / or orna; e: en et es / ar er en arna"
    ),
    "da": InflectionRules(_SCANDINAVIAN_NOUNS),
    "nb": InflectionRules(_SCANDINAVIAN_NOUNS),
    "fr": InflectionRules(
        "-: / s; s: / s; x: / x; z: / z; al: / aux als; ail: / ails aux; au: / aux; eu: / eux eus; "
        "ou: / ous oux",
        infinitive=r"[a-zà-ÿ]+(?:er|ir|re)",
        has_regular_plural=True,
    ),
    "es": InflectionRules(
        "-: / es s; a: / as; e: / es; i: / is; o: / os; u: / us; é: / és; á: / ás; z: / ces; ón: / ones; "
        "án: / anes; én: / enes; ín: / ines; és: / eses; ús: / uses",
        infinitive=_ROMANCE_INFINITIVE,
        has_regular_plural=True,
    ),
    "pt": InflectionRules(
        "-: / s; r: / res; z: / zes; s: / ses; ês: / eses; m: / ns; ão: / ões ães ãos; l: / is; "
        "el: / eis éis; il: / is eis; ol: / óis",
        infinitive=_ROMANCE_INFINITIVE,
        has_regular_plural=True,
    ),
    "it": InflectionRules(
        "o: / i; e: / i; a: / e i; io: / i ii; co: / chi ci; go: / ghi gi; ca: / che; ga: / ghe; "
        "cia: / ce cie; gia: / ge gie",
        infinitive=r"[a-z]+[aei]re",
        has_regular_plural=True,
    ),
    "ru": InflectionRules(
        "-: а у ом ем е / ы и а ов ев ей ам ами ах; а: ы и е у ой ей / ы и - ам ами ах; "
        "я: и е ю ей / и й ь ям ями ях; о: а у ом е / а и - ам ами ах; е: я ю ем и / я й ей ям ями ях; "
        "ь: я ю ем ём е и ью / и ей ям ями ях; й: я ю ем е и / и ев ям ями ях; "
        "ок: ка ку ком ке ока оку оком оке / ки оки ков оков кам окам ками оками ках оках; "
        "ец: ца цу цом цем це / цы цов цев цам цами цах",
        "ый: ого ому ым ом / ые ых ым ыми; ий: ого его ому ему им ом ем / ие их им ими; "
        "ой: ого ому ым им ом / ые ие ых их ым им ыми ими; ая: ой ей ую / ые ие ых их ым им ыми ими; "
        "яя: ей юю / ие их им ими; ое: ого ому ым им ом / ые ие ых их ым им ыми ими; "
        "ее: его ему им ем / ие их им ими",
        r"\w+(?:ть|ти|чь)(?:ся|сь)?",
    ),
    "uk": InflectionRules(
        "-: а у ові ом ем і / и і ів ам ами ах; а: и і у ою ею / и і - ам ами ах; "
        "я: і ї ю ею єю ям / і ї й ь ям ями ях; о: а у ом і / а - ам ами ах; "
        "ь: я ю ем і / і ів ей ям ями ях",
        "ий: ого ому им / і их им ими; а: ої ій у ою / і их им ими; е: ого ому им / і их им ими",
        r"\w+ти(?:ся)?",
    ),
    "pl": InflectionRules(
        "-: a u owi em iem ie / y i e owie ów om ami ach; a: y i ie ę ą / y i e - om ami ach; "
        "o: a u em iem ie / a - om ami ach; e: a u em / a - om ami ach; ść: ści ścią / ści ściom ściami; "
        "ór: oru ora orowi orem orze / ory orów orom orami orach; "
        "ek: ka ku kowi kiem / ki ków kom kami kach",
        "y: ego emu ym / e ych ym ymi; i: iego iemu im / ie ich im imi; a: ej iej ą / e ie ych ich ymi imi; "
        "e: ego emu ym m / e ych ch ymi mi",
        r"\w+ć",
    ),
    "cs": InflectionRules(
        "-: a u e i ě ovi em / y e i ové ů ům ech ích; a: y e ě u ou / y - ám ách ami; "
        "o: a u ě em / a - ům ech y; e: i í em / e í ím ích emi; í: ím / í ích ími",
        "ý: ého ému ém ým / é í ých ými; á: é ou / é ých ým ými; é: ého ému ém ým / á ých ými; "
        "í: ího ímu ím / í ích ími",
        r"\w+[aeěií]t",
    ),
}

# Nouns and their plural endings, for which the dictionary also confirms another form, such as an old dative.
GERMAN_PLURAL_EXCEPTIONS = (
    (re.compile("(?:hemd|bett|^ohr|staat|strahl|schmerz|nerv|mensch|bär|student|typ|held|prinz)$"), ("en",)),
    (re.compile("(?:(?<!pro)(?<!at)test|park|tank|job|club|klub|trick)$"), ("s",)),
    (re.compile("(?:^arm|^ort|standort|wohnort)$"), ("e", "en")),
)

# These write a compound noun as one word.
COMPOUNDING_LANGUAGES = frozenset({"af", "da", "de", "et", "fi", "hu", "is", "lb", "nb", "nl", "nn", "sv"})

# The plural suffix, followed by case particles, auxiliary particles and forms of the copula.
KOREAN_PARTICLES = re.compile(
    "들?(?:께서|에게|한테|에서|으로|부터|까지|보다|처럼|마다|조차|밖에|입니다|입니까|이에요|예요|였다|이었다"
    "|[이가은는을를의에와과도만로랑나께서써라다고며란인]){0,3}"
)


def parse_endings(rules: str) -> dict[str, Paradigm]:
    """Parse the `nouns` or `adjectives` of `InflectionRules`."""
    paradigms = {}
    for rule in filter(None, rules.split(";")):
        [ending], singular, plural = (
            tuple(item.strip("-") for item in field.split()) for field in re.split("[:/]", rule)
        )
        paradigms[ending] = Paradigm(singular, plural)
    return paradigms


def apply_endings(word: str, endings: dict[str, Paradigm]) -> Paradigm:
    """Return the candidate forms of `word`, from the rule for its longest ending in `endings`."""
    for index in range(len(word) + 1):
        if paradigm := endings.get(word[index:]):
            return Paradigm(*(tuple(word[:index] + ending for ending in group) for group in paradigm))
    return Paradigm()
