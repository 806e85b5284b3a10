"""The ensemble is a table of parts: the manual's new ones work, and so does another geometry."""

import re
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose

import sklearn_logdet as logdet
from sklearn_logdet._estimators.ensemble import members, views
from sklearn_logdet.datasets import make_epochs, make_spd_classes
from sklearn_logdet.divergences import BuresWasserstein, Hilbert, LogEuclidean
from sklearn_logdet.plotting import ViewsDisplay

PAGE = (Path(__file__).parents[2] / "docs" / "contributing.md").read_text("utf-8")


@pytest.fixture
def with_new_parts():
    """Run the manual's two files as if they lay in their folders, and add their rows."""
    found = {}
    for package in (views, members):
        folder = package.__name__.rpartition(".")[2]
        (code,) = re.findall(rf"```py\n(# {folder}/.*?)```", PAGE, re.DOTALL)
        found[folder] = {"__package__": package.__name__, "__name__": f"{package.__name__}.new"}
        exec(code, found[folder])
    views.VIEWS.append(found["views"]["correlation"])
    members.MEMBERS.append(found["members"]["DiagonalMember"])
    yield
    del views.VIEWS[-1], members.MEMBERS[-1]


@pytest.mark.usefixtures("with_new_parts")
def test_a_new_view_and_a_new_member_take_one_file_and_one_row():
    X, y = make_epochs(60, n_channels=4, separation=1, random_state=0)
    model = logdet.AutoLogDetClassifier().fit(X[:40], y[:40])
    assert "correlation" in model.cv_results_["view"]
    assert "diagonal" in model.cv_results_["member"]
    assert model.score(X[40:], y[40:]) > 0.9
    assert "correlation" in ViewsDisplay.from_estimator(model).weights
    plt.close("all")
    on_matrices = logdet.LogDetClassifierCV().fit(logdet.CovarianceDescriptor().fit_transform(X), y)
    assert on_matrices.cv_results_["member"][-1] == "diagonal"


@pytest.mark.parametrize("geometry", [LogEuclidean(), BuresWasserstein()], ids=repr)
def test_the_tangent_space_is_that_of_the_divergence(geometry):
    X, y = make_spd_classes(90, separation=1.5, random_state=0)
    model = logdet.LogDetClassifierCV(divergence=geometry).fit(X[:60], y[:60])
    space = model.tangent_space_
    expected = logdet.pairwise_divergences(X, space.reference_[None], divergence=geometry)
    assert_allclose(np.sum(space.transform(X) ** 2, axis=1), expected[:, 0])
    assert model.score(X[60:], y[60:]) > 0.9


def test_a_divergence_without_a_tangent_space_takes_that_of_the_ab_family():
    X, y = make_spd_classes(40, random_state=0)
    assert (
        logdet.LogDetClassifierCV(divergence=Hilbert()).fit(X, y).tangent_space_.divergence == "ab"
    )
