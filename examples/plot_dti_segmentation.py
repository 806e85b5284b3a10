"""
Segmenting diffusion tensors
============================

Cluster the voxels of a tensor volume. Pass a NIfTI file of six components, with their order and
frame. Without one, it draws a simulated brain with its best-known tracts.
"""

import argparse

import matplotlib.pyplot as plt
import nibabel
import numpy as np

from sklearn_logdet import (
    LogDetSpectralClustering,
    RepairSPD,
    samples_to_volume,
    tensors_from_components,
    volume_to_samples,
)
from sklearn_logdet.plotting import TensorSliceDisplay


def simulate_brain():
    """Return tensors on a 2 mm grid, and its affine."""
    affine = nibabel.affines.from_matvec(2 * np.eye(3), [-50, -14, -40])
    x, y, z = 2 * np.indices((51, 15, 42)) + affine[:3, 3, None, None, None]
    side, zero, one = np.abs(x), np.zeros_like(x), np.ones_like(x)
    tracts = [  # Where each lies, and its direction.
        ((np.abs(side - 18 - (z + 10) ** 2 / 150) < 4), (np.sign(x) * (z + 10) / 75, zero, one)),
        ((np.abs(z - 4 - x**2 / 22) < 3 + side / 4) & (side < 24), (one, zero, x / 11)),
        (np.hypot(side - 5, z - 15) < 3.5, (zero, one, zero)),  # The cingulum.
        (np.hypot(side - 34, z - 4) < 6, (zero, one, zero)),
    ]
    roots = np.zeros((*x.shape, 3, 3)) + 0.028 * np.eye(3)
    roots[np.hypot((side - 6) / 5, (z + 6) / 7) < 1] *= 2  # The ventricles.
    for inside, direction in tracts:
        along = np.stack(direction, axis=-1)[inside]
        along /= np.linalg.norm(along, axis=1, keepdims=True)
        roots[inside] = 0.018 * np.eye(3) + 0.023 * along[:, :, None] * along[:, None]
    roots *= ((x / 49) ** 2 + (y / 60) ** 2 + (z / 40) ** 2 < 1)[..., None, None]
    roots = roots @ (np.eye(3) + 0.06 * np.random.default_rng(0).normal(size=roots.shape))
    return roots @ roots.mT, affine


parser = argparse.ArgumentParser(description="Segment a volume of diffusion tensors.")
parser.add_argument("file", nargs="?", help="NIfTI file with six components for each voxel")
parser.add_argument("--order", choices=["fsl", "dipy", "nifti", "ants", "mrtrix"])
parser.add_argument("--frame", choices=["fsl", "voxel", "world"], help="see the DTI page")
parser.add_argument("--clusters", type=int, default=5)
parser.add_argument("--output", help="NIfTI file for the labels; 0 is background")
arguments = parser.parse_args()

if arguments.file:
    if not arguments.order:
        parser.error("--order is needed with a file, since each tool has its own")
    image = nibabel.load(arguments.file)
    affine = image.affine
    frame = {"affine": affine, "frame": arguments.frame} if arguments.frame else {}
    tensors = tensors_from_components(image.get_fdata(), order=arguments.order, **frame)
else:
    tensors, affine = simulate_brain()

# %%
# Leave out the background, lift the eigenvalues that noise made negative, and cluster.
samples, mask = volume_to_samples(tensors)
repair = RepairSPD()
samples = repair.fit_transform(samples)
clusters = LogDetSpectralClustering(arguments.clusters, random_state=0).fit_predict(samples)
labels = samples_to_volume(clusters + 1, mask, fill=0)
print(
    f"{len(samples):,} tensors, {repair.n_repaired_} repaired; cluster sizes "
    f"{np.bincount(clusters)}"
)
if arguments.output:
    nibabel.Nifti1Image(labels.astype(np.int16), affine).to_filename(arguments.output)

# %%
# Without a frame, a file's tensors stay in its own axes, and left cannot be told from right.
where = {"plane": "coronal", "affine": affine if arguments.frame or not arguments.file else None}
figure, (left, right) = plt.subplots(1, 2, figsize=(13, 5), layout="constrained")
TensorSliceDisplay.from_tensors(tensors, ax=left, **where).ax_.set_title("Direction")
TensorSliceDisplay.from_tensors(tensors, labels, ax=right, **where).ax_.set_title("Cluster")
figure.suptitle(f"A coronal slice of {'your volume' if arguments.file else 'a simulated brain'}")
plt.show()
