"""Divergences and kernels between descriptors, as functions."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._samples.base import Samples, check_block_names, cure_of_mismatch
from .._samples.reading import as_samples
from .._tiles import tiling
from .._utils import validation
from .._utils.indices import evenly_spaced, slices
from .._utils.memory import check_memory, working_bytes
from .._utils.types import Array
from ..divergences._alpha_beta.divergence import AlphaBeta, resolve_measure
from ..divergences._interface import Divergence
from ..divergences._measure import Measure
from .spread import SPREAD_SAMPLES, spread_among


def check_comparable(X: Samples, Y: Samples, x_name: str = "X", y_name: str = "Y") -> None:
    """Refuse collections of different kinds or sizes."""
    if X.layout != Y.layout:
        raise ValueError(
            f"{x_name} holds {X.layout}, but {y_name} holds {Y.layout}. "
            + cure_of_mismatch(X.layout, Y.layout)
        )
    check_block_names(X.names, Y.names, f"in {y_name}")


def _two_collections(X: Any, Y: Any, measure: Measure) -> tuple[Samples, Samples | None]:
    left, right = as_samples(X, "X"), None
    if Y is not None and Y is not X:
        check_comparable(left, right := as_samples(Y, "Y"))
    measure.check_accepts(left)
    return left, right


def divergence_matrix(
    X: Samples,
    Y: Samples | None,
    measure: Measure,
    n_jobs: int | None,
    out: Array | None = None,
    verbose: int = 0,
) -> Array:
    """Compare valid collections."""
    shape = len(X), len(X if Y is None else Y)
    if out is None:
        check_memory(
            8 * shape[0] * shape[1],
            f"A {shape[0]:,} x {shape[1]:,} matrix of divergences",
            "Use pairwise_divergences_chunked, a memory map as out=, LogDetNearestNeighbors "
            "or LogDetNystroem.",
        )
        out = np.empty(shape)
    elif not (isinstance(out, np.ndarray) and out.shape == shape and out.dtype.kind == "f"):
        raise ValueError(f"out must be a floating-point array of shape {shape}.")
    tiling.compare_all(
        X, Y, [measure], [out], n_jobs=n_jobs, label="Divergences" if verbose else None
    )
    return out


def row_blocks(n_rows: int, n_columns: int) -> list[slice]:
    """Split rows so that a block of divergences and two temporaries fit `working_memory`."""
    budget = min(working_bytes(), 2**27)  # Larger blocks are no faster.
    return slices(n_rows, budget // (24 * max(n_columns, 1)))


def to_kernel(divergences: Array, gamma: float) -> Array:
    """Apply eq. (46) in place."""
    divergences *= -gamma
    return np.exp(divergences, out=divergences)


def ab_divergence(
    P: ArrayLike,
    Q: ArrayLike,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
) -> Any:
    """Compute the Alpha-Beta log-det divergence D(P || Q), eq. (10).

    Sums ``log((alpha * w**beta + beta * w**-alpha) / (alpha + beta)) / (alpha * beta)``
    over the eigenvalues ``w`` of ``P @ inv(Q)``, taking limits where that is 0/0.

    Parameters
    ----------
    P, Q : array-like of shape (..., n, n)
        Symmetric or Hermitian positive definite matrices. Leading axes broadcast.
    alpha, beta : float, default=0.5
        ``(0, 0)`` is half the squared Riemannian distance, ``(0.5, 0.5)`` the S-divergence
        and ``(0, 1)`` Stein's loss. The order of P and Q matters unless they are equal.
    symmetrize : {None, "mean", "jensen"}, default=None
        "mean" averages the two directions, eq. (41). "jensen" averages the divergences of
        P and of Q from ``(P + Q) / 2``, eq. (42).

    Returns
    -------
    divergence : float or ndarray
        Non-negative, and exactly 0 for equal matrices. Can be ``inf`` when `alpha` and
        `beta` have opposite signs.

    Examples
    --------
    >>> from sklearn_logdet import ab_divergence
    >>> round(ab_divergence([[2, 0], [0, 2]], [[1, 0], [0, 1]], alpha=0, beta=1), 4)
    0.6137
    """
    return AlphaBeta(alpha, beta).compare_arrays(P, Q, symmetrize)


def pairwise_divergences(
    X: Any,
    Y: Any = None,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
    divergence: str | Divergence = "ab",
    n_jobs: int | None = None,
    out: Array | None = None,
    verbose: int = 0,
) -> Array:
    """Compute ``out[i, j] = D(X[i] || Y[j])`` for all pairs.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n, n)
        Positive definite matrices, or the output of any descriptor. With the shape
        (n_samples_X, n_blocks, n, n), or as `Blocks`, the values are sums over the blocks.
    Y : array-like of shape (n_samples_Y, n, n), default=None
        Descriptors of the same kind. None compares X with itself, in half the time.
    alpha, beta : float, default=0.5
        See `ab_divergence`.
    symmetrize : {None, "mean", "jensen"}, default=None
        See `ab_divergence`.
    divergence : "ab" or Divergence, default="ab"
        An object from `sklearn_logdet.divergences` replaces `alpha` and `beta`.
    n_jobs : int, default=None
        Number of threads. None means as many as BLAS may use. It changes no bit of the result.
    out : ndarray of shape (n_samples_X, n_samples_Y), default=None
        Where to write, such as a float32 array or a memory map.
    verbose : int, default=0
        Whether to show a progress bar.

    Returns
    -------
    divergences : ndarray of shape (n_samples_X, n_samples_Y)

    Examples
    --------
    >>> from sklearn_logdet import pairwise_divergences
    >>> pairwise_divergences([[[1.0]], [[2.0]]], alpha=0, beta=1).round(3)
    array([[0.   , 0.193],
           [0.307, 0.   ]])
    """
    measure = resolve_measure(divergence, alpha, beta, symmetrize)
    return divergence_matrix(*_two_collections(X, Y, measure), measure, n_jobs, out, verbose)


def pairwise_divergences_chunked(
    X: Any,
    Y: Any = None,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
    divergence: str | Divergence = "ab",
    n_jobs: int | None = None,
) -> Iterator[Array]:
    """Generate the rows of `pairwise_divergences` in blocks.

    Each block fits scikit-learn's ``working_memory``. The parameters are those of
    `pairwise_divergences`, and are checked before the first block is asked for.

    Returns
    -------
    blocks : iterator of ndarray of shape (n_rows, n_samples_Y)
    """
    measure = resolve_measure(divergence, alpha, beta, symmetrize)
    left, right = _two_collections(X, Y, measure)
    columns = left if right is None else right
    blocks = row_blocks(len(left), len(columns))
    return (divergence_matrix(left[block], columns, measure, n_jobs) for block in blocks)


def ab_kernel(
    X: Any,
    Y: Any = None,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    gamma: float | str = "scale",
    divergence: str | Divergence = "ab",
    n_jobs: int | None = None,
) -> Array:
    """Compute the kernel ``exp(-gamma * (D(X[i] || Y[j]) + D(Y[j] || X[i])) / 2)``, eq. (46).

    It need not be positive definite: see `indefiniteness`.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n, n)
        Positive definite matrices, or the output of any descriptor.
    Y : array-like of shape (n_samples_Y, n, n), default=None
        The training descriptors. None means X.
    alpha, beta : float, default=0.5
        See `ab_divergence`. Where the divergence is infinite, the kernel is 0.
    gamma : float or "scale", default="scale"
        "scale" is 1 over the typical divergence within Y, as in a `LogDetKernel` that is fitted
        without labels, so that ``ab_kernel(test, train)`` matches ``ab_kernel(train)``.
    divergence, n_jobs
        See `pairwise_divergences`.

    Returns
    -------
    kernel : ndarray of shape (n_samples_X, n_samples_Y)

    Examples
    --------
    >>> from sklearn_logdet import ab_kernel
    >>> ab_kernel([[[1.0]], [[4.0]]], gamma=0.25).round(3)
    array([[1. , 0.8],
           [0.8, 1. ]])
    """
    measure = resolve_measure(divergence, alpha, beta, "mean")
    given = check_gamma(gamma)
    left, right = _two_collections(X, Y, measure)
    divergences = among_training = divergence_matrix(left, right, measure, n_jobs)
    if given is None:
        if right is not None:
            chosen = right[evenly_spaced(len(right), SPREAD_SAMPLES)]
            among_training = divergence_matrix(chosen, None, measure, n_jobs)
        given = 1 / spread_among(among_training).scale
    return to_kernel(divergences, given)


def check_gamma(gamma: Any) -> float | None:
    """Return a numeric gamma, or None for "scale"."""
    if isinstance(gamma, str) and gamma == "scale":
        return None
    return validation.check_real(gamma, "gamma, unless it is 'scale',", above=0)


def indefiniteness(kernel: ArrayLike) -> float:
    """Measure how far a kernel matrix is from positive semi-definite.

    Parameters
    ----------
    kernel : array-like of shape (n_samples, n_samples)
        A symmetric matrix, such as ``ab_kernel(X)``.

    Returns
    -------
    share : float
        The share of the absolute spectrum that negative eigenvalues hold, from 0 to 1.

    Examples
    --------
    >>> from sklearn_logdet import indefiniteness
    >>> round(indefiniteness([[1, 2], [2, 1]]), 2)
    0.25
    """
    eigenvalues = np.linalg.eigvalsh(validation.as_symmetric(kernel, "kernel"))
    total = np.abs(eigenvalues).sum()
    return float(np.maximum(-eigenvalues, 0).sum() / total) if total else 0.0
