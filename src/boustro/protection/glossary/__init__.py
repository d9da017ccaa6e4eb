"""Glossaries: reading them, finding their terms in a source, and enforcing the translations."""
