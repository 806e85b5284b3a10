"""Timing two calls side by side."""

import platform
import time
import tracemalloc
from importlib.metadata import version

import numpy as np
from threadpoolctl import threadpool_info


def seconds(*calls, budget=0.6, least=3):
    """Return the best time of each call. They take turns, so a busy moment hurts all alike."""
    best, spent, rounds = np.full(len(calls), np.inf), 0.0, 0
    while rounds < least or spent < budget:
        for k, call in enumerate(calls):
            deadline = time.perf_counter() + 0.01  # Short calls repeat, with their caches warm.
            while True:
                start = time.perf_counter()
                call()
                stop = time.perf_counter()
                best[k], spent = min(best[k], stop - start), spent + stop - start
                if stop > deadline:
                    break
        rounds += 1
        if spent > 10 * budget:
            break
    return best


def peak_megabytes(call):
    """Return the result of a call, and the most memory that Python and NumPy held for it."""
    tracemalloc.start()
    result = call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return result, peak / 1e6


def wishart(count, n, seed=0, complex_=False):
    rng = np.random.default_rng(seed)
    Z = rng.standard_normal((count, n, 3 * n))
    Z = Z + 1j * rng.standard_normal(Z.shape) if complex_ else Z
    return Z @ Z.conj().mT / (3 * n)


def print_table(header, rows):
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(map(_cell, row))} |", flush=True)


def _cell(value):
    if not isinstance(value, float):
        return str(value)
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def describe_machine():
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    packages = ", ".join(
        f"{name} {version(name)}" for name in ("numpy", "numba", "scikit-learn", "pyriemann")
    )
    print(
        f"{platform.machine()}, BLAS kernels {sorted(kernels)}, Python "
        f"{platform.python_version()}, {packages}"
    )
