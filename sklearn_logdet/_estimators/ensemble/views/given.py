"""The views that the user brings: a transformer, or the descriptors themselves."""

import hashlib
from collections.abc import Mapping

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags

from ...._descriptors.epochs import is_epochs
from ...._samples.base import Samples
from ...._samples.reading import as_samples
from ...._utils.storage import is_ours
from ...._utils.types import Array, Estimator, Input
from .base import Inputs, View


class GivenView(View, tag="given view"):
    """Descriptors that have been checked already."""

    def describe(self, inputs: Inputs) -> Samples:
        return inputs.given


class OwnView(View, tag="own view"):
    """A transformer that takes X as the user gave it."""

    pattern_rank = 1  # Its rows need not be channels.

    def __init__(self, descriptor: Estimator) -> None:
        super().__init__()
        self.descriptor = descriptor
        self.uses_targets = _may_use_targets(descriptor)

    @property
    def public(self) -> object:
        return self.descriptor

    def fit_describe(self, inputs: Inputs, y: Array) -> Samples:
        self.descriptor = clone(self.descriptor)
        return as_samples(self.descriptor.fit_transform(inputs.given, y))

    def describe(self, inputs: Inputs) -> Samples:
        return as_samples(self.descriptor.transform(inputs.given))


def _may_use_targets(descriptor: Estimator) -> bool:
    if isinstance(descriptor, Pipeline):
        return any(_may_use_targets(step) for _, step in descriptor.steps)
    if not is_ours(descriptor) or hasattr(descriptor, "transformer"):
        return True
    return get_tags(descriptor).target_tags.required


def own_views(views: Input) -> tuple[dict[str, View], bool]:
    """Return the user's views by name, and whether the text "default" is among them."""
    if views is None:
        return {}, True
    items = views.items() if isinstance(views, Mapping) else views
    if isinstance(views, str) or not np.iterable(items) or not len(views):
        raise ValueError(f"views must be None, or a list or a dict of transformers, not {views!r}.")
    named: dict[str, Estimator] = {}
    for item in items:
        name, view = item if isinstance(item, tuple) else (type(item).__name__, item)
        if not (hasattr(view, "transform") or (isinstance(view, str) and view == "default")):
            raise ValueError(f"The view {view!r} is neither a transformer nor 'default'.")
        named[name if name not in named else f"{name} {len(named) + 1}"] = view
    own: dict[str, View] = {k: OwnView(one) for k, one in named.items() if not isinstance(one, str)}
    return own, len(own) < len(named)


def first_copies_in(X: Input) -> Array:
    """Return, for each sample of any form, the index of the first one that equals it."""
    items = X.get_data() if is_epochs(X) else X
    if not (isinstance(items, list | tuple | np.ndarray) or getattr(items, "ndim", 0) == 1):
        return np.arange(len(X))
    seen: dict[bytes, int] = {}
    digests = (hashlib.sha256(np.asarray(item).tobytes()).digest() for item in items)
    return np.array([seen.setdefault(digest, k) for k, digest in enumerate(digests)])
