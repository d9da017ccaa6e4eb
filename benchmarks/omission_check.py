"""How many deleted words the omission check finds, and how many intact references it flags.

    python benchmarks/omission_check.py DATA_DIRECTORY [--corpus NAME ...] [--model DIRECTORY]
    python benchmarks/omission_check.py DATA_DIRECTORY --fit

A lexicon is estimated from 20,000 training pairs, as in ten minutes of neural training, unless --model
provides one. Each dev reference is checked intact, without one random content word, and without a random
third of its words. --fit prints the weights for alignment/omission_scoring.py, and reads no dev set.
"""

import argparse
import random
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from boustro.alignment.aligned_words import align_pairs
from boustro.alignment.lexicon import Lexicon
from boustro.alignment.lexicon_estimation import estimate_lexicon
from boustro.alignment.omission_scoring import BASE_ODDS, WEIGHTS, OmissionScorer
from boustro.alignment.word_keys import split_word_keys
from boustro.data.corpus import Pair, read_corpus
from boustro.formats.columns import ColumnSelector
from boustro.model_io.resolve import load_bundle
from boustro.text.words import find_word_ranges, split_words
from boustro.translation.checks.adequacy import AdequacyChecker
from boustro.translation.results import OMISSION, Candidate

ALIGNED_PAIR_COUNT = 20_000
MAX_LENGTH = 400  # characters on either side
FIT_PAIR_COUNTS = {"multi30k-de": 8500, "multi30k-fr": 2500, "hansards": 1500}


class Corpus(NamedTuple):
    directory: str
    training_files: tuple[str, ...]
    dev_files: tuple[str, ...]
    languages: tuple[str, str]


CORPORA = {
    "multi30k-de": Corpus("multi30k", ("train.en.gz", "train.de.gz"), ("val.en", "val.de"), ("en", "de")),
    "multi30k-fr": Corpus("multi30k", ("train.en.gz", "train.fr.gz"), ("val.en", "val.fr"), ("en", "fr")),
    "multi30k-de-en": Corpus("multi30k", ("train.de.gz", "train.en.gz"), ("val.de", "val.en"), ("de", "en")),
    "hansards": Corpus("hansards_fr_en", ("train.fr.gz", "train.en.gz"), ("dev.fr", "dev.en"), ("fr", "en")),
    "pydocs": Corpus("pydocs_en_zh", ("train.tsv.gz",), ("dev.tsv",), ("en", "zh")),
    "tatoeba": Corpus("tatoeba_cmn_eng", ("train.tsv.gz",), ("dev.tsv",), ("en", "zh")),
    "kyoto": Corpus("kyoto_ja_en", ("train.tsv.gz",), ("dev.tsv",), ("ja", "en")),
}

# A content word is any other word of two or more letters.
FUNCTION_WORDS = {
    "de": """der die das den dem des dessen deren denen ein eine einer einem einen eines dieser diese dieses
        diesem diesen einige einigen einiger andere anderen anderer anderem anderes alle beide beiden etwas
        er sie es ihm ihn ihnen sich man jemand einander sein seine seiner seinem seinen seines ihr ihre ihrer
        ihrem ihren ihres und oder aber während als wie dass sodass damit wenn weil ob wo was wer in im ins an
        am auf aus bei beim mit nach von vom vor zu zum zur über unter neben hinter zwischen durch für gegen
        gegenüber ohne um bis seit entlang ab da dabei davon darauf darin daran daneben dahinter darüber
        darunter davor dazu hin her herum hinauf hinunter herunter hinab hinaus heraus vorbei so auch noch nur
        sehr dort hier gerade ist sind war wird werden wurde wurden hat haben kann können""",
    "fr": """le la les un une des du de ce cet cette ces autre autres tout tous toute toutes quelque quelques
        certains il elle ils elles se lui eux son sa ses leur leurs qui que dont où et ou comme tandis alors
        en dans sur sous au aux avec sans pour par près devant derrière vers entre contre chez parmi après
        avant pendant lors dessus ne très plus est sont ont être été""",
    "en": """the an this that these those some other another he she it they we you me him them us his her its
        their our your my who which what there and or but if as while so than then of in on at to for with by
        from into onto up down out off over about is are was were be been being has have had do does did will
        would can could should may""",
    "zh": """一个 一個 这个 這個 那个 那個 这些 其中 它们 我们 我們 你们 他们 他們 可以 以及
        或者 并且 对于 因为 所以 如果 但是""",
}


def read_pairs(data_directory: Path, corpus: Corpus, file_names: tuple[str, ...]) -> list[Pair]:
    paths = [data_directory / corpus.directory / name for name in file_names]
    target_path, selector = (paths[1], ColumnSelector()) if paths[1:] else (None, ColumnSelector(1, 2))
    pairs = dict.fromkeys(read_corpus(paths[0], target_path, selector, "utf-8").get_usable_pairs())
    return [pair for pair in pairs if max(map(len, pair)) <= MAX_LENGTH]


def train_lexicon(data_directory: Path, corpus: Corpus) -> tuple[Lexicon, list[Pair]]:
    """Return the lexicon, and the training pairs that it has not seen."""
    pairs = read_pairs(data_directory, corpus, corpus.training_files)
    random.Random(0).shuffle(pairs)
    return estimate_lexicon(align_pairs(pairs[:ALIGNED_PAIR_COUNT], 2)), pairs[ALIGNED_PAIR_COUNT:]


def delete_content_word(text: str, language: str, rng: random.Random) -> str | None:
    function_words = FUNCTION_WORDS[language].split()
    ranges = [
        (start, end)
        for start, end in find_word_ranges(text, split_words(text))
        if end - start > 1 and text[start:end].isalpha() and text[start:end].lower() not in function_words
    ]
    if not ranges:
        return None
    start, end = rng.choice(ranges)
    return text[:start] + text[end:]


def delete_third(text: str, rng: random.Random) -> str:
    ranges = find_word_ranges(text, split_words(text))
    word_count = max(1, len(ranges) // 3)
    index = rng.randint(0, len(ranges) - word_count)
    return text[: ranges[index][0]] + text[ranges[index + word_count - 1][1] :]


def measure_corpus(data_directory: Path, name: str, model: Path | None) -> None:
    corpus = CORPORA[name]
    lexicon = load_bundle(model).lexicon if model else train_lexicon(data_directory, corpus)[0]
    checker = AdequacyChecker(lexicon, *corpus.languages)
    rng = random.Random(0)
    pairs = read_pairs(data_directory, corpus, corpus.dev_files)

    def check_translation(source: str, target: str) -> tuple[str, ...]:
        return checker.select_candidates(source, [Candidate(target, 0.0, "forward", 0.0)], 1)[0].flags

    flagged = fmean(bool(check_translation(source, target)) for source, target in pairs)
    found_words = fmean(
        OMISSION in check_translation(source, shortened)
        for source, target in pairs
        if (shortened := delete_content_word(target, corpus.languages[1], rng))
    )
    found_thirds = fmean(
        OMISSION in check_translation(source, delete_third(target, rng)) for source, target in pairs
    )
    print(f"| {name} | {len(pairs):,} | {flagged:.1%} | {found_words:.1%} | {found_thirds:.1%} |", flush=True)


def fit_weights(data_directory: Path) -> None:
    """Maximize the likelihood of telling held-out training pairs from copies with a deletion."""
    import torch

    rng = random.Random(0)
    rows = defaultdict(list)  # feature vectors, by kind
    parents = defaultdict(list)  # of each row: the index of its unmatched word, or of that word's sentence
    labels = []

    def add_example(scorer: OmissionScorer, source: str, target: str, has_omission: bool) -> None:
        matching = scorer.match_words(split_word_keys(source), split_word_keys(target))
        if not (words := scorer.find_unmatched_words(matching)):
            return
        for word in words:
            for kind, features in scorer.find_explanations(matching, word):
                rows[kind].append(features)
                parents[kind].append(len(rows["word"]))
            rows["word"].append(word.features)
            parents["word"].append(len(labels))
        rows["sentence"].append(scorer.compute_sentence_features(matching, len(words)))
        labels.append(float(has_omission))

    for name, pair_count in FIT_PAIR_COUNTS.items():
        lexicon, pairs = train_lexicon(data_directory, CORPORA[name])
        scorer = OmissionScorer(lexicon)
        for index, (source, target) in enumerate(pairs[:pair_count]):
            if shortened := delete_content_word(target, CORPORA[name].languages[1], rng):
                add_example(scorer, source, target, False)
                add_example(scorer, source, shortened if index % 20 else delete_third(target, rng), True)

    matrices = {kind: torch.tensor(values, dtype=torch.float32) for kind, values in rows.items()}
    matrices["omitted"] = matrices["dropped"] = matrices["word"]
    indices = {kind: torch.tensor(values) for kind, values in parents.items()}
    expected = torch.tensor(labels)
    # Dividing each feature by its scale makes the optimization converge faster.
    scales = {kind: matrices[kind].square().mean(dim=0).sqrt() for kind in WEIGHTS}
    weights = {kind: torch.zeros(len(scale), requires_grad=True) for kind, scale in scales.items()}
    optimizer = torch.optim.LBFGS(weights.values(), max_iter=300, line_search_fn="strong_wolfe")

    def compute_loss() -> torch.Tensor:
        optimizer.zero_grad()
        scores = {kind: (matrices[kind] @ (weights[kind] / scales[kind])).clamp(-20, 20) for kind in weights}
        explained = scores["dropped"].exp()
        for kind in ("paraphrase", "compound"):
            explained = explained.index_add(0, indices[kind], scores[kind].exp())
        odds = torch.full_like(expected, BASE_ODDS)
        odds = odds.index_add(0, indices["word"], scores["omitted"].exp() / explained)
        loss = torch.nn.functional.binary_cross_entropy_with_logits(odds.log() + scores["sentence"], expected)
        loss = loss + 1e-5 * sum(weight.square().sum() for weight in weights.values())
        loss.backward()
        return loss

    optimizer.step(compute_loss)
    for kind, weight in weights.items():
        print(f'    "{kind}": {tuple(round(value, 2) for value in (weight / scales[kind]).tolist())},')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data_directory", type=Path)
    parser.add_argument("--corpus", nargs="+", choices=CORPORA, default=list(CORPORA))
    parser.add_argument("--model", type=Path)
    parser.add_argument("--fit", action="store_true")
    arguments = parser.parse_args()
    if arguments.fit:
        fit_weights(arguments.data_directory)
        return
    print("| Corpus | Pairs | Intact, flagged | One word deleted, found | A third deleted, found |")
    print("| --- | ---: | ---: | ---: | ---: |")
    for name in arguments.corpus:
        measure_corpus(arguments.data_directory, name, arguments.model)


if __name__ == "__main__":
    main()
