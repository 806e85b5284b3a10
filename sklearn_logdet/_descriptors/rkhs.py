"""Covariances in the feature space of a kernel."""

from typing import Any

import numpy as np
from scipy.spatial.distance import pdist
from sklearn.kernel_approximation import Nystroem
from sklearn.metrics.pairwise import kernel_metrics

from .._samples.operators import Kernel, Operators
from .._utils.indices import evenly_spaced, slices
from .._utils.types import Array
from .._utils.validation import check_count, check_option, check_real
from .signals import Signals
from .transformer import SignalTransformer

_BANDWIDTH_METRICS = {"rbf": "sqeuclidean", "laplacian": "cityblock"}
_RELATIVE_RHO, _RELATIVE_GAMMA = 0.003, 0.25


class RKHSDescriptor(SignalTransformer):
    """Describe each trial or group by the covariance of its points in a kernel's feature space.

    Unlike a plain covariance, it sees the whole shape of the distribution. Divergences between
    the results are exact for every (alpha, beta), and take the cube of the number of time samples.
    For long series, `n_components` gives ordinary matrices instead.

    Parameters
    ----------
    kernel : str or callable, default="rbf"
        Any kernel of ``sklearn.metrics.pairwise_kernels`` that is positive definite.
    gamma : float, default=None
        That kernel's gamma. For "rbf" and "laplacian", None scales the channels to unit variance
        and takes 0.25 over the median (squared) distance between training points.
    kernel_params : dict, default=None
        Its other parameters.
    rho : float, default=None
        The regulariser. None is 0.003 of the mean trace of the training covariances.
    regularization : {"add", "replace"}, default="add"
        Add `rho` to every eigenvalue, or replace the discarded ones by it, eq. (63). The second
        wants a `rank`, since it treats the tiniest eigenvalue kept as real.
    rank : int, default=None
        Number of leading eigenvalues to keep. None keeps all, up to a limit of 512.
    n_components : int, default=None
        Use this many Nyström features, and return matrices of that size.
    random_state : int, RandomState or None, default=0
        Chooses the Nyström landmarks.
    rowvar : bool, default=None
        See `CovarianceDescriptor`.

    Attributes
    ----------
    gamma_ : float or None
        The kernel's gamma.
    rho_ : float
        The regulariser in use.
    scales_ : ndarray of shape (n_channels,)
        What the channels are divided by.
    """

    def __init__(
        self,
        kernel: Any = "rbf",
        *,
        gamma: float | None = None,
        kernel_params: dict[str, Any] | None = None,
        rho: float | None = None,
        regularization: str = "add",
        rank: int | None = None,
        n_components: int | None = None,
        random_state: Any = 0,
        rowvar: bool | None = None,
    ) -> None:
        self.kernel = kernel
        self.gamma = gamma
        self.kernel_params = kernel_params
        self.rho = rho
        self.regularization = regularization
        self.rank = rank
        self.n_components = n_components
        self.random_state = random_state
        self.rowvar = rowvar

    def _fit(self, signals: Signals, y: Any) -> None:
        check_option(self.regularization, "regularization", ("add", "replace"))
        if not callable(self.kernel):
            check_option(self.kernel, "kernel, unless it is a function,", kernel_metrics())
        if self.rank is not None:
            check_count(self.rank, "rank")
        self.scales_, self.gamma_ = np.ones(signals.n_channels), self.gamma
        sets = self._points(signals)
        sets = [sets[k][evenly_spaced(len(sets[k]), 100)] for k in evenly_spaced(len(sets), 200)]
        pooled, parameters = np.concatenate(sets), dict(self.kernel_params or {})
        if self.gamma is None and "gamma" not in parameters and self.kernel in _BANDWIDTH_METRICS:
            self.scales_ = np.where(np.ptp(pooled, axis=0) > 0, pooled.std(axis=0), 1)
            distances = pdist(
                pooled[evenly_spaced(len(pooled), 1000)] / self.scales_,
                _BANDWIDTH_METRICS[self.kernel],
            )
            self.gamma_ = (
                _RELATIVE_GAMMA / float(np.median(distances[distances > 0]))
                if distances.any()
                else 1.0
            )
        if self.gamma_ is not None:
            parameters["gamma"] = check_real(self.gamma_, "gamma", above=0)
        # The RBF kernel is found from squared norms, which an offset would swamp.
        self._offsets = pooled.mean(axis=0) * (self.kernel == "rbf")
        self._kernel = Kernel(self.kernel, parameters)
        sets = [(own - self._offsets) / self.scales_ for own in sets]
        if self.rho is None:
            grams = (self._kernel(own, own) for own in sets[:: 1 + len(sets) // 40])
            self.rho_ = _RELATIVE_RHO * float(
                np.mean([gram.diagonal().mean() - gram.mean() for gram in grams])
            )
            if not self.rho_ > 0:
                raise ValueError(
                    "The training samples have no variance under this kernel; give a rho."
                )
        else:
            self.rho_ = check_real(self.rho, "rho", above=0)
        self._features = None
        if self.n_components is not None:
            size = min(check_count(self.n_components, "n_components"), len(pooled))
            self._features = Nystroem(
                self.kernel,
                kernel_params=parameters,
                n_components=size,
                random_state=self.random_state,
            )
            self._features.fit(np.concatenate(sets))

    def _points(self, signals: Signals) -> list[Array]:
        if signals.dtype.kind == "c":
            raise ValueError(
                "Kernels take real signals. Give real and imaginary parts their own channels."
            )
        if (lengths := signals.lengths).min() < 2:
            raise ValueError(
                f"{signals.name_sample(int(lengths.argmin()))} has fewer than 2 time samples. Drop "
                "it."
            )
        for _ in signals.finite_batches():
            pass
        return [np.asarray(sample, dtype=float).T for sample in signals.samples]

    def _transform(self, signals: Signals) -> Operators | Array:
        sets = (
            np.ascontiguousarray((own - self._offsets) / self.scales_)
            for own in self._points(signals)
        )
        if self._features is None:
            names = [signals.name_sample(k) for k in range(len(signals))]
            return Operators(
                list(sets), names, self._kernel, self.rank, self.rho_, self.regularization
            )
        covariances = np.array([self._feature_covariance(own) for own in sets])
        if self.rank is None and self.regularization == "add":
            return covariances + self.rho_ * np.eye(covariances.shape[1])
        values, vectors = np.linalg.eigh(covariances)
        is_kept = (values > 1e-12 * values[:, -1:]) & (
            np.arange(values.shape[1])[::-1] < (self.rank or np.inf)
        )
        values = np.where(is_kept, values + self.rho_ * (self.regularization == "add"), self.rho_)
        return vectors * values[:, None, :] @ vectors.swapaxes(1, 2)

    def _feature_covariance(self, points: Array) -> Array:
        assert self._features is not None
        landmarks, whitener = self._features.components_, self._features.normalization_
        features = np.concatenate(
            [
                self._kernel(points[part], landmarks) @ whitener.T
                for part in slices(len(points), 2**14)
            ]
        )
        return np.atleast_2d(np.cov(features, rowvar=False, bias=True))
