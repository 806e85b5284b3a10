"""What all estimators share, whatever they take as input."""

import functools
from collections.abc import Callable
from typing import Any, Self, TypeVar, cast

from scipy import sparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from .migrations import FORMAT, upgraded
from .storage import decoded, encoded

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

    def set_output(self, *, transform: str | None = None) -> Self:
        """Change nothing, so that a pipeline can ask all its steps for tables."""
        return self


def as_configured(graph: Any) -> Any:
    """Return a sparse array, or a sparse matrix, as scikit-learn's ``sparse_interface`` asks."""
    wants_array = get_config().get("sparse_interface") == "sparray"
    return sparse.csr_array(graph) if wants_array else sparse.csr_matrix(graph)
