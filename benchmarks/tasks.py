"""Train on one task with only a time budget, and score the test set.

python benchmarks/tasks.py DATA WORK TASK
"""

import sys
import warnings
from pathlib import Path
from statistics import fmean

import numpy as np
from rapidfuzz.distance.Levenshtein import normalized_similarity
from rapidfuzz.process import extractOne
from rouge import Rouge
from sacrebleu import corpus_bleu
from sacremoses import MosesPunctNormalizer, MosesTokenizer

import boustro
from boustro.data.corpus import read_corpus
from boustro.evaluation.evaluate import evaluate_pairs

MULTI30K = (
    "multi30k/train.en.gz multi30k/train.de.gz",
    "multi30k/test_2016_flickr.en multi30k/test_2016_flickr.de",
)
# The training files, the test files, the columns and the minutes.
TASKS = {
    "multi30k": (*MULTI30K, {}, 10),
    "multi30k-hour": (*MULTI30K, {}, 60),
    "cmudict": ("cmudict/train.txt.gz", "cmudict/test.txt", {}, 30),
    "csl": ("csl/csl_title_train.json", "csl/csl_title_dev.json", {"source": "abst", "target": "title"}, 15),
    "kyoto": ("kyoto_ja_en/train.tsv.gz", "kyoto_ja_en/test.tsv", {}, 20),
    "pydocs": ("pydocs_en_zh/train.tsv.gz", "pydocs_en_zh/test.tsv", {}, 20),
    "pydocs-5": ("pydocs_en_zh/train.tsv.gz", "pydocs_en_zh/test.tsv", {}, 5),
}


def tokenize_as_published(texts: list[str]) -> list[str]:
    """Preprocess like Multi30k's tokenized files: lowercase, then apply the Moses scripts."""
    normalize, tokenize = MosesPunctNormalizer("de").normalize, MosesTokenizer("de").tokenize
    return [tokenize(normalize(text.lower()), return_str=True) for text in texts]


def main(data: str, work: str, task: str) -> None:
    warnings.simplefilter("ignore", UserWarning)
    *names, columns, minutes = TASKS[task]
    training, test = ([Path(data, name) for name in listed.split()] for listed in names)
    model = boustro.train(training, out=Path(work, task), minutes=minutes, **columns)
    pairs = read_corpus(test, None, model.bundle.create_column_selector(None, None)).get_usable_pairs()
    system = evaluate_pairs(model, pairs)
    scores, sentence_statistics = system.evaluation, system.statistics
    print(f"{task}: BLEU {scores.bleu:.1f}, chrF {scores.chrf:.1f}, ROUGE-L {scores.rouge_l:.1f},", end=" ")
    print(f"error rate {100 - scores.exact:.1f}%, {scores.sentences_per_second:.0f} texts/s")
    if task.startswith("pydocs"):
        training_sources = [source.split() for source, _ in read_corpus(training).pairs]
        is_similar = [
            bool(extractOne(source.split(), training_sources, scorer=normalized_similarity, score_cutoff=0.7))
            for source in dict(pairs)
        ]
        [bleu] = sentence_statistics.compute_weighted_scores(np.array([is_similar], float))["bleu"]
        print(f"BLEU on the {sum(is_similar)} sources with a training match of 70% or more: {bleu:.1f}")
    if task.startswith("multi30k"):
        outputs, references = map(
            tokenize_as_published,
            (sentence_statistics.hypotheses, [first for first, *_ in sentence_statistics.references]),
        )
        bleu = corpus_bleu(outputs, [references], tokenize="none", force=True)
        print(f"Lowercased, tokenized BLEU: {bleu.score:.2f}")
    if task == "csl":  # as the published baselines may have scored it
        titles = [" ".join(title) for title, *_ in sentence_statistics.references]
        sentence_scores = Rouge().get_scores([*map(" ".join, sentence_statistics.hypotheses)], titles)
        mean_f1 = fmean(sentence["rouge-l"]["f"] for sentence in sentence_scores)
        print(f"ROUGE-L over distinct characters: {100 * mean_f1:.1f}")


if __name__ == "__main__":
    main(*sys.argv[1:]) if len(sys.argv) == 4 and sys.argv[3] in TASKS else sys.exit(
        f"{__doc__}\nTasks: {', '.join(TASKS)}"
    )
