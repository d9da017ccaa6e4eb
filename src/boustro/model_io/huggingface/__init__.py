"""Conversion of Hugging Face checkpoints.

To support another family, add a module with a `FamilyAdapter` and list it in `families.ADAPTERS`.
"""
