"""Monitors a signal, plots its anomaly score, and exports the model. It needs the plot extra.

    python examples/monitor.py [ecg.dat]

The file is an npz with the key `ecg`, such as SciPy's copy of record 208 of the MIT-BIH Arrhythmia
Database (Moody and Mark). Without one, the signal is made up. The results go to the current folder.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np

import echolift as el

TRAINING, SHOWN = 4000, 6000


def made_up_signal() -> np.ndarray:
    """Return heartbeats, of which a few are wide and inverted."""
    rng, t = np.random.default_rng(0), np.arange(TRAINING + SHOWN)
    signal = 1000 + 15 * np.sin(t / 400) + rng.normal(0, 1, len(t))
    for i, at in enumerate(np.cumsum(rng.normal(200, 4, len(t) // 200))):
        height, width = (-260, 3) if i in (29, 41) else (200, 8)
        signal += height * np.exp(-(((t - at) / width) ** 2))
        signal += 40 * np.exp(-(((t - at - 60) / 18) ** 2))
    return signal


def main(signal: np.ndarray) -> None:
    readings = signal.astype(float)[:, None]
    normal = (readings[:TRAINING] - readings[:TRAINING].mean()) / readings[:TRAINING].std()
    reservoir = el.Reservoir(100, topology="bundled")
    model = el.ESNRegressor(reservoir, el.Ridge(1e-3), washout=100, random_state=0)
    model.fit(normal[:-1], normal[1:])

    stream = model.stream(standardize=True, guard=True, false_alarm_rate=0.001)
    stream.run(readings[:TRAINING])  # This settles the scale and the threshold.
    live = readings[TRAINING : TRAINING + SHOWN]
    stream.run(live)
    alarms = np.flatnonzero(stream.alarms_)
    print(f"{len(alarms)} of {len(live):,} steps raised an alarm")

    figure, (above, below) = plt.subplots(2, figsize=(9, 4), sharex=True, layout="constrained")
    for ax, values, label in (above, live[:, 0], "reading"), (below, stream.scores_, "score"):
        ax.plot(values, linewidth=0.7)
        ax.plot(alarms, values[alarms], ".", color="tab:red", label="alarm")
        ax.set(ylabel=label)
    below.set(xlabel="step")
    below.legend()
    figure.savefig("monitor.png", dpi=100)
    el.export.to_c(model, "monitor.c", dtype="float32")


if __name__ == "__main__":
    main(np.load(sys.argv[1])["ecg"] if sys.argv[1:] else made_up_signal())
