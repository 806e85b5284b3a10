"""The forms in which the members take a view's samples."""

from typing import NamedTuple

import numpy as np

from ..._linalg.symmetric import congruence
from ..._linalg.vectorizing import from_vectors
from ..._samples.base import Samples
from ..._samples.matrices import MatrixSamples
from ..._samples.reading import as_matrices
from ..._samples.vectors import VectorLayout
from ..._utils.lazy import lazy
from ..._utils.types import Array
from ...divergences._alpha_beta.divergence import AlphaBeta
from ...divergences._interface import Divergence
from ..kernel import LogDetKernel
from ..tangent import TangentSpace
from . import settings

# Descriptors, or waveforms of shape (n_samples, n_channels, n_cosines).
Described = Samples | Array


class Geometry(NamedTuple):
    """The divergence that the members work with, and their number of threads."""

    n_jobs: int | None = None
    alpha: float = 0.5
    beta: float = 0.5
    divergence: str | Divergence = "ab"

    def new_kernel(self, relative_gamma: float) -> LogDetKernel:
        """Return an unfitted kernel. The ridge regression takes its positive part itself."""
        return LogDetKernel(relative_gamma=relative_gamma, correction=None, **self._asdict())

    def new_space(self) -> TangentSpace:
        """Return the divergence's own tangent space, if it has one, or else the AB family's."""
        space = TangentSpace(tol=settings.TANGENT_TOL, n_jobs=self.n_jobs)
        own = getattr(type(self.divergence), "to_tangent", Divergence.to_tangent)
        if own in (Divergence.to_tangent, AlphaBeta.to_tangent):
            # Whatever alpha and beta are, this centroid exists, is quick and resists outliers.
            return space.set_params(alpha=0.5, beta=0.5)
        return space.set_params(divergence=self.divergence)


class Coordinates:
    """Samples, and how they look from a tangent space. Each form is found when it is first needed.

    That holds for the space too, unless a fitted one is given. The lists have an array of shape
    (n_blocks, n_samples, n, n) for each run of blocks.
    """

    def __init__(
        self,
        samples: Described,
        space: TangentSpace | None = None,
        geometry: Geometry | None = None,
    ) -> None:
        self.samples, self.fitted_space = samples, space
        self.geometry = geometry or Geometry()

    @property
    def space(self) -> TangentSpace:
        """The tangent space."""
        if self.fitted_space is None:
            self.fitted_space = self.geometry.new_space().fit(self.samples)
        return self.fitted_space

    @property
    def waves(self) -> Array:
        """The samples, if they are waveforms."""
        return np.asarray(self.samples)

    @lazy
    def reference(self) -> MatrixSamples:
        """The centroid at which the tangent space touches."""
        return as_matrices(self.samples).like(self.space.reference_[None])

    @lazy
    def vectors(self) -> Array:
        """The tangent vectors."""
        return self.space.transform(self.samples)

    @lazy
    def logarithms(self) -> list[Array]:
        """The tangent vectors as matrices."""
        layout = VectorLayout.of(self.reference)
        by_block = (run.swapaxes(0, 1) for run in layout.by_run(self.vectors))
        return [
            from_vectors(run.reshape(-1, run.shape[2]), n).reshape(len(run), -1, n, n)
            for run, n in zip(by_block, layout.sizes, strict=True)
        ]

    @lazy
    def powers(self) -> list[Array]:
        """The whitened matrices at a unit mean power, plus the logarithm of that power.

        From a narrow band's few samples, small eigenvalues are mostly noise, which a matrix
        logarithm magnifies. A source that adds power shows better without it.
        """
        matrices = as_matrices(self.samples)
        weights, found, start = matrices.weights, [], 0
        for stack, centre in zip(matrices.stacks, self.reference.runs, strict=True):
            whitened = congruence(centre.inverse, stack).swapaxes(0, 1)
            power = np.einsum("bsii->bs", whitened).real[:, :, None] / centre.size
            run = np.multiply(whitened, settings.SHAPE_AGAINST_SCALE / power[..., None], order="C")
            np.einsum("bsii->bsi", run)[:] += np.log(power) - settings.SHAPE_AGAINST_SCALE
            if weights is not None:
                run[weights[start : start + len(run)] == 0] = 0
            found.append(run)
            start += len(run)
        return found
