"""Measures between the RKHS covariances of two sets of points: section 6 of the first paper."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_array

from .._linalg import formulas
from .._samples import operators
from .._utils.types import Array
from .._utils.validation import check_count, check_option, check_real
from ._named import ab_at

Rank = int | tuple[int | None, int | None] | None


class Spans(NamedTuple):
    """Both covariances' eigenvalues, and the inner products of their scaled eigenfunctions."""

    x_values: Array
    y_values: Array
    cross: Array


def spans_of(
    X: ArrayLike,
    Y: ArrayLike,
    kernel: Any = "rbf",
    rank: Rank = None,
    rowvar: bool = True,
    **kernel_params: Any,
) -> Spans:
    """Reduce two sets of points to what their covariances have to do with each other."""
    function, points, parts = operators.Kernel(kernel, kernel_params), [], []
    for name, sample, own in zip(
        "XY", (X, Y), rank if isinstance(rank, tuple) else (rank, rank), strict=True
    ):
        values = check_array(sample, dtype=np.float64, input_name=name)
        is_rows = not rowvar or hasattr(sample, "columns") or hasattr(sample, "feature_names")
        points.append(np.asarray(values if is_rows else values.T))
        parts.append(
            operators.principal_components(
                points[-1], function, own and check_count(own, "rank"), name
            )
        )
    if points[0].shape[1] != points[1].shape[1]:
        raise ValueError(
            f"X has {points[0].shape[1]} channels and Y has {points[1].shape[1]}. If the points "
            "are in rows, pass rowvar=False."
        )
    return Spans(parts[0][0], parts[1][0], parts[0][1].T @ function(*points) @ parts[1][1])


def sum_of_terms(
    eigenvalues: ArrayLike, alpha: float, beta: float, symmetrize: str | None = None
) -> float:
    """Return D(diag(eigenvalues) || I)."""
    values = np.reshape(eigenvalues, (-1, 1, 1))
    return float(np.sum(ab_at(values, [[1.0]], alpha, beta, symmetrize))) if values.size else 0.0


def joint_matrices(spans: Spans, rho_X: float, rho_Y: float, regularization: str) -> list[Array]:
    """Return both regularised covariances on their joint span."""
    if not spans.x_values.size + spans.y_values.size:
        return [np.full((1, 1), rho_X), np.full((1, 1), rho_Y)]
    return [
        operators.regularized(factor, operators.factor_weights(values, rho, regularization), rho)
        for factor, values, rho in zip(
            operators.joint_coordinates(*spans), spans, (rho_X, rho_Y), strict=False
        )
    ]


def rkhs_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
    rho: float | tuple[float, float],
    regularization: str = "add",
    dimension: float = math.inf,
    **options: Any,
) -> float:
    """Compute the exact AB divergence between two regularised RKHS covariances.

    Parameters
    ----------
    X, Y : array-like of shape (n_channels, n_times)
        Two sets of points, of any lengths. A table has its channels in columns.
    alpha, beta, symmetrize
        See `sklearn_logdet.ab_divergence`.
    rho : float or (float, float)
        The regulariser, or one for each set.
    regularization : {"add", "replace"}, default="add"
        Add `rho` to every eigenvalue, or replace the discarded ones by it, eq. (63).
    dimension : int, default=inf
        Of the feature space. It matters only for two different regularisers, which in infinitely
        many dimensions give ``inf``: `minh_rkhs_divergence` is the measure for that case.
    **options : dict
        ``kernel`` (a scikit-learn kernel's name or a function; "rbf" by default) and its
        parameters; ``rank``, the number of eigenvalues to keep, or one for each set; and
        ``rowvar=False`` for arrays with their points in rows.

    Returns
    -------
    divergence : float

    Examples
    --------
    >>> from sklearn_logdet.divergences import rkhs_divergence
    >>> round(rkhs_divergence([[-1, 1]], [[-2, 2]], alpha=0, beta=0, rho=2, kernel="linear"), 4)
    0.2402
    """
    check_option(regularization, "regularization", ("add", "replace"))
    rho_X, rho_Y = (check_real(value, "rho", above=0) for value in np.broadcast_to(rho, 2).tolist())
    P, Q = joint_matrices(spans_of(X, Y, **options), rho_X, rho_Y, regularization)
    outside = (
        (dimension - len(P)) * sum_of_terms(rho_X / rho_Y, alpha, beta, symmetrize)
        if rho_X != rho_Y
        else 0
    )
    return max(0.0, ab_at(P, Q, alpha, beta, symmetrize) + outside)


def rkhs_compressed_spectrum(X: ArrayLike, Y: ArrayLike, **options: Any) -> Array:
    """Compute the positive eigenvalues of ``Cx pinv(Cy)``, ascending: eq. (50) and Lemma 1.

    The parameters are those of `rkhs_divergence`. Give a rank, since tiny eigenvalues of Cy
    dominate.
    """
    spans = spans_of(X, Y, **options)
    singular = np.linalg.svd(spans.cross / spans.y_values, compute_uv=False)[::-1]
    return singular[singular > len(singular) * formulas.EPSILON * singular.max(initial=0)] ** 2


def rkhs_lower_bound(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    alpha: float = 0.5,
    beta: float = 0.5,
    symmetrize: str | None = None,
    **options: Any,
) -> float:
    """Compute the divergence on the range of Cy alone, eq. (53), or eq. (54) if symmetrised.

    Even eq. (54) depends on which set is Y. The parameters are those of `rkhs_divergence`.
    """
    return sum_of_terms(rkhs_compressed_spectrum(X, Y, **options), alpha, beta, symmetrize)


def _conditional(spans: Spans, rho: float) -> Array:
    x, y, cross = spans
    if rho:
        cross = np.sqrt(1 - rho / x)[:, None] * cross * np.sqrt(1 - rho / y)
    return np.diag(x - rho - rho**2 / y if rho else x) - cross / y @ cross.T


def rkhs_conditional_covariances(
    X: ArrayLike, Y: ArrayLike, *, rho: float = 0.0, **options: Any
) -> tuple[Array, Array]:
    """Compute Cx|y and Cy|x, eqs. (73) and (74), or eq. (72) for a positive `rho`.

    They are singular where the two ranges meet. The parameters are those of `rkhs_divergence`.
    """
    x, y, cross = spans = spans_of(X, Y, **options)
    if rho and not (len(x) == len(y) and 0 < rho < min(x.min(), y.min())):
        raise ValueError(
            "Eq. (72) needs equal ranks and a rho between 0 and the least eigenvalue kept; the "
            f"ranks are {len(x)} and {len(y)}, and that eigenvalue is {min(x.min(), y.min()):.3g}. "
            "Give a smaller rank."
        )
    return _conditional(spans, rho), _conditional(Spans(y, x, cross.T), rho)


def _conditional_spectra(X: ArrayLike, Y: ArrayLike, options: dict[str, Any]) -> list[Array]:
    x, y, cross = spans = spans_of(X, Y, **options)
    floor = 64 * formulas.EPSILON * max(x.max(initial=0), y.max(initial=0))
    spectra = [np.linalg.eigvalsh(_conditional(side, 0)) for side in (spans, Spans(y, x, cross.T))]
    return [np.where(values > floor, values, 0) for values in spectra]


def rkhs_approximation(
    X: ArrayLike, Y: ArrayLike, *, alpha: float = 0.5, beta: float = 0.5, rho: float, **options: Any
) -> float:
    """Approximate `rkhs_divergence` with "replace" by Theorem 3, eq. (71).

    It needs equal ranks, disjoint ranges and a small `rho`, to which its error is proportional.
    """
    conditionals = rkhs_conditional_covariances(
        X, Y, rho=check_real(rho, "rho", above=0), **options
    )
    x_given_y, y_given_x = (np.linalg.eigvalsh(matrix) / rho for matrix in conditionals)
    if min(x_given_y[0], y_given_x[0]) <= 0:
        raise ValueError(
            f"The two ranges overlap at rho={rho:g}, so Theorem 3 fails. Use rkhs_divergence."
        )
    return sum_of_terms(x_given_y, alpha, beta) + sum_of_terms(y_given_x, beta, alpha)


def rkhs_scaled_divergence(
    X: ArrayLike,
    Y: ArrayLike,
    *,
    alpha: float = 0.0,
    beta: float = 1.0,
    symmetrize: str | None = None,
    **options: Any,
) -> float:
    """Compute the limit of ``rho**max(alpha, beta) * D`` as rho goes to 0, eqs. (76) to (79).

    One of alpha and beta must be 0 and the other positive; elsewhere the limit is 0.
    """
    check_option(symmetrize, "symmetrize", (None, "mean"))
    if min(alpha, beta) != 0 or not max(alpha, beta) > 0:
        raise ValueError(
            f"One of alpha and beta must be 0 and the other positive; got {alpha} and {beta}. For "
            "two positive ones use rkhs_relative_divergence."
        )
    order = max(alpha, beta)
    sums = [np.sum(values**order) / order**2 for values in _conditional_spectra(X, Y, options)]
    return float(np.mean(sums) if symmetrize else sums[beta == 0])


@np.errstate(divide="ignore")
def rkhs_relative_divergence(
    X: ArrayLike, Y: ArrayLike, *, alpha: float = 0.5, beta: float = 0.5, **options: Any
) -> float:
    """Compute what stays finite of D as rho goes to 0, eqs. (80) and (81).

    It can be negative, and is ``-inf`` where the ranges meet, so it serves no estimator. Alpha
    and beta must not be negative.
    """
    if not min(alpha, beta) >= 0:
        raise ValueError(f"alpha and beta must not be negative; got {alpha} and {beta}.")
    weights = [
        1.0 if own <= other else other / own for own, other in ((alpha, beta), (beta, alpha))
    ]
    spectra = _conditional_spectra(X, Y, options)
    return float(
        sum(w * np.log(values).sum() for w, values in zip(weights, spectra, strict=True) if w)
    )
