"""From files as users hold them to a score."""

import mne
import nibabel
import numpy as np
import pandas as pd
import pytest
from pyriemann.classification import SVC
from pyriemann.estimation import Covariances
from sklearn.base import clone
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

import sklearn_logdet as logdet
from benchmarks import tasks
from benchmarks.data import DATA
from sklearn_logdet.datasets import load_japanese_vowels
from tests.helpers import needs_data


def test_vowels_from_a_shuffled_long_table():
    data = load_japanese_vowels()
    table = pd.DataFrame(data.X).add_prefix("c")
    table = table.assign(
        utterance=data.groups, speaker=data.y[data.groups], train=data.train[data.groups]
    )
    grouped = logdet.group_rows(
        table.sample(frac=1, random_state=0), "utterance", "speaker", train="train"
    )
    model = make_pipeline(logdet.CovarianceDescriptor(mean="embed"), logdet.LogDetSVC())
    model.fit(grouped.blocks[grouped.train], grouped.y[grouped.train])
    assert model.score(grouped.blocks[~grouped.train], grouped.y[~grouped.train]) >= 0.97
    assert "Kudo" in data.DESCR


@needs_data
@pytest.mark.parametrize(
    "classifier", [logdet.LogDetSVC(), logdet.LogDetKNeighborsClassifier()], ids=repr
)
def test_edf_with_an_average_reference(classifier):
    with mne.use_log_level("error"):
        raw = mne.io.read_raw_edf(DATA / "original" / "S007R04.edf", preload=True)
        raw.set_eeg_reference("average").filter(8, 30)
        events, _ = mne.events_from_annotations(raw)
        epochs = mne.Epochs(raw, events, tmin=0.5, tmax=3.5, baseline=None, preload=True)
    model, folds = (
        make_pipeline(logdet.CovarianceDescriptor(), classifier),
        StratifiedKFold(5, shuffle=True, random_state=0),
    )
    assert cross_val_score(model, epochs, epochs.events[:, 2] == 1, cv=folds).mean() > 0.7


@needs_data
def test_nifti_to_a_labelled_volume():
    image, brain = (
        nibabel.load(DATA / "original" / "dti_tensor_fsl_order.nii.gz"),
        tasks.brain(),
    )
    samples, mask = logdet.volume_to_samples(
        logdet.tensors_from_components(image.get_fdata(), order="fsl")
    )
    known, truth = brain["benchmark"][mask].astype(bool), brain["labels"]
    model = make_pipeline(logdet.RepairSPD(), logdet.LogDetSVC()).fit(
        samples[known], truth[mask][known]
    )
    volume = logdet.samples_to_volume(model.predict(samples), mask, fill=0)
    assert np.mean(volume[truth > 0] == truth[truth > 0]) > 0.75
    assert not volume[~brain["mask"].astype(bool)].any()


@needs_data
@pytest.mark.filterwarnings("ignore:The `probability` parameter")  # From pyRiemann's SVC.
def test_default_svc_keeps_up_with_pyriemanns():
    def accuracy(descriptor, classifier, problem):
        X = problem.X if problem.kind == "tensors" else descriptor.fit_transform(problem.X)
        # cross_val_score would take pyRiemann's SVC for one on a precomputed kernel.
        return np.mean(
            [
                clone(classifier).fit(X[a], problem.y[a]).score(X[b], problem.y[b])
                for a, b in problem.splits
            ]
        )

    sides = [(logdet.CovarianceDescriptor(), logdet.LogDetSVC()), (Covariances("oas"), SVC())]
    problems = [tasks.left_right(), tasks.ssvep(), tasks.dti()]
    ours, theirs = (
        np.mean([np.mean([accuracy(*side, p) for p in task]) for task in problems])
        for side in sides
    )
    assert ours > theirs - 0.02
