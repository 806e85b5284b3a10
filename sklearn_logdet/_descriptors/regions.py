"""Covariance descriptors of image regions."""

from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from .._samples.domains import WithDomains
from .._utils.base import StackEstimator, StackOutputMixin, atomic
from .._utils.indices import slices
from .._utils.memory import check_memory
from .._utils.types import Array
from .._utils.validation import as_numbers, check_count, check_option
from .shrinkage import RULES, diagonals, moments, shrink


class RegionCovariance(StackOutputMixin, StackEstimator):
    """Describe each image or patch by the covariance of its pixels' features.

    The features are the grey level or colours, then ``|Ix|, |Iy|, |Ixx|, |Iyy|`` of their mean.
    The estimate is shrunk as in `CovarianceDescriptor`. A noise floor of 1e-4 of the training
    images' range keeps flat regions positive definite.

    Parameters
    ----------
    coordinates : bool, default=False
        Add each pixel's column and row as features, so that the layout counts too.
    estimator : {"schaefer_strimmer", "oas"}, default="schaefer_strimmer"
        See `CovarianceDescriptor`.

    Attributes
    ----------
    n_colors_ : int
        1 for grey images.
    noise_variance_ : float
        Added to the variance of every feature but the coordinates.

    Examples
    --------
    >>> from sklearn_logdet import RegionCovariance
    >>> from sklearn_logdet.datasets import load_textures
    >>> images = load_textures().images
    >>> descriptor = RegionCovariance().fit(images)
    >>> descriptor.transform(images).shape, descriptor.windows(images[0], 32, step=16).shape
    ((3, 5, 5), (31, 31, 5, 5))
    """

    def __init__(self, *, coordinates: bool = False, estimator: str = "schaefer_strimmer") -> None:
        self.coordinates = coordinates
        self.estimator = estimator

    @atomic
    def fit(self, X: Any, y: Any = None) -> Self:
        """Learn the range of the pixel values.

        Parameters
        ----------
        X : array-like of shape (n_images, height, width) or (n_images, height, width, n_colors)
            Or a list of images of different sizes.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self : object
        """
        check_option(self.estimator, "estimator", RULES)
        lowest, highest = np.inf, -np.inf
        for images in _batches(self._prepare(WithDomains.strip(X), reset=True), None):
            lowest, highest = min(lowest, images.min()), max(highest, images.max())
            self.n_colors_ = images.shape[3]
        span = highest - lowest or abs(highest) or 1
        # A power of two, so that the folds of a search get the same descriptors.
        self.noise_variance_ = float(1e-4 * 2 ** np.ceil(np.log2(span))) ** 2
        return self

    def transform(self, X: Any) -> Any:
        """Return one matrix for each image; see `fit`."""
        self._check_fitted()
        parts = []
        for images in _batches(self._prepare(WithDomains.strip(X), reset=False), self.n_colors_):
            features = self._features(images)
            pixels = features.reshape(*features.shape[:2], -1)
            parts.append(self._regularize(moments(pixels)[1], pixels.shape[2]))
        return WithDomains.carry(X, np.concatenate(parts))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> Array:
        """Name the rows of the matrices. `input_features` is ignored."""
        self._check_fitted()
        colors = ["I"] if self.n_colors_ == 1 else [f"I{k}" for k in range(self.n_colors_)]
        names = [*colors, "|Ix|", "|Iy|", "|Ixx|", "|Iyy|", *["x", "y"] * bool(self.coordinates)]
        return np.array(names, dtype=object)

    def windows(self, image: ArrayLike, size: int | tuple[int, int], step: int = 1) -> Array:
        """Describe every window of one image, in a time that does not depend on the window's size.

        Derivatives are taken on the whole image, so they see across a window's border.

        Parameters
        ----------
        image : array-like of shape (height, width) or (height, width, n_colors)
            The image.
        size : int or (int, int)
            Height and width of a window.
        step : int, default=1
            Distance between windows.

        Returns
        -------
        matrices : ndarray of shape (n_rows, n_columns, n_features, n_features)
            Entry (i, j) is the window whose first pixel is ``(i * step, j * step)``.
        """
        self._check_fitted()
        features = self._features(next(_batches([image], self.n_colors_)))[0]
        features -= features.mean(axis=(1, 2), keepdims=True)  # So that the sums cancel less.
        sides = zip(np.broadcast_to(size, 2), features.shape[1:], strict=True)
        height, width = (check_count(side, "size", least=2, most=most) for side, most in sides)
        check_count(step, "step")

        def window_means(values: Array) -> Array:
            integral = np.pad(values, ((1, 0), (1, 0))).cumsum(axis=0)
            integral = (integral[height::step] - integral[:-height:step]).cumsum(axis=1)
            return (integral[:, width::step] - integral[:, :-width:step]) / (height * width)

        means, n = [window_means(feature) for feature in features], len(features)
        check_memory(24 * means[0].size * n**2, f"{means[0].size:,} windows", "Take a larger step.")
        matrices = np.empty((*means[0].shape, n, n))
        for i, j in zip(*np.tril_indices(n), strict=True):
            covariance = window_means(features[i] * features[j]) - means[i] * means[j]
            matrices[..., i, j] = matrices[..., j, i] = covariance
        self._regularize(matrices.reshape(-1, n, n), height * width)
        return matrices

    def _features(self, images: Array) -> Array:
        count, height, width, n_colors = images.shape
        features = np.empty((count, n_colors + 4 + 2 * bool(self.coordinates), height, width))
        features[:, :n_colors] = np.moveaxis(images, 3, 1)
        grey = features[:, :n_colors].mean(axis=1) if n_colors > 1 else images[..., 0]
        down, across = np.gradient(grey, axis=(1, 2))
        slopes = across, down, np.gradient(across, axis=2), np.gradient(down, axis=1)
        for k, slope in enumerate(slopes, start=n_colors):
            np.abs(slope, out=features[:, k])
        if self.coordinates:
            features[:, -2:] = np.indices((height, width))[::-1]
        return features

    def _regularize(self, covariances: Array, n_pixels: int) -> Array:
        diagonals(covariances)[:, : self.n_colors_ + 4] += self.noise_variance_
        intensity = RULES[self.estimator](covariances, n_pixels, "diagonal", 0)
        shrink(covariances, intensity, "diagonal")
        return covariances


def _batches(X: Any, n_colors: int | None) -> Iterator[Array]:
    """Yield finite float images of shape (count, height, width, n_colors)."""
    if not len(X):
        raise ValueError("X is empty.")
    is_stack = isinstance(X, np.ndarray) and X.dtype != object
    parts = slices(len(X), 2**15 // max(X[0].size, 1)) if is_stack else ()
    starts_and_images = (
        ((p.start, X[p]) for p in parts)
        if is_stack
        else enumerate(as_numbers(x, "X")[None] for x in X)
    )
    for start, images in starts_and_images:
        if images.ndim not in (3, 4) or min(images.shape[1:3]) < 2 or images.dtype.kind == "c":
            raise ValueError(
                f"X[{start}] has shape {images.shape[1:]}, but an image is real, of shape (height, "
                "width) or (height, width, n_colors), and at least 2 x 2. For one image pass "
                "[image]."
            )
        images = images.astype(float, copy=False).reshape(*images.shape[:3], -1)
        n_colors = n_colors or images.shape[3]
        if images.shape[3] != n_colors:
            raise ValueError(
                f"X[{start}] has {images.shape[3]} colours, but earlier images have {n_colors}. "
                "Convert all to one mode, with the colours on the last axis."
            )
        if not np.isfinite(images).all():
            index = start + np.argwhere(~np.isfinite(images))[0, 0]
            raise ValueError(f"X[{index}] contains NaN or infinity. Fill in or crop those pixels.")
        yield images
