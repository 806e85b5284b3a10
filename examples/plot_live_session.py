"""
Replaying a recording as if it were live
========================================

Each window is checked for artefacts, recentred by what came before it, and classified. The
session is simulated, with a burst on three channels and a sensor that goes flat.
"""

import time

import matplotlib.pyplot as plt
import numpy as np

import sklearn_logdet as logdet

RATE, SIZE, STEP = 128, 128, 32
rng = np.random.default_rng(0)
mixing = np.eye(8) + 0.2 * rng.standard_normal((8, 8))


def record(seconds):
    """Simulate eight channels, in which one rhythm weakens during each movement."""
    is_moving = np.arange(seconds * RATE) // (4 * RATE) % 2 == 1
    sources = rng.standard_normal((8, len(is_moving)))
    sources[0, is_moving] *= 0.6
    return mixing @ sources, is_moving


signals, is_moving = record(160)
calibration = logdet.sliding_windows(signals, SIZE, STEP, y=is_moving)
descriptor, recenter = logdet.CovarianceDescriptor(), logdet.Recenter(memory=200)
matrices = descriptor.fit_transform(calibration.X)
detector = logdet.LogDetOutlierDetector().fit(matrices)
recentred = recenter.fit_transform(matrices, calibration.y)
classifier = logdet.LogDetNearestCentroid().fit(recentred, calibration.y)

signals, is_moving = record(80)
signals[:3, 30 * RATE : 32 * RATE] += 5 * rng.standard_normal((3, 2 * RATE))
signals[5, 57 * RATE : 61 * RATE] = 0

logdet.warm_up()
live = logdet.sliding_windows(signals, SIZE, STEP)
decisions, latencies = np.full(len(live.X), np.nan), []
for k, window in enumerate(live.X):
    start = time.perf_counter()
    matrix = descriptor.transform([window])
    if detector.predict(matrix)[0] > 0:
        decisions[k] = classifier.predict(recenter.partial_fit(matrix).transform(matrix))[0]
    latencies.append(1e3 * (time.perf_counter() - start))

is_rejected, truth = np.isnan(decisions), is_moving[live.starts + SIZE // 2]
accuracy = np.mean((decisions == truth)[~is_rejected])
print(f"accuracy {accuracy:.1%}, with {is_rejected.sum()} of {len(truth)} windows rejected")

times = (live.starts + SIZE) / RATE
figure, (top, bottom) = plt.subplots(2, sharex=True, figsize=(9, 5), layout="constrained")
figure.suptitle("A simulated session, replayed window by window")
top.fill_between(np.arange(len(is_moving)) / RATE, is_moving, color="0.88", label="Movement")
top.plot(times, decisions, ".", label="Decision")
top.plot(times[is_rejected], np.full(is_rejected.sum(), 0.5), "x", color="C3", label="Rejected")
top.set(yticks=[0, 1], yticklabels=["Rest", "Move"], title="Decisions")
top.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
bottom.plot(times, latencies)
bottom.set(xlabel="Time (s)", ylabel="Latency (ms)", ylim=0, title="Time to decide")
plt.show()
