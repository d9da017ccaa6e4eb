"""File formats: one module per format, and the registry that describes them."""
