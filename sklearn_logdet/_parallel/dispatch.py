"""Sending tasks to threads, to joblib's workers or to a cluster."""

from collections.abc import Sequence
from typing import Any

from joblib.parallel import get_active_backend
from sklearn.utils.parallel import Parallel, delayed

from .cluster import Compute, Store, cluster_client, is_on_dask, on_cluster
from .progress import progress
from .threads import in_threads


def run_tasks(
    compute: Compute,
    shared: Any,
    tasks: Sequence[Any],
    store: Store,
    *,
    n_jobs: int | None,
    label: str | None = None,
    per_message: int = 32,
) -> None:
    """Call ``store(task, compute(shared, task))`` for each task, in any order.

    `compute` may run on a cluster, `per_message` tasks at a time, and `store` in a thread.
    """
    if len(tasks) == 1 and label is None:
        store(tasks[0], compute(shared, tasks[0]))
        return
    with progress(len(tasks), label) as advance:

        def finish(task: Any, result: Any) -> None:
            store(task, result)
            advance()

        if len(tasks) > per_message and (client := cluster_client()) is not None:
            on_cluster(client, compute, shared, tasks, finish, per_message)
            return
        in_threads(lambda task: finish(task, compute(shared, task)), tasks, n_jobs)


def run_fits(
    compute: Compute,
    shared: Any,
    tasks: Sequence[Any],
    store: Store,
    n_jobs: int | None,
    pre_dispatch: int | str,
) -> None:
    """Like `run_tasks`, for work that holds the GIL: `n_jobs` is scikit-learn's."""
    if (client := cluster_client()) is not None:
        on_cluster(client, compute, shared, tasks, store, per_message=1)
        return
    streams = get_active_backend()[0].supports_return_generator
    workers = Parallel(
        1 if is_on_dask() else n_jobs,
        pre_dispatch=pre_dispatch,
        return_as="generator" if streams else "list",
    )
    for task, result in zip(
        tasks, workers(delayed(compute)(shared, task) for task in tasks), strict=True
    ):
        store(task, result)
