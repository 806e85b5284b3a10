"""Tests of whether descriptors depend on a group or a variable."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state

from ._descriptors.grouping import factorize
from ._estimators.kernel import LogDetDistance
from ._pairwise.by_block import divergences_by_block
from ._samples.domains import WithDomains
from ._samples.reading import as_matrices, as_samples
from ._utils.permutations import Design
from ._utils.targets import as_classes_or_numbers
from ._utils.types import Array
from ._utils.validation import as_labels, check_count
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
    permuted : {"samples", "within groups", "whole groups"}
        How y was permuted.
    """

    statistic: Any
    pvalue: Any
    uncorrected_pvalue: Any
    r2: Any
    null_distribution: Array
    classes: Array | None
    permuted: str


def _shares_by_block(X: Any, distance: LogDetDistance, design: Design) -> Iterator[Array]:
    """Yield the explained shares of a few blocks at a time, with a column for each permutation."""
    rows, columns = np.triu_indices(len(X), 1)
    # One product then serves many blocks, at the cost of a table of all pairs.
    is_tabulated = len(rows) * len(design.orders) <= _MOST_ENTRIES and X.n_blocks > len(X) // 8
    if is_tabulated:
        in_total = design.total_coefficients(rows, columns)
        in_explained = design.explained_coefficients(rows, columns)
    step = _BATCH_ENTRIES // max(len(rows), len(design.orders))
    for values in divergences_by_block(X, distance.checked_measure(), step, distance.n_jobs):
        if is_tabulated:
            totals = values @ in_total
            values /= np.where(totals > 0, totals, np.inf)[:, None]
            yield values @ in_explained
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
        subject, as a diagnosis is, whole subjects are permuted. Each then counts by its first k
        samples, where k is the fewest that any has. None takes the domains of `WithDomains`.
    by_block : bool, default=False
        Test each block, and correct by the largest statistic of each permutation. The chance that
        any block whose distribution does not depend on y has p <= 0.05 is then at most 0.05.
    n_permutations : int, default=999
        The least possible p-value is ``1 / (n_permutations + 1)``.
    random_state : int, RandomState or None, default=None
        Seed of the permutations.
    target : {"auto", "classes", "continuous"}, default="auto"
        What y holds. "auto" takes as continuous any fractions, and over ten whole numbers of which
        some are rare. It warns where numbers could be either.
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
    if isinstance(X, WithDomains):
        X, groups = X.X, X.domains if groups is None else groups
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
    design = Design(columns, subjects, count, check_random_state(random_state))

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
    return PermutationResult(
        statistic, pvalue, uncorrected, r2, design.pseudo_f(largest), classes, design.permuted
    )
