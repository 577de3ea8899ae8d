"""ESNDetector on 35 files of TSB-AD, beside IsolationForest and river's HalfSpaceTrees."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter
from sklearn.ensemble import IsolationForest
from threadpoolctl import threadpool_limits

from bench.measure import DATA, best_times, row, table
from echolift import ESNDetector
from echolift.export import to_c

_WINDOW = 100
_CORTEX_M4 = (
    "arm-none-eabi-gcc -std=c99 -Os -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 "
    "-Wall -Wextra -Wdouble-promotion -Werror -fstack-usage"
)


def vus_pr(labels: np.ndarray, scores: np.ndarray, widest: int) -> float:
    """Return the mean area under curves of precision and recall (Paparrizos et al. 2022).

    Each curve gives part of the credit to rows within a margin of an anomaly.
    """
    rows, ranked = np.arange(len(labels)), np.argsort(-scores, kind="stable")
    thresholds = scores[ranked][np.linspace(0, len(rows) - 1, 250).astype(int)]
    n_flagged = (scores >= thresholds[:, None]).sum(axis=1)
    firsts, stops = _stretches(labels)
    distances = np.maximum(firsts[:, None] - rows, rows - stops[:, None] + 1)
    areas = []
    for margin in np.unique(np.linspace(0, widest, 21).round()):
        near = (distances > 0) & (distances <= margin // 2)
        credit = (near * np.sqrt(1 - near * distances / max(margin, 1))).sum(axis=0).clip(0, 1)
        extra = np.cumsum((credit * (1 - labels))[ranked])[n_flagged - 1]
        hits = np.cumsum(labels[ranked])[n_flagged - 1] + extra
        peaks = [
            scores[a:b].max() for a, b in zip(*_stretches(labels | near.any(axis=0)), strict=True)
        ]
        found = (np.array(peaks)[:, None] >= thresholds).mean(axis=0)
        recall = np.minimum(hits / (labels.sum() + extra / 2), 1) * found
        areas.append(np.diff(recall, prepend=0) @ (hits / n_flagged))
    return float(np.mean(areas))


def _stretches(marks: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(marks, prepend=0, append=0)).reshape(-1, 2).T


def isolation_forest(X: np.ndarray, n_train: int) -> np.ndarray:
    windows = sliding_window_view(X, _WINDOW, axis=0).reshape(-1, _WINDOW * X.shape[1])
    forest = IsolationForest(random_state=0).fit(windows[: n_train - _WINDOW + 1])
    return np.pad(-forest.score_samples(windows), (_WINDOW // 2, _WINDOW // 2 - 1), "edge")


def half_space_trees(X: np.ndarray, n_train: int) -> np.ndarray:
    from river import anomaly, preprocessing

    model, scores = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0), []
    for reading in map(dict, map(enumerate, X.tolist())):
        scores.append(model.score_one(reading))
        model.learn_one(reading)
    return np.array(scores)


def files() -> None:
    contenders: dict[str, Callable[[np.ndarray, int], np.ndarray]] = {
        "ESNDetector": lambda X, n: ESNDetector().fit(X[:n]).anomaly_scores(X),
        "its stream": lambda X, n: ESNDetector().fit(X[:n]).stream().run(X),
        "IsolationForest": isolation_forest,
    }
    if find_spec("river"):
        contenders["HalfSpaceTrees"] = half_space_trees
    table("Mean VUS-PR, on one thread", "Model", "One column", "All columns", "CPU seconds")
    for name, score in contenders.items():
        found, seconds = {"U": [], "M": []}, 0.0
        for path in sorted((DATA / "anomalies").glob("*.npz")):
            with np.load(path) as file, threadpool_limits(1):
                X, labels, begun = file["X"].astype(float), file["label"], time.process_time()
                scores = score(X, int(file["train"]))
                seconds += time.process_time() - begun
                found[path.name[0]].append(vus_pr(labels.astype(int), scores, int(file["window"])))
        row(name, float(np.mean(found["U"])), float(np.mean(found["M"])), seconds)


def normal_series(n: int, seed: int) -> Iterator[tuple[str, np.ndarray]]:
    rng, wave = np.random.default_rng(seed), np.sin(2 * np.pi * np.arange(n) / 288)
    yield "seasonal", 10 * wave + rng.normal(size=n)
    yield "autocorrelated", lfilter([1], [1, -0.95], rng.normal(size=n))
    yield "heavy-tailed", rng.standard_t(3, n)
    yield "counts", rng.poisson(3 + 2 * wave)


def false_alarms() -> None:
    title = "Alarms on 100,000 fresh rows over those asked for: least and most of 5 seeds"
    table(title, "Series", "Rate", "5,000 rows to train", "20,000")
    for rate in 0.01, 0.001:
        found: dict[str, list[float]] = {}
        for n_train in 5000, 20_000:
            for seed in range(5):
                for name, x in normal_series(n_train + 100_000, seed):
                    detector = ESNDetector(false_alarm_rate=rate).fit(x[:n_train])
                    found.setdefault(name, []).append(detector.alarms(x[n_train:]).mean() / rate)
        for name, ratios in found.items():
            spans = (f"{own.min():.2f} to {own.max():.2f}" for own in np.reshape(ratios, (2, -1)))
            row(name, rate, *spans)


def microcontroller() -> None:
    title = "Bytes of the C file in float32 on a Cortex-M4, without libm"
    table(title, "Columns", "Season", "Flash", "RAM", "Largest stack frame")
    columns = np.column_stack([x for seed in (0, 1) for _, x in normal_series(3000, seed)])
    for n_columns, season in (1, 1), (2, 288), (8, 288):
        detector = ESNDetector(season=season).fit(columns[:, :n_columns])
        with tempfile.TemporaryDirectory() as folder:
            to_c(detector, Path(folder, "pump.c"), dtype="float32")
            Path(folder, "main.c").write_text('#include "pump.c"\npump_state state;\n')
            subprocess.run([*_CORTEX_M4.split(), "-c", "main.c"], cwd=folder, check=True)
            sizes = subprocess.check_output(["arm-none-eabi-size", "main.o"], cwd=folder, text=True)
            frames = Path(folder, "main.su").read_text().splitlines()
        text, data, bss = map(int, sizes.splitlines()[1].split()[:3])
        stack = max(int(line.split("\t")[1]) for line in frames)
        row(n_columns, season, text + data, data + bss, stack)


def run() -> None:
    if DATA.is_dir():
        files()
    false_alarms()
    if shutil.which("arm-none-eabi-gcc"):
        microcontroller()
    _, x = next(normal_series(10_000, 0))
    fleet = ESNDetector().fit(x).fleet(10_000)
    table("A fleet of 10,000 streams with a season of 288", "ms per step")
    row(1000 * best_times({"": lambda: fleet.step(x)}, 9)[""])
