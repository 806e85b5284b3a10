"""Kronecker products, compared through their factors alone."""

import functools
import math
from collections.abc import Sequence
from typing import Self

import numpy as np

from .._utils.types import Array
from .base import Samples, Tile
from .matrices import Matrices


class Kroneckers(Samples, tag="kroneckers"):
    """Separable covariances; ``factors`` has one stack of matrices for each axis."""

    kind = "Kronecker products"

    def __init__(self, factors: Sequence[Matrices]) -> None:
        self.fields = tuple(f"factor_{axis}" for axis in range(len(factors)))
        vars(self).update(zip(self.fields, factors, strict=True))

    @property
    def factors(self) -> list[Matrices]:
        """The factors, axis by axis; ``np.asarray`` turns each into an array."""
        return [getattr(self, name) for name in self.fields]

    @property
    def size(self) -> int:
        return max(factor.size for factor in self.factors)

    @property
    def layout(self) -> str:
        return f"{self.kind} of sizes {[factor.size for factor in self.factors]}"

    def content(self, index: int) -> list[Array]:
        return [factor.matrices[index] for factor in self.factors]

    def seconds_per_pair(self) -> float:
        terms = math.prod(factor.size for factor in self.factors)
        return sum(factor.seconds_per_pair() for factor in self.factors) + 4e-9 * terms

    def spectra(self, other: Self, pairs: Tile) -> tuple[Array, Array]:
        parts = [P.spectra(Q, pairs) for P, Q in zip(self.factors, other.factors, strict=True)]
        return _outer_sum([logs for logs, _ in parts]), np.sum(
            [error for _, error in parts], axis=0
        )

    def careful_spectra(self, other: Self, pairs: Tile) -> Array:
        return _outer_sum(
            [P.careful_spectra(Q, pairs) for P, Q in zip(self.factors, other.factors, strict=True)]
        )


@np.errstate(invalid="ignore")  # A failed spectrum may hold infinities; its error estimate says so.
def _outer_sum(spectra: list[Array]) -> Array:
    return functools.reduce(
        lambda total, logs: (total[:, None] + logs).reshape(-1, logs.shape[1]), spectra
    )
