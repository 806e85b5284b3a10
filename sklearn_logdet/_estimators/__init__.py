"""Estimators. They know neither how a spectrum is found nor how it is reduced."""
