"""The syntax of software messages: placeholders, plural and select branches, and accelerators."""
