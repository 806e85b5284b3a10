"""Divergence objects for ``divergence=``, and the named measures of both papers."""

from ._base import AlphaBeta, Divergence

__all__ = ["AlphaBeta", "Divergence"]
