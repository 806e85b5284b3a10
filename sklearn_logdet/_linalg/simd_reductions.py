"""`Reductions` on compiled lanes. They are apart from `.simd` because few jobs need them."""

import numpy as np

from .._utils.types import Array
from .kernels import other_reductions
from .kernels.compiler import WIDTH
from .kernels.memory import workspace_shape


def gamma_divergences(logs: Array, sign: float, upper: float, lower: float) -> Array:
    """See `Reductions.gamma_divergences`."""
    out = np.empty(logs.shape[1])
    work = np.zeros(workspace_shape(4 * len(logs), WIDTH))
    other_reductions.gamma_divergences(np.ascontiguousarray(logs), sign, upper, lower, work, out)
    return out


def shrink_logs(
    logs: Array, sign: float, log_threshold: float, power: float, dropped: float
) -> Array:
    """See `Reductions.shrink_logs`."""
    out = np.empty(logs.shape)
    other_reductions.shrink_logs(
        np.ascontiguousarray(logs), sign, log_threshold, power, dropped, out
    )
    return out
