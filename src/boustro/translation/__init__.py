"""The `Translator` interface and its implementation for each kind of model."""
