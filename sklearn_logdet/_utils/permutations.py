"""The hypothesis of a permutation test, and what each permutation explains."""

import warnings

import numpy as np
from scipy.linalg.blas import dtrmm

from .indices import slices
from .types import Array

_LITTLE_WITHIN = 0.25  # Of the variation of y.


def _orders_within(strata: Array, n_permutations: int, rng: np.random.RandomState) -> Array:
    """Return the observed order and then random ones, which move nothing out of its stratum.

    Each sample gets a 64-bit key: its stratum in the high bits, its position in the low ones, and
    random bits between. Sorting those is several times faster than ``argsort`` or a shuffle.
    """
    count = len(strata)
    stratum_shift, position_mask = 63 - int(strata.max()).bit_length(), 2 ** count.bit_length() - 1
    keys = np.random.PCG64(rng.randint(2**31, size=4)).random_raw((1 + n_permutations, count))
    keys[0] = 0
    keys &= np.uint64(2**stratum_shift - 1 - position_mask)
    keys |= (strata.astype(np.int64) << stratum_shift | np.arange(count)).astype(np.uint64)
    keys.sort(axis=1)
    keys &= np.uint64(position_mask)
    orders = keys.view(np.int64)
    return orders.take(orders[0].argsort(), axis=1) if strata.any() else orders


def _equal_numbers(groups: Array) -> Array:
    """Return weights that average the first k samples of each group, for the largest common k.

    The mean of more samples varies less, so groups of unequal size would not be exchangeable.
    """
    sizes, order = np.bincount(groups), np.argsort(groups, kind="stable")
    places = np.empty(len(groups), int)
    places[order] = np.arange(len(groups)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return (places < sizes.min()) / sizes.min()


class Design:
    """Orthonormal contrasts between *units*, which are permuted within *strata*.

    A unit is a sample, or the mean of a group. With divergences D in the place of squared
    distances, a contrast c explains ``-c D c / 2`` of the variation.
    """

    def __init__(
        self, columns: Array, groups: Array, n_permutations: int, rng: np.random.RandomState
    ) -> None:
        count, firsts = len(groups), np.unique(groups, return_index=True)[1]
        self.units, self.weights = np.arange(count), np.ones(count)
        if len(firsts) in (1, count):
            self.permuted, self.strata = "samples", np.zeros(count, int)
        elif (columns == columns[firsts[groups]]).all():
            self.permuted, self.strata = "whole groups", np.zeros(len(firsts), int)
            self.units, self.weights, columns = groups, _equal_numbers(groups), columns[firsts]
        else:
            self.permuted, self.strata = "within groups", groups
        self.sizes = np.bincount(self.strata)
        self.contrasts = self._contrasts(columns)
        self.n_explained = len(self.contrasts)
        self.n_left = len(self.strata) - len(self.sizes) - self.n_explained
        if not self.n_explained:
            raise ValueError("y has the same value for all samples, so there is nothing to test.")
        if self.n_left < 1:
            raise ValueError(
                "y and groups tell every sample apart, which leaves no variation to test against. "
                "Pass more samples of each class or, if y is on a scale, target='continuous'."
            )
        self.orders = _orders_within(self.strata, n_permutations, rng)

    def _contrasts(self, columns: Array) -> Array:
        means = np.array([np.bincount(self.strata, column) / self.sizes for column in columns.T]).T
        within = columns - means[self.strata]
        if within.var(axis=0).sum() < _LITTLE_WITHIN * columns.var(axis=0).sum():
            warnings.warn(
                "y differs mostly between the groups, but only its changes within them are tested. "
                "To compare the groups themselves, give each one value of y.",
                stacklevel=4,
            )
        directions, lengths, _ = np.linalg.svd(within, full_matrices=False)
        return directions.T[lengths > 1e-12 * np.linalg.norm(columns)]

    def _permuted(self, contrast: Array, part: slice = slice(None)) -> Array:
        """Return a row over the samples for each of some permutations."""
        of_units = contrast.take(self.orders[part])
        if len(contrast) == len(self.units):
            return of_units
        return of_units.take(self.units, axis=1) * self.weights

    def total_coefficients(self, rows: Array, columns: Array) -> Array:
        """Return the factor of each pair's divergence in the variation within the strata."""
        first, second = self.units[rows], self.units[columns]
        within = (self.strata[first] == self.strata[second]) / self.sizes[self.strata[first]]
        return (within - (first == second)) * self.weights[rows] * self.weights[columns]

    def explained_coefficients(self, rows: Array, columns: Array) -> Array:
        """Return its factor in the explained variation, with a column for each permutation."""
        table = np.zeros((len(rows), len(self.orders)))
        for contrast in self.contrasts:
            permuted = self._permuted(contrast).T.copy()
            table -= permuted[rows] * permuted[columns]
        return table

    def explained_shares(self, divergences: Array) -> Array:
        """Return the share of a symmetric matrix's variation that each permutation explains."""
        count, explained = len(divergences), np.zeros(len(self.orders))
        for part in slices(len(explained), max(2**16 // count, 256)):
            for contrast in self.contrasts:
                permuted = self._permuted(contrast, part)
                by_triangle = dtrmm(1.0, divergences.T, permuted.T).T
                explained[part] -= np.vecdot(permuted, by_triangle)
        if self.permuted == "samples":
            total = divergences.sum() / (2 * count)
        else:
            everyone = np.arange(count)
            total = 0.5 * sum(
                np.vdot(self.total_coefficients(everyone[part, None], everyone), divergences[part])
                for part in slices(count, 256)
            )
        return explained / (total if total > 0 else np.inf)

    @np.errstate(divide="ignore")
    def pseudo_f(self, shares: Array) -> Array:
        """Return the statistic, which rises with the explained share."""
        return shares / np.maximum(1 - shares, 0) * (self.n_left / self.n_explained)
