"""
Recentring across subjects
==========================

Classify a new subject's trials with no labels from that subject. Pass one EDF file for each
subject. Without any, MNE downloads one run of six subjects from PhysioNet's EEG Motor
Movement/Imagery Dataset (Schalk and colleagues; ODC-By 1.0).
"""

import argparse

import mne
import numpy as np
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import CovarianceDescriptor, LogDetClassifierCV, Recenter, WithDomains

parser = argparse.ArgumentParser(description="Leave one subject out, with and without Recenter.")
parser.add_argument("files", nargs="*", help="one EDF file for each of two or more subjects")
files = parser.parse_args().files
mne.set_log_level("error")

try:
    files = files or mne.datasets.eegbci.load_data(list(range(1, 7)), [4], update_path=False)
except OSError as error:
    raise SystemExit(
        f"Could not download the recordings ({error}). Pass your own EDF files."
    ) from None

matrices, labels, subjects = [], [], []
for subject, file in enumerate(files):
    raw = mne.io.read_raw_edf(file, preload=True).filter(8, 30)
    events, codes = mne.events_from_annotations(raw)
    epochs = mne.Epochs(raw, events, tmin=0.5, tmax=3.5, baseline=None, preload=True)
    names = {code: name for name, code in codes.items()}
    matrices.extend(CovarianceDescriptor().fit_transform(epochs))
    labels.extend(names[code] for code in epochs.events[:, 2])
    subjects.extend([subject] * len(epochs))

# %%
# ``WithDomains`` keeps each trial's subject with it through the folds and up to prediction.
X = WithDomains(np.array(matrices), subjects)
for name, steps in [("As recorded", []), ("Recentred", [Recenter()])]:
    model = make_pipeline(*steps, LogDetClassifierCV())
    scores = cross_val_score(model, X, labels, groups=subjects, cv=LeaveOneGroupOut())
    print(f"{name:12} accuracy {scores.mean():.1%} on new subjects")
