"""The choice between LAPACK and compiled lanes, made here alone.

Loading compiled code takes most of a second, and compiling it several seconds once per
installation. Nothing tells how much work is still to come. So LAPACK does the work until it has
spent about as long as the kernels would take to get, which at worst doubles the time of the better
choice. Towards compiling, the work of earlier processes counts too. Small calls, such as those of a
live loop, use the kernels if they are there, but never load them.
"""

import gc
import importlib
import os
import sys
import warnings
from typing import Any

from . import costs, lapack
from .cache import add_to_tally, is_on_disk
from .protocols import Backend, Decompose, Logarithms, Moments, Reductions, SumOfInverses

_SECONDS_TO_LOAD = 0.3  # Of batch work on LAPACK. Most of loading is the import of Numba.
_SECONDS_PER_MARK = 0.1  # Of the tally on disk.
_SMALL_SECONDS, _SMALL_SAMPLES = 5e-4, 8
PINNED = os.environ.get("SKLEARN_LOGDET_BACKEND")
if PINNED not in (None, "simd", "lapack"):
    raise ValueError(f"SKLEARN_LOGDET_BACKEND must be 'simd' or 'lapack', not {PINNED!r}.")


class _CompiledModule:
    """Kernels that are loaded together, by importing their module."""

    is_broken = False  # Shared: if one cannot be compiled, none is tried.
    seconds_without_any = 0.0

    def __init__(self, module: str, kernel: str, seconds_to_compile: float) -> None:
        self.module, self.kernel = f"{__package__}.{module}", kernel
        self.seconds_to_compile, self.seconds_without = seconds_to_compile, 0.0
        self.loaded: Any = None

    def load(self) -> None:
        """Import the module, or else warn once and leave the work to LAPACK."""
        if self.loaded or _CompiledModule.is_broken or PINNED == "lapack":
            return
        collects = gc.isenabled()
        gc.disable()  # Collecting would take a sixth of the time, and free next to nothing.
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
        finally:
            if collects:
                gc.enable()

    def choose(self, n: int, n_samples: int, seconds: float) -> Any:
        """Return the module for a job on samples of size n that would take LAPACK `seconds`."""
        if PINNED == "lapack" or n > costs.LARGEST_SIZE:
            return lapack
        if not self.loaded and (PINNED or self._add_work(n_samples, seconds)):
            self.load()
        return self.loaded or lapack

    def _add_work(self, n_samples: int, seconds: float) -> bool:
        """Count a job, here and on disk; return whether the work so far repays the kernels."""
        is_small = seconds < _SMALL_SECONDS or n_samples <= _SMALL_SAMPLES
        if _CompiledModule.is_broken or (is_small and seconds < _SECONDS_TO_LOAD):
            return False
        _CompiledModule.seconds_without_any += seconds
        is_cheap_to_load = self.seconds_without_any > _SECONDS_TO_LOAD or "numba" in sys.modules
        if is_cheap_to_load and is_on_disk(self.kernel):
            return True
        marked = int(self.seconds_without / _SECONDS_PER_MARK)
        self.seconds_without += seconds
        if self.seconds_without > self.seconds_to_compile:
            return True
        marks = int(self.seconds_without / _SECONDS_PER_MARK) - marked
        if not marks or is_on_disk(self.kernel):
            return False
        return add_to_tally(self.kernel, marks) * _SECONDS_PER_MARK > self.seconds_to_compile


_PAIRS = _CompiledModule("simd", "compare", 6)
_EIGENVECTORS = _CompiledModule("simd_vectors", "decompose", 3)
_LOGARITHMS = _CompiledModule("simd_logarithms", "find_logarithms", 4)
_INVERSES = _CompiledModule("simd_inverses", "sum_inverses", 2.5)
_MOMENTS = _CompiledModule("simd_moments", "find_moments", 4)
_REDUCTIONS = _CompiledModule("simd_reductions", "shrink_logs", 2)
_ALL = _PAIRS, _EIGENVECTORS, _LOGARITHMS, _INVERSES, _MOMENTS, _REDUCTIONS


def for_pairs(n: int, n_samples: int, n_spectra: float) -> Backend:
    """Return the backend for as much work on `n_samples` as `n_spectra` spectra of size n."""
    return _PAIRS.choose(n, n_samples, n_spectra * costs.lapack_seconds(n))


def for_reductions(n: int, n_samples: int, n_pairs: int) -> Reductions:
    """Return the backend that reduces the spectra of `n_pairs` in other ways than AB does."""
    return _REDUCTIONS.choose(n, n_samples, 2e-8 * n * n_pairs)


def for_eigenvectors(n: int, count: int) -> Decompose:
    """Return the function that decomposes `count` matrices of size n."""
    return _EIGENVECTORS.choose(n, count, 3 * count * costs.lapack_seconds(n)).decompose


def for_logarithms(n: int, count: int, n_rounds: int = 1) -> Logarithms:
    """Return the function that finds the logarithms of `count` matrices of size n."""
    return _LOGARITHMS.choose(n, count, 3 * n_rounds * count * costs.lapack_seconds(n)).logarithms


def for_inverses(n: int, count: int, n_rounds: int) -> SumOfInverses:
    """Return the function that sums the inverses of `count` matrices of size n."""
    return _INVERSES.choose(
        n, count, n_rounds * count * costs.lapack_seconds(n) / 2
    ).sum_of_inverses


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

    Otherwise batch jobs do so once that pays, and small calls never do. Call this after installing,
    and before a live loop, to have its predictions at full speed.
    """
    for kernels in _ALL:
        kernels.load()
