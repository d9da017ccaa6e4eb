"""A self-contained HTML report that compares models on a test set."""
