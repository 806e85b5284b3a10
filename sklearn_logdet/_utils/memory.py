"""How much memory a job may take."""

import contextlib
from collections.abc import Iterator
from pathlib import Path

from sklearn import get_config

_OWN_CGROUPS, _CGROUP_ROOT = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# For versions 2 and 1: the folder, the limit, the usage, and the parts of it that are page cache,
# which the kernel gives up before it refuses memory.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
}


def working_bytes() -> int:
    """Return scikit-learn's budget for temporary arrays."""
    return int(get_config()["working_memory"] * 2**20)


def check_memory(n_bytes: float, what: str, alternative: str) -> None:
    """Refuse at once a job that the free memory, or what is left of a limit, cannot hold."""
    if n_bytes >= 2**27 and n_bytes > (
        free := max(min(*_free_of_process(), *_free_of_cgroups()), 0)
    ):
        raise MemoryError(
            f"{what} needs {n_bytes / 1e9:,.1f} GB, but {free / 1e9:,.1f} GB is free. {alternative}"
        )


def _free_of_process() -> Iterator[float]:
    import psutil

    yield from (psutil.virtual_memory().available, float("inf"))
    if hasattr(process := psutil.Process(), "rlimit"):
        usage = process.memory_info()
        for kind, used in ((psutil.RLIMIT_AS, usage.vms), (psutil.RLIMIT_DATA, usage.data)):
            if (limit := process.rlimit(kind)[0]) != psutil.RLIM_INFINITY:
                yield limit - used


def _free_of_cgroups() -> Iterator[int]:
    """Yield what a container or a job scheduler leaves, at each level that has a limit."""
    for line in _OWN_CGROUPS.read_text().splitlines() if _OWN_CGROUPS.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        (limit, usage, caches), own = _CGROUP_FILES[controller], Path(path.lstrip("/"))
        for folder in (_CGROUP_ROOT / controller / level for level in (own, *own.parents)):
            with contextlib.suppress(OSError, ValueError):  # No such level, or "max".
                free = int((folder / limit).read_text()) - int((folder / usage).read_text())
                counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                yield free + sum(int(counts.get(cache, 0)) for cache in caches)
