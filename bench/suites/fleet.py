"""A tick of many streams, their memory, and what the guard and the alarms do."""

from typing import Any

import numpy as np

from echolift import RLS, ESNRegressor, Reservoir, Ridge, datasets

from ..measure import DATA, best_times, cost_of, in_fresh_process, row, table

STREAMS, UNITS, TICKS = 1000, 100, 20
SERIES = datasets.mackey_glass(30_000)
SERIES = (SERIES - SERIES.mean()) / SERIES.std()


def fitted(readout: Any, series: Any = SERIES) -> ESNRegressor:
    model = ESNRegressor(Reservoir(UNITS), readout, washout=100, random_state=0)
    return model.fit(series[:2999], series[1:3000])


def rclib_streams() -> list[Any]:
    from rclib import ESN, readouts, reservoirs

    models = [ESN() for _ in range(STREAMS)]
    for model in models:
        model.add_reservoir(reservoirs.RandomSparse(UNITS, 0.9, sparsity=10 / UNITS))
        model.set_readout(readouts.Ridge(1e-6, include_bias=True))
        model.fit(SERIES[:200], SERIES[1:201])
    return models


def ticks() -> None:
    U = SERIES[np.add.outer(np.arange(TICKS + 1), 7 * np.arange(STREAMS))]
    rows = [list(tick[:, None]) for tick in U]
    flat = [list(tick) for tick in U]
    columns = "fleet, µs", "loop of streams, µs", "ratio", "ratio to rclib", "largest difference"
    table(f"One tick of {STREAMS:,} streams of {UNITS} units", "readout", *columns)

    model, peers = fitted(Ridge(1e-6)), rclib_streams()
    fleet, streams = model.fleet(STREAMS), [model.stream() for _ in range(STREAMS)]
    work = {
        "fleet": lambda: [fleet.step(tick) for tick in U[:TICKS]],
        "loop": lambda: [
            [s.step(u) for s, u in zip(streams, t, strict=True)] for t in flat[:TICKS]
        ],
        "rclib": lambda: [
            [p.predict_online(u) for p, u in zip(peers, t, strict=True)] for t in rows[:TICKS]
        ],
    }
    report("shared", work)

    model = fitted(RLS())
    fleet, streams = model.fleet(STREAMS), [model.stream() for _ in range(STREAMS)]
    work = {
        "fleet": lambda: [fleet.learn(U[t], U[t + 1]) for t in range(TICKS)],
        "loop": lambda: [
            [s.learn(u, y)[0] for s, u, y in zip(streams, rows[t], rows[t + 1], strict=True)]
            for t in range(TICKS)
        ],
    }
    report("an RLS each", work)


def report(name: str, work: Any) -> None:
    gap = np.abs(np.array(work["fleet"]()) - work["loop"]()).max()
    micro = {key: 1e6 * seconds / TICKS for key, seconds in best_times(work, 7).items()}
    peer = micro["rclib"] / micro["fleet"] if "rclib" in micro else ""
    row(name, micro["fleet"], micro["loop"], micro["loop"] / micro["fleet"], peer, f"{gap:.0e}")


def crowd(n: int) -> tuple[float, float]:
    """Return the peak bytes per stream, and the milliseconds per tick."""
    model, made, U = fitted(Ridge(1e-6)), [], np.zeros((n, 1))
    _, megabytes = cost_of(lambda: made.append(model.fleet(n)))
    return 1e6 * megabytes / n, 1e3 * best_times({"tick": lambda: made[0].step(U)})["tick"]


def recovery(noise: float, seed: int) -> float:
    rng = np.random.default_rng(seed)
    series = SERIES[3000 * seed :][:9000] + rng.normal(0, noise, (9000, 1))
    model, live = fitted(RLS(), series), series[2999:]
    spoiled = live.copy()
    spoiled[:4000][rng.random(4000) < 0.05] = np.nan
    spoiled[rng.choice(4000, 10), 0] = rng.choice([-9999, 50, 4], 10)
    clean = model.stream("last").learn(live[:-1], live[1:]) - live[1:]
    guarded = model.stream("last", guard=True).learn(spoiled[:-1], spoiled[1:]) - live[1:]
    return float(np.linalg.norm(guarded[5000:]) / np.linalg.norm(clean[5000:]))


def alarms() -> None:
    rates = 0.01, 0.001
    signals = {"Mackey-Glass": SERIES}
    signals["with 5% noise"] = SERIES + np.random.default_rng(0).normal(0, 0.05, SERIES.shape)
    if DATA.is_dir():
        ecg = np.load(DATA / "ecg.dat")["ecg"][:, None].astype(float)
        signals["ECG"] = (ecg - ecg[:3000].mean()) / ecg[:3000].std()
    table("Share of steps with an alarm", "signal", *(f"asked for {rate}" for rate in rates))
    for name, series in signals.items():
        streams = [fitted(Ridge(), series).stream("last", false_alarm_rate=rate) for rate in rates]
        for stream in streams:
            stream.run(series[2999:])
        row(name, *(stream.alarms_.mean() for stream in streams))


def run() -> None:
    ticks()
    table("A large fleet", "streams", "peak bytes per stream", "ms per tick")
    row("100,000", *in_fresh_process(crowd, 100_000))
    title = "Error 1,000 steps after glitches and gaps, over the clean run's; 5 seeds"
    table(title, "noise on Mackey-Glass", "median", "worst")
    for noise in (0.0, 0.01, 0.1):
        row(noise, *np.percentile([recovery(noise, seed) for seed in range(5)], [50, 100]))
    alarms()
