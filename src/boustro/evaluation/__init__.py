"""Scoring output against references."""
