"""Aligning subjects, days and runs."""
