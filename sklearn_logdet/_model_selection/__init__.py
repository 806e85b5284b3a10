"""The search, and the classifier that tunes itself."""
