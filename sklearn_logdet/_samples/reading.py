"""Reading descriptors of any kind."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._utils.types import Array
from .base import Samples
from .blocks import Blocks
from .domains import WithDomains
from .matrices import Matrices, MatrixSamples
from .parts import Part, read_parts


def as_samples(X: Any, name: str = "X", *, factored: bool = False) -> Samples:
    """Return checked descriptors of any kind; `factored` keeps the factors that the check finds."""
    X = WithDomains.strip(X)
    if isinstance(X, list) and X and isinstance(X[0], Samples):
        X = X[0].followed_by(X[1:])
    if type(X) is not np.ndarray and isinstance(X, Samples):
        if not len(X):
            raise ValueError(f"{name} is empty.")
        return X
    parts, names = read_parts(X, name)
    if names is None and len(parts) == 1 and parts[0].stack.ndim == 3:
        return Matrices(parts[0].stack, name, factored=factored)
    return Blocks.from_parts(parts, names)


def as_matrices(X: Any, name: str = "X") -> MatrixSamples:
    """Return checked descriptors that have to be matrices, or blocks of them."""
    samples = as_samples(X, name)
    if not isinstance(samples, MatrixSamples):
        raise ValueError(f"{name} must be matrices of shape (n_samples, n, n), not {samples.kind}.")
    return samples


def as_unchecked_stacks(X: Any) -> tuple[list[Part], Callable[[list[Array]], Any]]:
    """Return matrices that need not be definite, and what puts results back in the form of X."""
    weights = None
    if isinstance(X, Blocks):
        parts, names, weights = [Part(stack, "X") for stack in X.stacks], X.names, X.weights
    else:
        parts, names = read_parts(X, "X")

    def restore(stacks: list[Array]) -> Any:
        if names is None and weights is None and len(stacks) == 1:
            return stacks[0]
        results = [Part(stack, part.name) for stack, part in zip(stacks, parts, strict=True)]
        return Blocks(Blocks.from_parts(results, names), weights=weights)

    return parts, restore
