"""Samples that carry their domain through pipelines and cross-validation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import _safe_indexing  # Documented, despite its name.

from .._validation import as_labels


class WithDomains:
    """Samples together with the domain (subject, day, run) of each.

    scikit-learn routes no metadata to the predictions that a named scorer or
    ``cross_val_predict`` makes. Inside X, domains are split with the samples, pass through
    this package's descriptors, and reach `Recenter` at fit and at prediction.

    Parameters
    ----------
    X : array-like of length n_samples
        Signals or matrices.
    domains : array-like of shape (n_samples,)
        Numbers or strings.
    """

    def __init__(self, X: Any, domains: ArrayLike) -> None:
        self.X, self.domains = X, as_labels(domains, "domains", len(X))

    @property
    def shape(self) -> tuple[int]:
        """Number of samples; scikit-learn indexes whatever has a shape as an array."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.domains)

    def __getitem__(self, key: Any) -> "WithDomains":
        chosen = np.atleast_1d(np.arange(len(self))[key])
        return WithDomains(_safe_indexing(self.X, chosen), self.domains[chosen])

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.X, dtype=dtype, copy=copy)

    @staticmethod
    def strip(X: Any) -> Any:
        """Return the samples of X without domains."""
        return X.X if isinstance(X, WithDomains) else X

    @staticmethod
    def carry(X: Any, transformed: Any) -> Any:
        """Give `transformed` the domains of X, if it has any."""
        return WithDomains(transformed, X.domains) if isinstance(X, WithDomains) else transformed
