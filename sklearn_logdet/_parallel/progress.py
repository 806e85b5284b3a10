"""Progress bars."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def progress(total: int, label: str | None) -> Iterator[Callable[[], Any]]:
    """Yield a function to call after each step; it moves a bar if there is a `label`."""
    if label is None:
        yield lambda: None
        return
    from tqdm.auto import tqdm

    with tqdm(total=total, desc=label) as bar:
        yield bar.update
