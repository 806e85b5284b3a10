"""Running independent tasks on threads, or on the user's dask cluster."""

import functools
import io
import pickle
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import ThreadpoolController

from . import backends
from .samples import Samples

Compute = Callable[[Any, Any], Any]
Store = Callable[[Any, Any], None]
_lock = threading.Lock()
_limiters: list[Any] = []


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def count_threads(n_jobs: int | None) -> int:
    """Resolve `n_jobs`; None means as many threads as BLAS may use outside our own limit."""
    if n_jobs is None:
        with _lock:
            return _limiters[0][1] if _limiters else _blas_threads()
    with parallel_config(backend="threading"):
        return effective_n_jobs(n_jobs)


def _blas_threads() -> int:
    return min((library.num_threads for library in _blas().lib_controllers), default=1)


def one_blas_thread(applies: bool = True) -> AbstractContextManager[None]:
    """Limit BLAS, whose threads slow down runs of small products, badly so on a busy machine."""
    return _limited_blas() if applies else nullcontext()


@contextmanager
def _limited_blas() -> Iterator[None]:
    """Set the process-wide limit: the first caller in does, and the last one out restores it."""
    with _lock:
        allowed = 0 if _limiters else _blas_threads()
        _limiters.append((_blas().limit(limits=1) if allowed > 1 else None, allowed))
    try:
        yield
    finally:
        with _lock:
            if limiter := _limiters.pop()[0]:
                limiter.restore_original_limits()


@contextmanager
def progress(total: int, label: str | None) -> Iterator[Callable[[], Any]]:
    """Yield a function to call after each step; it moves a bar if there is a `label`."""
    if label is None:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=label) as bar:
        yield bar.update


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


def _cluster() -> Any:
    """Return the dask client, if the user chose joblib's dask backend."""
    return getattr(get_active_backend()[0], "client", None)


def run(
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

        if len(tasks) > per_message and (client := _cluster()) is not None:
            _on_cluster(client, compute, shared, tasks, finish, per_message)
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
    """Like `run`, for work that holds the GIL: `n_jobs` means what it does in scikit-learn."""
    if (client := _cluster()) is not None:
        _on_cluster(client, compute, shared, tasks, store, per_message=1)
        return
    streams = get_active_backend()[0].supports_return_generator
    workers = Parallel(
        n_jobs, pre_dispatch=pre_dispatch, return_as="generator" if streams else "list"
    )
    for task, result in zip(
        tasks, workers(delayed(compute)(shared, task) for task in tasks), strict=True
    ):
        store(task, result)


class _Parcel:
    """Hides its content from dask, which would search lists and tuples for tasks."""

    def __init__(self, content: Any) -> None:
        self.content = content

    def deliver(self) -> "_Parcel":
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        import cloudpickle

        class WholePickler(cloudpickle.Pickler):
            """Sends factors along, so that workers start from the same bits as this process."""

            def reducer_override(self, obj: Any) -> Any:
                if isinstance(obj, Samples):
                    return object.__new__, (type(obj),), vars(obj)
                return super().reducer_override(obj)

        WholePickler(stream := io.BytesIO()).dump(self.content)
        return _open_parcel, (stream.getvalue(),)


def _open_parcel(data: bytes) -> _Parcel:
    return _Parcel(pickle.loads(data))


def _compute_batch(job: _Parcel, batch: _Parcel) -> list[Any]:
    compute, shared, config, on_lanes = job.content
    if on_lanes:
        backends.COMPARING.load()
    with parallel_config(backend="threading"), config_context(**config):
        return [compute(shared, task) for task in batch.content]


def _on_cluster(
    client: Any, compute: Compute, shared: Any, tasks: Sequence[Any], store: Store, per_message: int
) -> None:
    from distributed import as_completed

    # Submitted, not scattered: the scheduler can then make it again if its worker is lost.
    parcel = _Parcel((compute, shared, get_config(), backends.COMPARING.loaded is not None))
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        job = client.submit(parcel.deliver, pure=False)
    batches = (tasks[k : k + per_message] for k in range(0, len(tasks), per_message))
    pending = {client.submit(_compute_batch, job, _Parcel(b), pure=False): b for b in batches}
    try:
        for future in as_completed(list(pending)):
            for task, result in zip(pending.pop(future), future.result(), strict=True):
                store(task, result)
    finally:
        client.cancel([job, *pending])
