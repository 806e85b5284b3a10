"""Checked descriptors of each kind, and how the spectrum of two of them is found."""
