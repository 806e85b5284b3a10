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


def _places() -> list[Path]:
    """Return the folders in whose subfolders Numba keeps its files, in the order that it tries."""
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(given)]
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return [_SOURCES / "kernels", user_cache / "numba"]


def is_on_disk(kernel: str) -> bool:
    """Return whether a kernel has been compiled before."""
    pattern = f"*/*.{kernel}_*{source_digest()}*.nbi.sha256"
    return any(any(place.glob(pattern)) for place in _places())


def add_to_tally(kernel: str, marks: int) -> int:
    """Add to a count that all processes share, as the length of a file; return the count."""
    for place in _places():
        with contextlib.suppress(OSError):
            (place / "__pycache__").mkdir(parents=True, exist_ok=True)
            with open(place / "__pycache__" / f"{kernel}_{source_digest()}.tally", "ab") as file:
                file.write(b"." * marks)
                return file.tell()
    return 0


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
