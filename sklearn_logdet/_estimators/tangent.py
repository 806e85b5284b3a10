"""Matrices as vectors in the tangent space at their centroid."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from .._linalg.symmetric import upper_triangle
from .._samples.matrices import Matrices, as_matrices
from .._utils.base import atomic
from .._utils.types import Array
from .._utils.validation import as_finite_rows, as_numbers, check_weights
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from .base import DescriptorEstimator


class TangentSpace(TransformerMixin, DescriptorEstimator):
    """Turn matrices into vectors for any scikit-learn model.

    The vector is the upper triangle of ``log(M^(-1/2) X M^(-1/2))``, for the training centroid M,
    with off-diagonal entries times sqrt(2). Its length is the Riemannian distance from M. Complex
    matrices add the imaginary parts after it.

    Parameters
    ----------
    alpha, beta : float, default=0
        Which centroid: see `ab_mean`. At the default, the Riemannian mean, the training vectors
        average to zero.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` replaces `alpha` and `beta`, and gives the
        centroid and the vectors, whose lengths are then its distances from M.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    reference_ : ndarray of shape (n, n)
        The centroid M.

    Examples
    --------
    >>> from sklearn_logdet import TangentSpace
    >>> TangentSpace().fit_transform([[[1.0]], [[4.0]]]).round(3)
    array([[-0.693],
           [ 0.693]])
    """

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        beta: float = 0.0,
        divergence: str | Divergence = "ab",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.n_jobs = n_jobs

    @atomic
    def _fit(self, X: Any, sample_weight: ArrayLike | None) -> Matrices:
        matrices = as_matrices(self._read_training(X))
        weights = check_weights(sample_weight, len(matrices))
        self._measure = resolve_measure(self.divergence, self.alpha, self.beta, None, default=0)
        self.reference_ = self._measure.mean(matrices, weights, Iteration(n_jobs=self.n_jobs))
        self._reference = Matrices(self.reference_[None])
        return matrices

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centroid of matrices X, of shape (n_samples, n, n)."""
        self._fit(X, sample_weight)
        return self

    def transform(self, X: Any) -> Array:
        """Return vectors of shape (n_samples, n (n + 1) / 2), or (n_samples, n^2) if complex."""
        matrices = as_matrices(self._read_queries(X))
        if matrices.is_complex and self.reference_.dtype.kind != "c":
            raise ValueError("X is complex, but TangentSpace was fitted on real matrices.")
        return self._measure.divergence.to_tangent(matrices, self._reference, self.n_jobs)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit and transform, checking the matrices once."""
        matrices = self._fit(X, sample_weight)
        return self._measure.divergence.to_tangent(matrices, self._reference, self.n_jobs)

    def inverse_transform(self, X: ArrayLike) -> Array:
        """Return the matrices that have the vectors X."""
        self._check_fitted()
        vectors, n = as_numbers(X, "X"), self.n_features_in_
        expected = n**2 if self.reference_.dtype.kind == "c" else n * (n + 1) // 2
        if vectors.shape[1:] != (expected,) or not len(vectors) or vectors.dtype.kind == "c":
            raise ValueError(
                f"X has shape {vectors.shape}, but this tangent space has real vectors of "
                f"{expected} columns. For a single vector pass X[None]."
            )
        vectors = as_finite_rows(vectors, "X")
        return self._measure.divergence.from_tangent(vectors, self._reference)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as "C3*Cz", from the channels' names or else from x0, x1, ..."""
        self._check_fitted()
        n = self.n_features_in_
        channels = np.asarray(
            [f"x{k}" for k in range(n)] if input_features is None else input_features
        )
        if len(channels) != n:
            raise ValueError(f"input_features should have length equal to the matrix size, {n}.")
        pairs = list(zip(*upper_triangle(n)[:2], strict=True))
        names = [f"{channels[i]}*{channels[j]}" for i, j in pairs]
        if self.reference_.dtype.kind == "c":
            names += [f"imag({channels[i]}*{channels[j]})" for i, j in pairs if i != j]
        return np.array(names, dtype=object)
