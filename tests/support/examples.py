"""Paths of the examples in the repository."""

from pathlib import Path

RULES_MODEL = Path(__file__).parents[2] / "examples" / "english-spanish"
