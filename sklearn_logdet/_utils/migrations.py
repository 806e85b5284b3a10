"""Opening estimators that an earlier release pickled, so that they predict what they did."""

import sys
from types import ModuleType
from typing import Any

import numpy as np

from .storage import STORED_CLASSES, Former, Stored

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
    if stored <= 2 and "_weights" in state:
        _gather_stack(state)
    return state


def _from_format_2(names: set[str], state: State) -> None:
    """Switch off what a fitted model has not learnt with. A new fit forgets that."""
    added: State = {}
    if "SignalEstimator" in names:
        added["_strips_zeros"] = False
    if "FilterBankCovariance" in names:
        added["_tapers_hum"] = False
    state.update(added, _learnt=[*state.get("_learnt", ()), *added])


def _gather_stack(state: State) -> None:
    """Turn the members of given descriptors, or the views of signals, into a stack."""
    weights = state.pop("_weights")
    if "_members" in state:
        views, weights = (
            {"": _restored("given view", **_held_by(state.pop("_members")))},
            {"": weights},
        )
    else:
        views = {name: _view_of(former) for name, former in state.pop("_views").items()}
    state["_stack"] = _restored("stack", views=views, weights=weights)
    state["_learnt"] = [*state.get("_learnt", ()), "_stack"]


def _view_of(former: Former) -> Stored:
    old = vars(former)
    own = {
        "descriptor": old["descriptor"],
        "alignment": old.get("alignment"),
        **_held_by(old["members"]),
    }
    if not old["is_default"]:
        return _restored("own view", uses_targets=old["uses_targets"], **own)
    is_waveform = getattr(old["descriptor"], "tag", None) == "waveforms"
    return _restored(
        "waveform view" if is_waveform else "default view", lengths=old["lengths"], **own
    )


def _held_by(former: Former) -> State:
    """Return a view's members and tangent space. Each member was a kernel, a map and a ridge."""
    members = {}
    for name, (kernel, ridge) in vars(former)["models"].items():
        own = {"kernel": kernel}
        if isinstance(kernel, Former):
            own = {**vars(kernel.emphasis), "training": kernel.training, "gamma": kernel.gamma}  # type: ignore[attr-defined]
            own.pop("tag", None)
            if "patterns" in own:
                own["sources"] = own.pop("patterns")
        members[name] = _restored(f"{name} member", ridge=ridge, **own)
    return {"members": members, "space": vars(former)["space"]}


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
    state["_members"] = Former.of("members", {"models": models, "space": state["tangent_space_"]})
    state["_weights"] = dict.fromkeys(models, 1 / len(models))
    state["block_names_"] = None
    state["block_importances_"] = np.ones(1) if "spatial" in models else None


# The modules that pickles of format 1 name and that are gone, with what those pickles take from
# each: a public class, the tag of a private one, or None for a private one that is no more.
_FORMER_MODULES: dict[str, dict[str, str | None]] = {
    "_descriptors.domains": {"WithDomains": "WithDomains"},
    "_engine": {},
    "_engine.gaussians": {"Gaussians": "gaussians"},
    "_engine.kroneckers": {"Kroneckers": "kroneckers"},
    "_engine.matrices": {"Matrices": "matrices"},
    "_engine.operators": {"Kernel": "rkhs kernel", "Operators": "operators"},
    "_estimators.embeddings": {
        name: name for name in ("LogDetProjection", "Recenter", "TangentSpace")
    },
    "_geometry": {},
    "_geometry.emphasis": {"EntryEmphasis": None, "SpatialEmphasis": None},
    "_geometry.ridge": {"Ridge": "ridge"},
    "_model_selection.classifier": {
        "LogDetClassifierCV": "LogDetClassifierCV",
        "_EmphasisKernel": None,
    },
    "_tables": {"Precomputed": "precomputed"},
    "divergences._base": {
        "AlphaBeta": "AlphaBeta",
        "Divergence": "Divergence",
        "Measure": "measure",
    },
}


def register_former_modules(public: State) -> None:
    """Let pickle find the classes of format 1 where they were; `public` holds the public ones."""
    classes = {**public, **STORED_CLASSES}
    for path, names in _FORMER_MODULES.items():
        module = sys.modules[f"sklearn_logdet.{path}"] = ModuleType(f"sklearn_logdet.{path}")
        vars(module).update({name: classes[key] if key else Former for name, key in names.items()})
