"""Which candidates a search tries by default, and which of them is the simplest."""

import re
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._descriptors.gaussian import GaussianDescriptor
from .._estimators.base import DescriptorEstimator
from .._estimators.centroids import LogDetKMeans
from .folds import Params

# Symmetrised, (a, b), (b, a), (-a, -b) and (-b, -a) coincide, so a >= b >= 0 covers them all.
_POINTS = [
    (0.5, 0.5),
    (0.0, 0.0),
    (0.25, 0.25),
    (1.0, 1.0),
    (2.0, 2.0),
    (0.5, 0.25),
    (1.0, 0.5),
    (0.5, 0.0),
    (1.0, 0.0),
]
_OTHER_PARAMETERS: dict[str, list[Any]] = {
    "relative_gamma": [0.03, 0.1, 0.3, 1.0, 3.0],
    "weights": ["uniform", "distance"],
}


def _tunable_step(estimator: Any, prefix: str = "") -> tuple[Any, str] | None:
    if isinstance(estimator, Pipeline):
        found = (
            _tunable_step(step, f"{prefix}{name}__") for name, step in reversed(estimator.steps)
        )
        return next(filter(None, found), None)
    is_ours = isinstance(estimator, DescriptorEstimator) and hasattr(estimator, "alpha")
    return (estimator, prefix) if is_ours else None


def default_grid(estimator: Any, scoring: Any) -> list[dict[str, list[Any]]]:
    """Return a grid over the last step of `estimator` that has an alpha and a beta."""
    if (found := _tunable_step(estimator)) is None:
        raise ValueError(
            f"{estimator!r} has no step with alpha and beta to tune; give a param_grid."
        )
    (step, prefix), last = found, estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if isinstance(step, LogDetKMeans) and scoring is None and step is last:
        raise ValueError(
            "The inertia of LogDetKMeans is on another scale for each (alpha, beta), so it cannot "
            "choose among them. Give a scoring, such as 'adjusted_rand_score' with labels."
        )
    settings = step.get_params(deep=False)
    shared = {name: values for name, values in _OTHER_PARAMETERS.items() if name in settings}
    if settings.get("affinity") == "nearest_neighbors":
        del shared["relative_gamma"]
    if "relative_gamma" in shared and settings["gamma"] != "scale":
        shared["gamma"] = ["scale"]
    grids = [shared]
    if settings.get("divergence", "ab") == "ab":
        is_directed = settings.get("symmetrize") is None and "relative_gamma" not in settings
        mirrored = [(b, a) for a, b in _POINTS if a != b] if is_directed else []
        has_gaussians = any(
            isinstance(part, GaussianDescriptor) for part in estimator.get_params().values()
        )
        points = [point for point in _POINTS + mirrored if sum(point) or not has_gaussians]
        grids = [{"alpha": [a], "beta": [b], **shared} for a, b in points]
    return [{prefix + name: values for name, values in grid.items()} for grid in grids]


def _complexity(candidate: Params) -> tuple[float, ...]:
    own = {
        k.split("__")[-1]: float(v)
        for k, v in candidate.items()
        if isinstance(v, int | float | np.number)
    }
    return (
        own.get("relative_gamma", own.get("gamma", 0)),
        own.get("C", 0),
        -own.get("n_neighbors", 0),
        own.get("n_components", own.get("n_clusters", 0)),
        np.hypot(own.get("alpha", 0.5) - 0.5, own.get("beta", 0.5) - 0.5),
    )


def simplest_of_tied(results: dict[str, Any], metric: str) -> int:
    """Return the simplest candidate within one standard error of the best mean score."""
    means, best = results[f"mean_test_{metric}"], results[f"rank_test_{metric}"].argmin()
    n_splits = sum(
        bool(re.fullmatch(rf"split\d+_test_{re.escape(metric)}", key)) for key in results
    )
    error = results[f"std_test_{metric}"][best] / np.sqrt(max(n_splits - 1, 1))
    tied = np.flatnonzero(means >= means[best] - error)
    return int(
        min(tied, key=lambda k: (_complexity(results["params"][k]), -means[k]), default=best)
    )
