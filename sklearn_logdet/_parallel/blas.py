"""How many threads BLAS may use, and keeping it to one."""

import functools
import os
import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

from joblib import cpu_count, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_allowed: list[int] = []  # What BLAS had before each of our limits that are in force.
if hasattr(os, "register_at_fork"):  # No child may inherit the lock from a thread that it lacks.
    os.register_at_fork(
        before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
    )


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas().lib_controllers]


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`; None means as many threads as BLAS may use outside our own limit."""
    if n_jobs is not None:
        with parallel_config(backend="threading"):
            return effective_n_jobs(n_jobs)
    with _lock:
        if counts := _allowed[:1] or _blas_threads():
            return min(counts)
    # threadpoolctl cannot see this BLAS, such as Accelerate. joblib limits its workers by these.
    limits = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"))
    return min([cpu_count(), *(max(int(limit), 1) for limit in limits if limit.isdigit())])


def one_blas_thread(applies: bool = True) -> AbstractContextManager[None]:
    """Limit BLAS, whose threads slow down runs of small products, badly so on a busy machine."""
    return _limited_blas() if applies else nullcontext()


@contextmanager
def _limited_blas() -> Iterator[None]:
    """Lower the limit unless it is 1 already. Only the thread that lowered it restores it.

    OpenBLAS's limit is process-wide, and threadpoolctl lets one thread at a time change it. Those
    of MKL and OpenMP hold for one thread, so each worker has to come here itself.
    """
    with ExitStack() as restorers:
        with _lock:
            if max(before := _blas_threads(), default=1) > 1:
                limiter = ExitStack()
                limiter.enter_context(_blas().limit(limits=1))
                if _blas_threads() == before:  # Another thread is in control.
                    limiter.close()
                else:
                    _allowed.append(min(before))
                    restorers.callback(_restore, limiter, min(before))
        yield


def _restore(limiter: ExitStack, allowed: int) -> None:
    with _lock:
        _allowed.remove(allowed)
        limiter.close()
