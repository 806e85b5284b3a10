"""Complex matrices as real ones of twice the size, which is how the compiled kernels take them."""

import numpy as np

from .._utils.types import Array


@np.errstate(invalid="ignore")
def as_real(stack: Array) -> Array:
    """Write each entry as a 2 x 2 block: triangles stay so, and each eigenvalue comes twice."""
    count, n, _ = stack.shape
    rows = np.empty((count, n, 2, n), complex)
    np.multiply(np.conjugate(stack, out=rows[:, :, 0]), 1j, out=rows[:, :, 1])
    return rows.view(float).reshape(count, 2 * n, 2 * n)


def as_complex(stack: Array) -> Array:
    """Invert `as_real`.

    Rounding makes the two copies of an entry differ in a factor. Either alone would belong to
    another matrix; their mean is as accurate as a factor found in complex arithmetic.
    """
    rows = stack.view(complex)
    entries = rows[:, 1::2] * -1j
    entries += rows[:, ::2]
    return np.multiply(np.conjugate(entries, out=entries), 0.5, out=entries)
