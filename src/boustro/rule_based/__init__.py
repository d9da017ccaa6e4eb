"""Rule-based machine translation with a dictionary and transfer rules."""
