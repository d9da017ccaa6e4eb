"""Recognizing and generating the inflected forms of words and terms."""
