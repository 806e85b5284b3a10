"""Gaussians, compared by the Gamma divergence of eq. (113)."""

from typing import Self

from .._utils.types import Array
from .base import Samples, Tile
from .matrices import Matrices


class Gaussians(Samples, tag="gaussians"):
    """Normal distributions, with ``means`` of shape (n_samples, n) and their ``covariances``."""

    kind = "Gaussians"
    fields = ("means", "covariances")

    def __init__(self, means: Array, covariances: Matrices) -> None:
        if means.dtype.kind == "c" or covariances.is_complex:
            raise ValueError(
                "Gaussians must be real. Give real and imaginary parts their own channels."
            )
        self.means, self.covariances = means.astype(float), covariances

    @property
    def size(self) -> int:
        return self.covariances.size

    def content(self, index: int) -> list[Array]:
        return [self.means[index], *self.covariances.content(index)]

    def spectra(self, other: Self, pairs: Tile) -> tuple[Array, Array]:
        return self.covariances.spectra(other.covariances, pairs)

    def careful_spectra(self, other: Self, pairs: Tile) -> Array:
        return self.covariances.careful_spectra(other.covariances, pairs)
