"""A type checker sees the keywords of `train` and `distill`."""

import subprocess
import sys
from pathlib import Path


def test_mypy_accepts_valid_calls_and_rejects_invalid_ones():
    command = [sys.executable, "-m", "mypy", "tests/typing/training_keywords.py"]
    result = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout
