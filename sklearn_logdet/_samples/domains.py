"""Samples that carry their domain through pipelines and cross-validation."""

from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, MetaEstimatorMixin, clone
from sklearn.utils import Tags, _safe_indexing, get_tags  # Documented, despite its name.
from sklearn.utils.validation import check_is_fitted

from .._utils.base import StackOutputMixin, atomic
from .._utils.validation import as_labels
from .sourced import spans_of, with_spans

_WOULD_BE_LOST = (
    "A step is reading WithDomains as a plain array, which would lose the domains. Wrap that step "
    "in KeepDomains, as in KeepDomains(FunctionTransformer(detrend)). The samples alone are X.X."
)


class WithDomains:
    """Samples together with the domain (subject, day, run) of each.

    scikit-learn routes no metadata to the predictions that a named scorer or
    ``cross_val_predict`` makes. Inside X, domains are split with the samples, pass through
    this package's descriptors, and reach `Recenter` at fit and at prediction. Another library's
    step before it needs `KeepDomains`.

    Parameters
    ----------
    X : array-like of length n_samples
        Signals or matrices.
    domains : array-like of shape (n_samples,)
        Numbers or strings.
    """

    def __init__(self, X: Any, domains: ArrayLike) -> None:
        self.X, self.domains = X, as_labels(domains, "domains", len(X))

    @property
    def shape(self) -> tuple[int]:
        """Number of samples; scikit-learn indexes whatever has a shape as an array."""
        return (len(self),)

    def __len__(self) -> int:
        return len(self.domains)

    def __getitem__(self, key: Any) -> "WithDomains":
        if isinstance(key, tuple) and (len(key) != 2 or key[1] is not Ellipsis):
            raise TypeError(_WOULD_BE_LOST)
        chosen = np.atleast_1d(np.arange(len(self))[key])
        return WithDomains(_safe_indexing(self.X, chosen), self.domains[chosen])

    def __array__(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise TypeError(_WOULD_BE_LOST)

    __array_namespace__ = __add__ = __sub__ = __mul__ = __rmul__ = __truediv__ = __pow__ = __array__

    def __getattr__(self, name: str) -> NoReturn:
        is_of_arrays = not name.startswith("_") and hasattr(np.ndarray, name)
        raise AttributeError(_WOULD_BE_LOST if is_of_arrays else f"WithDomains has no {name!r}.")

    @staticmethod
    def strip(X: Any) -> Any:
        """Return the samples of X without domains."""
        return X.X if isinstance(X, WithDomains) else X

    @staticmethod
    def carry(X: Any, transformed: Any) -> Any:
        """Give `transformed` the domains of X, and the spans of its windows, if it has any."""
        if isinstance(X, WithDomains):
            return WithDomains(WithDomains.carry(X.X, transformed), X.domains)
        return with_spans(transformed, spans_of(X))


class KeepDomains(MetaEstimatorMixin, StackOutputMixin, BaseEstimator):
    """Take the domains of `WithDomains` round another library's transformer.

    Parameters
    ----------
    transformer : estimator
        It gets the bare samples, and has to return one result for each, in the same order.

    Attributes
    ----------
    transformer_ : estimator
        The fitted copy.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn.preprocessing import FunctionTransformer
    >>> from sklearn_logdet import KeepDomains, WithDomains
    >>> X = WithDomains(np.ones((2, 3, 10)), ["monday", "friday"])
    >>> KeepDomains(FunctionTransformer(np.square)).fit_transform(X).domains.tolist()
    ['monday', 'friday']
    """

    def __init__(self, transformer: Any) -> None:
        self.transformer = transformer

    def __sklearn_tags__(self) -> Tags:
        tags, inner = super().__sklearn_tags__(), get_tags(self.transformer)
        tags.input_tags, tags.target_tags = inner.input_tags, inner.target_tags
        return tags

    @property
    def n_features_in_(self) -> int:
        """That of the fitted transformer."""
        return self.transformer_.n_features_in_

    @atomic
    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit a copy of the transformer on the bare samples."""
        self.transformer_ = clone(self.transformer).fit(WithDomains.strip(X), y, **params)
        return self

    @atomic
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit and transform, by the transformer's own ``fit_transform``."""
        self.transformer_ = clone(self.transformer)
        transformed = self.transformer_.fit_transform(WithDomains.strip(X), y, **params)
        return WithDomains.carry(X, transformed)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Any:
        """Return the transformer's names or, if it has none, the same channels."""
        check_is_fitted(self, "transformer_")
        if hasattr(self.transformer_, "get_feature_names_out"):
            return self.transformer_.get_feature_names_out(input_features)
        return input_features

    def transform(self, X: Any) -> Any:
        """Transform the samples, and give them their domains back."""
        check_is_fitted(self, "transformer_")
        return WithDomains.carry(X, self.transformer_.transform(WithDomains.strip(X)))


def check_spelling(domains: list[Any]) -> None:
    """Refuse ids that look alike but differ in type, such as 1 and "1"."""
    if len({_types(domain) for domain in domains}) < 2:
        return
    seen: dict[Any, Any] = {}
    for domain in domains:
        earlier = seen.setdefault(_meaning(domain), domain)
        if earlier != domain and _types(earlier) != _types(domain):
            raise ValueError(
                f"The domain {domain!r} looks like the domain {earlier!r}, but has another type. "
                "Give all ids the same type, or a new domain another id."
            )


def _types(domain: Any) -> Any:
    return tuple(map(_types, domain)) if isinstance(domain, tuple) else type(domain)


def _meaning(domain: Any) -> Any:
    if isinstance(domain, tuple):
        return tuple(map(_meaning, domain))
    text = domain.decode(errors="replace") if isinstance(domain, bytes) else str(domain)
    try:
        return float(text)
    except ValueError:
        return text.strip().replace("T", " ").removesuffix(" 00:00:00")
