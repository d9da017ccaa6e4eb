"""The ops that models are built from, with one implementation per backend."""
