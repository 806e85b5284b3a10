"""How kernels are compiled and cached, decided in one place."""

import os
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import config, njit, types

from ..cache import discard_damaged, machine_digest, source_digest, write_checksums

if config.DISABLE_JIT:  # type: ignore[attr-defined]
    raise RuntimeError("NUMBA_DISABLE_JIT is set")

# No fastmath: divergences can be infinite, and NaN marks a pair for the careful route.
FLAGS = {"nogil": True, "error_model": "numpy", "fastmath": False}
# Kernels allocate nothing and have no array expressions; these save time in compiling and calling.
FLAGS |= {"_nrt": False, "no_rewrites": True, "no_cfunc_wrapper": True}


def _lane_width() -> int:
    if requested := os.environ.get("SKLEARN_LOGDET_LANES"):
        if requested not in ("2", "4", "8", "16"):
            raise ValueError(f"SKLEARN_LOGDET_LANES must be 2, 4, 8 or 16, not {requested!r}.")
        return int(requested)
    features = config.CPU_FEATURES  # type: ignore[attr-defined]
    if features is None:
        features = binding.get_host_cpu_features().flatten()
    return 8 if "+avx512f" in features else 4


WIDTH = _lane_width()
_CACHE_KEY = f"{source_digest()}_{machine_digest()}"


def reads(ndim: int, dtype: Any = types.float64) -> Any:
    """Return the type of an input array; it admits read-only and writable ones alike."""
    return types.Array(dtype, ndim, "C", readonly=True)


def writes(ndim: int) -> Any:
    """Return the type of an output array."""
    return types.Array(types.float64, ndim, "C")


WORKSPACE = object()  # Stands for the zeros behind a buffer, with either kind of cell.


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return njit(no_cpython_wrapper=True, **FLAGS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper that is so short on small matrices that calling it would count."""
    return njit(no_cpython_wrapper=True, forceinline=True, **FLAGS)(function)


def kernel(*arguments: Any) -> Callable[[Callable[..., Any]], Any]:
    """Compile an entry point now, or load it from the disk cache."""
    signatures = [
        tuple(writes(ndim) if argument is WORKSPACE else argument for argument in arguments)
        for ndim in ((2, 1) if WORKSPACE in arguments else (1,))
    ]

    def compile_kernel(function: Callable[..., Any]) -> Any:
        # Numba watches only the function's own file, but names cache files after this.
        function.__qualname__ += f"_{_CACHE_KEY}"
        try:
            return _compile_cached(function, signatures)
        except (RuntimeError, OSError):  # No cache directory is writable, or its files unreadable.
            return njit(signatures, **FLAGS)(function)

    return compile_kernel


def _compile_cached(function: Callable[..., Any], signatures: list[tuple[Any, ...]]) -> Any:
    dispatcher = njit(cache=True, **FLAGS)(function)
    files = dispatcher.stats.cache_path, function.__qualname__
    discard_damaged(*files)
    for signature in signatures:
        try:
            dispatcher.compile(signature)
        except OSError:  # A full disk, if it came only at saving.
            if signature not in dispatcher.signatures:
                raise
        if dispatcher.stats.cache_misses:
            write_checksums(*files)
    dispatcher.disable_compile()
    return dispatcher
