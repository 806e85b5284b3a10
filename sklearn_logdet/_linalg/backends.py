"""The choice between LAPACK and compiled lanes, made here alone.

Loading compiled code takes about half a second, and compiling it several seconds once per
installation. So a process stays on LAPACK until its batch jobs add up to a fair part of that.
Small calls, such as those of a live loop, use the kernels if they are there, but never load them.
"""

import importlib
import os
import sys
import warnings
from typing import Any

from . import costs, lapack
from .cache import is_on_disk
from .protocols import Backend, Decompose, Moments, Reductions

_SECONDS_TO_COMPILE, _SECONDS_TO_LOAD = 0.3, 0.02  # Of batch work on LAPACK.
_SMALL_SECONDS, _SMALL_SAMPLES = 5e-4, 8
PINNED = os.environ.get("SKLEARN_LOGDET_BACKEND")
if PINNED not in (None, "simd", "lapack"):
    raise ValueError(f"SKLEARN_LOGDET_BACKEND must be 'simd' or 'lapack', not {PINNED!r}.")


class _CompiledModule:
    """Kernels that are loaded together, by importing their module."""

    is_broken = False  # Shared: if one cannot be compiled, none is tried.

    def __init__(self, module: str, kernel: str) -> None:
        self.module, self.kernel = f"{__package__}.{module}", kernel
        self.loaded: Any = None
        self.seconds_without = 0.0

    def load(self) -> None:
        """Import the module, or else warn once and leave the work to LAPACK."""
        if self.loaded or _CompiledModule.is_broken or PINNED == "lapack":
            return
        try:
            self.loaded = importlib.import_module(self.module)
        except Exception as error:
            _CompiledModule.is_broken = True
            warnings.warn(
                "The compiled kernels are not available, so sklearn_logdet runs on LAPACK, which "
                f"is slower. The cause: {type(error).__name__}: {error}",
                RuntimeWarning,
                stacklevel=2,
            )

    def choose(self, n: int, n_samples: int, seconds: float) -> Any:
        """Return the module for a job on samples of size n that would take LAPACK `seconds`."""
        if PINNED == "lapack" or n > costs.LARGEST_SIZE:
            return lapack
        if not self.loaded and (PINNED or self._repays_loading(n_samples, seconds)):
            self.load()
        return self.loaded or lapack

    def _repays_loading(self, n_samples: int, seconds: float) -> bool:
        is_small = seconds < _SMALL_SECONDS or n_samples <= _SMALL_SAMPLES
        if is_small and seconds < _SECONDS_TO_COMPILE:
            return False
        self.seconds_without += seconds
        # Most of the time of loading goes into importing Numba.
        is_worth_loading = self.seconds_without > _SECONDS_TO_LOAD or "numba" in sys.modules
        return self.seconds_without > _SECONDS_TO_COMPILE or (
            is_worth_loading and is_on_disk(self.kernel)
        )


_PAIRS = _CompiledModule("simd", "compare")
_EIGENVECTORS = _CompiledModule("simd_vectors", "decompose")
_MOMENTS = _CompiledModule("simd_moments", "find_moments")
_REDUCTIONS = _CompiledModule("simd_reductions", "shrink_logs")
_ALL = _PAIRS, _EIGENVECTORS, _MOMENTS, _REDUCTIONS


def for_pairs(n: int, n_samples: int, n_spectra: float) -> Backend:
    """Return the backend for as much work on `n_samples` as `n_spectra` spectra of size n."""
    return _PAIRS.choose(n, n_samples, n_spectra * costs.lapack_seconds(n))


def for_reductions(n: int, n_samples: int, n_pairs: int) -> Reductions:
    """Return the backend that reduces the spectra of `n_pairs` in other ways than AB does."""
    return _REDUCTIONS.choose(n, n_samples, 2e-8 * n * n_pairs)


def for_eigenvectors(n: int, count: int) -> Decompose:
    """Return the function that decomposes `count` matrices of size n."""
    return _EIGENVECTORS.choose(n, count, 3 * count * costs.lapack_seconds(n)).decompose


def for_moments(n: int, count: int, n_times: int) -> Moments:
    """Return the function that finds the moments of `count` signals of n channels."""
    return _MOMENTS.choose(n, count, count * n_times * costs.moment_seconds(n)).moments


class SameKernels:
    """Part of a job that is sent to a worker, which then loads the kernels in use here.

    LAPACK rounds differently, and a result must not depend on which worker computed it.
    """

    def __getstate__(self) -> tuple[list[str]]:
        return ([kernels.module for kernels in _ALL if kernels.loaded],)

    def __setstate__(self, state: tuple[list[str]]) -> None:
        for kernels in _ALL:
            if kernels.module in state[0]:
                kernels.load()


def warm_up() -> None:
    """Compile or load all kernels now.

    Otherwise the first batch job that repays it does so, and small calls never do. Call this before
    a live loop, to have its predictions at full speed, or when you build a container image.
    """
    for kernels in _ALL:
        kernels.load()
