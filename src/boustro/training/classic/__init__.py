"""Training of phrase-based and rule-based models."""
