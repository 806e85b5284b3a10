"""Running independent tasks on threads."""

import threading
from collections.abc import Callable, Sequence
from typing import Any

from sklearn import config_context, get_config

from .blas import count_threads, one_blas_thread


def in_threads(work: Callable[[Any], None], tasks: Sequence[Any], n_jobs: int | None) -> None:
    """Call `work` on each task, in this process."""
    if len(tasks) == 1:
        work(tasks[0])
        return
    n_threads = min(count_threads(n_jobs), len(tasks))
    with one_blas_thread():
        if n_threads > 1:
            _share_out(work, tasks, n_threads)
            return
        for task in tasks:
            work(task)


def _share_out(work: Callable[[Any], None], tasks: Sequence[Any], n_threads: int) -> None:
    """Let threads take tasks until none is left, one fails, or the user interrupts.

    joblib's threads poll every 10 ms, which is longer than many whole jobs. A ThreadPoolExecutor
    hangs for good if Ctrl-C arrives while `submit` holds one of its locks.
    """
    pending, config = iter(tasks), get_config()
    errors: list[BaseException] = []

    def take_tasks() -> None:
        try:
            with config_context(**config):
                for task in pending:
                    if errors:
                        return
                    with one_blas_thread():
                        work(task)
        except BaseException as error:
            errors.append(error)

    started = []
    try:
        for _ in range(n_threads):
            (thread := threading.Thread(target=take_tasks, daemon=True)).start()
            started.append(thread)
        for thread in started:
            while thread.is_alive():
                thread.join(0.02)  # Not every platform interrupts a wait without an end.
    except BaseException as error:
        errors.insert(0, error)
        for thread in started:
            thread.join()
    if errors:
        raise errors[0]
