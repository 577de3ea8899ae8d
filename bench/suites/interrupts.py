"""How long the process lives on after Ctrl-C in each kind of long call."""

import signal
import subprocess
import sys
import time

from ..measure import row, table

SETUP = """
import numpy as np, echolift as el
rng = np.random.default_rng(0)
u, rows = rng.normal(size=(2_000_000, 1)), rng.normal(size=(200_000, 20))
small = el.ESNRegressor(el.Reservoir(1000), el.Ridge(1e3)).fit(u[:99], u[1:100])
"""
CALLS = {
    "ESN fit": "el.ESNRegressor(el.Reservoir(2000)).fit(u, u)",
    "free run": "small.generate(10**7)",
    "drawing a reservoir": "el.Reservoir(400_000).fit(u[:1])",
    "plasticity": "el.IPReservoir(1000, n_epochs=9).fit(u)",
    "stream": "el.ESNRegressor(readout=el.RLS()).stream(guard=True).learn(u, u)",
    "classifier": "el.ESNClassifier().fit(np.tile(u, 9).reshape(60, -1), np.arange(60) % 2)",
    "field": "el.LocalESN(n_groups=20, overlap=2).fit(rows[:55]).generate(10**6)",
    "wide ridge": "el.Ridge().fit(rng.normal(size=(3600, 3500)), u[:3600])",
    "forecaster": "el.AutoForecaster(9).fit(list(np.tile(u, 9).reshape(-1, 90))).forecast(9)",
    "k-means": "el.KMeans(20_000).fit(rows)",
    "RBF": "el.RBFRegressor(4000).fit(rows, rows[:, 0])",
    "MLP": "el.MLPRegressor((512, 512)).fit(rows, rows[:, 0])",
    "map": "el.SOM((100, 100)).fit(rows)",
    "tuning": "el.tune(el.ESNRegressor(), u[:9999], u[1:10_000], objective='free_run')",
}


def seconds_after_signal(call: str) -> float:
    heed = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    command = [sys.executable, "-c", f"{heed}\n{SETUP}\nprint(flush=True)\n{call}"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout is not None
        process.stdout.readline()
        time.sleep(2)
        start = time.perf_counter()
        process.send_signal(signal.SIGINT)
        interrupted = b"KeyboardInterrupt" in process.communicate()[1]
        return time.perf_counter() - start if interrupted else float("nan")


def run() -> None:
    table("Ctrl-C, two seconds into a call", "call", "seconds until the process ends")
    for name, call in CALLS.items():
        row(name, seconds_after_signal(call))
