"""
Segmenting diffusion tensors
============================

Cluster the voxels of a tensor volume. Pass a NIfTI file of six components and the tool that
wrote it. Without one, tensors are fitted to the small piece of a brain that ships with DIPY.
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

parser = argparse.ArgumentParser(description="Segment a volume of diffusion tensors.")
parser.add_argument("file", nargs="?", help="NIfTI file with six components for each voxel")
parser.add_argument("--order", choices=["fsl", "dipy", "nifti", "ants", "mrtrix"])
parser.add_argument("--clusters", type=int, default=5)
parser.add_argument("--output", help="NIfTI file for the labels; 0 is background")
arguments = parser.parse_args()

if arguments.file:
    if not arguments.order:
        parser.error("--order is needed with a file, since each tool has its own")
    image = nibabel.load(arguments.file)
    tensors = tensors_from_components(image.get_fdata(), order=arguments.order)
else:
    from dipy.core.gradients import gradient_table
    from dipy.data import get_fnames
    from dipy.reconst.dti import TensorModel

    scan, b_values, b_vectors = get_fnames(name="small_64D")
    image, gradients = nibabel.load(scan), gradient_table(str(b_values), bvecs=str(b_vectors))
    tensors = TensorModel(gradients).fit(image.get_fdata()).quadratic_form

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
    nibabel.Nifti1Image(labels.astype(np.int16), image.affine).to_filename(arguments.output)

# %%
middle = tensors.shape[2] // 2
_, (left, right) = plt.subplots(1, 2, figsize=(12, 6), layout="constrained")
TensorSliceDisplay.from_tensors(tensors[:, :, middle], ax=left).ax_.set_title("Direction")
TensorSliceDisplay.from_tensors(
    tensors[:, :, middle], labels[:, :, middle], ax=right
).ax_.set_title("Cluster")
plt.show()
