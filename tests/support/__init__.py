"""Factories, stubs and reference implementations that tests share."""
