"""Checked by mypy, and never run. In strict mode, an ignore comment that suppresses no error is an error."""

from pathlib import Path
from typing import assert_type

import boustro

assert_type(boustro.train("en.txt", "de.txt", out=Path("model"), steps=3), boustro.Translator)
assert_type(boustro.distill(teacher="model", data="en.txt", out="student", width=64), boustro.Translator)

boustro.train("pairs.tsv", out="model", stepz=3)  # type: ignore[call-arg]
boustro.train("pairs.tsv", out="model", steps="3")  # type: ignore[arg-type]
boustro.train("pairs.tsv")  # type: ignore[call-arg]
boustro.distill("model", "en.txt", out="student", width=6.4)  # type: ignore[arg-type]
boustro.distill(data="en.txt", out="student")  # type: ignore[call-arg]
