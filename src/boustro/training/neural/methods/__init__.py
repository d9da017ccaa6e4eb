"""Training techniques, one per module."""
