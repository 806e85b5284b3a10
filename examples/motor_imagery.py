"""
Motor imagery from EDF files
============================

Tell imagined movement from rest, with MNE for reading and filtering. Pass one subject's EDF
files, with the events as annotations. Without any, MNE downloads three runs of PhysioNet's EEG
Motor Movement/Imagery Dataset (Schalk and colleagues; ODC-By 1.0).
"""

import argparse

import mne
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import (
    CovarianceDescriptor,
    LogDetClassifierCV,
    LogDetNearestCentroid,
    LogDetSVC,
)

parser = argparse.ArgumentParser(description="Cross-validate classifiers on EDF recordings.")
parser.add_argument("files", nargs="*", help="EDF files of one subject")
parser.add_argument("--rest", default="T0", help="the annotation to tell from all others")
arguments = parser.parse_args()
mne.set_log_level("error")

try:
    files = arguments.files or mne.datasets.eegbci.load_data(7, [4, 8, 12], update_path=False)
except OSError as error:
    raise SystemExit(
        f"Could not download the recordings ({error}). Pass your own EDF files."
    ) from None

raw = mne.concatenate_raws([mne.io.read_raw_edf(file, preload=True) for file in files])
raw.set_eeg_reference("average").filter(8, 30)
events, names = mne.events_from_annotations(raw)
if arguments.rest not in names:
    raise SystemExit(f"The annotations are {list(map(str, names))}; name one with --rest.")
epochs = mne.Epochs(raw, events, tmin=0.5, tmax=3.5, baseline=None, preload=True)
y = epochs.events[:, 2] == names[arguments.rest]

# %%
# Epochs go in as they are. The average reference lowers their rank, which the default descriptor
# copes with.
for classifier in (LogDetNearestCentroid(), LogDetSVC(), LogDetClassifierCV()):
    model = make_pipeline(CovarianceDescriptor(), classifier)
    scores = cross_val_score(model, epochs, y, cv=StratifiedKFold(5))
    print(f"{type(classifier).__name__:22} accuracy {scores.mean():.1%} on {len(y)} trials")
