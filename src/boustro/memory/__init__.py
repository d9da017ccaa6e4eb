"""The translation memory: an index of stored pairs, searched by similarity."""
