"""
Quick start
===========

Recognise nine speakers from utterances of unequal length, then cluster the utterances without
labels. To use your own data, pass a ``.npz`` file with epochs ``X`` and labels ``y``.
"""

import argparse
import time

import numpy as np
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

from sklearn_logdet import (
    CovarianceDescriptor,
    LogDetClassifierCV,
    LogDetKNeighborsClassifier,
    LogDetSpectralClustering,
    LogDetSVC,
    pairwise_divergences,
)
from sklearn_logdet.datasets import load_japanese_vowels

parser = argparse.ArgumentParser(description="Classify and cluster grouped data.")
parser.add_argument("file", nargs="?", help=".npz with X (trials, channels, times) and y")
file = parser.parse_args().file

if file:
    data = np.load(file)
    X, y = data["X"], data["y"]
    train, test = train_test_split(np.arange(len(y)), stratify=y, random_state=0)
else:
    data = load_japanese_vowels()
    X, y, train, test = data.blocks, data.y, data.train, ~data.train
    print("Japanese vowels (Kudo, Toyama and Shimbo; CC BY 4.0): 640 utterances, 9 speakers.")
print("The first run compiles the engine, which takes a few seconds once.\n")

# %%
# One matrix describes each utterance. Its mean tells speakers apart too, so it is embedded.
descriptor = CovarianceDescriptor(mean="embed")
for classifier in (LogDetKNeighborsClassifier(), LogDetSVC(), LogDetClassifierCV()):
    model = make_pipeline(descriptor, classifier).fit(X[train], y[train])
    print(f"{type(classifier).__name__:28} accuracy {model.score(X[test], y[test]):.1%}")

# %%
# Clustering needs no labels. They only score it here: 1 is perfect and 0 is chance.
matrices = descriptor.fit_transform(X)
clusters = LogDetSpectralClustering(len(set(y)), random_state=0).fit_predict(matrices)
print(f"{'LogDetSpectralClustering':28} adjusted Rand index {adjusted_rand_score(y, clusters):.2f}")

start = time.perf_counter()
divergences = pairwise_divergences(matrices)
print(f"\nAll {divergences.size:,} divergences took {1e3 * (time.perf_counter() - start):.0f} ms.")
