"""Beam search with lexical constraints."""
