"""
Textures with RKHS descriptors
==============================

Describe patches by the covariance of their pixels' features, plainly and in a kernel's feature
space (a reproducing kernel Hilbert space, or RKHS). Pass one photograph for each class. Without
any, brick, grass and gravel are used.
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
names, patches, y = files or data.y, [], []
for image, name in zip(images, names, strict=True):
    windows = np.lib.stride_tricks.sliding_window_view(image, (24, 24))[::32, ::32].reshape(
        -1, 24, 24
    )
    patches.extend(windows.astype(float))
    y.extend([name] * len(windows))
patches, y = np.array(patches), np.array(y)

# %%
# Each sample is a patch of 24 x 24 pixels.
figure = plt.figure(figsize=(3 * len(images), 4.4), layout="constrained")
figure.suptitle("The textures, and four patches of each")
grid = figure.add_gridspec(2, 4 * len(images), height_ratios=[4, 1])
for k, (image, name) in enumerate(zip(images, names, strict=True)):
    greys = {"cmap": "gray", "vmin": image.min(), "vmax": image.max()}
    ax = figure.add_subplot(grid[0, 4 * k : 4 * k + 4], title=name, xticks=[], yticks=[])
    ax.imshow(image, **greys)
    for j, patch in enumerate(patches[y == name][:4]):
        figure.add_subplot(grid[1, 4 * k + j], xticks=[], yticks=[]).imshow(patch, **greys)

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
# Patches that lie close together here have a small divergence.
display = EmbeddingDisplay.from_estimator(model.fit(features, y), features, y)
display.ax_.set_title("The patches, placed by their RKHS descriptors")
plt.show()
