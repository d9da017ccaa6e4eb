"""Adapting the target of a match to a text that differs from its source only in details."""
