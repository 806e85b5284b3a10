"""Running tasks on the user's dask cluster."""

import io
import pickle
import warnings
from collections.abc import Callable, Sequence
from typing import Any

from joblib import parallel_config
from joblib.parallel import get_active_backend
from sklearn import config_context, get_config

from .._utils.storage import Stored

Compute = Callable[[Any, Any], Any]
Store = Callable[[Any, Any], None]


def is_on_dask() -> bool:
    """Return whether the user chose joblib's dask backend."""
    return hasattr(get_active_backend()[0], "client")


def cluster_client() -> Any:
    """Return the dask client, unless this is one of its tasks.

    A task that waited for tasks of its own would hold the thread that they need.
    """
    if not is_on_dask():
        return None
    from distributed import get_worker

    try:
        get_worker()
    except ValueError:
        return get_active_backend()[0].client
    return None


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
                if isinstance(obj, Stored):
                    return object.__new__, (type(obj),), vars(obj)
                return super().reducer_override(obj)

        WholePickler(stream := io.BytesIO()).dump(self.content)
        return _open_parcel, (stream.getvalue(),)


def _open_parcel(data: bytes) -> _Parcel:
    return _Parcel(pickle.loads(data))


def _compute_batch(job: _Parcel, batch: _Parcel) -> list[Any]:
    compute, shared, config = job.content
    with parallel_config(backend="threading"), config_context(**config):
        return [compute(shared, task) for task in batch.content]


def on_cluster(
    client: Any, compute: Compute, shared: Any, tasks: Sequence[Any], store: Store, per_message: int
) -> None:
    """Call ``store(task, compute(shared, task))``, sending `per_message` tasks at a time."""
    from distributed import as_completed

    # Submitted, not scattered: the scheduler can then make it again if its worker is lost.
    parcel = _Parcel((compute, shared, get_config()))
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
