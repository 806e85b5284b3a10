import threading
from types import SimpleNamespace

import pytest
from joblib import cpu_count
from threadpoolctl import threadpool_info, threadpool_limits

from sklearn_logdet._parallel import blas
from sklearn_logdet._parallel.threads import in_threads


def limits():
    return [
        library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"
    ]


@pytest.mark.parametrize("first_out", [0, 1])
def test_overlapping_calls_leave_the_limits_as_they_were(first_out):
    entered, may_leave = ([threading.Event() for _ in range(2)] for _ in range(2))
    left, is_over = threading.Semaphore(0), threading.Event()

    def call(k):
        with blas.one_blas_thread():
            entered[k].set()
            may_leave[k].wait(30)
        left.release()
        is_over.wait(30)  # As in a pool, the thread lives on.

    before = limits()
    for k in range(2):
        threading.Thread(target=call, args=(k,), daemon=True).start()
        assert entered[k].wait(30)
    for k in (first_out, 1 - first_out):
        may_leave[k].set()
        assert left.acquire(timeout=30)
    after = limits()
    with threadpool_limits(1):
        assert set(limits()) == {1}
    is_over.set()
    assert after == before


def test_a_limit_that_holds_for_one_thread_is_set_in_each_worker(monkeypatch):
    class AsMKL(threading.local):
        num_threads = 4

        def __enter__(self):
            self.num_threads = 1

        def __exit__(self, *error):
            self.num_threads = 4

    library, seen = AsMKL(), []
    controller = SimpleNamespace(lib_controllers=[library], limit=lambda limits: library)
    monkeypatch.setattr(blas, "_blas", lambda: controller)
    in_threads(lambda _: seen.append(library.num_threads), range(50), n_jobs=2)
    assert (set(seen), library.num_threads) == ({1}, 4)


def test_a_blas_that_cannot_be_seen_gets_all_allowed_cores(monkeypatch):
    monkeypatch.setattr(blas, "_blas", lambda: SimpleNamespace(lib_controllers=[]))
    for name in ("OMP_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    assert blas.count_threads(None) == cpu_count()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert blas.count_threads(None) == 1
