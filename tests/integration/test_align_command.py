"""`boustro align`."""

import re
from itertools import product

from boustro.alignment.error_rate import compute_error_rate
from support.aligned_corpora import make_gold_aligned_pairs


def test_prints_a_line_per_pair_and_the_error_rate(run_cli, write_file):
    pairs, gold_alignments = make_gold_aligned_pairs(300)
    gold_alignments = gold_alignments[:5]
    lines = [f"{' '.join(source)} ||| {' '.join(target)}\n" for source, target in pairs]
    write_file("pairs.txt", "".join([*lines[:5], "\n", "a | word ||| \n"]))
    write_file("more.txt", "".join(lines[5:]))
    write_file("gold", "".join(" ".join(f"{i}-{j}" for i, j in gold.sure) + "\n" for gold in gold_alignments))
    result = run_cli("align", "pairs.txt", "--train", "more.txt", "--gold", "gold")
    alignments = [
        [tuple(map(int, link.split("-"))) for link in line.split()] for line in result.stdout.splitlines()
    ]
    assert len(alignments) == 7
    assert alignments[5:] == [[], []]
    error_rate, _, _ = compute_error_rate(alignments, gold_alignments)
    assert error_rate < 15
    assert f"error rate {error_rate:.1f} " in result.stderr


def test_overlong_pair_is_reported_with_its_file_and_line(run_cli, write_file):
    write_file("pairs.txt", "a ||| b\nc ||| d\ne ||| f\n")
    write_file("long.txt", "a ||| b\n" + "a " * 1025 + "||| b\n")
    result = run_cli("align", "pairs.txt", "--train", "long.txt", expect_success=False)
    assert "long.txt:2: one side has 1,025 words" in result.stderr


def test_unspaced_text_is_segmented_only_with_the_segment_flag(run_cli, write_file):
    subjects = {"老师": "Teachers", "学生": "Students"}
    objects = {"音乐": "music", "电影": "films"}
    rows = [f"{a}喜欢{b}。\t{subjects[a]} like {objects[b]}.\n" for a, b in product(subjects, objects)]
    write_file("zh.tsv", "".join(rows) * 5)
    segmented = run_cli("align", "zh.tsv", "--segment")
    assert segmented.stdout.startswith("老师 喜欢 音乐 。\tTeachers like music .\t0-0 1-1 2-2 3-3\n")
    unsegmented = run_cli("align", "zh.tsv")
    assert unsegmented.stdout.startswith("0-0 0-1 0-2\n")
    assert "--segment" in unsegmented.stderr


def test_error_rate_on_xlwa(run_cli, shared_data):
    dev_path, train_path = (
        shared_data / "alignment" / f"xlwa_en_es.{split}.tsv" for split in ("dev", "train")
    )
    result = run_cli("align", dev_path, "--train", train_path, "--gold", dev_path)
    assert float(re.search(r"error rate ([\d.]+)", result.stderr)[1]) < 20
