"""Opening estimators that an earlier release pickled, so that they predict what they did."""

from typing import Any

import numpy as np

State = dict[str, Any]
FORMAT = 2  # A pickle without a number has format 1.


def upgraded(kind: type, state: State) -> State:
    """Return the pickled `state` of an estimator in today's format."""
    state = dict(state)
    stored = state.pop("_format", 1)
    if stored > FORMAT:
        raise ValueError(
            f"This {kind.__name__} was stored in format {stored}, but this sklearn_logdet reads up "
            f"to format {FORMAT}. Upgrade it."
        )
    if stored == 1:
        _from_format_1({base.__name__ for base in kind.__mro__}, state)
    return state


def _from_format_1(names: set[str], state: State) -> None:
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
        state["_sharpness"] = state["_sharpness"] * state.pop("_class_weights")
        state["_offsets"] = 0.0
    if names & {"ERPCovariance", "LogDetProjection"}:
        state["cv"] = None
    if "RegionCovariance" in names:
        state["estimator"] = "oas"
    if names & {"CovarianceDescriptor", "GaussianDescriptor"}:
        if state["estimator"] == "tyler" and state["shrinkage"] is None:
            state["shrinkage"] = "oas"
        if "flat_channels_" in state:
            state.update(offsets_=None, _counts_flat_channels=True)
