"""Opening estimators that an earlier release pickled, so that they predict what they did."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from .storage import STORED_CLASSES, Stored

State = dict[str, Any]
FORMAT = 3  # A pickle without a number has format 1.


def upgraded(kind: type, state: State) -> State:
    """Return the pickled `state` of an estimator in today's format."""
    state = dict(state)
    stored = state.pop("_format", 1)
    if stored > FORMAT:
        raise ValueError(
            f"This {kind.__name__} was stored in format {stored}, but this sklearn_logdet reads up "
            f"to format {FORMAT}. Upgrade it."
        )
    names = {base.__name__ for base in kind.__mro__}
    if stored == 1:
        _from_format_1(names, state)
    if stored <= 2 and "n_features_in_" in state:
        _from_format_2(names, state)
    return state


def _from_format_2(names: set[str], state: State) -> None:
    """Switch off what a fitted model has not learnt with. A new fit forgets that."""
    added: State = {}
    if "SignalEstimator" in names:
        added["_strips_zeros"] = False
    if "FilterBankCovariance" in names:
        added["_tapers_hum"] = False
    state.update(added, _learnt=[*state.get("_learnt", ()), *added])


def _from_format_1(names: set[str], state: State) -> None:
    if "_sharpness" in state:
        state["_inverse_temperature"] = state.pop("_sharpness")
    if isinstance(state.get("_training"), Stored) and state["_training"].tag != "precomputed":
        state["_training"] = STORED_CLASSES["computed"].from_state({"samples": state["_training"]})
    if state.pop("_rotation", None) is not None:
        state["_measure"] = _measure_of(state)
    if names & {"TangentSpace", "Recenter"}:
        state["divergence"] = "ab"
    if "TangentSpace" in names:
        state["tol"] = 1e-10
    if "Recenter" in names:
        _gather_domains(state)
    if "_negative_directions" in state:
        directions = state.pop("_negative_directions")
        state["_negative_part"] = None if directions is None else (directions, directions)
    if "LogDetKernel" in names and "gamma_" in state:
        state["amplitude_"] = 1.0
    if "LogDetNystroem" in names and "gamma_" in state:
        state.update(amplitude_=1.0, mean_=np.zeros(len(state["normalization_"])))
    if "LogDetDistance" in names:
        state["squared"] = False
    if "_class_weights" in state:
        state["_inverse_temperature"] = state["_inverse_temperature"] * state.pop("_class_weights")
        state["_offsets"] = 0.0
    if "_members" in state:
        _gather_members(state)
    if names & {"ERPCovariance", "LogDetProjection"}:
        state["cv"] = None
    if "LogDetProjection" in names:
        state.update(output="matrices", target="classes")
    if "RegionCovariance" in names:
        state["estimator"] = "oas"
    if names & {"CovarianceDescriptor", "GaussianDescriptor"}:
        if state["estimator"] == "tyler" and state["shrinkage"] is None:
            state["shrinkage"] = "oas"
        if "CovarianceDescriptor" in names:
            state["block_axis"] = None
        if "flat_channels_" in state:
            state.update(offsets_=None, _counts_flat_channels=True)


def _gather_domains(state: State) -> None:
    state.update(rescale=False, rotate=False, memory=None)
    if "_whiteners" not in state:
        return
    domains, whiteners = {}, state.pop("_whiteners")
    for key, matrix in zip(state.pop("domains_"), state.pop("centroids_"), strict=True):
        centre = _restored("matrices", matrices=matrix[None])
        # The number of trials was not kept. This is about what a calibration has.
        own = {"total": 20.0, "count": 20.0, "whiteners": (whiteners[key][None],)}
        domains[key] = _restored("domain", centroid=centre, centre=centre, **own)
    settings = {"tol": 1e-10, "memory": None, "n_jobs": state["n_jobs"], "expectation": None}
    state["_alignment"] = _restored(
        "alignment", measure=_measure_of(state), domains=domains, **settings
    )
    state.update(_class_sums={}, _has_followed=True)


def _restored(tag: str, **state: Any) -> Stored:
    return STORED_CLASSES[tag].from_state(state)


def _measure_of(state: State) -> Stored:
    divergence = sys.modules["sklearn_logdet.divergences"].AlphaBeta(state["alpha"], state["beta"])
    return _restored("measure", divergence=divergence, symmetrize=None)


def _gather_members(state: State) -> None:
    models = state["_members"]
    if "spatial" in models:
        emphasis = (kernel := models["spatial"][0]).emphasis
        # Whole matrices become upper triangles of the same norm.
        stack = kernel.training.view(emphasis.filters.dtype).reshape(-1, kernel.n, kernel.n)
        i, j = np.triu_indices(kernel.n)
        upper = stack[:, i, j] * np.where(i == j, 1, np.sqrt(2))
        kernel.training = np.hstack([upper.real, upper.imag[:, (i != j) & np.iscomplexobj(upper)]])
        emphasis.filters, emphasis.importances = (emphasis.filters[None],), np.ones(1)
    own = {"models": models, "space": state["tangent_space_"], "n_jobs": state["n_jobs"]}
    state["_members"] = STORED_CLASSES["members"].from_state(own)
    state["_weights"] = dict.fromkeys(models, 1 / len(models))
    state["block_names_"] = None
    state["block_importances_"] = np.ones(1) if "spatial" in models else None


# The former modules that pickles of format 1 name, and the tags of their private classes.
_FORMER_MODULES = (
    "_engine _engine.matrices _engine.gaussians _engine.kroneckers _engine.operators _tables "
    "_geometry _geometry.ridge _geometry.emphasis _descriptors.domains _model_selection.classifier "
    "_estimators.embeddings divergences._base"
)
_FORMER_CLASSES = {
    "Matrices": "matrices",
    "Gaussians": "gaussians",
    "Kroneckers": "kroneckers",
    "Operators": "operators",
    "Kernel": "rkhs kernel",
    "Precomputed": "precomputed",
    "Measure": "measure",
    "Ridge": "ridge",
    "SpatialEmphasis": "spatial emphasis",
    "EntryEmphasis": "entry emphasis",
    "_EmphasisKernel": "emphasis kernel",
}


def register_former_modules(public: dict[str, Any]) -> None:
    """Let pickle find the classes of format 1 where they were; `public` holds the public ones."""
    private = {name: STORED_CLASSES[tag] for name, tag in _FORMER_CLASSES.items()}
    for name in (f"sklearn_logdet.{name}" for name in _FORMER_MODULES.split()):
        sys.modules[name] = module = ModuleType(name)
        vars(module).update({k: v for k, v in public.items() if isinstance(v, type)}, **private)
