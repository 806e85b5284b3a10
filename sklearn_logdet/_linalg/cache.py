"""The files in which Numba keeps the kernels. This module does not import it."""

import contextlib
import functools
import hashlib
import os
import sys
from importlib import metadata
from pathlib import Path

_SOURCES = Path(__file__).parent
_SETTINGS = "NUMBA_CPU_FEATURES", "NUMBA_ENABLE_AVX", "SKLEARN_LOGDET_LANES"


@functools.cache
def source_digest() -> str:
    """Return a key that changes with any source that a kernel may use."""
    sources = b"".join(path.read_bytes() for path in sorted(_SOURCES.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:12]


@functools.cache
def machine_digest() -> str:
    """Return a key for all else that Numba's cache depends on: the processor and the versions."""
    from llvmlite import binding  # It takes 30 ms, so ask only once the kernels are wanted.

    processor = (
        binding.get_process_triple(),
        os.environ.get("NUMBA_CPU_NAME") or binding.get_host_cpu_name(),
        binding.get_host_cpu_features().flatten(),
    )
    settings = [os.environ.get(name) for name in _SETTINGS]
    versions = sys.version_info[:2], getattr(sys, "abiflags", ""), metadata.version("numba")
    return hashlib.sha256(repr((processor, settings, versions)).encode()).hexdigest()[:8]


def _user_cache() -> Path:
    if sys.platform == "win32":
        return Path(os.environ.get("LOCALAPPDATA", ""), "numba", "Cache")
    if sys.platform == "darwin":
        return Path(os.path.expanduser("~/Library/Caches"), "numba")
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "numba")


def _folders() -> list[Path]:
    """Return where Numba keeps the kernels of this installation, in the order that it tries."""
    kernels = os.path.abspath(_SOURCES / "kernels")
    own = f"kernels_{hashlib.sha1(kernels.encode(), usedforsecurity=False).hexdigest()}"
    if given := os.environ.get("NUMBA_CACHE_DIR"):
        return [Path(given, own)]
    return [Path(kernels, "__pycache__"), _user_cache() / own]


def is_on_disk(kernel: str) -> bool:
    """Return whether a kernel has been compiled before, for this machine."""
    pattern = f"*.{kernel}_{source_digest()}_*.nbi.sha256"
    names = [path.name for folder in _folders() for path in folder.glob(pattern)]
    try:
        return any(machine_digest() in name for name in names)
    except (ImportError, OSError, RuntimeError):  # No compiler; loading would say so.
        return False


def add_to_tally(kernel: str, marks: int) -> int:
    """Add to a count that all processes share, as the length of a file; return the count."""
    for folder in _folders():
        with contextlib.suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            with open(folder / f"{kernel}_{source_digest()}.tally", "ab") as file:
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
