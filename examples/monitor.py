"""Finds a signal's odd beats, plots them, and exports the detector. It needs the plot extra.

    python examples/monitor.py [ecg.dat]

The file is an npz with the key `ecg`, such as SciPy's copy of record 208 of the MIT-BIH Arrhythmia
Database (Moody and Mark). Without one, the signal is made up. The results go to the current folder.
"""

import sys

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
    detector = el.ESNDetector().fit(signal[:TRAINING])
    later = signal[TRAINING : TRAINING + SHOWN]
    print(detector.events(later).nlargest(2, "peak_score").sort_index().to_csv(index=False))
    el.plot.events(detector, later)[0].figure.savefig("monitor.png", dpi=100)
    el.export.to_c(detector, "monitor.c", dtype="float32")


if __name__ == "__main__":
    main(np.load(sys.argv[1])["ecg"] if sys.argv[1:] else made_up_signal())
