"""
Tuning alpha, beta and gamma
============================

Search over alpha, beta and gamma, and see how the divergence of one pair of matrices depends on
alpha and beta. To use your own data, pass a ``.npz`` file with epochs ``X`` and labels ``y``.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from sklearn.pipeline import make_pipeline

from sklearn_logdet import CovarianceDescriptor, LogDetSearchCV, LogDetSVC
from sklearn_logdet.datasets import load_japanese_vowels
from sklearn_logdet.plotting import DivergencePlaneDisplay, SearchDisplay

parser = argparse.ArgumentParser(description="Tune the kernel of an SVC.")
parser.add_argument("file", nargs="?", help=".npz with X (trials, channels, times) and y")
file = parser.parse_args().file

data = np.load(file) if file else load_japanese_vowels()
X, y = (data["X"], data["y"]) if file else (data.blocks[data.train], data.y[data.train])

# %%
# The default grid has 45 candidates. They share the eigenvalues of each pair of matrices.
search = LogDetSearchCV(make_pipeline(CovarianceDescriptor(), LogDetSVC())).fit(X, y)
print(
    f"Best of {len(search.cv_results_['params'])}: {search.best_params_}, accuracy "
    f"{search.best_score_:.1%}"
)
SearchDisplay.from_estimator(search).ax_.set_title("Accuracy at the best gamma")

# %%
# If alpha and beta have opposite signs, the divergence is infinite unless the matrices are close.
P, Q = CovarianceDescriptor().fit_transform(X[:2])
DivergencePlaneDisplay.from_matrices(P, Q).ax_.set_title("The divergence of two samples")

# %%
# How close: the eigenvalues of ``P @ inv(Q)`` have to stay on one side of this bound.
DivergencePlaneDisplay.from_bounds().ax_.set_title("The bound on the eigenvalues")
plt.show()
