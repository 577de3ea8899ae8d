"""Turns made-up series into the gate's training examples, through the library's own reservoir."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from echolift._core import gate as core

from .draws import Draws
from .families import FAMILIES, Family, mishaps

STEPS = 4  # per origin, all between the same two knots
_ROWS_PER_ORIGIN = 250  # A long series is costly to make, so it has several origins.
_BATCH_VALUES = 1_000_000
_LAST_KNOT = 7

Rows = NDArray[np.floating]
Places = NDArray[np.intp]


class Examples(NamedTuple):
    """One row per origin."""

    knot_facts: Rows
    step_facts: Rows
    candidates: Rows
    step_candidates: Rows
    targets: Rows  # NaN where a value is missing
    families: Rows


def _origins(draws: Draws, values: Rows, family: Family, steps: Places) -> tuple[Places, Places]:
    """Return each series' first row, and its origins as (series, origin) counted from there."""
    rng, low, high, size = draws.rng, family.shortest, family.longest, steps.shape[:2]
    log_low, log_high = np.log([low, high])
    even, skewed = rng.uniform(low, high, size), np.exp(rng.uniform(log_low, log_high, size))
    lengths = np.where(rng.random(size) < 0.55, even, skewed).astype(np.intp)
    begins = high - lengths.max(axis=1)
    ends = begins[:, None] + lengths
    return begins, _after_changes(draws, values, family, begins, ends, steps) - begins[:, None]


def _after_changes(
    draws: Draws, values: Rows, family: Family, begins: Places, ends: Places, steps: Places
) -> Places:
    """Move some origins back to just after a sudden change, or to a cycle after one.

    Such origins are rare and hard. The first change that is sudden enough is taken, and not the
    largest, so that the choice says nothing of what follows it.
    """
    rng, size = draws.rng, ends.shape
    period = rng.choice([0, *family.periods[-2:], *family.periods[-1:]], size)
    seasonal = (steps[..., 0] < period) & (ends - begins[:, None] > period)
    lead = np.where(seasonal, period - steps[..., 0], 0)
    first, series = begins[:, None, None], np.arange(draws.count)[:, None, None]
    rows = (ends - lead)[..., None] - np.arange(min(family.longest // 3, 370), 0, -1)
    before, after = (values[np.maximum(rows - back, first), series] for back in (1, 0))
    changes = np.nan_to_num(np.abs(after - before))
    usual = np.nan_to_num(np.abs(np.diff(values[: family.longest], axis=0)))
    limit = np.quantile(usual, 0.7, axis=0)[:, None] * rng.uniform(2.5, 8, size)
    sudden = changes > limit[..., None]
    row = np.take_along_axis(rows, sudden.argmax(axis=2)[..., None], axis=2)[..., 0]
    later = np.where(
        seasonal,
        rng.integers(period // 10 + 1) * (rng.random(size) < 0.55),
        rng.integers(4, size=size),
    )
    moved = np.minimum(row + 1 + lead + later, family.longest)
    share = 0.15 if family.is_slow else 0.45
    return np.where(sudden.any(axis=2) & (rng.random(size) < share), moved, ends)


def _steps(rng: np.random.Generator, count: int, horizon: int, reach: int) -> Places:
    """Return steps that are mostly within the usual horizon, and now and then far beyond."""
    top = np.where(rng.random(count) < 0.08, reach, horizon) + 1
    steps = np.where(rng.random(count) < 0.5, rng.uniform(1, top), top ** rng.random(count))
    low = 3 ** np.minimum(np.log(steps) / np.log(3), _LAST_KNOT - 1).astype(np.intp)
    return rng.integers(low, np.minimum(3 * low, top), (STEPS, count)).T.copy()


def _batch(rng: np.random.Generator, number: int, n_origins: int) -> Examples:
    family = FAMILIES[number]
    per_series = min(1 + family.longest // _ROWS_PER_ORIGIN, 16)
    reach = min(max(4 * family.horizon, 80), 2186)
    draws = Draws(rng, family.longest + reach, -(-n_origins // per_series))
    values = mishaps(draws, family.make(draws, family), family)
    steps = _steps(rng, draws.count * per_series, family.horizon, reach)
    begins, rows = _origins(draws, values, family, steps.reshape(draws.count, per_series, STEPS))
    kept = (draws.times >= begins) & (draws.times < family.longest)
    offsets = np.r_[0, kept.sum(axis=0).cumsum()]
    series, rows = np.arange(draws.count).repeat(per_series), rows.ravel()
    order = np.lexsort((rows, series))
    order = order[~np.isnan(values[begins[series] + rows - 1, series])[order]]
    series, rows, steps = series[order], rows[order], steps[order]

    periods = [*family.periods[:1], *family.periods[:0:-1], 0, 0, 0][:3]
    undated = np.empty((3, 0), np.intp), np.zeros(draws.count, np.intp)
    widths = (
        2 * core.n_knot_facts,
        core.n_candidates,
        STEPS * core.n_step_facts,
        STEPS * core.n_step_candidates,
    )
    knot_facts, candidates, step_facts, step_candidates = [
        np.zeros((len(rows), width), np.float32) for width in widths
    ]
    frames = np.zeros((len(rows), 2))
    table = values.T[kept.T][:, None], offsets, periods, *undated
    origins = series, rows, steps
    core.describe(table, origins, knot_facts, candidates, step_facts, step_candidates, frames, None)
    truth = values[(begins[series] + rows - 1)[:, None] + steps, series[:, None]]
    varies = frames[:, 1] > 0
    targets = (truth[varies] - frames[varies, :1]) / frames[varies, 1:]
    return Examples(
        knot_facts[varies],
        step_facts[varies],
        candidates[varies],
        step_candidates[varies],
        targets,
        np.full((len(targets), 1), number),
    )


def _batch_sizes(n_origins: int) -> list[tuple[int, int]]:
    """Return the family and the number of origins of each batch."""
    total, batches = sum(family.share for family in FAMILIES), []
    for number, family in enumerate(FAMILIES):
        wanted = round(n_origins * family.share / total)
        most = _BATCH_VALUES // min(family.longest + 80, _ROWS_PER_ORIGIN)
        batches += [(number, min(most, wanted - done)) for done in range(0, wanted, most)]
    return batches


def _seeded_batch(job: tuple[np.random.SeedSequence, tuple[int, int]]) -> Examples:
    examples = _batch(np.random.default_rng(job[0]), *job[1])
    # Half precision lets millions of examples fit in memory.
    return Examples(*(part.clip(-6e4, 6e4).astype(np.float16) for part in examples))


def make_examples(
    n_origins: int, seed: int, mapper: Callable[..., Iterable[Examples]] = map
) -> Examples:
    """Return about this many examples. They depend on the seed alone."""
    batches = _batch_sizes(n_origins)
    jobs = zip(np.random.SeedSequence(seed).spawn(len(batches)), batches, strict=True)
    whole, done = None, 0
    for part in mapper(_seeded_batch, jobs):
        room = n_origins + 16 * len(batches)
        whole = whole or Examples(*(np.empty((room, a.shape[1]), a.dtype) for a in part))
        for into, rows in zip(whole, part, strict=True):
            into[done : done + len(rows)] = rows
        done += len(part.targets)
    assert whole is not None
    return Examples(*(array[:done] for array in whole))
