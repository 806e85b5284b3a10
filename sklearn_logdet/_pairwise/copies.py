"""Samples that are exact copies of each other, and need to be compared only once."""

import weakref

import numpy as np

from .._samples.base import Samples
from .._samples.matrices import MatrixSamples
from .._utils.types import Array

# Found on demand and never pickled: the surplus of a training set is the same for every query.
_thinned: weakref.WeakKeyDictionary[Samples, tuple[int, tuple[Array, Samples] | None]]
_thinned = weakref.WeakKeyDictionary()


def first_copies(samples: Samples) -> Array:
    """Return, for each sample, the index of the first one that equals it."""
    everyone = np.arange(len(samples))
    if not isinstance(samples, MatrixSamples):
        return _firsts(np.array(samples.fingerprints()))
    # Most matrices differ in their log-determinant already, which is at hand.
    _, owners, counts = np.unique(samples.log_scales, return_inverse=True, return_counts=True)
    if (suspects := np.flatnonzero(counts[owners] > 1)).size:
        entries = np.hstack(
            [stack[suspects].reshape(len(suspects), -1) for stack in samples.stacks]
        )
        everyone[suspects] = suspects[_firsts(entries.view(f"V{entries[0].nbytes}").ravel())]
    return everyone


def _firsts(keys: Array) -> Array:
    _, firsts, owners = np.unique(keys, return_index=True, return_inverse=True)
    return firsts[owners]


def merged_copies(y: Array, weights: Array, firsts_of: Array) -> tuple[Array, Array]:
    """Return the distinct samples that have a weight, and the total of each one's copies.

    `firsts_of` is as from `first_copies`. Copies with different targets stay apart.
    """
    used = np.flatnonzero(weights)
    if (firsts_of == np.arange(len(y))).all():
        return used, weights[used]
    keys = np.column_stack([firsts_of, y])[used]
    _, firsts, owners = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return np.sort(used[firsts]), np.bincount(owners.ravel(), weights[used])[firsts.argsort()]


def without_surplus(Y: Samples, most: int) -> tuple[Array, Samples] | None:
    """Return the indices and the samples that are left with `most` copies of each, if that pays."""
    if _thinned.get(Y, (0,))[0] != most:
        firsts = first_copies(Y)
        order = np.argsort(firsts, kind="stable")
        is_surplus = firsts[order[most:]] == firsts[order[:-most]]
        kept = np.delete(np.arange(len(Y)), order[most:][is_surplus])
        _thinned[Y] = most, (kept, Y[kept]) if len(Y) - len(kept) > 32 else None
    return _thinned[Y][1]
