"""Aligning the matrices of several subjects, days or runs."""

import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._linalg.symmetric import congruence
from .._pairwise.functions import pairwise_divergences
from .._samples.domains import WithDomains, check_spelling
from .._samples.matrices import MatrixSamples
from .._samples.reading import as_matrices
from .._utils.base import StackOutputMixin, atomic
from .._utils.types import Array
from .._utils.validation import as_labels
from ..divergences._alpha_beta.divergence import resolve_measure
from ..divergences._interface import Divergence, Iteration
from .base import DescriptorEstimator


def _from_centroid(X: MatrixSamples, centroid: Array) -> Array:
    return pairwise_divergences(X, X.like(centroid[None]), n_jobs=1)


def _inverse_roots(X: MatrixSamples, centroid: Array) -> tuple[Array, ...]:
    """Return those of each run of blocks, in a form that whitens whatever the channels' units."""
    return tuple(run.rotations @ run.inverse for run in X.like(centroid[None]).runs)


class Recenter(StackOutputMixin, DescriptorEstimator):
    """Whiten each domain (subject, day or run) by its own centroid, without labels.

    A domain seen at fit keeps the centroid found then. A new one gets the centroid of its samples
    in the call, which should therefore hold the classes in their usual proportions.

    Give the domains as ``domains=``, which metadata routing passes on without a request, or wrap
    X in `WithDomains`, which also works with named scorers and ``cross_val_predict``.

    Parameters
    ----------
    alpha, beta : float, default=0.5
        Which centroid: see `ab_mean`.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` replaces `alpha` and `beta`, and gives the
        centroids.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use.

    Attributes
    ----------
    domains_ : list
        The known domains; ``[None]`` if none were given.
    centroids_ : ndarray of shape (n_domains, n, n) or (n_domains, n_blocks, n, n)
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

    def __init__(
        self,
        *,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        n_jobs: int | None = None,
    ) -> None:
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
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

    def _estimate(self, X: MatrixSamples, domain: Any, members: Array) -> Array:
        if all((stack[members] == stack[members.argmax()]).all() for stack in X.stacks):
            raise ValueError(
                f"Domain {domain!r} has just one sample (X[{members.argmax()}]) or copies of it, "
                "which would become the identity. Pass more of its trials together, or give some "
                "to partial_fit first."
            )
        measure = resolve_measure(self.divergence, self.alpha, self.beta, None)
        return measure.mean(X, members * 1.0, Iteration(n_jobs=self.n_jobs))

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
            domain: _inverse_roots(matrices, one) for domain, one in centroids.items()
        }
        return self

    def transform(self, X: Any, domains: ArrayLike | None = None) -> Any:
        """Return ``M^(-1/2) X M^(-1/2)``, with M the centroid of each matrix's domain."""
        has_domains = domains is not None or isinstance(X, WithDomains)
        matrices = as_matrices(self._read_queries(X, any_scale=True))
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
        stacks, pieces = matrices.stacks, []
        for domain, members in everyone.items():
            whiteners = self._whiteners.get(domain) or _inverse_roots(
                matrices, self._estimate(matrices, domain, members)
            )
            own = stacks if len(everyone) == 1 else [stack[members] for stack in stacks]
            pieces.append(list(map(congruence, whiteners, own)))
        if len(pieces) == 1:
            return matrices.output(pieces[0])
        order = np.concatenate([np.flatnonzero(members) for members in everyone.values()]).argsort()
        return matrices.output([np.concatenate(run)[order] for run in zip(*pieces, strict=True)])

    def fit_transform(self, X: Any, y: Any = None, domains: ArrayLike | None = None) -> Any:
        """Fit, and return the recentred matrices."""
        return self.fit(X, domains=domains).transform(X, domains)
