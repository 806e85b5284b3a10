"""
Textures with RKHS descriptors
==============================

Describe patches by the covariance of their pixels' features, plainly and in a kernel's feature
space. Pass one photograph for each class. Without any, brick, grass and gravel are used.
"""

import argparse

import matplotlib.pyplot as plt
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import CovarianceDescriptor, LogDetSVC, RegionCovariance, RKHSDescriptor
from sklearn_logdet.datasets import load_textures
from sklearn_logdet.plotting import EmbeddingDisplay

parser = argparse.ArgumentParser(description="Classify patches of photographs.")
parser.add_argument("files", nargs="*", help="two or more images")
files = parser.parse_args().files

data = load_textures()
images = [np.atleast_3d(plt.imread(file))[..., :3].mean(axis=2) for file in files] or data.images
patches, y = [], []
for image, name in zip(images, files or data.y, strict=True):
    windows = np.lib.stride_tricks.sliding_window_view(image, (24, 24))[::32, ::32].reshape(
        -1, 24, 24
    )
    patches.extend(windows.astype(float))
    y.extend([name] * len(windows))
patches = np.array(patches)

# %%
# ``RegionCovariance`` makes its own features. The others take any, with pixels as time samples.
down, across = np.gradient(patches, axis=(1, 2))
features = np.stack([patches, abs(across), abs(down)], axis=1).reshape(len(patches), 3, -1)
for descriptor, X in [
    (RegionCovariance(), patches),
    (CovarianceDescriptor(), features),
    (RKHSDescriptor(n_components=30), features),
]:
    model = make_pipeline(descriptor, LogDetSVC())
    print(f"{descriptor!r:32} accuracy {cross_val_score(model, X, y, cv=4).mean():.1%}")

# %%
EmbeddingDisplay.from_estimator(model.fit(features, y), features, y)
plt.show()
