"""Word alignment with IBM Model 1, a diagonal prior and an HMM."""
