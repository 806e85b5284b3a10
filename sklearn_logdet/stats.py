"""Tests of whether descriptors depend on a group or a variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.blas import dtrmm
from sklearn.utils import check_random_state

from ._descriptors.grouping import factorize
from ._estimators.kernel import LogDetDistance
from ._pairwise.by_block import divergences_by_block
from ._samples.reading import as_matrices, as_samples
from ._utils.indices import slices
from ._utils.types import Array
from ._utils.validation import as_classes_or_numbers, as_labels, check_count
from .divergences._interface import Divergence

__all__ = ["PermutationResult", "permutation_test"]

_TIE = 1e-10  # Shares that are this close are equal but for rounding.
_MOST_ENTRIES = 2**25  # Of the projectors of all permutations, if they are to be held.
_BATCH_ENTRIES = 2**20


@dataclass(frozen=True)
class PermutationResult:
    """What `permutation_test` found. By block, the first four have a value for each block.

    Attributes
    ----------
    statistic : float or ndarray
        The pseudo-F: the divergence that y explains over the rest, each per degree of freedom.
    pvalue : float or ndarray
        By block, corrected for the family-wise error.
    uncorrected_pvalue : float or ndarray
        That of each block on its own.
    r2 : float or ndarray
        The share of the divergence that y explains, which is the size of the effect.
    null_distribution : ndarray of shape (n_permutations,)
        The statistic under each permutation; by block, the largest of all blocks.
    classes : ndarray or None
        The classes that were compared, or None if y was taken as continuous.
    """

    statistic: Any
    pvalue: Any
    uncorrected_pvalue: Any
    r2: Any
    null_distribution: Array
    classes: Array | None


def _orders_within(strata: Array, n_permutations: int, rng: Any) -> Array:
    """Return the observed order and then random ones, which move nothing out of its stratum."""
    count = len(strata)
    # Sorting keys of (stratum, random bits, position) is several times faster than argsort.
    n_low, n_high = np.uint64(count.bit_length()), np.uint64(1 + int(strata.max()).bit_length())
    keys = np.random.PCG64(rng.randint(2**31, size=4)).random_raw((1 + n_permutations, count))
    keys &= np.uint64(2 ** (64 - int(n_high)) - 2 ** int(n_low))
    keys[0] = 0
    keys |= strata.astype(np.uint64) << (64 - n_high) | np.arange(count, dtype=np.uint64)
    keys.sort(axis=1)
    keys &= np.uint64(2 ** int(n_low) - 1)
    orders = keys.view(np.int64)
    return orders.take(orders[0].argsort(), axis=1) if strata.any() else orders


class _Design:
    """The hypothesis, as orthonormal contrasts between samples, and its permutations.

    With divergences D in the place of squared distances, a projector H explains ``-tr(H D) / 2``.
    """

    def __init__(self, columns: Array, groups: Array, n_permutations: int, rng: Any) -> None:
        groups = groups * (groups.max() + 1 < len(groups))  # Groups of one are no groups.
        sizes = np.bincount(groups)
        firsts = np.unique(groups, return_index=True)[1]
        between_groups = len(sizes) > 1 and (columns == columns[firsts[groups]]).all()
        # Units are what is permuted, and strata what they are permuted within.
        units = groups if between_groups else np.arange(len(groups))
        strata = np.zeros(len(sizes), int) if between_groups else groups
        self.units, self.shares = units, 1 / np.bincount(units)[units]
        columns = columns[firsts] if between_groups else columns

        counts = np.bincount(strata)
        means = np.array([np.bincount(strata, column) / counts for column in columns.T]).T
        directions, lengths, _ = np.linalg.svd(columns - means[strata], full_matrices=False)
        self.contrasts = directions.T[lengths > 1e-12 * np.linalg.norm(columns)]
        self.n_explained = len(self.contrasts)
        self.n_left = len(strata) - len(counts) - self.n_explained
        if not self.n_explained:
            raise ValueError("y has the same value for all samples, so there is nothing to test.")
        if self.n_left < 1:
            raise ValueError(
                "y and groups tell every sample apart, which leaves no variation to test against. "
                "Pass more samples of each class or, if y is on a scale, target='continuous'."
            )

        self.strata, self.counts = strata, counts
        self.orders = _orders_within(strata, n_permutations, rng)

    def _permuted(self, contrast: Array, part: slice = slice(None)) -> Array:
        """Return a row over the samples for each of some permutations."""
        of_units = contrast.take(self.orders[part])
        if len(contrast) == len(self.units):
            return of_units
        return of_units.take(self.units, axis=1) * self.shares

    def of_all(self, rows: Array, columns: Array) -> Array:
        """Return what each pair adds to the whole variation within the strata."""
        first, second = self.units[rows], self.units[columns]
        within = (self.strata[first] == self.strata[second]) / self.counts[self.strata[first]]
        return (within - (first == second)) * self.shares[rows] * self.shares[columns]

    def of_explained(self, rows: Array, columns: Array) -> Array:
        """Return what each pair adds to the explained variation, under each permutation."""
        table = np.zeros((len(rows), len(self.orders)))
        for contrast in self.contrasts:
            permuted = self._permuted(contrast).T.copy()
            table -= permuted[rows] * permuted[columns]
        return table

    def explained_shares(self, divergences: Array) -> Array:
        """Return the share of a symmetric matrix that each permutation explains."""
        count, explained = len(divergences), np.zeros(len(self.orders))
        for part in slices(len(explained), max(2**16 // count, 256)):
            for contrast in self.contrasts:
                permuted = self._permuted(contrast, part)
                by_triangle = dtrmm(1.0, divergences.T, permuted.T).T
                explained[part] -= np.vecdot(permuted, by_triangle)
        total = 0.0
        for rows in np.split(np.arange(count), range(256, count, 256)):
            total += np.vdot(self.of_all(rows[:, None], np.arange(count)), divergences[rows]) / 2
        return explained / (total if total > 0 else np.inf)

    @np.errstate(divide="ignore")
    def pseudo_f(self, shares: Array) -> Array:
        """Return the statistic, which rises with the explained share."""
        return shares / np.maximum(1 - shares, 0) * (self.n_left / self.n_explained)


def _shares_by_block(X: Any, distance: LogDetDistance, design: _Design) -> Iterator[Array]:
    """Yield the explained shares of a few blocks at a time, with a column for each permutation."""
    rows, columns = np.triu_indices(len(X), 1)
    # One product then serves many blocks, at the cost of a table of all pairs.
    is_tabulated = len(rows) * len(design.orders) <= _MOST_ENTRIES and X.n_blocks > len(X) // 8
    if is_tabulated:
        of_all, of_explained = design.of_all(rows, columns), design.of_explained(rows, columns)
    step = _BATCH_ENTRIES // max(len(rows), len(design.orders))
    for values in divergences_by_block(X, distance.checked_measure(), step, distance.n_jobs):
        if is_tabulated:
            totals = values @ of_all
            values /= np.where(totals > 0, totals, np.inf)[:, None]
            yield values @ of_explained
            continue
        square = np.zeros((len(X), len(X)))
        for own in values:
            square[rows, columns] = square[columns, rows] = own
            yield design.explained_shares(square)[None]


def permutation_test(
    X: Any,
    y: ArrayLike,
    *,
    groups: ArrayLike | None = None,
    by_block: bool = False,
    n_permutations: int = 999,
    random_state: Any = None,
    target: str = "auto",
    alpha: float = 0.5,
    beta: float = 0.5,
    divergence: str | Divergence = "ab",
    n_jobs: int | None = None,
) -> PermutationResult:
    """Test whether descriptors differ between classes, or vary with a continuous variable.

    This is PERMANOVA (Anderson, 2001), with the symmetrised divergence as the squared distance.
    Under the null hypothesis the samples are exchangeable, so classes of unequal size that differ
    only in their spread can be significant too.

    Parameters
    ----------
    X : array-like of shape (n_samples, n, n) or (n_samples, n_blocks, n, n)
        Matrices, blocks, or the output of any descriptor.
    y : array-like of shape (n_samples,)
        Class labels, or numbers such as ages.
    groups : array-like of shape (n_samples,), default=None
        The subject of each sample, if subjects have several. y is then permuted within each
        subject, and differences between subjects are left out. If y is constant within every
        subject, as a diagnosis is, whole subjects are permuted, and each counts once.
    by_block : bool, default=False
        Test each block, and correct by the largest statistic of each permutation. The chance that
        any block without an effect has a p-value of at most 0.05 is then at most 0.05.
    n_permutations : int, default=999
        The least possible p-value is ``1 / (n_permutations + 1)``.
    random_state : int, RandomState or None, default=None
        Seed of the permutations.
    target : {"auto", "classes", "continuous"}, default="auto"
        What y holds. "auto" takes as continuous any fractions, whole numbers that are mostly
        distinct, and over ten whole numbers that neither number classes from 0 or 1 nor are
        equally frequent.
    alpha, beta, divergence, n_jobs
        See `LogDetDistance`. With ``divergence="precomputed"``, X is a square matrix.

    Returns
    -------
    result : PermutationResult
        With ``statistic`` and ``pvalue``.

    Examples
    --------
    >>> from sklearn_logdet.datasets import make_spd_classes
    >>> from sklearn_logdet.stats import permutation_test
    >>> X, y = make_spd_classes(40, separation=1, random_state=0)
    >>> permutation_test(X, y, random_state=0).pvalue
    0.001
    """
    count = check_count(n_permutations, "n_permutations")
    distance = LogDetDistance(
        alpha=alpha, beta=beta, divergence=divergence, squared=True, n_jobs=n_jobs
    )
    if by_block and distance.is_precomputed:
        raise ValueError("by_block=True needs the blocks, not precomputed divergences.")
    samples = X if distance.is_precomputed else (as_matrices if by_block else as_samples)(X)
    targets, is_numeric = as_classes_or_numbers(y, len(samples), target)
    if is_numeric:
        classes, columns = None, targets[:, None] - targets[0]
    else:
        classes, codes = np.unique(targets, return_inverse=True)
        columns = np.eye(len(classes))[codes]
    subjects = np.zeros(len(samples), int)
    if groups is not None:
        subjects = factorize(as_labels(groups, "groups", len(samples)))
    design = _Design(columns, subjects, count, check_random_state(random_state))

    if by_block:
        batches = _shares_by_block(samples, distance, design)
    else:
        batches = iter([design.explained_shares(np.asarray(distance.fit_transform(samples)))[None]])
    largest, observed, exceeding = np.full(count, -np.inf), [], []
    for shares in batches:
        observed.append(shares[:, 0].copy())
        exceeding.append(np.count_nonzero(shares >= shares[:, :1] - _TIE, axis=1))
        np.maximum(largest, shares[:, 1:].max(axis=0), out=largest)
    r2 = np.concatenate(observed)
    below = np.searchsorted(np.sort(largest), r2 - _TIE)
    corrected, uncorrected = count + 1 - below, np.concatenate(exceeding)
    found = design.pseudo_f(r2), corrected / (count + 1), uncorrected / (count + 1), r2
    statistic, pvalue, uncorrected, r2 = (values if by_block else values.item() for values in found)
    return PermutationResult(statistic, pvalue, uncorrected, r2, design.pseudo_f(largest), classes)
