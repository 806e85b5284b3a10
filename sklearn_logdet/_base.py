"""What all estimators share, whatever they take as input."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

Method = TypeVar("Method", bound=Callable[..., Any])


def atomic(fit: Method) -> Method:
    """Make a fitting method leave the estimator as it was if it fails or is interrupted."""

    @functools.wraps(fit)
    def guarded(self: Any, *args: Any, **kwargs: Any) -> Any:
        before = dict(vars(self))
        try:
            return fit(self, *args, **kwargs)
        except BaseException:
            vars(self).clear()
            vars(self).update(before)
            raise

    return cast(Method, guarded)


class StackEstimator(BaseEstimator):
    """An estimator whose samples are arrays, not rows."""

    def _prepare(self, X: Any, reset: bool) -> Any:
        """Return X. scikit-learn's common checks, which pass rows, lift them to arrays here."""
        return X

    def _check_fitted(self) -> None:
        if "n_features_in_" not in vars(self):  # The full check builds tags, which is slow.
            check_is_fitted(self)

    def _check_size(self, stack: Any) -> None:
        if stack.shape[1] != self.n_features_in_:
            raise ValueError(
                f"X holds matrices of size {stack.shape[1]}, but {type(self).__name__} was fitted "
                f"on size {self.n_features_in_}."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        return tags


class StackOutputMixin(TransformerMixin, auto_wrap_output_keys=None):  # type: ignore[call-arg]
    """A transformer whose output is no table."""

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing, so that a pipeline can ask all its steps for tables."""
        return self


def slices(count: int, size: int) -> list[slice]:
    """Cut a range into slices. scikit-learn's gen_batches takes longer than a small prediction."""
    size = max(size, 1)
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]


@functools.lru_cache(maxsize=8)
def above_diagonal(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return a mask of the entries above the diagonal, and their rows and columns; all shared."""
    mask = np.arange(side)[:, None] < np.arange(side)
    rows, columns = mask.nonzero()
    return mask, rows.copy(), columns.copy()
