"""Translating the text of a document while preserving its structure."""
