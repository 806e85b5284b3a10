"""Aligning the matrices of several subjects, days or runs."""

import itertools
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from ..._linalg import eigen
from ..._linalg.symmetric import congruence
from ..._pairwise.copies import first_copies
from ..._pairwise.functions import pairwise_divergences
from ..._samples.domains import WithDomains
from ..._samples.matrices import MatrixSamples
from ..._samples.reading import as_matrices
from ..._samples.sourced import spans_of, with_spans
from ..._utils.base import StackOutputMixin, atomic, names_or_numbers
from ..._utils.targets import is_continuous
from ..._utils.types import Array
from ..._utils.validation import as_classes, as_labels, check_count, check_weights
from ...divergences._alpha_beta.divergence import resolve_measure
from ...divergences._interface import Divergence
from ..base import DescriptorEstimator
from .alignment import Alignment, Domain, Memberships, by_domain, memberships
from .expectation import ENOUGH_TRIALS
from .rotation import ClassSums


class Recenter(StackOutputMixin, DescriptorEstimator):
    """Whiten each domain (subject, day or run) by its own centroid.

    A known domain keeps its centroid until `partial_fit` adds trials. A new one gets that of its
    samples in the call. If a domain has shown under 20 trials, or much less variety than the
    training domains, as trials of one class do, its centroid would take their class away. Its
    centre then leans towards the training domains. Labels at `fit` tell it where classes differ.

    Give the domains as ``domains=``, which metadata routing passes on without a request, or wrap
    X in `WithDomains`, which also works with named scorers and ``cross_val_predict``.

    Parameters
    ----------
    rescale : bool, default=False
        Also raise each domain's matrices to the power that gives them the training domains' mean
        spread.
    rotate : bool, default=False
        Also turn each domain that has labels, so that its classes lie where those of the larger
        domains do. The fewer its trials, the less it is turned.
    memory : int, default=None
        The number of recent trials that count: each trial multiplies the weight of its domain's
        earlier ones by ``1 - 1 / memory``. None forgets nothing.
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
        The centroids of their trials.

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
        rescale: bool = False,
        rotate: bool = False,
        memory: int | None = None,
        alpha: float = 0.5,
        beta: float = 0.5,
        divergence: str | Divergence = "ab",
        n_jobs: int | None = None,
    ) -> None:
        self.rescale = rescale
        self.rotate = rotate
        self.memory = memory
        self.alpha = alpha
        self.beta = beta
        self.divergence = divergence
        self.n_jobs = n_jobs

    @property
    def domains_(self) -> list[Any]:
        """The known domains."""
        return list(self._alignment.domains)

    @property
    def centroids_(self) -> Array:
        """The centroids of their trials."""
        return np.concatenate([one.centroid.matrices for one in self._alignment.domains.values()])

    def _members(self, X: Any, domains: ArrayLike | None, n_samples: int) -> Memberships:
        if isinstance(X, WithDomains):
            if domains is not None:
                raise ValueError("X carries its domains already, so domains= would be ignored.")
            domains = X.domains
        labels = None if domains is None else as_labels(domains, "domains", n_samples)
        return memberships(labels, n_samples, self._alignment.domains)

    @atomic
    def _fit(
        self, X: Any, y: Any, domains: ArrayLike | None, sample_weight: ArrayLike | None
    ) -> tuple[MatrixSamples, Memberships]:
        matrices = as_matrices(self._read_training(X))
        memory = None if self.memory is None else check_count(self.memory, "memory", least=2)
        measure = resolve_measure(self.divergence, self.alpha, self.beta, None)
        self._alignment = Alignment(measure, 1e-10, memory, self.n_jobs)
        members, weights = (
            self._members(X, domains, len(matrices)),
            check_weights(sample_weight, len(matrices)),
        )
        classes = _classes_among(y, len(matrices))
        if self.rotate and classes is None:
            raise ValueError("rotate=True needs class labels. Pass y to fit.")
        self._alignment = self._alignment.fitted(matrices, members, weights, classes)
        self._spreads: dict[Any, Array] = {}
        self._class_sums: dict[Any, tuple[ClassSums, ...]] = {}
        self._usual_spread, self._has_followed = 0.0, False
        self._learn_shapes(matrices, members, weights, classes)
        return matrices, members

    def fit(
        self,
        X: Any,
        y: Any = None,
        domains: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Find the centroid of each domain of matrices X; without domains, of all of X."""
        self._fit(X, y, domains, sample_weight)
        return self

    def fit_transform(
        self,
        X: Any,
        y: Any = None,
        domains: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Any:
        """Fit, and return the recentred matrices."""
        recentred = self._transform(*self._fit(X, y, domains, sample_weight))
        return with_spans(recentred, spans_of(WithDomains.strip(X)))

    @atomic
    def partial_fit(
        self,
        X: Any,
        y: Any = None,
        domains: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Add trials to new or known domains, in constant memory. One trial is enough.

        Earlier trials count as their centroid, with their total weight. With `rotate`, labels add
        to those that turn their domains.
        """
        if not hasattr(self, "_alignment"):
            self._fit(X, y, domains, sample_weight)
        else:
            matrices = as_matrices(self._read_queries(X, any_scale=True))
            members, weights = (
                self._named_members(X, domains, len(matrices)),
                check_weights(sample_weight, len(matrices)),
            )
            self._alignment = self._alignment.updated(matrices, members, weights)
            labels = as_classes(y, len(matrices)) if self.rotate and y is not None else None
            self._learn_shapes(matrices, members, weights, labels)
        self._has_followed = True
        return self

    def _learn_shapes(
        self, X: MatrixSamples, members: Memberships, weights: Array, labels: Array | None
    ) -> None:
        known = {key: rows for key, rows in members.items() if weights[rows].any()}
        if self.rescale:
            retention, self._spreads = 1 - 1 / (self.memory or np.inf), dict(self._spreads)
            for key, rows in known.items():
                own = weights[rows] * retention ** np.arange(len(rows) - 1, -1, -1)
                squares = _squared_distances(X[rows], self._alignment.domains[key])
                earlier = retention ** len(rows) * self._spreads.get(key, 0)
                self._spreads[key] = earlier + np.array([own @ squares, own.sum()])
            if not self._usual_spread or self._alignment.expectation is None:
                self._usual_spread = float(np.divide(*np.sum(list(self._spreads.values()), axis=0)))
        if self.rotate and labels is not None:
            for key in sorted(known, key=lambda key: -len(known[key])):
                rows = known[key][weights[known[key]] > 0]
                self._learn_rotation(key, self._stretched(key, X[rows]), labels[rows])

    def _learn_rotation(self, key: Any, stacks: list[Array], labels: Array) -> None:
        earlier = self._class_sums.get(key, (None,) * len(stacks))
        own = tuple(
            ClassSums(stack, labels, old) for stack, old in zip(stacks, earlier, strict=True)
        )
        # The first domain sets the frame, and each later one joins those before it.
        before = list(itertools.takewhile(lambda other: other != key, self._class_sums))
        for run, sums in enumerate(own):
            sums.turn_towards([self._class_sums[other][run] for other in before])
        self._class_sums = {**self._class_sums, key: own}

    def _named_members(self, X: Any, domains: ArrayLike | None, n_samples: int) -> Memberships:
        members = self._members(X, domains, n_samples)
        if None in members and None not in self._alignment.domains:
            raise ValueError(
                "Recenter was fitted with domains, so it needs them here too. Pass domains=, or "
                "wrap X in WithDomains, which also reaches scorers and cross_val_predict."
            )
        return members

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Return the names of the channels, which whitening keeps, or else x0, x1, ..."""
        self._check_fitted()
        if input_features is None:
            input_features = names_or_numbers(
                None, next(iter(self._alignment.domains.values())).centre.size
            )
        return np.array(input_features, dtype=object)

    def transform(self, X: Any, domains: ArrayLike | None = None) -> Any:
        """Return ``M^(-1/2) X M^(-1/2)``, with M the centre of each matrix's domain."""
        matrices = as_matrices(self._read_queries(X, any_scale=True))
        members = self._named_members(X, domains, len(matrices))
        if None in members and not self._has_followed:
            warnings.warn(
                "Recenter knows of no domains, so it whitens all data alike and aligns nothing. "
                "Name the recordings with domains= or WithDomains, follow one with partial_fit or, "
                "in MOABB, use TransferClassifier.",
                stacklevel=2,
            )
        return with_spans(self._transform(matrices, members), spans_of(WithDomains.strip(X)))

    def _transform(self, X: MatrixSamples, members: Memberships) -> Any:
        def aligned(key: Any, own: MatrixSamples, rows: Array) -> list[Array]:
            stacks = self._stretched(key, own, rows[0])
            rotations = [sums.rotations for sums in self._class_sums.get(key, ())]
            return list(map(congruence, rotations, stacks)) if rotations else stacks

        return X.output(by_domain(X, members, aligned))

    def _stretched(self, key: Any, X: MatrixSamples, position: int = 0) -> list[Array]:
        """Return the stacks of one domain's samples, whitened and perhaps rescaled."""
        is_new = key not in self._alignment.domains
        if is_new and self._alignment.expectation is None and len(np.unique(first_copies(X))) == 1:
            raise ValueError(
                f"Domain {key!r} has just one sample (X[{position}]) or copies of it, and the "
                "training domains are too small to lean on. Pass more of its trials together."
            )
        domain = self._alignment.domain_of(key, X, np.arange(len(X)))
        stacks = self._alignment.whitened(X, domain)
        if not (self.rescale and self._usual_spread):
            return stacks
        spread = _squared_distances(X, domain).mean() if is_new else np.divide(*self._spreads[key])
        trust = 1 if domain.centre is domain.centroid else min(domain.count / ENOUGH_TRIALS, 1)
        power = (
            self._usual_spread / (trust * spread + (1 - trust) * self._usual_spread or 1)
        ) ** 0.5
        return [
            eigen.mapped(
                stack.reshape(-1, *stack.shape[2:]),
                eigen.log_eigh,
                lambda logs: np.exp(power * logs),
            ).reshape(stack.shape)
            for stack in stacks
        ]


def _squared_distances(X: MatrixSamples, domain: Domain) -> Array:
    return 2 * pairwise_divergences(X, domain.centre, alpha=0, beta=0, n_jobs=1)[:, 0]


def _classes_among(y: Any, n_samples: int) -> Array | None:
    """Return the labels, unless y is missing or holds numbers to regress."""
    if y is None or np.asarray(y).shape != (n_samples,):
        return None
    labels = as_labels(y, "y", n_samples)
    return None if is_continuous(labels) else labels
