"""Recognising pandas, polars and similar tables."""

from typing import Any


def as_table(X: Any) -> Any:
    """Return a narwhals view of a pandas, polars or similar table, and None for anything else."""
    if not is_table(X):
        return None
    import narwhals

    table = narwhals.from_native(X)
    return table.collect() if isinstance(table, narwhals.LazyFrame) else table


def is_table(X: Any) -> bool:
    """Return whether X has columns. Asking a lazy table for them would run its query."""
    return hasattr(type(X), "columns")
