"""The choice between LAPACK and compiled lanes, made in one place.

Loading compiled code takes about half a second, and compiling it several seconds once per
installation. So a process stays on LAPACK until the work that it has asked for adds up to
a fair part of that, and uses the lanes from then on.
"""

import functools
import hashlib
import importlib
import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType

from . import lapack

LARGEST_SIZE = 800  # Beyond this, a single triangle falls so far out of the cache that LAPACK wins.
_PATIENCE = 0.3  # Seconds of work without the kernels, after which they are compiled.
_ENGINE = Path(__file__).parent
PINNED = os.environ.get("SKLEARN_LOGDET_BACKEND")
if PINNED not in (None, "simd", "lapack"):
    raise ValueError(f"SKLEARN_LOGDET_BACKEND must be 'simd' or 'lapack', not {PINNED!r}.")


def lane_seconds(n: int) -> float:
    """Estimate the time of one spectrum of size n on lanes."""
    return 1e-9 * (15 + 1.5 * n**2 + 0.028 * n**3)


def lapack_seconds(n: int) -> float:
    """Estimate the time of one spectrum of size n on LAPACK."""
    return 1e-6 * (0.7 + 0.035 * n**2)


@functools.cache
def source_digest() -> str:
    """Return a key that changes with any of the engine's sources."""
    sources = b"".join(path.read_bytes() for path in sorted(_ENGINE.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


class _Family:
    """Kernels that are loaded together; without them a problem of size n takes `seconds(n)`."""

    def __init__(self, module: str, kernel: str, seconds: Callable[[int], float]) -> None:
        self.module, self.kernel, self.seconds = module, kernel, seconds
        self.loaded: ModuleType | None = None
        self.seconds_asked = 0.0

    @functools.cached_property
    def _is_on_disk(self) -> bool:
        cache = Path(os.environ.get("NUMBA_CACHE_DIR") or _ENGINE / "kernels")
        return any(cache.glob(f"*/*{self.kernel}_*{source_digest()}*.nbi"))

    def expect(self, n: int, count: float) -> None:
        """Note that `count` problems of size n are coming, and load the kernels if that pays."""
        if self.loaded or PINNED == "lapack" or n > LARGEST_SIZE:
            return
        self.seconds_asked += count * self.seconds(n)
        # The first family brings Numba in. After that, reading another from disk costs little.
        patience = 0.02 if self is COMPARING else 0.0 if COMPARING.loaded else _PATIENCE
        if (
            PINNED
            or self.seconds_asked > _PATIENCE
            or (self.seconds_asked > patience and self._is_on_disk)
        ):
            self.load()

    def load(self) -> ModuleType:
        """Return the compiled module, whatever it takes."""
        if self.loaded is None:
            self.loaded = importlib.import_module(f".{self.module}", __package__)
        return self.loaded

    def choose(self, n: int, count: int) -> ModuleType:
        """Return the module that is to solve `count` problems of size n."""
        if self.loaded is None:
            self.expect(n, count)
        if self.loaded is None or PINNED == "lapack" or n > LARGEST_SIZE:
            return lapack
        return self.loaded


COMPARING = _Family("simd", "compare", lapack_seconds)
DECOMPOSING = _Family("simd_vectors", "decompose", lapack_seconds)
# Here a problem is one time sample of n channels.
MOMENTS = _Family("simd_moments", "find_moments", lambda n: 1e-9 * n * (1 + n / 32))
