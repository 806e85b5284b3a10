"""Checks, base classes and storage, which everything else stands on."""
