"""Synthetic matrices, epochs and tensor fields."""

from typing import Any

import numpy as np
from scipy.signal import lfilter
from sklearn.utils import check_random_state

from .._utils.types import Array
from .._utils.validation import check_count


def _mixings(rng: Any, n_classes: int, n: int, separation: float) -> Array:
    """Return one mixing matrix for each class: common directions, each with its own gains."""
    rotations = np.linalg.qr(rng.standard_normal((2, n, n)))[0]
    common = rotations[0] * np.geomspace(1, 0.3, n) @ rotations[1]
    return common * np.exp(separation / 2 * rng.standard_normal((n_classes, 1, n)))


def make_spd_classes(
    n_samples: int = 100,
    *,
    n_channels: int = 5,
    n_classes: int = 2,
    separation: float = 0.7,
    n_times: int | None = None,
    random_state: Any = None,
) -> tuple[Array, Array]:
    """Draw Wishart matrices around one centre for each class.

    Parameters
    ----------
    n_samples : int, default=100
        Number of matrices.
    n_channels : int, default=5
        Size of each.
    n_classes : int, default=2
        Labels run 0, 1, ... in turn.
    separation : float, default=0.7
        Standard deviation of the log-eigenvalues by which a class's centre is moved.
    n_times : int, default=None
        Degrees of freedom: more gives tighter classes. None is ``20 + 4 * n_channels``.
    random_state : int, RandomState or None, default=None
        Seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_channels, n_channels)
    y : ndarray of shape (n_samples,)
    """
    rng, y = check_random_state(random_state), np.arange(n_samples) % n_classes
    n_times = check_count(
        20 + 4 * n_channels if n_times is None else n_times, "n_times", least=n_channels
    )
    mixings = _mixings(rng, n_classes, n_channels, separation)
    # Bartlett's decomposition needs n^2 numbers a matrix, however large n_times is.
    roots = np.tril(rng.standard_normal((n_samples, n_channels, n_channels)), -1)
    freedom = n_times - np.arange(n_channels)
    np.einsum("kii->ki", roots)[:] = np.sqrt(rng.chisquare(freedom, (n_samples, n_channels)))
    roots = mixings[y] @ roots
    return roots @ roots.swapaxes(1, 2) / n_times, y


def make_epochs(
    n_samples: int = 100,
    *,
    n_channels: int = 8,
    n_times: int = 250,
    n_classes: int = 2,
    separation: float = 0.3,
    random_state: Any = None,
) -> tuple[Array, Array]:
    """Simulate EEG-like epochs in volts: mixed rhythms whose power depends on the class.

    Parameters
    ----------
    n_samples : int, default=100
        Number of epochs.
    n_channels : int, default=8
        Number of sensors, and of sources.
    n_times : int, default=250
        Length of an epoch. At 250 Hz the sources resonate near 10 Hz.
    n_classes : int, default=2
        Labels run 0, 1, ... in turn.
    separation : float, default=0.3
        Standard deviation of the log-power of a source between classes.
    random_state : int, RandomState or None, default=None
        Seed.

    Returns
    -------
    X : ndarray of shape (n_samples, n_channels, n_times)
    y : ndarray of shape (n_samples,)
    """
    rng, y = check_random_state(random_state), np.arange(n_samples) % n_classes
    mixings = _mixings(rng, n_classes, n_channels, separation)
    radius, angle, warm_up = 0.85, 2 * np.pi * 10 / 250, 50
    noise = rng.standard_normal((n_samples, n_channels, warm_up + n_times))
    sources = lfilter([1e-6], [1, -2 * radius * np.cos(angle), radius**2], noise)[:, :, warm_up:]
    return mixings[y] @ sources, y


def make_tensor_field(
    shape: tuple[int, int, int] = (32, 32, 4), *, noise: float = 0.08, random_state: Any = None
) -> tuple[Array, Array]:
    """Simulate diffusion tensors in mm²/s: fluid, grey matter and two fibre bundles in a cylinder.

    Parameters
    ----------
    shape : tuple of 3 int, default=(32, 32, 4)
        Size of the volume.
    noise : float, default=0.08
        Relative noise on each tensor's square root.
    random_state : int, RandomState or None, default=None
        Seed.

    Returns
    -------
    tensors : ndarray of shape (X, Y, Z, 3, 3)
        All zero in the background.
    labels : ndarray of shape (X, Y, Z)
        0 background, 1 fluid, 2 grey matter, 3 and 4 fibres along the first and second axis.
    """
    rng = check_random_state(random_state)
    x, y, _ = np.meshgrid(*(np.linspace(-1, 1, size) for size in shape), indexing="ij")
    regions = [
        np.hypot(x, y) > 1,
        np.hypot(x - 0.3, y - 0.3) < 0.3,
        abs(y + 0.4) < 0.18,
        abs(x + 0.4) < 0.18,
    ]
    labels = np.select(regions, [0, 1, 3, 4], default=2)
    diffusivities = 1e-3 * np.array(
        [[0, 0, 0], [3, 3, 3], [0.8, 0.8, 0.8], [1.7, 0.3, 0.3], [0.3, 1.7, 0.3]]
    )
    roots = np.sqrt(diffusivities)[labels][..., None] * (
        np.eye(3) + noise * rng.standard_normal((*shape, 3, 3))
    )
    return roots @ roots.swapaxes(-1, -2), labels
