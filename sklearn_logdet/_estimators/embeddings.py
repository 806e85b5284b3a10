"""Transformers that stand on centroids: tangent vectors, recentring and projection."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin
from sklearn.utils import Tags

from .._base import StackOutputMixin, atomic
from .._crossfit import folds_of, rotation_onto
from .._domains import WithDomains, check_spelling
from .._engine.matrices import Matrices
from .._engine.samples import Array
from .._geometry import maps, projection
from .._geometry.iterates import Objective
from .._geometry.means import centroid, class_centroids
from .._pairwise import as_matrices, divergence_matrix
from .._validation import (
    as_classes,
    as_finite_rows,
    as_labels,
    as_numbers,
    check_count,
    check_weights,
)
from ..divergences._base import AlphaBeta, Measure
from .base import DescriptorEstimator


class _CentroidTransformer(DescriptorEstimator):
    alpha: float
    beta: float
    n_jobs: int | None

    def _objective(self) -> Objective:
        return Objective(Measure(AlphaBeta(self.alpha, self.beta), None))

    def _centroid(self, X: Matrices, chosen: Array, weights: Array) -> Array:
        rows = np.flatnonzero(chosen)
        return centroid(X, rows, weights[rows], self._objective(), n_jobs=self.n_jobs)


class TangentSpace(TransformerMixin, _CentroidTransformer):
    """Turn matrices into vectors for any scikit-learn model.

    The vector is the upper triangle of ``log(M^(-1/2) X M^(-1/2))``, for the training centroid M,
    with off-diagonal entries times sqrt(2). Its length is the Riemannian distance from M. Complex
    matrices add the imaginary parts after it.

    Parameters
    ----------
    alpha, beta : float, default=0
        Which centroid: see `ab_mean`. At the default, the Riemannian mean, the training vectors
        average to zero.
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

    def __init__(self, *, alpha: float = 0.0, beta: float = 0.0, n_jobs: int | None = None) -> None:
        self.alpha = alpha
        self.beta = beta
        self.n_jobs = n_jobs

    @atomic
    def _fit(self, X: Any, sample_weight: ArrayLike | None) -> Matrices:
        matrices = as_matrices(self._read_training(X))
        weights = check_weights(sample_weight, len(matrices))
        self.reference_ = self._centroid(matrices, weights > 0, weights)
        self._reference = Matrices(self.reference_[None])
        self._rotation = maps.polar_rotation(self._reference)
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
        return maps.to_tangent(matrices, self._reference, self._rotation, self.n_jobs)

    def fit_transform(self, X: Any, y: Any = None, sample_weight: ArrayLike | None = None) -> Array:
        """Fit and transform, checking the matrices once."""
        return maps.to_tangent(
            self._fit(X, sample_weight), self._reference, self._rotation, self.n_jobs
        )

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
        return maps.from_tangent(vectors, self._reference, self._rotation)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return names such as "C3*Cz", from the channels' names or else from x0, x1, ..."""
        self._check_fitted()
        n = self.n_features_in_
        channels = np.asarray(
            [f"x{k}" for k in range(n)] if input_features is None else input_features
        )
        if len(channels) != n:
            raise ValueError(f"input_features should have length equal to the matrix size, {n}.")
        pairs = list(zip(*maps.upper_triangle(n)[:2], strict=True))
        names = [f"{channels[i]}*{channels[j]}" for i, j in pairs]
        if self.reference_.dtype.kind == "c":
            names += [f"imag({channels[i]}*{channels[j]})" for i, j in pairs if i != j]
        return np.array(names, dtype=object)


def _from_centroid(X: Matrices, matrix: Array) -> Array:
    return divergence_matrix(X, Matrices(matrix[None]), Measure(AlphaBeta(), None), n_jobs=1)


class Recenter(StackOutputMixin, _CentroidTransformer):
    """Whiten each domain (subject, day or run) by its own centroid, without labels.

    A domain seen at fit keeps the centroid found then. A new one gets the centroid of its samples
    in the call, which should therefore hold the classes in their usual proportions.

    Give the domains as ``domains=``, which metadata routing passes on without a request, or wrap
    X in `WithDomains`, which also works with named scorers and ``cross_val_predict``.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        Which centroid: see `ab_mean`.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    domains_ : list
        The known domains; ``[None]`` if none were given.
    centroids_ : ndarray of shape (n_domains, n, n)
        Their centroids.

    Examples
    --------
    >>> from sklearn_logdet import Recenter
    >>> X = [[[1.0]], [[4.0]], [[100.0]], [[400.0]]]
    >>> Recenter().fit_transform(X, domains=["day 1", "day 1", "day 2", "day 2"]).ravel().round(6)
    array([0.5, 2. , 0.5, 2. ])
    """

    __metadata_request__fit = __metadata_request__transform = {"domains": True}  # noqa: RUF012
    __metadata_request__partial_fit = {"domains": True}  # noqa: RUF012

    def __init__(self, *, alpha: float = 0.5, beta: float = 0.5, n_jobs: int | None = None) -> None:
        self.alpha = alpha
        self.beta = beta
        self.n_jobs = n_jobs

    def _members(self, X: Any, domains: ArrayLike | None, n_samples: int) -> dict[Any, Array]:
        if isinstance(X, WithDomains):
            if domains is not None:
                raise ValueError("X carries its domains already, so domains= would be ignored.")
            domains = X.domains
        if domains is None:
            return {None: np.ones(n_samples, dtype=bool)}
        labels = as_labels(domains, "domains", n_samples)
        items = (labels.astype("datetime64[us]") if labels.dtype.kind == "M" else labels).tolist()
        numbers = {domain: k for k, domain in enumerate(dict.fromkeys(items))}
        check_spelling([*getattr(self, "domains_", ()), *numbers])
        codes = np.fromiter(map(numbers.get, items), np.intp, n_samples)
        return {domain: codes == k for domain, k in numbers.items()}

    def _estimate(self, X: Matrices, domain: Any, members: Array) -> Array:
        own = X.matrices[members]
        if (own == own[0]).all():
            raise ValueError(
                f"Domain {domain!r} has just one sample (X[{members.argmax()}]) or copies of it, "
                "which would become the identity. Pass more of its trials together, or give some "
                "to partial_fit first."
            )
        return self._centroid(X, members, np.ones(len(X)))

    @atomic
    def fit(self, X: Any, y: Any = None, domains: ArrayLike | None = None) -> Self:
        """Find the centroid of each domain of matrices X; without domains, of all of X."""
        return self.partial_fit(X, domains=domains)

    @atomic
    def partial_fit(self, X: Any, y: Any = None, domains: ArrayLike | None = None) -> Self:
        """Learn or replace some domains, so that their trials can come one at a time."""
        is_first = not hasattr(self, "domains_")
        matrices = as_matrices(
            self._read_training(X) if is_first else self._read_queries(X, any_scale=True)
        )
        centroids = {} if is_first else dict(zip(self.domains_, self.centroids_, strict=True))
        for domain, members in self._members(X, domains, len(matrices)).items():
            centroids[domain] = self._estimate(matrices, domain, members)
            if domain is None:
                self._reach = _from_centroid(matrices, centroids[None]).max()
        self.domains_: list[Any] = list(centroids)
        self.centroids_: Array = np.array(list(centroids.values()))
        self._whiteners = {
            domain: maps.inverse_root(matrix) for domain, matrix in centroids.items()
        }
        return self

    def transform(self, X: Any, domains: ArrayLike | None = None) -> Array:
        """Return ``M^(-1/2) X M^(-1/2)``, with M the centroid of each matrix's domain."""
        has_domains = domains is not None or isinstance(X, WithDomains)
        matrices = as_matrices(self._read_queries(X, any_scale=True, keeps_factors=False))
        if not has_domains and None not in self.domains_:
            raise ValueError(
                "Recenter was fitted with domains, so transform needs them too. Pass domains=, or "
                "wrap X in WithDomains, which also reaches scorers and cross_val_predict."
            )
        if not has_domains:
            found = _from_centroid(matrices, self.centroids_[self.domains_.index(None)])
            if np.median(found) > 2 * self._reach:
                warnings.warn(
                    "X lies far from the training centroid, but without domains Recenter takes it "
                    "for the same recording. Name the recordings with domains= or WithDomains.",
                    stacklevel=2,
                )
        everyone = self._members(X, domains, len(matrices))
        out = np.empty_like(matrices.matrices, np.result_type(matrices.matrices, self.centroids_))
        for domain, members in everyone.items():
            whitener = self._whiteners.get(domain)
            if whitener is None:
                whitener = maps.inverse_root(self._estimate(matrices, domain, members))
            if len(everyone) == 1:
                return maps.congruence(whitener, matrices.matrices)
            out[members] = maps.congruence(whitener, matrices.matrices[members])
        return out

    def fit_transform(self, X: Any, y: Any = None, domains: ArrayLike | None = None) -> Array:
        """Fit, and return the recentred matrices."""
        return self.fit(X, domains=domains).transform(X, domains)


class LogDetProjection(StackOutputMixin, _CentroidTransformer):
    """Reduce matrices to ``W X W^T``, keeping as much divergence between the classes as possible.

    For two classes, W holds the generalized eigenvectors of their centroids that have the largest
    terms of the symmetrised divergence; at ``(0, 1)`` these are the common spatial patterns. For
    more classes, the sum over all pairs of centroids is maximised by L-BFGS.

    Parameters
    ----------
    n_components : int, default=None
        Size of the output. None is 8, or n if that is less.
    alpha, beta : float, default=0.5
        See `ab_mean`.
    cv : int or None, default=5
        Filters separate the samples that they were learnt from better than new ones, which makes
        the next step overconfident. So `fit_transform` projects each of this many folds by the
        filters of the others, and differs from `fit` followed by `transform`. With None, or where
        nothing is reduced, the two are equal.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    filters_ : ndarray of shape (n_components, n)
        W, the most separating row first.
    patterns_ : ndarray of shape (n_components, n)
        How each filter's source appears on the channels, for plotting.
    classes_ : ndarray of shape (n_classes,)
        The class labels.
    centroids_ : ndarray of shape (n_classes, n, n)
        Their centroids.
    divergence_ratio_ : float
        The share of the divergence between the centroids that is kept.
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        cv: int | None = 5,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.beta = beta
        self.cv = cv
        self.n_jobs = n_jobs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags

    @atomic
    def _fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None
    ) -> tuple[Matrices, Array, Array]:
        objective = self._objective()
        matrices = as_matrices(self._read_training(X, keeps_factors=not objective.is_arithmetic))
        labels, weights = as_classes(y, len(matrices)), check_weights(sample_weight, len(matrices))
        size = min(8, matrices.size) if self.n_components is None else self.n_components
        check_count(size, f"n_components, with n_features={matrices.size},", most=matrices.size)
        self.classes_ = np.unique(labels[weights > 0])
        if len(self.classes_) < 2:
            raise ValueError("y has 1 class, but a projection that separates classes needs two.")
        self.centroids_ = class_centroids(
            matrices, labels, self.classes_, weights, objective, self.n_jobs
        )
        self.filters_, self.patterns_, self.divergence_ratio_ = projection.separate(
            self.centroids_, size, self._symmetrized_objective()
        )
        return matrices, labels, weights

    def _symmetrized_objective(self) -> Objective:
        return Objective(Measure(AlphaBeta(self.alpha, self.beta), "mean"))

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn the filters from matrices X of shape (n_samples, n, n) and their labels."""
        self._fit(X, y, sample_weight)
        return self

    @atomic
    def fit_transform(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Any:
        """Fit, and project each fold by the filters of the other folds; see `cv`."""
        matrices, labels, weights = self._fit(X, y, sample_weight)
        projected = maps.congruence(self.filters_, matrices.matrices)
        if self.cv is None or len(self.filters_) == matrices.size:
            return WithDomains.carry(X, projected)
        used, folds = weights > 0, np.full(len(labels), -1)
        folds[used] = folds_of(np.searchsorted(self.classes_, labels[used]), self.cv)
        for fold in np.unique(folds[folds >= 0]):
            filters = self._filters_from(matrices, labels, weights * (folds != fold))
            projected[folds == fold] = maps.congruence(filters, matrices.matrices[folds == fold])
        return WithDomains.carry(X, projected)

    def _filters_from(self, X: Matrices, labels: Array, weights: Array) -> Array:
        """Return the filters of part of the training set, turned to resemble those of all."""
        centroids = class_centroids(
            X, labels, self.classes_, weights, self._objective(), self.n_jobs, tol=1e-3
        )
        filters = projection.separate(centroids, len(self.filters_), self._symmetrized_objective())[
            0
        ]
        return rotation_onto(self.patterns_.conj() @ filters.conj().T) @ filters

    def transform(self, X: Any) -> Any:
        """Return matrices of shape (n_samples, n_components, n_components)."""
        matrices = as_matrices(self._read_queries(X, keeps_factors=False))
        return WithDomains.carry(X, maps.congruence(self.filters_, matrices.matrices))
