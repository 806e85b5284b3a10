"""The classifier that averages several kernel ridge models."""
