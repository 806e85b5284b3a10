"""Matrices as vectors in the tangent space at their centroid."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from .._linalg.vectorizing import upper_triangle
from .._samples.matrices import Matrices, MatrixSamples
from .._samples.reading import as_matrices
from .._samples.vectors import VectorLayout
from .._utils.base import atomic, names_or_numbers, with_blocks
from .._utils.types import Array
from .._utils.validation import as_finite_rows, as_numbers, check_real, check_weights
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from .base import DescriptorEstimator


class TangentSpace(TransformerMixin, DescriptorEstimator):
    """Turn matrices into vectors for any scikit-learn model.

    The vector is the upper triangle of ``log(M^(-1/2) X M^(-1/2))``, for the training centroid M,
    with off-diagonal entries times sqrt(2). Its length is the Riemannian distance from M. Complex
    matrices add the imaginary parts after it. Blocks each have their own M, and their vectors
    stand side by side, times the roots of any weights.

    Parameters
    ----------
    alpha, beta : float, default=0
        Which centroid: see `ab_mean`. At the default, the Riemannian mean, the training vectors
        average to zero.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` replaces `alpha` and `beta`, and gives the
        centroid and the vectors, whose lengths are then its distances from M.
    tol : float, default=1e-10
        How closely to find the centroid: see `ab_mean`. For features, 0.1 serves as well.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    reference_ : ndarray of shape (n, n) or (n_blocks, n, n)
        The centroid M.

    Examples
    --------
    >>> from sklearn_logdet import TangentSpace
    >>> TangentSpace().fit_transform([[[1.0]], [[4.0]]]).round(3)
    array([[-0.693],
           [ 0.693]])
    """

    _uses_factors = True

    def __init__(
        self,
        *,
        alpha: float = 0.0,
        beta: float = 0.0,
        divergence: str | Divergence = "ab",
        tol: float = 1e-10,
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.tol = tol
        self.n_jobs = n_jobs

    @atomic
    def _fit(self, X: Any, sample_weight: ArrayLike | None) -> MatrixSamples:
        matrices = as_matrices(self._read_training(X))
        weights = check_weights(sample_weight, len(matrices))
        self._measure = resolve_measure(self.divergence, self.alpha, self.beta, None, default=0)
        iteration = Iteration(tol=check_real(self.tol, "tol", above=0), n_jobs=self.n_jobs)
        self.reference_ = self._measure.mean(matrices, weights, iteration)
        self._reference = matrices.like(self.reference_[None])
        return matrices

    def fit(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Find the centroid of matrices X, of shape (n_samples, n, n)."""
        self._fit(X, sample_weight)
        return self

    def transform(self, X: Any) -> Array:
        """Return vectors of shape (n_samples, n (n + 1) / 2), or (n_samples, n^2) if complex."""
        matrices = as_matrices(self._read_queries(X))
        runs = zip(matrices.runs, self._reference.runs, strict=True)
        if any(own.is_complex and not fitted.is_complex for own, fitted in runs):
            raise ValueError("X is complex, but TangentSpace was fitted on real matrices.")
        return self._measure.to_tangent(matrices, self._reference, self.n_jobs)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit and transform, checking the matrices once."""
        matrices = self._fit(X, sample_weight)
        return self._measure.to_tangent(matrices, self._reference, self.n_jobs)

    def inverse_transform(self, X: ArrayLike) -> Any:
        """Return the matrices that have the vectors X."""
        self._check_fitted()
        vectors, expected = as_numbers(X, "X"), VectorLayout.of(self._reference).length
        if vectors.shape[1:] != (expected,) or not len(vectors) or vectors.dtype.kind == "c":
            raise ValueError(
                f"X has shape {vectors.shape}, but this tangent space has real vectors of "
                f"{expected} columns. For a single vector pass X[None]."
            )
        vectors = as_finite_rows(vectors, "X")
        return self._reference.output(self._measure.from_tangent(vectors, self._reference))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as "C3*Cz", from the channels' names or else from x0, x1, ...

        Blocks put their name or number in front, as in "alpha: C3*Cz".
        """
        self._check_fitted()
        reference = self._reference
        if input_features is not None and list(np.asarray(input_features)) == reference.names:
            input_features = None  # A table's columns name the blocks.
        of_blocks = [
            names
            for run in reference.runs
            for names in [_entry_names(run, input_features)] * len(run)
        ]
        if isinstance(reference, Matrices):
            return np.array(of_blocks[0], dtype=object)
        return with_blocks(of_blocks, reference.names)


def _entry_names(X: Matrices, channel_names: ArrayLike | None) -> list[str]:
    channels = names_or_numbers(channel_names, X.size)
    pairs = list(zip(*upper_triangle(X.size)[:2], strict=True))
    names = [f"{channels[i]}*{channels[j]}" for i, j in pairs]
    if X.is_complex:
        names += [f"imag({channels[i]}*{channels[j]})" for i, j in pairs if i != j]
    return names
