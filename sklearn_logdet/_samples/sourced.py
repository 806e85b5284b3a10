"""Arrays that remember which recording each sample is from, and where in it."""

import copy
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from .._utils.types import Array
from .base import Collection

# Samples of one source overlap in time if their ranges from start to stop do.
SPAN = np.dtype([("source", np.int64), ("start", np.int64), ("stop", np.int64)])
_EVERYTHING = slice(None)
_LISTS = list, tuple


class Sourced(np.ndarray):
    """One sample or a stack of them, with the facts that plain numbers cannot tell.

    The facts follow the samples through indexing, copying, joining, arithmetic and pickling.
    Anything that may move the channels gives an array without them.
    """

    recordings: Array | None  # An object for each sample, or None for one that has no recording.
    spans: Array | None  # A `SPAN` for each sample.
    is_stack: bool

    def __array_finalize__(self, source: Any) -> None:
        self.recordings, self.spans, self.is_stack = None, None, False

    @property
    def has_facts(self) -> bool:
        """Whether anything is known, which it is not after a transposition, say."""
        return self.recordings is not None or self.spans is not None

    def _facts(self, rows: Any = _EVERYTHING) -> tuple[Array | None, Array | None]:
        recordings = None if self.recordings is None else self.recordings[rows]
        return recordings, None if self.spans is None else self.spans[rows]

    def _like(self, values: Array) -> Array:
        return sourced(values, *self._facts(), self.is_stack)

    def __getitem__(self, key: Any) -> Any:
        part = np.asarray(self)[key]
        if not isinstance(part, np.ndarray):
            return part
        keys = key if isinstance(key, tuple) else (key,)
        if not self.is_stack:
            adds_axis = len(keys) > 0 and keys[0] is None
            keeps = _keeps_channels(keys[adds_axis:], self.ndim)
            return sourced(part, *self._facts(), adds_axis) if keeps else part
        if not keys or keys[0] is Ellipsis:
            return self._like(part) if _keeps_channels(keys, self.ndim - 1) else part
        if not _keeps_channels(keys[1:], self.ndim - 1) or keys[0] is None or np.ndim(keys[0]) > 1:
            return part
        if part.ndim == self.ndim:
            return sourced(part, *self._facts(keys[0]))
        return sourced(part, *self._facts([keys[0]]), is_stack=False)

    def __iter__(self) -> Iterator[Any]:
        if not self.is_stack:
            return iter(np.asarray(self))
        samples = enumerate(np.asarray(self))
        return (sourced(one, *self._facts(slice(k, k + 1)), is_stack=False) for k, one in samples)

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        is_by_entry = context is not None and context[0].signature is None
        if is_by_entry and array.shape == self.shape and array.dtype.kind in "fc":
            return self._like(array)
        return np.asarray(array)[()]

    def __array_function__(self, function: Callable, types: Any, args: Any, kwargs: Any) -> Any:
        if args and function is np.concatenate and any(map(_holds_objects, args[0])):
            return np.fromiter((sample for part in args[0] for sample in part), object)
        result = super().__array_function__(function, types, args, kwargs)
        if not args:
            return result
        if function in (np.concatenate, np.vstack, np.hstack, np.stack):
            axis = args[1] if len(args) > 1 else kwargs.get("axis", int(function is np.hstack))
            return _with_joined_facts(result, list(args[0]), axis, function is np.stack)
        if args[0] is not self:
            return result
        if function in (np.nan_to_num, np.copy, np.real, np.round):
            return self._like(result)
        if function is np.delete and self.is_stack and (*args[2:], kwargs.get("axis"))[0] == 0:
            return sourced(result, *self._facts(np.delete(np.arange(len(self)), args[1])))
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return sourced, (np.asarray(self), *self._facts(), self.is_stack)

    def __deepcopy__(self, memo: Any = None) -> Any:
        return self.copy()

    __copy__ = __deepcopy__

    def copy(self, order: Any = "C") -> Any:
        """Return a copy with the same facts."""
        return self._like(np.asarray(self).copy(order))

    def astype(self, *args: Any, **kwargs: Any) -> Any:
        """Return the same samples in another type."""
        return self._like(np.asarray(self).astype(*args, **kwargs))

    def take(self, indices: Any, axis: Any = None, *args: Any, **kwargs: Any) -> Any:
        """Return some samples with their facts, or other parts without."""
        if axis == 0 and not args and kwargs in ({}, {"out": None, "mode": "raise"}):
            return self[np.asarray(indices)]
        return np.asarray(self).take(indices, axis, *args, **kwargs)


def _with_joined_facts(joined: Array, parts: list[Any], axis: int, adds_axis: bool) -> Array:
    """Return samples that were put in a row, or parts of one put end to end, with their facts."""
    if not all(isinstance(part, Sourced) and part.has_facts for part in parts):
        return joined
    recordings = _joined([part.recordings for part in parts])
    if axis == 0 and all(part.is_stack != adds_axis for part in parts):
        return sourced(joined, recordings, _joined([part.spans for part in parts]))
    is_along_time = axis in (1, -1) and not (adds_axis or parts[0].is_stack)
    if is_along_time and recordings is not None and len(set(recordings)) == 1:
        return sourced(joined, recordings[:1], None, is_stack=False)
    return joined


def _keeps_channels(keys: tuple[Any, ...], ndim: int) -> bool:
    """Return whether an index into one sample at most crops its last axis."""
    if keys and isinstance(keys[-1], slice) and keys[-1].step in (None, 1):
        reaches_last = len(keys) == ndim or any(key is Ellipsis for key in keys)
        keys = keys[:-1] if reaches_last else keys
    return all(key is Ellipsis or (isinstance(key, slice) and key == _EVERYTHING) for key in keys)


def _holds_objects(X: Any) -> bool:
    return type(X) is np.ndarray and X.dtype == object and X.ndim == 1


def _joined(parts: Sequence[Array | None]) -> Array | None:
    known = [part for part in parts if part is not None]
    return np.concatenate(known) if known and len(known) == len(parts) else None


def sourced(
    values: Array, recordings: Array | None, spans: Array | None, is_stack: bool = True
) -> Array:
    """Return a view of the values that holds the facts, if there are any."""
    if recordings is None and spans is None:
        return np.asarray(values)
    found = np.asarray(values).view(Sourced)
    found.recordings, found.spans, found.is_stack = recordings, spans, is_stack
    return found


def for_each(recording: object, count: int) -> Array | None:
    """Return the `recordings` of samples that all come from one."""
    if recording is None:
        return None
    recordings = np.empty(count, object)
    recordings.fill(recording)
    return recordings


def as_spans(sources: Array | int, starts: Array, stops: Array) -> Array:
    """Return an array of `SPAN`."""
    spans = np.empty(len(starts), SPAN)
    spans["source"], spans["start"], spans["stop"] = sources, starts, stops
    return spans


def spans_of(X: Any) -> Array | None:
    """Return the spans of a stack or a list of samples, if all have one."""
    if isinstance(X, Sourced):
        return X.spans if X.is_stack else None
    if isinstance(X, Collection):
        return X.spans
    if (_holds_objects(X) or isinstance(X, _LISTS)) and len(X) > 1 and hasattr(X[0], "spans"):
        return _joined([getattr(item, "spans", None) for item in X])
    return None


def with_spans(transformed: Any, spans: Array | None) -> Any:
    """Give a step's output the spans of its input, if it holds several samples."""
    if spans is None or len(spans) < 2:
        return transformed
    if isinstance(transformed, Collection):
        transformed = copy.copy(transformed)
        transformed.spans = spans
    return sourced(transformed, None, spans) if type(transformed) is np.ndarray else transformed
