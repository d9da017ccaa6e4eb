"""XLIFF 1.2 and 2.0, and the variants of CAT tools."""
