"""Reading descriptors of any kind."""

from typing import Any

import numpy as np

from .base import Samples
from .blocks import Blocks
from .domains import WithDomains
from .matrices import Matrices, MatrixSamples
from .parts import read_parts


def as_samples(X: Any, name: str = "X") -> Samples:
    """Return checked descriptors of any kind."""
    X = WithDomains.strip(X)
    if isinstance(X, list) and X and isinstance(X[0], Samples):
        X = X[0].followed_by(X[1:])
    if type(X) is not np.ndarray and isinstance(X, Samples):
        if not len(X):
            raise ValueError(f"{name} is empty.")
        return X
    parts, names = read_parts(X, name)
    if names is None and len(parts) == 1 and parts[0].stack.ndim == 3:
        return Matrices(parts[0].stack, name)
    return Blocks.from_parts(parts, names)


def as_matrices(X: Any, name: str = "X") -> MatrixSamples:
    """Return checked descriptors that have to be matrices, or blocks of them."""
    samples = as_samples(X, name)
    if not isinstance(samples, MatrixSamples):
        raise ValueError(f"{name} must be matrices of shape (n_samples, n, n), not {samples.kind}.")
    return samples
