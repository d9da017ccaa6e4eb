"""Parallel corpora: reading, cleaning, splitting and task detection."""
