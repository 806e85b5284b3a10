"""The recordings, which are not part of the project.

They are read from ``../shared/data``, or from the folder that SKLEARN_LOGDET_DATA names;
docs/accuracy.md gives their sources.
"""

import os
from pathlib import Path

import numpy as np

DATA = Path(os.environ.get("SKLEARN_LOGDET_DATA", Path(__file__).parents[2] / "shared" / "data"))


def load(name):
    with np.load(DATA / f"{name}.npz") as arrays:
        data = dict(arrays)
    if "scale" in data:
        data["X"] = data["X"] * data["scale"].astype(float)
    return data


def simulate_connectomes(n_regions, seed=0):
    """Simulate 300 people, in whom the strengths of five of twenty networks follow the age."""
    rng = np.random.default_rng(seed)
    networks = rng.standard_normal((n_regions, 20)) * (rng.uniform(size=(n_regions, 20)) < 0.2)
    ages, slopes = rng.uniform(20, 80, 300), np.append(rng.choice([-0.3, 0.3], 5), np.zeros(15))
    strengths = np.exp((ages[:, None] - 50) / 30 * slopes + rng.normal(0, 0.2, (300, 20)))
    series = (
        (networks * own + 0.2 * rng.standard_normal(networks.shape))
        @ rng.standard_normal((20, 300))
        + 2 * rng.standard_normal((n_regions, 300))
        for own in strengths
    )
    return list(series), ages
