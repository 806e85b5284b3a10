"""
Scalp maps of simulated motor imagery
=====================================

Tell imagined movement of the left hand from that of the right, and draw where on the scalp the
difference lies. **The data are simulated**, so nothing is downloaded, and the accuracy says nothing
about real recordings. For those, see ``motor_imagery.py``.
"""

import matplotlib.pyplot as plt
import mne
import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

from sklearn_logdet import CovarianceDescriptor, LogDetProjection, LogDetSVC

RATE, N_TRIALS, N_TIMES, N_BACKGROUND = 128, 160, 384, 60
rng = np.random.default_rng(0)
mne.set_log_level("error")

# %%
# The head is a layered sphere with 64 electrodes. One current dipole lies in the hand area of each
# hemisphere, below C3 and C4. Sixty more, at random places, give the background activity.
montage = mne.channels.make_standard_montage("biosemi64")
info = mne.create_info(montage.ch_names, RATE, "eeg").set_montage(montage)
head = mne.make_sphere_model("auto", "auto", info)
electrodes = {channel["ch_name"]: channel["loc"][:3] - head["r0"] for channel in info["chs"]}

outwards = np.vstack([electrodes["C3"], electrodes["C4"], rng.normal(size=(N_BACKGROUND, 3))])
outwards[:, 2] = abs(outwards[:, 2])  # The upper half of the head.
outwards /= np.linalg.norm(outwards, axis=1, keepdims=True)
zeros = np.zeros(len(outwards))
dipoles = mne.Dipole(zeros, head["r0"] + 0.7 * head.radius * outwards, zeros + 1, outwards, zeros)
lead_field = mne.make_forward_dipole(dipoles, head, info)[0]["sol"]["data"]  # (channels, sources)

# %%
# The background has a 1/f spectrum, and the hand areas a mu rhythm near 11 Hz. Imagining a movement
# weakens that rhythm in the opposite hemisphere. All amplitudes vary from trial to trial.
frequencies = np.fft.rfftfreq(N_TIMES, 1 / RATE)
spectra = np.tile(np.maximum(frequencies, 1) ** -0.5, (len(outwards), 1))
spectra[:2] = np.exp(-(((frequencies - 11) / 2) ** 2))
sources = np.fft.irfft(spectra * np.fft.rfft(rng.normal(size=(N_TRIALS, len(outwards), N_TIMES))))
sources *= 1e-8 / sources.std(axis=(0, 2), keepdims=True)  # Dipole moments of 10 nAm.
sources *= rng.lognormal(0, 0.2, (N_TRIALS, len(outwards), 1))

y = rng.permutation(np.repeat(["left", "right"], N_TRIALS // 2))
sources[y == "right", 0] *= 0.65
sources[y == "left", 1] *= 0.65
signals = lead_field @ sources + rng.normal(0, 1e-6, (N_TRIALS, len(electrodes), N_TIMES))
epochs = mne.EpochsArray(signals, info).set_eeg_reference("average").filter(8, 30, method="iir")

# %%
# From here on, real epochs are treated alike. ``LogDetProjection`` finds the spatial filters that
# best separate the classes, and reduces each 64 x 64 covariance to 2 x 2.
model = make_pipeline(CovarianceDescriptor(), LogDetProjection(2), LogDetSVC())
print(f"Simulated imagery: accuracy {cross_val_score(model, epochs, y).mean():.1%}")

# %%
# A filter's *pattern* shows how its source appears on the electrodes. The two patterns recover the
# two hand areas. A pattern's sign is arbitrary, so each is drawn with its peak positive.
projection = model.fit(epochs, y)["logdetprojection"]
figure, axes = plt.subplots(2, 2, figsize=(7, 7), layout="constrained")
figure.suptitle("Simulated motor imagery: the sources, and what was learnt")
for k, (true, learnt) in enumerate(axes.T):
    scalp = lead_field[:, k] - lead_field[:, k].mean()  # With the average reference.
    mne.viz.plot_topomap(scalp, epochs.info, axes=true, show=False)
    true.set_title(f"Simulated source below {['C3', 'C4'][k]}")

    match = abs(np.corrcoef(scalp, projection.patterns_)[0, 1:]).argmax()
    pattern, weights = projection.patterns_[match], projection.filters_[match]
    pattern = pattern * np.sign(pattern[abs(pattern).argmax()])
    mne.viz.plot_topomap(pattern, epochs.info, axes=learnt, show=False)
    hand = projection.classes_[(weights @ projection.centroids_ @ weights).argmin()]
    learnt.set_title(f"Pattern {match + 1}: weaker for the {hand} hand")
plt.show()
