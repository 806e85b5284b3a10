"""Displays in scikit-learn's style. They need matplotlib only when they draw."""

from ._importances import BlockImportanceDisplay, ViewsDisplay
from ._pairwise import EmbeddingDisplay, PairwiseDisplay
from ._plane import DivergencePlaneDisplay, SearchDisplay
from ._tensors import TensorSliceDisplay

__all__ = [
    "BlockImportanceDisplay",
    "DivergencePlaneDisplay",
    "EmbeddingDisplay",
    "PairwiseDisplay",
    "SearchDisplay",
    "TensorSliceDisplay",
    "ViewsDisplay",
]
