"""Outcomes of fits, laid out as scikit-learn's ``cv_results_``."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.stats import rankdata
from sklearn.exceptions import FitFailedWarning

from .folds import Outcome, Params


def report_failures(outcomes: Sequence[Outcome], error_score: Any) -> None:
    """Warn about failed fits and scorings, and raise if no fit succeeded."""
    failed = [outcome["fit_error"] for outcome in outcomes if outcome["fit_error"]]
    if len(failed) == len(outcomes):
        raise ValueError(f"All the {len(outcomes)} fits failed. The first one:\n{failed[0]}")
    if failed:
        warnings.warn(
            f"{len(failed)} fits failed out of a total of {len(outcomes)}, and score "
            f"{error_score}. error_score='raise' stops at the first one:\n{failed[0]}",
            FitFailedWarning,
            stacklevel=4,
        )
    unscored = [outcome["score_error"] for outcome in outcomes if "score_error" in outcome]
    for outcome in outcomes:  # With several scorers, one that fails leaves its traceback.
        if isinstance(outcome.get("test"), dict):
            unscored += [score for score in outcome["test"].values() if isinstance(score, str)]
    if unscored:
        warnings.warn(
            f"Scoring failed {len(unscored)} times, and gives {error_score}. The first "
            f"one:\n{unscored[0]}",
            stacklevel=4,
        )


def metric_names(outcomes: Sequence[Outcome]) -> list[str] | None:
    """Return the names of the scores, or None if each fit has just one."""
    return next((list(o["test"]) for o in outcomes if isinstance(o.get("test"), dict)), None)


def _parameter_column(candidates: Sequence[Params], name: str) -> np.ma.MaskedArray:
    values = {k: candidate[name] for k, candidate in enumerate(candidates) if name in candidate}
    is_numeric = all(isinstance(value, int | float | np.number) for value in values.values())
    dtype = np.array(list(values.values())).dtype if is_numeric else np.dtype(object)
    column = np.ma.masked_all(len(candidates), dtype=dtype)
    for k, value in values.items():
        column[k] = value
    return column


def cv_results(
    candidates: Sequence[Params],
    outcomes: list[list[Outcome]],
    parts: Sequence[str],
    metrics: list[str] | None,
    error_score: Any,
) -> dict[str, Any]:
    """Return the table that GridSearchCV would give."""
    results: dict[str, Any] = {}

    def summarize(name: str, values: np.ndarray) -> None:
        results[f"mean_{name}"], results[f"std_{name}"] = values.mean(axis=1), values.std(axis=1)

    def score_of(outcome: Outcome, part: str, metric: str) -> float:
        score = outcome.get(part, error_score)
        score = score[metric] if isinstance(score, dict) else score
        return float(error_score if isinstance(score, str) else score)

    for name in ("fit_time", "score_time"):
        summarize(name, np.array([[outcome[name] for outcome in row] for row in outcomes]))
    for name in dict.fromkeys(name for candidate in candidates for name in candidate):
        results[f"param_{name}"] = _parameter_column(candidates, name)
    results["params"] = list(candidates)
    for metric in metrics or ["score"]:
        for part in parts:
            scores = np.array(
                [[score_of(outcome, part, metric) for outcome in row] for row in outcomes]
            )
            results.update(
                {f"split{k}_{part}_{metric}": column for k, column in enumerate(scores.T)}
            )
            summarize(f"{part}_{metric}", scores)
            if not np.isfinite(scores).all():
                means = scores.mean(axis=1)
                warnings.warn(
                    f"One or more of the {part} scores are non-finite: {means}", stacklevel=4
                )
            if part == "test":
                means = np.nan_to_num(scores.mean(axis=1), nan=-np.inf)
                results[f"rank_test_{metric}"] = rankdata(-means, method="min").astype(np.int32)
    return results
