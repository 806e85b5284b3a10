"""The same fibres, as each tool writes them."""

import matplotlib.pyplot as plt
import nibabel
import numpy as np
import pytest
from dipy.core.sphere import HemiSphere
from dipy.data import default_sphere
from dipy.workflows.reconst import ReconstDtiFlow
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.transform import Rotation

from sklearn_logdet import (
    LogDetKNeighborsClassifier,
    ab_mean,
    components_from_tensors,
    smooth_tensors,
    tensors_from_components,
)
from sklearn_logdet.divergences import AlphaBeta, BuresWasserstein, Euclidean, LogEuclidean
from sklearn_logdet.plotting import BlockImportanceDisplay, TensorSliceDisplay
from tests.helpers import spd

SHAPE = 6, 5, 4
TILTS = {
    "straight": np.eye(3),
    "oblique": Rotation.from_euler("xyz", [12, -20, 15], True).as_matrix(),
}
STORAGES = {  # For each stored axis, where it goes and whether it is reversed.
    "right-handed": [[0, 1], [1, 1], [2, 1]],
    "left-handed": [[0, -1], [1, 1], [2, 1]],
    "sagittal": [[2, 1], [0, -1], [1, -1]],
    "reversed": [[0, -1], [1, -1], [2, -1]],
}
ENTRIES = {"fsl": "xx xy xz yy yz zz", "dipy": "xx xy yy xz yz zz", "mrtrix": "xx yy zz xy xz yz"}
WORLD = 1e-3 * spd(np.prod(SHAPE), 3).reshape(*SHAPE, 3, 3)
WORLD[0] = 0


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def stored(volume, tilt="straight", storage="right-handed"):
    """Return the volume in another voxel order, and its affine."""
    affine = nibabel.affines.from_matvec(TILTS[tilt] * [1.5, 2, 5], [-4, 7, 30])
    image = nibabel.Nifti1Image(volume.astype(float), affine)
    image = image.as_reoriented(np.array(STORAGES[storage]))
    return image.get_fdata(), image.affine


def axes_of(frame, affine):
    """Return the frame's axes as rows."""
    if frame == "world":
        return np.eye(3)
    axes = (affine[:3, :3] / nibabel.affines.voxel_sizes(affine)).T
    if frame == "fsl" and np.linalg.det(affine) > 0:
        axes[0] *= -1
    return axes


def written(tensors, affine, order, frame):
    axes = axes_of(frame, affine)
    pairs = (["xyz".index(name) for name in entry] for entry in ENTRIES[order].split())
    return np.stack([axes[i] @ tensors @ axes[j] for i, j in pairs], axis=-1)


def picture(tensors, affine, labels=None, **where):
    display = TensorSliceDisplay.from_tensors(tensors, labels, affine=affine, **where)
    ellipses = display.ellipses_
    turns = np.exp(2j * np.radians(ellipses.get_angles()))
    sizes = ellipses.get_widths(), ellipses.get_heights()
    table = np.column_stack([ellipses.get_offsets(), *sizes, turns.real, turns.imag])
    table = np.hstack([table, ellipses.get_facecolor()])
    return table[np.lexsort(table[:, :2].round(3).T)]


@pytest.mark.parametrize("tilt", TILTS)
@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize(
    ("order", "frame"), [("fsl", "fsl"), ("mrtrix", "world"), ("dipy", "voxel"), ("dipy", "fsl")]
)
def test_every_tool_gives_the_same_tensors_and_gets_them_back(tilt, storage, order, frame):
    world, affine = stored(WORLD, tilt, storage)
    components = written(world, affine, order, frame)
    options = {"order": order, "affine": affine, "frame": frame}
    assert_allclose(tensors_from_components(components, **options), world, atol=1e-15)
    assert_allclose(components_from_tensors(world, **options), components, atol=1e-15)


def test_fsl_writes_the_same_numbers_for_both_handednesses():
    fibre = [1.0, 0.7, 0, 1, 0, 0.3]  # FSL's first axis points left, so this runs left and forward.
    for step in (2, -2):
        affine = np.diag([step, 2, 2, 1])
        assert tensors_from_components(fibre, order="fsl", affine=affine, frame="fsl")[0, 1] == -0.7


@pytest.mark.parametrize(("nifti_tensor", "order"), [(True, "dipy"), (False, "fsl")])
@pytest.mark.parametrize("storage", ["right-handed", "left-handed"])
def test_the_files_of_dipys_own_command(tmp_path, storage, nifti_tensor, order):
    world, affine = stored(0.1 * WORLD[1:] + 1e-4 * np.eye(3), "oblique", storage)
    directions = np.vstack([[0, 0, 0], HemiSphere.from_sphere(default_sphere).vertices[::12]])
    signal = 1e3 * np.exp(-1e3 * np.einsum("gi,...ij,gj->...g", directions, world, directions))
    files = [str(tmp_path / name) for name in ("dwi.nii", "dwi.bval", "dwi.bvec", "mask.nii")]
    nibabel.Nifti1Image(signal, affine).to_filename(files[0])
    np.savetxt(files[1], 1e3 * directions.any(axis=1))
    np.savetxt(files[2], axes_of("fsl", affine) @ directions.T)
    nibabel.Nifti1Image(np.ones(world.shape[:3]), affine).to_filename(files[3])
    options = {"save_metrics": ["tensor"], "nifti_tensor": nifti_tensor, "out_dir": str(tmp_path)}
    ReconstDtiFlow().run(*files, **options)
    image = nibabel.load(tmp_path / "tensors.nii.gz")
    found = tensors_from_components(image.dataobj, order=order, affine=image.affine, frame="fsl")
    assert_allclose(found, world, atol=1e-9)


def test_shear_and_background_change_no_shape():
    affine = np.eye(4) + np.diag([0.3, 0.1, 0], 1)
    components = np.array([[3.0, 0, 0, 2, 0, 1], [0] * 6, [np.nan] * 6])
    options = {"order": "fsl", "affine": affine, "frame": "voxel"}
    tensors = tensors_from_components(components, **options)
    assert_allclose(np.linalg.eigvalsh(tensors[0]), [1, 2, 3])
    assert_allclose(components_from_tensors(tensors, **options), components, atol=1e-14)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"affine": np.eye(4)}, "frame='fsl' for FSL"),
        ({"frame": "fsl"}, "needs the image's affine"),
        ({"affine": np.eye(3), "frame": "fsl"}, "4 x 4"),
        ({"affine": np.diag([1, 0, 1, 1]), "frame": "world"}, "singular"),
    ],
)
def test_a_frame_is_never_guessed(options, message):
    with pytest.raises(ValueError, match=message):
        tensors_from_components(np.ones(6), order="fsl", **options)


@pytest.mark.parametrize("tilt", TILTS)
@pytest.mark.parametrize("plane", ["axial", "coronal", "sagittal"])
def test_the_picture_does_not_depend_on_the_storage(tilt, plane):
    first, *others = (picture(*stored(WORLD, tilt, one), plane=plane) for one in STORAGES)
    assert len(first) >= 20
    for other in others:
        assert_allclose(other, first, atol=1e-9)


def test_left_is_left_and_voxels_keep_their_proportions():
    volume, affine = np.zeros((3, 1, 2, 3, 3)), np.diag([-2.0, 2, 6, 1])
    up_and_right = np.array([1, 0, 1])
    volume[:] = np.eye(3) + 3 * np.outer(up_and_right, up_and_right)
    display = TensorSliceDisplay.from_tensors(volume, affine=affine, plane="coronal")
    assert display.ellipses_.get_offsets().tolist() == [[x, z] for x in (0, -2, -4) for z in (0, 6)]
    assert_allclose(display.ellipses_.get_angles() % 180, 45)
    marks = {text.get_text(): text.get_position() for text in display.ax_.texts}
    assert marks["L"][0] < -4 < 0 < marks["R"][0]
    assert marks["I"][1] < 0 < 6 < marks["S"][1]


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [-1, 0, 1, 2], [np.nan, 41, 17, 1003]])
def test_a_label_has_one_colour_in_all_slices_and_no_label_has_none(names):
    codes = np.zeros(SHAPE, int)
    codes[1, :, :2], codes[2, :, 0], codes[3, :, :2] = 3, 1, 2
    codes[2, :, 1] = 0
    labels = np.array(names)[codes]
    first, second = (picture(WORLD, np.eye(4), labels, position=z) for z in (0, 1))
    assert (len(first), len(second)) == (15, 10)
    assert len(np.unique(first[:, 6:], axis=0)) == 3
    assert_array_equal(first[first[:, 0] != 2, 6:], second[:, 6:])
    blank = TensorSliceDisplay.from_tensors(WORLD, labels, affine=np.eye(4), position=3)
    assert not len(blank.ellipses_.get_offsets())


def test_an_empty_slice_is_blank_and_one_outside_is_refused():
    model = LogDetKNeighborsClassifier(1).fit(WORLD[1, 0], list("abab"))
    for display in (
        TensorSliceDisplay.from_tensors(WORLD[0]),
        TensorSliceDisplay.from_estimator(model, WORLD[0]),
        TensorSliceDisplay.from_estimator(model, WORLD, affine=np.eye(4), plane="yz", position=0),
    ):
        display.figure_.canvas.draw()
        assert not len(display.ellipses_.get_offsets())
    with pytest.raises(ValueError, match="outside the volume"):
        TensorSliceDisplay.from_tensors(WORLD, affine=np.eye(4), position=9)


@pytest.mark.parametrize(
    "divergence",
    [None, Euclidean(), BuresWasserstein(), AlphaBeta(), AlphaBeta(0, 0), AlphaBeta(1, 0)],
    ids=repr,
)
def test_smoothing_is_a_weighted_mean_in_millimetres_within_the_mask(divergence):
    volume, affine = stored(WORLD, "oblique", "sagittal")
    mask = np.random.default_rng(0).random(volume.shape[:3]) < 0.7
    found = smooth_tensors(volume, 4.5, affine=affine, mask=mask, divergence=divergence)
    inside = mask & volume.any(axis=(3, 4))
    points = nibabel.affines.apply_affine(affine, np.argwhere(inside))
    for point, mean in zip(points, found[inside], strict=True):
        distances = np.linalg.norm(points - point, axis=1)
        weights = 0.5 ** (2 * distances / 4.5) ** 2 * (distances <= 3 * 4.5 / 2.35482)
        options = {"sample_weight": weights, "divergence": divergence or LogEuclidean()}
        assert_allclose(mean, ab_mean(volume[inside], **options), rtol=0, atol=1e-11)
    assert not found[~inside].any()


def test_smoothing_names_the_voxel_that_needs_repair():
    volume = WORLD.copy()
    volume[3, 1, 2] = np.diag([1, 1, -0.1])
    with pytest.raises(ValueError, match=r"tensors\[3, 1, 2\].*RepairSPD"):
        smooth_tensors(volume, 3, affine=np.eye(4))


@pytest.mark.parametrize("storage", STORAGES)
def test_maps_of_numbers_keep_left_on_the_left(storage):
    values = np.zeros(SHAPE) + 0.1
    values[1, 4, 3] = 0.9  # To the left and the front.
    (tensors, affine), (values, _) = (stored(one, storage=storage) for one in (WORLD, values))
    ax = BlockImportanceDisplay(values.ravel(), mask=values > 0, affine=affine).plot().ax_
    assert np.argwhere(ax.images[0].get_array() == 0.9).tolist() == [[4, 1]]
    table = picture(tensors, affine, values, position=45)
    assert table[table[:, 7].argmax(), :2].tolist() == [-2.5, 15]
