"""Saving, loading, importing and exporting models."""
