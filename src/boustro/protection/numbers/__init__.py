"""Numbers: parsing them in the source locale, and writing them in the target locale."""
