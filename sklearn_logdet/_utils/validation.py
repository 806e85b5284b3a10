"""Checks of shapes, numbers and definiteness, and the wording of their errors."""

import math
import numbers
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils import column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import type_of_target

_NUMBER_KINDS = "biufc"
_CLASS_KINDS = ("binary", "multiclass")
# How far rounding alone can move an entry or an eigenvalue of a correlation matrix.
_ASYMMETRY_LIMIT = {"single": 1e-4, "double": 1e-6}
_EIGENVALUE_FLOOR = {"single": 8 * 2.0**-23, "double": 64 * 2.0**-52}
CURE_OF_VOXELS = "To compare subjects, keep only the voxels that all of them have."
_CURE_OF_CONNECTOMES = (
    "Connectomes are often stored so. Put 1 back on the diagonal of a correlation matrix, and undo "
    "a Fisher transform with np.tanh first."
)


def as_numbers(X: Any, name: str) -> np.ndarray:
    """Return `X` as a numeric array, without changing its precision."""
    if type(X) is np.ndarray and X.dtype.kind in _NUMBER_KINDS:
        return X
    if sparse.issparse(X):
        raise TypeError(f"{name} is sparse, but dense data is required. Call toarray().")
    if hasattr(X, "ch_names") or (isinstance(X, list) and X and hasattr(X[0], "ch_names")):
        raise ValueError(
            f"{name} holds MNE signals, but an array is needed. Turn them into matrices with "
            "CovarianceDescriptor, or pass their get_data()."
        )
    if np.ma.isMaskedArray(X):
        X = np.where(np.ma.getmaskarray(X), np.nan, X.data)
    try:
        array = np.asarray(X)
        if array.dtype == object:  # A Series or object array of samples.
            array = np.array(X := array.tolist())
    except ValueError as error:
        raise ValueError(_describe_ragged(list(X), name)) from error
    if array.dtype.kind not in _NUMBER_KINDS:
        raise ValueError(
            f"{name} must hold numbers only, but has entries of type {array.dtype}. "
            "Leave out text and missing values; of a nibabel image, pass get_fdata()."
        )
    return array


def _describe_ragged(samples: list[Any], name: str) -> str:
    shapes = [as_numbers(sample, f"{name}[{k}]").shape for k, sample in enumerate(samples)]
    odd = next(k for k, shape in enumerate(shapes) if shape != shapes[0])
    if not all(len(shape) in (2, 3) and shape[-2] == shape[-1] for shape in shapes):
        cure = "Signals of unequal length become matrices of one size through CovarianceDescriptor."
    elif len(shapes[0]) == 3:
        cure = (
            "Keep the blocks and channels that all samples share. If each item holds one block of "
            "all samples, join them as in Blocks({'meg': meg, 'eeg': eeg})."
        )
    else:
        cure = (
            "Matrices of different sizes cannot be compared: keep the channels or regions that "
            "all samples share. If these are the blocks of one sample, pass one block at a time, "
            "or use pairwise_divergences."
        )
    return f"{name}[{odd}] has shape {shapes[odd]}, but {name}[0] has shape {shapes[0]}. {cure}"


def working_dtype(array: np.ndarray) -> type:
    """Return the type in which all computing on `array` is done."""
    return np.complex128 if array.dtype.kind == "c" else np.float64


def precision_of(array: np.ndarray) -> str:
    """Return "single" if `array` was rounded to float32 or less, else "double"."""
    return "single" if array.dtype.char in "efF" else "double"


def as_square_stack(X: Any, name: str) -> np.ndarray:
    """Return `X` as a numeric array of shape (n_samples, n, n) or (n_samples, n_blocks, n, n)."""
    array = as_numbers(X, name)
    shape = array.shape
    if array.ndim in (3, 4) and shape[-2] == shape[-1] and array.size:
        return array
    if not array.size:
        cure = "It is empty."
    elif flattened := _cure_of_flattened(array, name):
        cure = flattened
    elif array.ndim == 2 and shape[0] == shape[1]:
        cure = (
            f"For a single matrix pass {name}[None]; for a matrix of divergences set "
            "divergence='precomputed'."
        )
    elif array.ndim == 3:
        cure = "If these are epochs, turn them into matrices with CovarianceDescriptor first."
    elif array.ndim > 3 and shape[-1] == shape[-2]:
        cure = (
            "For a volume of tensors, mask it with volume_to_samples; for one volume of each "
            f"subject, pass {name}[:, mask]. Blocks along several axes go on one, by "
            f"{name}.reshape({shape[0]}, -1, {shape[-1]}, {shape[-1]})."
        )
    elif array.ndim == 4 and shape[-1] != 6:
        cure = (
            "Signals with an axis of bands become blocks through CovarianceDescriptor(block_axis=)."
            + (f" For matrices, pass np.moveaxis({name}, -1, 1)." if shape[1] == shape[2] else "")
        )
    elif array.ndim > 1 and shape[-1] == 6:
        cure = (
            "Tensor components become matrices through tensors_from_components, and a long "
            "table through group_rows and CovarianceDescriptor."
        )
    elif array.ndim == 2 and shape[1] > 6 and math.sqrt(8 * shape[1] + 1).is_integer():
        cure = (
            "If each row is a triangle of a matrix, fill in the matrices; tangent vectors go back "
            "through TangentSpace.inverse_transform. A long table becomes matrices through "
            "group_rows and CovarianceDescriptor."
        )
    else:
        cure = "A long table becomes matrices through group_rows and CovarianceDescriptor."
    raise ValueError(
        f"{name} must have shape (n_samples, n, n) or (n_samples, n_blocks, n, n), but has shape "
        f"{shape}. {cure}"
    )


def _cure_of_flattened(array: np.ndarray, name: str) -> str | None:
    """Say how to restore symmetric matrices that have been flattened to rows, if these are such."""
    if array.ndim != 2 or not array.size or array.shape[1] < 4:
        return None
    n = math.isqrt(array.shape[1])
    if n * n != array.shape[1] or not asymmetry_of(array[:3].reshape(-1, n, n) * 1.0).max() < 1e-4:
        return None
    return f"Its rows are flattened matrices: pass {name}.reshape(-1, {n}, {n})."


def as_square(X: Any, name: str) -> np.ndarray:
    """Return `X` as a numeric array of shape (..., n, n)."""
    array = as_numbers(X, name)
    shape = array.shape
    if len(shape) < 2 or shape[-1] != shape[-2] or not array.size:
        cure = _cure_of_flattened(array, name) or (
            "Signals become matrices through CovarianceDescriptor, and six tensor components "
            "through tensors_from_components."
        )
        raise ValueError(
            f"{name} must have shape (n, n) or (..., n, n), but has shape {shape}. {cure}"
        )
    return array


def as_symmetric(X: Any, name: str) -> np.ndarray:
    """Return a copy of finite symmetric matrices, which need not be definite."""
    array = as_square(X, name)
    stack: np.ndarray = array.reshape(-1, *array.shape[-2:]).astype(working_dtype(array))
    check_finite(stack, name, array.shape[:-2])
    if ((mirrored := stack.conj().swapaxes(1, 2)) != stack).any():
        check_symmetric(asymmetry_of(stack), precision_of(array), name, array.shape[:-2])
        stack = stack + 0.5 * (mirrored - stack)
    return stack.reshape(array.shape)


def name_samples(name: str, indices: Sequence[int] | np.ndarray, shape: tuple[int, ...]) -> str:
    """Name the first of some samples, and list a few of the others."""
    if not shape:
        return name
    labels = [f"{name}[{', '.join(map(str, np.unravel_index(k, shape)))}]" for k in indices[:6]]
    if len(indices) == 1:
        return labels[0]
    more = f" and {len(indices) - 6} more" if len(indices) > 6 else ""
    return f"{labels[0]} (like {', '.join(labels[1:])}{more})"


def check_finite(stack: np.ndarray, name: str, shape: tuple[int, ...]) -> None:
    """Refuse matrices with a NaN or an infinity."""
    if not np.isfinite(stack).all():
        bad = np.flatnonzero(~np.isfinite(stack).all(axis=(1, 2)))
        is_lacking, n = ~np.isfinite(stack[bad[0]]), stack.shape[1]
        cure = (
            f"Only its diagonal does. {_CURE_OF_CONNECTOMES}"
            if n > 1 and np.array_equal(is_lacking, np.eye(n))
            else "Drop the sample, or estimate it with CovarianceDescriptor(nan_policy='omit')."
        )
        cure += f" {CURE_OF_VOXELS}" if n == 3 and len(shape) == 2 else ""
        raise ValueError(
            f"{name_samples(name, bad, shape)} is not finite: it contains NaN or infinity. {cure}"
        )


def check_symmetric(
    asymmetry: np.ndarray, precision: str, name: str, shape: tuple[int, ...]
) -> None:
    """Refuse matrices whose relative `asymmetry` is more than rounding."""
    bad = np.flatnonzero(asymmetry > _ASYMMETRY_LIMIT[precision])
    if bad.size:
        raise ValueError(
            f"{name_samples(name, bad, shape)} is not symmetric (Hermitian, if complex): mirrored "
            f"entries differ by {asymmetry[bad[0]]:.2g} of its scale. Fill in both triangles; if "
            "these are epochs, turn them into matrices with CovarianceDescriptor first."
        )


def asymmetry_of(stack: np.ndarray) -> np.ndarray:
    """Return each matrix's largest gap between mirrored entries, relative to its largest entry."""
    gaps = np.abs(stack - stack.conj().swapaxes(1, 2)).max(axis=(1, 2))
    return gaps / np.maximum(np.abs(stack).max(axis=(1, 2)), np.finfo(float).tiny)


def limits_for(array: np.ndarray) -> tuple[float, float]:
    """Return the condition estimate and the asymmetry up to which a matrix is surely valid."""
    precision = precision_of(array)
    return 1 / _EIGENVALUE_FLOOR[precision], _ASYMMETRY_LIMIT[precision]


def check_definite(
    given: np.ndarray, summary: np.ndarray, name: str, shape: tuple[int, ...]
) -> None:
    """Refuse matrices that are not symmetric positive definite, given how factoring went.

    Definiteness is judged on the correlation matrix, so channel units play no part.
    """
    stack: np.ndarray = np.asarray(given, working_dtype(given))
    precision = precision_of(given)
    floor = _EIGENVALUE_FLOOR[precision]
    _, condition, asymmetry = summary.T
    check_finite(stack, name, shape)
    suspects = np.flatnonzero(~(condition < 1 / floor))
    asymmetry = asymmetry.copy()
    asymmetry[suspects] = asymmetry_of(stack[suspects])
    check_symmetric(asymmetry, precision, name, shape)

    scales = np.sqrt(np.abs(np.diagonal(stack[suspects], axis1=1, axis2=2)))
    scales[scales == 0] = 1
    eigenvalues = np.linalg.eigvalsh(stack[suspects] / scales[:, :, None] / scales[:, None, :])
    failed = (eigenvalues[:, 0] < floor) | ~np.isfinite(condition[suspects])
    if failed.any():
        bad = suspects[failed]
        cause = _why_not_definite(stack[bad[0]], eigenvalues[failed][0], floor)
        raise ValueError(f"{name_samples(name, bad, shape)} is not positive definite: {cause}")


def _why_not_definite(matrix: np.ndarray, of_correlation: np.ndarray, floor: float) -> str:
    if not matrix.any():
        return (
            "it is all zero. Leave out flat trials; in a tensor volume, leave out the "
            f"background with a mask, through volume_to_samples. {CURE_OF_VOXELS}"
        )
    low, high = np.linalg.eigvalsh(matrix)[[0, -1]]
    span = f"its eigenvalues run from {low:.3g} to {high:.3g}"
    if not matrix.diagonal().any():
        return f"its diagonal is zero. {_CURE_OF_CONNECTOMES}"
    # Rounding noise grows with the largest eigenvalue; beyond it the sign is the data's own.
    if of_correlation[0] < -10 * floor * abs(of_correlation[-1]):
        return f"{span}. {_cause_of_negative(len(matrix), low / max(high, -low))}"
    if of_correlation[0] >= floor:
        return f"{span}, which float64 cannot factor. Change the units."
    return (
        f"it is singular, of rank {np.sum(of_correlation >= floor)} and size {len(matrix)} "
        f"({span}). Average referencing, ICA, a flat channel or too few time samples cause this. "
        "Estimate it with shrinkage, as CovarianceDescriptor does by default. Of ready matrices, "
        "scale the entries off the diagonal by 0.9 or, if all lack the same directions, project on "
        "the CommonSubspace."
    )


def _cause_of_negative(size: int, relative_lowest: float) -> str:
    if size == 3:
        return (
            "A noisy tensor fit causes this, and RepairSPD lifts such eigenvalues. If many tensors "
            "fail, check the order given to tensors_from_components."
        )
    if relative_lowest < -0.2:
        return (
            "Logarithms of matrices look so, such as tangent connectomes, which suit a linear "
            "model as they are. Pass the covariances or correlations that they were made from."
        )
    return (
        "Thresholding, rounding, or correlating each pair over other rows causes this. Estimate "
        "it with CovarianceDescriptor, or lift such eigenvalues with RepairSPD."
    )


def check_real(
    value: Any,
    name: str,
    *,
    above: float = -math.inf,
    least: float = -math.inf,
    most: float = math.inf,
) -> float:
    """Return `value` as a finite float within the given limits."""
    number = float(value) if isinstance(value, (float, int, numbers.Real)) else math.nan
    if not (above < number < math.inf and least <= number <= most):
        limits = {"above": above, "at least": least, "at most": most}
        stated = "".join(
            f", {word} {limit:g}" for word, limit in limits.items() if abs(limit) < math.inf
        )
        raise ValueError(f"{name} must be a finite number{stated}, not {value!r}.")
    return number


def check_count(value: Any, name: str, *, least: int = 1, most: float = math.inf) -> int:
    """Return `value` as an int between two limits, both included."""
    if not (isinstance(value, (int, numbers.Integral)) and least <= int(value) <= most):
        limits = f"from {least} to {most}" if most < math.inf else f"of at least {least}"
        raise ValueError(f"{name} must be an integer {limits}, not {value!r}.")
    return int(value)


def check_option(value: Any, name: str, options: Collection[str | None]) -> None:
    """Refuse a `value` that is not among the `options`."""
    if not (value is None or isinstance(value, str)) or value not in options:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}, not {value!r}.")


def check_weights(
    sample_weight: ArrayLike | None, n_samples: int, name: str = "sample_weight"
) -> np.ndarray:
    """Return one non-negative weight per sample."""
    if sample_weight is None:
        return np.ones(n_samples)
    weights = np.array(np.asarray(sample_weight), dtype=float)
    if weights.ndim == 0:
        weights = np.full(n_samples, weights)
    if weights.shape != (n_samples,):
        raise ValueError(f"{name} has shape {weights.shape}, expected ({n_samples},).")
    bad = np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))
    if bad.size:
        raise ValueError(
            f"{name}[{bad[0]}] is {weights[bad[0]]}; weights must be finite and not negative."
        )
    if not weights.any():
        raise ValueError(f"All weights in {name} are zero; at least one must be positive.")
    return weights


def class_weights(
    class_weight: Any, classes: np.ndarray, codes: np.ndarray, weights: np.ndarray | None = None
) -> np.ndarray:
    """Return the weight of each class. For "balanced", a sample counts by its weight."""
    if class_weight is None:
        return np.ones(len(classes))
    if not isinstance(class_weight, dict):
        check_option(class_weight, "class_weight, unless it is a dict or None,", ("balanced",))
        totals = np.bincount(codes, weights)
        return totals.mean() / totals
    found = compute_class_weight(class_weight, classes=classes, y=classes[codes])
    for label, weight in zip(classes.tolist(), found, strict=True):
        check_real(weight, f"class_weight[{label!r}]", least=0)
    if not found.any():
        raise ValueError("All class weights are zero; at least one must be positive.")
    return found


def is_missing(value: Any) -> bool:
    """Return whether `value` is None, NaN, NaT or pandas' NA."""
    try:
        return value is None or bool(value != value)
    except TypeError:  # NA has no truth value.
        return True


def as_labels(values: Any, name: str, n_samples: int) -> np.ndarray:
    """Return one label per sample, none of them missing."""
    is_composite = isinstance(values, list) and values and isinstance(values[0], tuple)
    labels = np.fromiter(values, object) if is_composite and name != "y" else np.asarray(values)
    if labels.dtype.kind == "U" and not isinstance(values, np.ndarray):
        as_objects = np.asarray(values, dtype=object)  # NumPy spells a NaN among text "nan".
        labels = as_objects if any(map(is_missing, as_objects.flat)) else labels
    if labels.shape != (n_samples,):
        raise ValueError(
            f"{name} must have one value for each of the {n_samples} samples or rows, but has "
            f"shape {labels.shape}: the numbers of samples are inconsistent."
        )
    if labels.dtype == object:
        missing = any(map(is_missing, set(labels))) and list(map(is_missing, labels))
    else:
        missing = labels != labels
    if np.count_nonzero(missing):
        raise ValueError(
            f"{name} is missing (NaN) in row {np.argmax(missing)}. Fill it in, or drop the row."
        )
    return labels


def required(y: Any) -> Any:
    """Return y, unless it is None."""
    if y is None:
        raise ValueError("This estimator requires y to be passed, but the target y is None.")
    return y


def as_classes(y: Any, n_samples: int) -> np.ndarray:
    """Return one class label per sample."""
    if not (isinstance(y, np.ndarray) and y.ndim == 1) and np.asarray(required(y)).ndim != 1:
        y = column_or_1d(y, warn=True)
    labels = as_labels(y, "y", n_samples)
    if (
        labels.dtype.kind not in "biuU"
        and (kind := type_of_target(labels, "y")) not in _CLASS_KINDS
    ):
        raise ValueError(f"Unknown label type: y is {kind}. Class labels are integers or strings.")
    return labels


def as_targets(y: Any, n_samples: int) -> np.ndarray:
    """Return a copy of finite regression targets, one row per sample."""
    targets = np.array(np.asarray(required(y)), dtype=float)
    if targets.ndim not in (1, 2) or len(targets) != n_samples:
        raise ValueError(f"y has shape {targets.shape}, but there are {n_samples} samples.")
    return as_finite_rows(targets, "y")


def as_finite_rows(values: np.ndarray, name: str) -> np.ndarray:
    """Return real values in float64, unless a row has a NaN or an infinity."""
    if not np.isfinite(values).all():
        row = np.argwhere(~np.isfinite(values))[0, 0]
        raise ValueError(f"{name}[{row}] is NaN or infinite. Fill it in, or drop the sample.")
    return np.asarray(values, dtype=float)


def as_affine(affine: ArrayLike) -> np.ndarray:
    """Return the map from an image's voxel indices to millimetres."""
    matrix = as_numbers(affine, "affine").astype(float)
    if matrix.shape != (4, 4) or not np.isfinite(matrix).all():
        raise ValueError(
            f"affine must be a finite 4 x 4 matrix, such as image.affine; got shape {matrix.shape}."
        )
    if np.linalg.matrix_rank(matrix[:3, :3]) < 3:
        raise ValueError("affine is singular, so its voxels have no volume. Check the header.")
    return matrix
