"""The forms of matrices on which the kernels of the tangent space work."""

from typing import Any

import numpy as np

from ..._linalg.symmetric import congruence
from ..._linalg.vectorizing import from_vectors
from ..._samples.matrices import MatrixSamples
from ..._samples.vectors import VectorLayout
from ..._utils.lazy import lazy
from ..._utils.types import Array
from ..tangent import TangentSpace

_SHAPE_AGAINST_SCALE = 0.4


class Coordinates:
    """Samples as seen from a fitted tangent space. Each form is found when it is first needed.

    The lists have an array of shape (n_blocks, n_samples, n, n) for each run of blocks.
    """

    def __init__(self, samples: Any, space: TangentSpace | None) -> None:
        self.samples, self.space = samples, space

    @lazy
    def reference(self) -> MatrixSamples:
        """The centroid at which the tangent space touches."""
        assert self.space is not None
        return self.samples.like(self.space.reference_[None])

    @lazy
    def vectors(self) -> Array:
        """The tangent vectors."""
        assert self.space is not None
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
        weights, found, start = self.samples.weights, [], 0
        for stack, centre in zip(self.samples.stacks, self.reference.runs, strict=True):
            whitened = congruence(centre.inverse, stack).swapaxes(0, 1)
            power = np.einsum("bsii->bs", whitened).real[:, :, None] / centre.size
            run = np.multiply(whitened, _SHAPE_AGAINST_SCALE / power[..., None], order="C")
            np.einsum("bsii->bsi", run)[:] += np.log(power) - _SHAPE_AGAINST_SCALE
            if weights is not None:
                run[weights[start : start + len(run)] == 0] = 0
            found.append(run)
            start += len(run)
        return found
