"""What the transformers of signals share: reading their input, and checking it against the fit."""

import warnings
from typing import Any, Self

import numpy as np

from .._samples.domains import WithDomains
from .._samples.sourced import with_spans
from .._utils.base import StackEstimator, StackOutputMixin, atomic
from .._utils.indices import evenly_spaced
from .._utils.tables import as_table, is_table
from .columns import clocks_among, names_a_column
from .confounds import goes_with_targets
from .epochs import Recording
from .grouping import group_rows
from .reading import read_signals
from .signals import SignalBlocks, Signals

_DROPOUTS = 0.1  # Of the trials. Where no more have zeros at an end, those are accidents.
_SURELY = 1e-3  # The test's level: zeros should count as padding by chance only rarely.


class SignalEstimator(StackEstimator):
    """An estimator that reads signals in any form, and checks later ones against the first."""

    rowvar: bool | None
    _depends_on: tuple[str, ...] = ("band",)  # See `Recording.check_matches`.
    _strips_zeros = True  # Whether zeros at a trial's ends can be padding.

    @property
    def _takes_signals(self) -> bool:
        return True

    def _read_signals(self, X: Any, rowvar: bool) -> Signals:
        return read_signals(X, rowvar)

    def _group(self, X: Any, y: Any, groups: Any, reset: bool) -> tuple[Any, Any]:
        """Split a long table. Labels given for each row are reduced, and never become a channel."""
        table, features = as_table(X), None
        if table is not None:
            X = table.to_native()
            if (others := getattr(self, "_other_columns", None)) is not None:
                features = [column for column in table.columns if column not in others]
        is_per_row = y is not None and (names_a_column(table, y) or len(y) == len(X))
        grouped = group_rows(X, groups, y if is_per_row else None, features=features)
        if reset and table is not None:
            self._other_columns = set(table.columns) - set(grouped.features)
        return grouped.blocks, grouped.y if is_per_row else y

    def _read(self, X: Any, y: Any, groups: Any, reset: bool) -> tuple[Signals, Any]:
        if isinstance(X, Signals):  # Another descriptor has read and checked them.
            if reset:
                self.n_features_in_ = X.n_channels
            return X, y
        # Aligning each domain undoes its own projectors.
        aspects = self._depends_on + (() if isinstance(X, WithDomains) else ("projectors",))
        X = self._prepare(WithDomains.strip(X), reset)
        if groups is not None:
            X, y = self._group(X, y, groups, reset)
        signals = self._read_signals(X, self.rowvar is None or self.rowvar)
        if self._takes_signals:
            self._warn_if_misread(signals, reset)
            signals = self._unpadded(signals, y, reset)
        if reset:
            _refuse_clocks(X, signals)
            if self._takes_signals:
                _warn_of_markers(signals)
            self.n_features_in_, self.channel_names_ = signals.n_channels, signals.names
            self._recording = tuple(signals.recordings[0]) if signals.recordings else None
        elif hasattr(self, "channel_names_"):
            signals = self._with_known_channels(signals)
        if (known := getattr(self, "_recording", None)) is not None:
            for recording in signals.recordings:
                when = "in X[0]" if reset else "at fit"
                recording.check_matches(Recording(*known), aspects, when)
        return signals, y

    def _unpadded(self, signals: Signals, y: Any, reset: bool) -> Signals:
        stripped = signals.unpadded(self._strips_zeros)
        if not reset or stripped is signals:
            return stripped
        with_zeros = signals.unpadded(strips_zeros=False)
        if not _zeros_tell_targets(with_zeros, stripped, y):
            return stripped
        warnings.warn(
            "Many trials start or end with zeros whose number goes with y, so the zeros are kept "
            "as a signal at rest. If they are padding, make them NaN, or pass a list of trials.",
            stacklevel=2,
        )
        self._strips_zeros = False
        return with_zeros

    def _warn_if_misread(self, signals: Signals, reset: bool) -> None:
        if signals.are_symmetric():
            warnings.warn(
                "X looks like covariance matrices already, but is read as signals. Give matrices "
                "straight to the estimator, with no descriptor.",
                stacklevel=2,
            )
        is_first_sight = reset or not hasattr(self, "channel_names_")
        if not is_first_sight or self.rowvar is not None or signals.has_known_axes:
            return
        if signals.n_channels >= max(2.5 * (n_times := signals.lengths.max()), 25):
            warnings.warn(
                f"X is read as {signals.n_channels} channels of only {n_times} time samples. If "
                "time is in its rows, as in nilearn, pass rowvar=False; if not, rowvar=True.",
                stacklevel=2,
            )

    def _with_known_channels(self, signals: Signals) -> Signals:
        signals = signals.with_channels(self.channel_names_, "X", "seen at fit")
        if signals.n_channels != self.n_features_in_:
            raise ValueError(
                f"X has {signals.n_channels} channels, but {type(self).__name__} was fitted on "
                f"{self.n_features_in_}. If X has its channels on the other axis, transpose it, "
                "or check rowvar."
            )
        return signals


class SignalTransformer(StackOutputMixin, SignalEstimator):
    """A transformer of signals. Subclasses supply `_fit` and `_transform`."""

    # Routed `groups` are usually a splitter's subjects, so they come here only if asked for.
    __metadata_request__fit = __metadata_request__transform = {"groups": False}  # noqa: RUF012

    def _fit(self, signals: Signals, y: Any) -> None:
        raise NotImplementedError

    def _transform(self, signals: Signals) -> Any:
        raise NotImplementedError

    def _fit_transform(self, signals: Signals, y: Any) -> Any:
        self._fit(signals, y)
        return self._transform(signals)

    @atomic
    def fit(self, X: Any, y: Any = None, groups: Any = None) -> Self:
        """Learn from the training signals.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_channels, n_times)
            Also a list of samples of unequal length, the blocks of `group_rows`, a list of
            tables, MNE Epochs, or with `groups` a long table.
        y : array-like of shape (n_samples,), default=None
            Labels, for the transformers that use them. With `groups`, also one for each row, or the
            name of their column.
        groups : array-like of shape (n_rows,) or column name, default=None
            The sample to which each row of a long table belongs.

        Returns
        -------
        self : object
        """
        self._fit(*self._read(X, y, groups, reset=True))
        return self

    def transform(self, X: Any, groups: Any = None) -> Any:
        """Transform each sample, or each group in order of first appearance; see `fit`."""
        self._check_fitted()
        signals, _ = self._read(X, None, groups, reset=False)
        return WithDomains.carry(X, with_spans(self._transform(signals), signals.spans))

    @atomic
    def fit_transform(self, X: Any, y: Any = None, groups: Any = None) -> Any:
        """Fit and transform, reading the signals once; see `fit`."""
        signals, y = self._read(X, y, groups, reset=True)
        return WithDomains.carry(X, with_spans(self._fit_transform(signals, y), signals.spans))


def _zeros_tell_targets(with_zeros: Signals, stripped: Signals, y: Any) -> bool:
    n_zeros = with_zeros.lengths - stripped.lengths
    if np.mean(n_zeros > 0) <= _DROPOUTS:
        return False
    onsets = np.array([sample.any(axis=0).argmax() for sample in with_zeros.samples])
    return any(
        goes_with_targets(counts, y, _SURELY) for counts in (n_zeros, onsets * (n_zeros > 0))
    )


def _warn_of_markers(signals: Signals) -> None:
    for channel in signals.marker_channels():
        warnings.warn(
            f"The {signals.name_channel(channel)} is 0 but for rare whole numbers, like a row of "
            "event markers, which would give the labels away. Drop it, unless it is a signal.",
            stacklevel=2,
        )


def _refuse_clocks(X: Any, signals: Signals) -> None:
    """Refuse a list of tables, one for each trial, that still have their time column."""
    if isinstance(signals, SignalBlocks) or not isinstance(signals.samples, list):
        return
    if not is_table(first := next(iter(X))):
        return
    features = as_table(first).columns
    blocks = [signals.samples[k].T[:1000] for k in evenly_spaced(len(signals), 20)]
    if 0 < len(clocks := clocks_among(features, blocks)) < len(features):
        raise ValueError(
            f"The column {clocks[0]!r} looks like a clock, and would become a channel. Drop it. If "
            "it is a channel, pass the tables' values as arrays, with rowvar=False."
        )
