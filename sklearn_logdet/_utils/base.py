"""What all estimators share, whatever they take as input."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Self, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.pipeline import Pipeline
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .migrations import FORMAT, upgraded
from .storage import decoded, encoded
from .types import Array

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic(fit: Method) -> Method:
    """Make a fitting method start afresh, and leave the estimator as it was if it fails.

    Only ``partial_fit`` keeps what earlier fits have learnt.
    """

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        state = vars(self)
        before = dict(state)
        learnt = {*state.get("_learnt", ()), *(name for name in state if name.endswith("_"))}
        settings = state.keys() - learnt
        try:
            if fit.__name__ != "partial_fit":
                for name in learnt:
                    state.pop(name, None)
            result = fit(self, *args, **kwargs)
        except BaseException:
            state.clear()
            state.update(before)
            raise
        state["_learnt"] = sorted({*state, "_learnt"} - settings)
        return result

    return cast(Method, guarded)


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays, not rows."""

    def __getstate__(self) -> dict[str, Any]:
        return {**encoded(dict(super().__getstate__())), "_format": FORMAT}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(upgraded(type(self), decoded(state)))

    def _prepare(self, X: Any, reset: bool) -> Any:
        """Return X. scikit-learn's common checks, which pass rows, lift them to arrays here."""
        return X

    def _check_fitted(self) -> None:
        if "n_features_in_" not in vars(self):  # The full check builds tags, which is slow.
            check_is_fitted(self)

    def _check_size(self, stack: Any) -> None:
        if stack.shape[-1] != self.n_features_in_:
            raise ValueError(
                f"X holds matrices of size {stack.shape[-1]}, but {type(self).__name__} was fitted "
                f"on size {self.n_features_in_}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class StackOutputMixin(TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer whose output is no table."""

    def __init_subclass__(cls, **options: Any) -> None:
        # scikit-learn would make a table of the output of any subclass that has feature names.
        super().__init_subclass__(**options, auto_wrap_output_keys=None)

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing, so that a pipeline can ask all its steps for tables."""
        return self


class ChannelNamesMixin:
    """A step that names the rows of its signals or matrices, for the next one to build on."""

    n_features_in_: int

    def _names_out(self, channels: list[str]) -> Sequence[str]:
        return channels

    def _count_channels(self) -> int:
        return self.n_features_in_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the output's channels, from those given, those seen at fit, or x0, x1, ..."""
        check_is_fitted(self, "n_features_in_")
        channels = getattr(self, "channel_names_", None)
        if input_features is not None:
            given = tuple(map(str, np.ravel(input_features)))
            if channels not in (None, given):
                raise ValueError(f"input_features is not equal to the channels at fit, {channels}.")
            channels = given
        names = names_or_numbers(channels, self._count_channels())
        return np.array(self._names_out(names), dtype=object)


def names_or_numbers(channels: Any, count: int) -> list[str]:
    """Return the names of `count` channels; without any, x0, x1, ..."""
    if channels is None:
        return [f"x{k}" for k in range(count)]
    if len(channels) != count:
        raise ValueError(
            f"input_features should have length equal to the number of channels, {count}, but has "
            f"{len(channels)} names."
        )
    return list(map(str, channels))


def with_blocks(by_block: Sequence[Sequence[str]], blocks: Sequence[str] | None) -> Array:
    """Put the name or the number of each block in front of the names within it."""
    pairs = zip(blocks or [f"block {k}" for k in range(len(by_block))], by_block, strict=True)
    return np.array([f"{block}: {name}" for block, own in pairs for name in own], dtype=object)


def steps_of(estimator: Any) -> list[Any]:
    """Return the steps of a model, which may be a nested pipeline or a fitted search."""
    model = getattr(estimator, "best_estimator_", estimator)
    if not isinstance(model, Pipeline):
        return [model]
    return [
        step
        for _, part in model.steps
        if part not in (None, "passthrough")
        for step in steps_of(part)
    ]


def as_configured(graph: Any) -> Any:
    """Return a sparse array, or a sparse matrix, as scikit-learn's ``sparse_interface`` asks."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(graph) if wants_array else sparse.csr_matrix(graph)
