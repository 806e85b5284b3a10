"""The centres of domains, which grow with their trials."""

import copy
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..._linalg.symmetric import congruence
from ..._samples.domains import check_spelling
from ..._samples.matrices import MatrixSamples
from ..._utils.indices import evenly_spaced, rows_by_code
from ..._utils.storage import Stored
from ..._utils.types import Array
from ...divergences._interface import Iteration
from ...divergences._measure import Measure
from ..base import OPENING_SAMPLES
from .expectation import Expectation

_KEPT_TRIALS = 48  # Of a domain that does not stand on its own yet.
_MOST_MEASURED = 200  # Domains whose trials tell how much any domain's will scatter.
Memberships = dict[Any, Array]  # The positions of each domain's samples.


class Domain(Stored, tag="domain"):
    """The centroid of a domain's trials so far, and the centre by which it is whitened."""

    trials: MatrixSamples | None = None
    opening: tuple[MatrixSamples, Array] | None = None  # All its trials, and their weights.

    def __init__(self, centroid: MatrixSamples, total: float, count: float) -> None:
        self.centroid, self.total, self.count = centroid, total, count
        self.set_centre(centroid)

    def set_centre(self, centre: MatrixSamples) -> None:
        """Whiten by this centre from now on."""
        self.centre = centre
        self.whiteners = tuple(run.whiteners for run in centre.runs)


class Alignment(Stored, tag="alignment"):
    """The known domains. It never changes: learning gives a new one."""

    def __init__(
        self, measure: Measure, tol: float, memory: int | None, n_jobs: int | None
    ) -> None:
        self.measure, self.tol, self.memory, self.n_jobs = measure, tol, memory, n_jobs
        self.domains: dict[Any, Domain] = {}
        self.expectation: Expectation | None = None

    def fitted(
        self, X: MatrixSamples, members: Memberships, weights: Array, y: Array | None
    ) -> "Alignment":
        """Return the alignment of these domains, and what they tell of others. y are classes."""
        new = self.updated(X, members, weights)
        members = {key: rows[weights[rows] > 0] for key, rows in members.items()}
        n_classes = 1 if y is None else len(np.unique(y[weights > 0]))
        typical = {
            key: rows
            for key, rows in members.items()
            if key in new.domains
            and len(rows) >= 4
            and (y is None or len(np.unique(y[rows])) == n_classes)
        }
        if not typical:
            return new
        listed = list(typical.items())
        some = {
            key: rows[evenly_spaced(len(rows), max(96, 8 * n_classes) // len(typical) + 4)]
            for key, rows in (listed[k] for k in evenly_spaced(len(listed), _MOST_MEASURED))
        }
        rows = np.concatenate(list(some.values()))
        pieces = [new.whitened(X[own], new.domains[key]) for key, own in some.items()]
        recentred = X.like(X.join([np.concatenate(run) for run in zip(*pieces, strict=True)]))
        first, *others = (new.domains[key].centroid for key in typical)
        new.expectation = Expectation(
            first.followed_by(others), recentred, None if y is None or n_classes == 1 else y[rows]
        )
        usual = np.median(list(map(len, typical.values())))
        for key, domain in new.domains.items():
            if key not in typical or len(members[key]) < usual / 2:
                new.lean(domain)
            if key in typical and domain.centre is domain.centroid:
                domain.trials = None
        return new

    def updated(self, X: MatrixSamples, members: Memberships, weights: Array) -> "Alignment":
        """Return the alignment with more trials."""
        new = copy.copy(self)
        new.domains = dict(self.domains)
        for key, rows in members.items():
            if (rows := rows[weights[rows] > 0]).size:
                own = X if len(rows) == len(X) else X[rows]
                new.domains[key] = self._grown(self.domains.get(key), own, weights[rows])
        return new

    def _grown(self, old: Domain | None, X: MatrixSamples, weights: Array) -> Domain:
        retention = 1 - 1 / (self.memory or np.inf)
        decays = retention ** np.arange(len(X) - 1, -1, -1)
        weights, count, trials = weights * decays, float(len(X)), X
        iteration = Iteration(tol=self.tol, n_jobs=self.n_jobs)
        if old is not None and old.opening is not None:
            opening, own = old.opening
            weights, count = np.append(retention ** len(X) * own, weights), count + old.count
            X = opening.followed_by([X])
        elif old is not None:
            # Earlier trials count as their centroid, so the mean is rough anyway.
            earlier = retention ** len(X)
            tol = max(0.1 * weights.sum() / (weights.sum() + earlier * old.total), self.tol)
            iteration = Iteration(old.centroid.matrices[0], tol, n_jobs=self.n_jobs)
            weights, count = np.append(weights, earlier * old.total), count + old.count
            X = X.followed_by([old.centroid])
        centroid = X.like(self.measure.mean(X, weights, iteration)[None])
        domain = Domain(centroid, float(weights.sum()), float(count))
        if count < OPENING_SAMPLES and (old is None or old.opening is not None):
            domain.opening = X[np.arange(len(X))], weights
        if old is None or old.trials is not None:
            trials = (
                trials if old is None or old.trials is None else old.trials.followed_by([trials])
            )
            domain.trials = trials[np.append(evenly_spaced(len(trials) - 1, _KEPT_TRIALS - 1), -1)]
            self.lean(domain)
        return domain

    def lean(self, domain: Domain) -> None:
        """Move a new domain's centre towards the training ones, or find that it needs no more."""
        if self.expectation is None or domain.trials is None:
            return
        centre = self.expectation.corrected(domain.centroid, domain.trials, domain.count)
        if centre is None:
            domain.trials = None
        else:
            domain.set_centre(domain.centroid.like(centre[None]))

    def domain_of(self, key: Any, X: MatrixSamples, rows: Array) -> Domain:
        """Return a known domain, or else the one that these rows show."""
        if key in self.domains:
            return self.domains[key]
        return self._grown(None, X[rows], np.ones(len(rows)))

    @staticmethod
    def whitened(X: MatrixSamples, domain: Domain) -> list[Array]:
        """Return the stacks of one domain's samples, as seen from its centre."""
        return list(map(congruence, domain.whiteners, X.stacks))

    def transform(self, X: MatrixSamples, members: Memberships) -> list[Array]:
        """Return the stacks of all samples, each as seen from its domain's centre."""
        return by_domain(
            X, members, lambda key, own, rows: self.whitened(own, self.domain_of(key, X, rows))
        )


def by_domain(X: MatrixSamples, members: Memberships, function: Any) -> list[Array]:
    """Join the stacks that ``function(key, samples, rows)`` gives for each domain."""
    pieces = [
        function(key, X if len(members) == 1 else X[rows], rows) for key, rows in members.items()
    ]
    if len(pieces) == 1:
        return pieces[0]
    order = np.concatenate(list(members.values())).argsort()
    return [np.concatenate(run)[order] for run in zip(*pieces, strict=True)]


def memberships(domains: Array | None, n_samples: int, known: Iterable[Any] = ()) -> Memberships:
    """Return the positions of each domain's samples; without domains, all are in None."""
    if domains is None:
        return {None: np.arange(n_samples)}
    items = (domains.astype("datetime64[us]") if domains.dtype.kind == "M" else domains).tolist()
    numbers = {domain: k for k, domain in enumerate(dict.fromkeys(items))}
    check_spelling([*known, *numbers])
    if len(numbers) == 1:
        return {items[0]: np.arange(n_samples)}
    codes = np.fromiter(map(numbers.get, items), np.intp, n_samples)
    return dict(zip(numbers, rows_by_code(codes), strict=True))
