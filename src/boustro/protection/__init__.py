"""Preserving placeholders, numbers, tags and glossary terms in a translation."""
