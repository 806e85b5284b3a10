"""The files in which Numba keeps the kernels. This module does not import it."""

import contextlib
import functools
import hashlib
import os
from pathlib import Path

_SOURCES = Path(__file__).parent


@functools.cache
def source_digest() -> str:
    """Return a key that changes with any source that a kernel may use."""
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCES.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


def is_on_disk(kernel: str) -> bool:
    """Return whether a kernel has been compiled before, in the places where Numba looks."""
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "numba"
    given = os.environ.get("NUMBA_CACHE_DIR")
    pattern = f"*/*.{kernel}_*{source_digest()}*.nbi.sha256"
    return any(
        any(Path(p).glob(pattern))
        for p in ([given] if given else [_SOURCES / "kernels", user_cache])
    )


def _checksum(path: Path) -> bytes:
    return hashlib.sha256(path.read_bytes()).digest()


def discard_damaged(folder: str, name: str) -> None:
    """Delete the files of a kernel that fail their checksum. Numba would load them and crash."""
    for path in Path(folder).glob(f"*.{name}-*.nb[ic]"):
        with contextlib.suppress(OSError):
            if Path(f"{path}.sha256").read_bytes() == _checksum(path):
                continue
        path.unlink(missing_ok=True)


def write_checksums(folder: str, name: str) -> None:
    """Vouch for the files of a kernel that has just been compiled."""
    for path in Path(folder).glob(f"*.{name}-*.nb[ic]"):
        with contextlib.suppress(OSError):
            Path(f"{path}.sha256").write_bytes(_checksum(path))
