"""Checking an output against its source, and flagging what needs review."""
