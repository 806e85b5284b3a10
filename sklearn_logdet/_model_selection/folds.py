"""Scoring many candidates on the same folds, with the work that they share done once.

A candidate is cut into its *preprocessing*, the pipeline steps that make descriptors, and its
*comparer*, which starts with the first step that compares them. The first is fitted once for each
fold. Folds
whose descriptors turn out equal share one table of divergences.
"""

import contextlib
import copy
import time
import traceback
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.metrics import get_scorer
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing, get_tags  # The first is documented, despite its name.
from sklearn.utils.metadata_routing import get_routing_for_object

from .._estimators.base import PairwiseEstimator
from .._parallel.dispatch import run_fits
from .._parallel.progress import progress
from .._samples.base import Samples
from .._samples.reading import as_samples
from .._tiles import tiling
from .._utils.lazy import lazy
from .._utils.memory import working_bytes
from .._utils.storage import is_ours
from .._utils.types import Array
from ..divergences._measure import Measure
from .cache import Cached, Table

Params = dict[str, Any]
Outcome = dict[str, Any]  # Times, and "test" and "train" scores or an error's text.


@dataclass
class Search:
    """What every fit of one search has in common."""

    X: Any
    y: Any
    fit_params: Params
    scorer: Any
    score_params: Params
    scoring: Any
    parts: tuple[str, ...]  # "test", and "train" if that is scored too.
    raises: bool
    n_jobs: int | None
    pre_dispatch: int | str
    verbose: int

    @lazy
    def scorer_only_predicts(self) -> bool:
        """Whether the scorer would not notice being given the comparer alone."""
        named = self.scoring.values() if isinstance(self.scoring, dict) else [self.scoring]
        standard = type(get_scorer("accuracy"))
        return all(isinstance(scorer, standard) or not callable(scorer) for scorer in named)


@dataclass
class Fold:
    """One split, with its fitted preprocessing and the inputs of the comparers."""

    number: int
    rows: dict[str, Array]
    preprocessing: Pipeline | None = None
    inputs: dict[str, Any] = field(default_factory=dict)  # By "fit", "test" and "train".
    error: str | None = None


def _head(model: Any) -> Any:
    return model[0] if type(model) is Pipeline else model


def _compares(step: Any) -> bool:
    """Return whether a step can be given cached divergences. A subclass may expect arrays."""
    is_own = isinstance(step, PairwiseEstimator) and is_ours(step)
    return is_own and step.compares_all_pairs and not step.is_precomputed


def _cut(model: Any, fit_params: Params) -> tuple[Pipeline | None, Any]:
    if type(model) is not Pipeline:
        return None, model
    if not get_config()["enable_metadata_routing"]:
        for name in fit_params.keys() - _share_of(model, "fit", fit_params).keys():
            raise ValueError(
                f"The pipeline has no step for the fit parameter {name!r}. Write it as step__name."
            )
    if fit_params.keys() & (model.transform_input or ()) or get_tags(model).input_tags.pairwise:
        return None, model
    steps = [step for _, step in model.steps]
    at = next(
        (k for k, step in enumerate(steps) if isinstance(step, PairwiseEstimator)), len(steps) - 1
    )
    return (model[:at], model[at:]) if at else (None, model)


def _preprocessing_key(preprocessing: Pipeline | None, candidate: Params) -> Any:
    names = () if preprocessing is None else tuple(preprocessing.named_steps)
    own = {k: v for k, v in candidate.items() if k.split("__")[0] in (*names, "steps")}
    return names, tuple((k, repr(v) if np.isscalar(v) else id(v)) for k, v in sorted(own.items()))


def _share_of(model: Any, method: str, params: Params) -> Params:
    """Return the metadata that one half of a pipeline takes."""
    if not params:
        return params
    if get_config()["enable_metadata_routing"]:
        return {
            name: params[name] for name in get_routing_for_object(model).consumes(method, params)
        }
    return {k: v for k, v in params.items() if k.split("__")[0] in model.named_steps}


def _rows_of(params: Params, rows: Array, n_samples: int) -> Params:
    def is_per_sample(value: Any) -> bool:
        is_sequence = isinstance(value, list | tuple) or len(getattr(value, "shape", ())) > 0
        return is_sequence and len(value) == n_samples

    return {k: _safe_indexing(v, rows) if is_per_sample(v) else v for k, v in params.items()}


def _raw_input(task: Search, model: Any, fold: Fold, part: str) -> Any:
    X = _safe_indexing(task.X, fold.rows[part])
    return (
        _safe_indexing(X, fold.rows["train"], axis=1) if get_tags(model).input_tags.pairwise else X
    )


def _targets(task: Search, rows: Array) -> Any:
    if task.y is None or isinstance(task.y, np.ndarray):
        return None if task.y is None else task.y[rows]
    return _safe_indexing(task.y, rows)


def _fit_preprocessing(task: Search, preprocessing: Pipeline, fold: Fold) -> Fold:
    fold.preprocessing, train = clone(preprocessing), fold.rows["train"]
    try:
        params = _rows_of(
            _share_of(preprocessing, "fit_transform", task.fit_params), train, len(task.X)
        )
        X = _raw_input(task, preprocessing, fold, "train")
        fold.inputs["fit"] = fold.preprocessing.fit_transform(X, _targets(task, train), **params)
        for part in task.parts:
            params = (
                _share_of(preprocessing, "transform", task.score_params)
                if task.scoring is None
                else {}
            )
            params = _rows_of(params, fold.rows[part], len(task.X))
            fold.inputs[part] = fold.preprocessing.transform(
                _raw_input(task, preprocessing, fold, part), **params
            )
    except Exception:
        if task.raises:
            raise
        fold.error = traceback.format_exc()
    return fold


def _pools(task: Search, folds: Iterator[Fold]) -> Iterator[tuple[Samples | None, list[Fold]]]:
    """Gather folds over the same descriptors, and turn their inputs into positions among those."""
    pieces: list[Samples] = []
    positions: dict[bytes, int] = {}
    members: list[Fold] = []
    for fold in folds:
        try:
            parts = {k: as_samples(X) for k, X in fold.inputs.items()}
        except (ValueError, TypeError):
            parts = {}  # Each candidate will meet the fault, and report it as usual.
        if fold.error or len({samples.layout for samples in parts.values()}) != 1:
            yield None, [fold]
            continue
        keys = {name: samples.fingerprints() for name, samples in parts.items()}
        is_foreign = len(set(positions).union(*keys.values())) > len(task.X)
        if members and (is_foreign or pieces[0].layout != parts["fit"].layout):
            yield pieces[0].followed_by(pieces[1:]), members
            pieces, positions, members = [], {}, []
        for name, samples in parts.items():
            new = {key: k for k, key in enumerate(keys[name]) if key not in positions}
            positions.update({key: len(positions) + k for k, key in enumerate(new)})
            pieces.append(samples[np.array(list(new.values()), dtype=np.intp)])
            fold.inputs[name] = np.array([positions[key] for key in keys[name]])
        members.append(fold)
    if members:
        yield pieces[0].followed_by(pieces[1:]), members


def _measure_of(head: Any, samples: Samples) -> Measure | None:
    try:
        measure = head.checked_measure()
        measure.check_accepts(samples)
    except ValueError:
        return None  # The fit will fail, and be reported as usual.
    return measure


def _tables(
    task: Search, samples: Samples | None, comparers: dict[int, Any]
) -> Iterator[tuple[Table | None, list[list[int]]]]:
    """Yield tables that fit `working_memory`, each with its candidates grouped by measure."""
    if samples is None:
        yield None, [[index] for index in comparers]
        return
    per_table = working_bytes() // (8 * len(samples) ** 2)
    groups, measures = defaultdict(list), {}
    for index, comparer in comparers.items():
        measure = _measure_of(_head(comparer), samples) if per_table else None
        groups[measure and measure.key].append(index)
        if measure:
            measures[measure.key] = measure
    if None in groups:
        yield Table(samples, {}), [[index] for index in groups[None]]
    keys = list(measures)
    for start in range(0, len(keys), max(per_table, 1)):
        matrices = {key: np.empty((len(samples),) * 2) for key in keys[start : start + per_table]}
        chosen, outs = [measures[key] for key in matrices], list(matrices.values())
        n_jobs = (
            _head(comparers[groups[keys[start]][0]]).n_jobs if task.n_jobs is None else task.n_jobs
        )
        tiling.compare_all(
            samples,
            None,
            chosen,
            outs,
            n_jobs=n_jobs,
            label="Divergences" if task.verbose else None,
        )
        yield Table(samples, matrices), [groups[key] for key in matrices]


def _score(task: Search, comparer: Any, fold: Fold, part: str, X: Any) -> Any:
    rows, model, params = fold.rows[part], comparer, task.score_params
    if not task.scorer_only_predicts:
        model = (
            comparer
            if fold.preprocessing is None
            else Pipeline(fold.preprocessing.steps + comparer.steps)
        )
        X = _raw_input(task, model, fold, part)
    elif (
        fold.preprocessing is not None
        and task.scoring is None
        and get_config()["enable_metadata_routing"]
    ):
        params = _share_of(comparer, "score", params)
    data = (X,) if task.y is None else (X, _targets(task, rows))
    return task.scorer(model, *data, **_rows_of(params, rows, len(task.X)))


def _fit_and_score(task: Search, comparer: Any, fold: Fold, inputs: dict[str, Any]) -> Outcome:
    outcome: Outcome = {"fit_time": 0.0, "score_time": 0.0, "fit_error": fold.error}
    if fold.error:
        return outcome
    start, train = time.perf_counter(), fold.rows["train"]
    params = (
        task.fit_params
        if fold.preprocessing is None
        else _share_of(comparer, "fit", task.fit_params)
    )
    try:
        comparer.fit(inputs["fit"], _targets(task, train), **_rows_of(params, train, len(task.X)))
        outcome["fit_time"] = time.perf_counter() - start
        for part in task.parts:
            outcome[part] = _score(task, comparer, fold, part, inputs[part])
            if part == "test":
                outcome["score_time"] = time.perf_counter() - start - outcome["fit_time"]
    except Exception:
        if task.raises:
            raise
        outcome["score_error" if outcome["fit_time"] else "fit_error"] = traceback.format_exc()
    return outcome


def _run_group(
    shared: tuple[Search, Table | None, dict[int, Any]], job: tuple[Fold, list[int]]
) -> list[Outcome]:
    (task, table, comparers), (fold, indices) = shared, job
    inputs = fold.inputs
    if table is not None:
        inputs = {name: Cached(table, positions) for name, positions in inputs.items()}
    elif fold.preprocessing is None:
        inputs = {
            part: _raw_input(task, comparers[indices[0]], fold, part) for part in ("train", "test")
        }
        inputs["fit"] = inputs["train"]
    else:
        inputs = copy.deepcopy(inputs)  # Another library's step may write to its input.
    return [
        _fit_and_score(task, copy.deepcopy(comparers[index]), fold, inputs) for index in indices
    ]


def _prepared(
    task: Search, preprocessing: Pipeline | None, head: Any, folds: list[Fold]
) -> Iterator[tuple[Samples | None, list[Fold]]]:
    """Yield folds that are ready for the comparers, with any descriptors that they index."""
    if preprocessing is not None:
        fitted = (
            _fit_preprocessing(task, preprocessing, Fold(fold.number, fold.rows)) for fold in folds
        )
        yield from (
            _pools(task, fitted) if _compares(head) else ((None, [fold]) for fold in fitted)
        )
        return
    samples = None
    with contextlib.suppress(ValueError, TypeError):  # Only the folds that meet a fault fail.
        samples = as_samples(task.X) if _compares(head) else None
    for fold in folds:
        fold.inputs = {"fit": fold.rows["train"], **fold.rows}
    yield samples, folds


def evaluate(
    task: Search,
    estimator: Any,
    candidates: Sequence[Params],
    splits: Sequence[tuple[Array, Array]],
) -> list[list[Outcome]]:
    """Return the outcome of each candidate on each split."""
    preprocessings: dict[Any, Pipeline | None] = {}
    families: dict[Any, dict[int, Any]] = defaultdict(dict)
    for index, candidate in enumerate(candidates):
        preprocessing, comparer = _cut(
            clone(estimator).set_params(**clone(candidate, safe=False)), task.fit_params
        )
        key = _preprocessing_key(preprocessing, candidate), _compares(_head(comparer))
        preprocessings[key], families[key][index] = preprocessing, comparer

    outcomes: list[list[Outcome]] = [[{} for _ in splits] for _ in candidates]
    with progress(len(candidates) * len(splits), "Fits" if task.verbose else None) as advance:

        def store(job: tuple[Fold, list[int]], results: list[Outcome]) -> None:
            for index, outcome in zip(job[1], results, strict=True):
                outcomes[index][job[0].number] = outcome
                advance()

        for key, comparers in families.items():
            head = clone(_head(next(iter(comparers.values()))), safe=False)
            folds = [
                Fold(k, {"train": train, "test": test}) for k, (train, test) in enumerate(splits)
            ]
            for samples, members in _prepared(task, preprocessings[key], head, folds):
                for table, groups in _tables(task, samples, comparers):
                    jobs = [(fold, group) for group in groups for fold in members]
                    run_fits(
                        _run_group,
                        (task, table, comparers),
                        jobs,
                        store,
                        task.n_jobs,
                        task.pre_dispatch,
                    )
    return outcomes
