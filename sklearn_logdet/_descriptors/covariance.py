"""Covariance matrices of signals."""

from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Tags

from .._linalg import backends
from .._utils.base import ChannelNamesMixin
from .._utils.indices import evenly_spaced
from .._utils.memory import check_memory
from .._utils.types import Array
from .._utils.validation import check_option, check_real
from . import shrinkage as estimators
from .epochs import is_time_frequency
from .lengths import UsualLength
from .reading import read_blocks, read_signals, read_time_frequency
from .shrinkage import diagonals, is_flat
from .signals import SignalBlocks, Signals
from .transformer import SignalTransformer

_FAR_FROM_ZERO = 1e4  # In standard deviations. Embedding squares this, and rounding sets in.
_TOO_FAR = 3e6  # From here on, rounding would leave an embedded matrix singular.
_PIECES = 4  # Of an excerpt of a longer trial: enough to cover the phases of a gesture.
_ESTIMATORS = ("schaefer_strimmer", "oas", "ledoit_wolf", "shrunk", "sample", "tyler")


class CovarianceDescriptor(ChannelNamesMixin, SignalTransformer):
    """Estimate one covariance matrix for each trial or group.

    By default the correlations are shrunk towards zero and the variances are kept.
    The result is positive definite even for short, average-referenced or ICA-cleaned trials,
    and divergences between results depend neither on the units of any channel nor on flat ones.
    Nor do they tell a trial's length: a longer one is described by excerpts of the usual length.

    Parameters
    ----------
    estimator : str or object, default="schaefer_strimmer"
        The default is Schäfer and Strimmer's intensity for correlations, in its form for Gaussian
        signals, kept between ``2 / n_times`` and ``n_channels / (n_channels + n_times)``. "oas" and
        "ledoit_wolf" are scikit-learn's rules, "shrunk" uses a fixed `shrinkage`, and "sample"
        none. "tyler" resists outliers, and centres on the median.
        Any scikit-learn covariance estimator is cloned and fitted on each sample.
    shrinkage : float in [0, 1] or "oas", default=None
        Weight of the target for "shrunk" (None is 0.1) and "tyler" (None is the default rule).
    target : {"diagonal", "identity"}, default="diagonal"
        What to shrink towards. "identity", scaled to the mean variance, gives scikit-learn's
        and pyRiemann's estimates, and suits only channels that share a unit. The default rule is
        then OAS.
    mean : {"remove", "keep", "embed"}, default="remove"
        "keep" gives uncentred second moments. "embed" gives ``[[C + m m^T, m], [m^T, 1]]``, one
        size larger, which tells apart samples that differ in their mean ``m``. It is
        measured from `offsets_`, which changes no AB divergence.
    normalize : {None, "correlation", "trace"}, default=None
        Scale the covariance to a unit diagonal or to a unit trace.
    nan_policy : {"raise", "omit"}, default="raise"
        "omit" drops the time samples at which any channel is NaN. With either, NaN at the ends of
        all channels is padding, and a channel that is NaN throughout a trial counts as flat in it.
    rowvar : bool, default=None
        Whether arrays have their channels in rows. None is True, with a warning if channels then
        far outnumber time samples. Tables and the blocks of `group_rows` have them in columns.
    block_axis : int, default=None
        An axis of X that runs over bands or windows; MOABB's filter banks have -1. Each position
        on it gets a covariance, and the output has the shape (n_samples, n_blocks, n, n). An MNE
        EpochsTFR gives a block for each frequency by itself.

    Attributes
    ----------
    typical_variances_ : ndarray of shape (n_channels,) or None
        With shrinkage, stands in for the variance of a channel that is flat in a trial.
    flat_channels_ : ndarray of shape (n_channels,) or None
        Marks the channels that were flat in all training trials. They count as flat from then on.
    offsets_ : ndarray of shape (n_channels,) or None
        For "embed": the level of each channel that lies over 10,000 standard deviations from
        zero, such as a latitude, and 0 for the others.
    block_descriptors_ : list of CovarianceDescriptor
        With `block_axis`: one for each block, which holds the three attributes above.
    channel_names_ : tuple of str or None
        Names seen at fit, which later input must match.
    n_features_in_ : int
        Number of channels.

    Examples
    --------
    >>> from sklearn_logdet import CovarianceDescriptor
    >>> from sklearn_logdet.datasets import make_epochs
    >>> epochs, y = make_epochs(20, n_channels=4, random_state=0)
    >>> CovarianceDescriptor().fit_transform(epochs).shape
    (20, 4, 4)
    """

    _counts_flat_channels = False  # Stored models of format 1 do, and must keep their values.
    _usual_length: UsualLength | None = None

    def __init__(
        self,
        estimator: Any = "schaefer_strimmer",
        *,
        shrinkage: float | str | None = None,
        target: str = "diagonal",
        mean: str = "remove",
        normalize: str | None = None,
        nan_policy: str = "raise",
        rowvar: bool | None = None,
        block_axis: int | None = None,
    ) -> None:
        self.estimator = estimator
        self.shrinkage = shrinkage
        self.target = target
        self.mean = mean
        self.normalize = normalize
        self.nan_policy = nan_policy
        self.rowvar = rowvar
        self.block_axis = block_axis

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.allow_nan = self.nan_policy == "omit"
        return tags

    def _shrinkage_rule(self) -> str | float | None:
        """Check the parameters; return a rule's name, a fixed intensity, or None."""
        check_option(self.target, "target", ("diagonal", "identity"))
        check_option(self.mean, "mean", ("remove", "keep", "embed"))
        check_option(self.normalize, "normalize", (None, "correlation", "trace"))
        check_option(self.nan_policy, "nan_policy", ("raise", "omit"))
        is_object = hasattr(self.estimator, "fit")
        if not is_object:
            check_option(self.estimator, "estimator, unless it is an object,", _ESTIMATORS)
        shrinks = not is_object and self.estimator != "sample"
        ignored = {
            "shrinkage": self.shrinkage is not None and self.estimator not in ("shrunk", "tyler"),
            "target": self.target != "diagonal" and not shrinks,
            "mean='keep'": self.mean == "keep" and is_object,
        }
        for name in filter(ignored.get, ignored):
            raise ValueError(f"{name} would be ignored with estimator={self.estimator!r}.")
        if self.normalize and self.mean == "embed":
            raise ValueError("normalize cannot be combined with mean='embed'; choose one.")
        if isinstance(self.shrinkage, str):
            check_option(self.shrinkage, "shrinkage, unless it is a number,", ("oas",))
            return self.shrinkage
        if self.shrinkage is not None:
            return check_real(self.shrinkage, "shrinkage", least=0, most=1)
        adaptive = "schaefer_strimmer" if self.target == "diagonal" else "oas"
        rules: dict[str, Any] = {"shrunk": 0.1, "tyler": adaptive, "schaefer_strimmer": adaptive}
        return rules.get(self.estimator, self.estimator) if shrinks else None

    def _names_out(self, channels: list[str]) -> list[str]:
        return channels + ["constant"] * (self.mean == "embed")

    def _read_signals(self, X: Any, rowvar: bool) -> Signals:
        if is_time_frequency(X):
            return read_time_frequency(X)
        if self.block_axis is None:
            return read_signals(X, rowvar)
        return read_blocks(X, self.block_axis, rowvar)

    def _unpadded(self, signals: Signals, y: Any, reset: bool) -> Signals:
        if reset and self.nan_policy == "raise":
            signals.check_no_channel_is_missing()
        return super()._unpadded(signals, y, reset)

    def _for_one_block(self) -> "CovarianceDescriptor":
        return CovarianceDescriptor(**self.get_params(deep=False)).set_params(block_axis=None)

    def _fit(self, signals: Signals, y: Any) -> None:
        if isinstance(signals, SignalBlocks):
            self.block_descriptors_ = [self._for_one_block().fit(one, y) for one in signals.blocks]
        else:
            self._learn(self._complete(signals), y)

    def _fit_transform(self, signals: Signals, y: Any) -> Array:
        if isinstance(signals, SignalBlocks):
            return super()._fit_transform(signals, y)
        signals = self._complete(signals)
        return self._finished(signals, *(self._learn(signals, y) or self.estimate(signals)))

    def _learn(self, signals: Signals, y: Any) -> tuple[Array, Array] | None:
        """Fit; return the result of `estimate` if that was needed on the way."""
        self._counts_flat_channels = False
        rule = self._shrinkage_rule()
        learnt: Any = (None, None) if rule is None else self._typical_variances(signals)
        self.typical_variances_, self.flat_channels_ = learnt
        self.offsets_ = self._offsets(signals) if self.mean == "embed" else None
        # The other rules are named after estimates that users know from elsewhere.
        usual = UsualLength.of(signals, y, _PIECES) if rule == "schaefer_strimmer" else None
        self._usual_length = usual
        if usual is None or not usual.is_exceeded_in(signals):
            return None
        means, covariances = self._of_whole_trials(signals)
        return means, usual.fit_transform(signals, covariances[:, None], self._as_one_block)[:, 0]

    def _offsets(self, signals: Signals) -> Array:
        """Return the typical level of the channels that lie far from zero, and 0 for the others."""
        levels, deviations = [], []
        for indices, stack in signals.batches(evenly_spaced(len(signals), 8)):
            signals.check_finite(indices, stack)
            levels.append(stack.mean(axis=2))
            deviations.append((stack - stack[:, :, :1]).std(axis=2))
        level, deviation = (np.median(np.concatenate(v), axis=0) for v in (levels, deviations))
        is_far = (np.abs(level) > _FAR_FROM_ZERO * deviation) & (deviation > 0)
        return np.where(is_far, level, 0)

    def _typical_variances(self, signals: Signals) -> tuple[Array, Array]:
        """Return each channel's geometric mean variance where not flat, and if it always is."""
        for chosen in (evenly_spaced(len(signals), 8), None):
            logs, counts = np.zeros((2, signals.n_channels))
            for indices, stack in signals.batches(chosen):
                each_alone = self._about_centres(stack.reshape(-1, 1, stack.shape[2]))
                means, variances = (part.reshape(len(stack), -1) for part in each_alone)
                variances = variances.real
                signals.check_variances(indices, stack, variances)
                live = ~is_flat(variances, means)
                logs += np.log(variances, out=np.zeros_like(variances), where=live).sum(axis=0)
                counts += live.sum(axis=0)
            if counts.all():
                break
        return estimators.geometric_means(logs, counts), counts == 0

    def _complete(self, signals: Signals) -> Signals:
        """Return the signals without the time samples that are to be omitted."""
        signals = signals.without_gaps() if self.nan_policy == "omit" else signals
        if signals.shortest < 2:
            raise ValueError(
                f"{signals.name_sample(int(signals.lengths.argmin()))} has {signals.shortest} "
                f"complete time sample(s), but a covariance needs at least 2. "
                f"{_cure_of_short(signals)}"
            )
        return signals

    @np.errstate(invalid="ignore")
    def _about_medians(self, stack: Array) -> tuple[Array, Array]:
        medians = np.median(stack.real, axis=2).astype(stack.dtype)
        medians += 1j * np.median(stack.imag, axis=2) if stack.dtype.kind == "c" else 0
        return medians, estimators.second_moments(stack - medians[:, :, None])

    def _about_centres(self, stack: Array) -> tuple[Array, Array]:
        """Return the centre of each sample, and its second moments about that."""
        if self.estimator == "tyler" and self.mean != "keep":
            return self._about_medians(stack)
        return estimators.moments(stack, centres=self.mean != "keep")

    def estimate(self, signals: Signals) -> tuple[Array, Array]:
        """Return the mean and the covariance of each of some signals that have been read."""
        signals, usual = self._complete(signals), self._usual_length
        means, covariances = self._of_whole_trials(signals)
        if usual is not None and usual.is_exceeded_in(signals):
            covariances = usual.transform(signals, covariances[:, None], self._as_one_block)[:, 0]
        return means, covariances

    def _as_one_block(self, signals: Signals) -> Array:
        return self._of_whole_trials(signals)[1][:, None]

    def _of_whole_trials(self, signals: Signals) -> tuple[Array, Array]:
        rule, count, n = self._shrinkage_rule(), len(signals), signals.n_channels
        check_memory(
            8 * count * n**2,
            f"{count:,} covariances of {n:,} channels",
            f"If these are not your channels, set rowvar={self.rowvar is False}.",
        )
        typical, unseen = (
            getattr(self, "typical_variances_", None),
            getattr(self, "flat_channels_", None),
        )
        # Chosen for the whole job, which no batch would repay.
        backends.for_moments(n, count, signals.samples[0].shape[1])
        means, out = np.empty((count, n), signals.dtype), np.empty((count, n, n), signals.dtype)
        for indices, stack in signals.batches():
            centres, covariances = self._about_centres(stack)
            variances = covariances.diagonal(0, 1, 2).real
            signals.check_variances(indices, stack, variances)
            flat = is_flat(variances, centres)
            signals.check_not_flat(indices, flat)
            if hasattr(self.estimator, "fit"):
                fitted = [clone(self.estimator).fit(sample.T.copy()) for sample in stack]
                covariances = np.array([estimate.covariance_ for estimate in fitted])
                centres = np.array([estimate.location_ for estimate in fitted])
            elif rule is not None:
                fills_in = self.target == "diagonal" or self.estimator == "tyler"
                if fills_in and unseen is not None and unseen.any():
                    signals.warn_if_revived(unseen & ~flat.all(axis=0))
                    flat, centres = flat | unseen, centres * ~unseen
                if fills_in and flat.any():
                    typical = self._typical_variances(signals)[0] if typical is None else typical
                    stack = np.where(flat[:, :, None], centres[:, :, None], stack)
                    estimators.fill_in(covariances, flat, typical)
                covariances = self._shrunk(covariances, stack, centres, flat, rule)
            if len(indices) == count:
                return centres, covariances
            means[indices], out[indices] = centres, covariances
        return means, out

    def _shrunk(
        self, covariances: Array, stack: Array, centres: Array, flat: Array, rule: str | float
    ) -> Array:
        # The other rules look at the signals for their length alone.
        needs_centring = self.estimator in ("ledoit_wolf", "tyler")
        centred = stack - centres[:, :, None] if needs_centring else stack
        ignores_flat = self.target == "diagonal" and not self._counts_flat_channels
        n_flat = flat.sum(axis=1) * ignores_flat
        if self._usual_length is None:
            intensity = estimators.shrinkage_intensity(
                rule, covariances, centred, self.target, n_flat
            )
        else:
            _, n, n_times = stack.shape
            size = self._usual_length.sample_size(n_times, n_times, n)
            intensity = estimators.correlation_intensity(covariances, size, self.target, n_flat)
        estimators.shrink(covariances, intensity, self.target)
        if self.estimator != "tyler":
            return covariances
        try:
            return estimators.tyler(centred, covariances, flat, rule, self.target, n_flat)
        except np.linalg.LinAlgError as error:
            raise ValueError(
                f"Tyler's estimate is singular with shrinkage={self.shrinkage}: some trials have "
                "dependent channels or too few time samples. Give a larger shrinkage."
            ) from error

    def _transform(self, signals: Signals) -> Any:
        if isinstance(signals, SignalBlocks):
            return self._transform_blocks(signals.blocks)
        return self._finished(signals, *self.estimate(signals))

    def levels(self, signals: Signals, means: Array, covariances: Array) -> Array:
        """Return the means less `offsets_`, if rounding lets them be embedded."""
        if (offsets := getattr(self, "offsets_", None)) is not None:
            means = means - offsets
        variances = diagonals(covariances).real
        if (
            is_far := (estimators.squared(means) > _TOO_FAR**2 * variances) & (variances > 0)
        ).any():
            sample, channel = np.argwhere(is_far)[0]
            raise ValueError(
                f"In {signals.name_sample(sample)}, {signals.name_channel(channel)} lies "
                f"{abs(means[sample, channel]):.3g} from its usual level, over {_TOO_FAR:.0e} "
                "times its standard deviation. Remove that offset, or drop the trial."
            )
        return means

    def _finished(self, signals: Signals, means: Array, covariances: Array) -> Array:
        """Embed or normalise, as the parameters ask."""
        if self.mean == "embed":
            means = self.levels(signals, means, covariances)
            extended = np.column_stack([means, np.ones(len(means))])
            embedded = extended[:, :, None] * extended[:, None, :].conj()
            embedded[:, :-1, :-1] += covariances
            return embedded
        variances = covariances.diagonal(0, 1, 2).real
        if self.normalize == "trace":
            self._to_unit_trace(covariances)
        elif self.normalize == "correlation":
            scales = np.sqrt(np.where(variances > 0, variances, 1))
            covariances /= scales[:, :, None] * scales[:, None, :]
        return covariances

    def _transform_blocks(self, blocks: list[Signals]) -> Array:
        descriptors = getattr(self, "block_descriptors_", [self._for_one_block()] * len(blocks))
        if len(blocks) != len(descriptors):
            raise ValueError(
                f"X has {len(blocks)} blocks on axis {self.block_axis}, but had {len(descriptors)} "
                "at fit. Use the same bands or windows."
            )
        return np.stack(list(map(CovarianceDescriptor.transform, descriptors, blocks)), axis=1)

    def _to_unit_trace(self, covariances: Array) -> None:
        """Scale in place. A channel that is always flat stays a constant, outside the trace."""
        unseen = getattr(self, "flat_channels_", None)
        if unseen is None or self._counts_flat_channels:
            unseen = np.zeros(covariances.shape[1], dtype=bool)
        covariances /= (diagonals(covariances).real @ ~unseen)[:, None, None]
        diagonals(covariances)[:, unseen] = 1 / len(unseen)


def _cure_of_short(signals: Signals) -> str:
    if signals.ids is not None:
        return "Leave out short groups with group_rows(min_rows=2)."
    return "Drop it." if signals.has_known_axes else "Drop it, or check rowvar."
