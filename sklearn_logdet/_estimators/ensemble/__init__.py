"""The estimators that tune themselves, by combining several kernel ridge models."""
