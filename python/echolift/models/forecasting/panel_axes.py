"""Puts the rows of a long table on regular grids, analysing a shared calendar once."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..._utils.runtime import require_memory
from ..._utils.typing import Array
from .axes import Axes, Placed, like_earlier, on_grid, place, too_early
from .series import KEPT_LABELS, Labels
from .sheets import Keys


@dataclass
class Grids:
    """Series `k` has the labels `starts[k]` to `stops[k]` of the grid `choices[k]`."""

    grids: list[Placed]
    choices: Array
    starts: Array
    stops: Array
    places: Array  # of each sorted row, on its grid

    def layout(self, counts: Array, order: Array | None) -> tuple[Array, Array | None]:
        """Return where each series begins among the regular rows, and the place of each given row.

        The places are None if the table already has just those rows, in that order.
        """
        offsets = np.concatenate([[0], np.cumsum(self.stops - self.starts)])
        if offsets[-1] == len(self.places) and order is None:
            return offsets, None
        require_memory(
            24 * int(offsets[-1]), "filling in the absent rows", "correct or drop stray times"
        )
        rows = self.places + (offsets[:-1] - self.starts).repeat(counts)
        if order is not None:
            rows[order] = rows.copy()
        return offsets, rows


def whole_series(keys: Keys, ticks: Array, counts: Array, like: Labels | None, name: str) -> Grids:
    """Place rows whose `ticks` are sorted by id and time."""
    edges = np.concatenate([[0], np.cumsum(counts)])
    zeros = np.zeros(len(counts), np.intp)
    if keys.times is None:
        return Grids([Placed(None, None, None)], zeros, zeros, counts, ticks)
    try:
        shared = place(keys.times, like, name)
    except ValueError:
        if len(counts) == 1 or len(keys.times) == 1:
            raise
        result, alone = Grids([], zeros, 0 * zeros, 0 * zeros, ticks.copy()), np.arange(len(counts))
    else:
        places = ticks.copy() if shared.places is None else shared.places[ticks]
        result = Grids([shared], zeros, places[edges[:-1]], places[edges[1:] - 1] + 1, places)
        alone = _with_other_steps(result, edges) if len(counts) > 1 else zeros[:0]

    axes, longest = Axes(), None
    for k in alone[np.argsort(-counts[alone], kind="stable")].tolist():
        index, who = keys.times[ticks[edges[k] : edges[k + 1]]], _called(keys, k, name)
        try:
            placed = axes.place(index, like if len(index) > 1 else like or longest, who)
        except ValueError as error:
            raise ValueError(str(error) if who in str(error) else f"in {who}, {error}") from None
        longest = longest or Labels(True, times=placed.times, step=placed.step)
        _assign(result, k, placed, edges)
    return result


def _with_other_steps(grids: Grids, edges: Array) -> Array:
    """Return the series that the common grid does not suit, such as weekly ones among daily."""
    counts, reach = np.diff(edges), grids.stops - grids.starts
    if (counts == reach).all():
        return counts[:0]
    gaps = np.append(np.diff(grids.places), 0)
    gaps[edges[1:] - 1] = np.iinfo(gaps.dtype).max
    least = np.minimum.reduceat(gaps, edges[:-1])
    if least.min() > 1:
        return np.arange(len(counts))
    steady = (reach - 1) / np.maximum(counts - 1, 1) < 1.5 * least
    return np.flatnonzero((counts > 3) & (least > 1) & steady)


def following_rows(
    keys: Keys, ticks: Array, counts: Array, before: list[Labels], name: str
) -> Grids:
    """Place sorted rows after those of the series labelled `before`, one for each id."""
    edges = np.concatenate([[0], np.cumsum(counts)])
    zeros = np.zeros(len(counts), np.intp)
    result = Grids([], zeros, 0 * zeros, 0 * zeros, ticks.copy())
    if before[0].times is None:
        places = np.arange(len(ticks)) - edges[:-1].repeat(counts)
        return Grids([Placed(None, None, None)], zeros, zeros, counts, places)
    first = before[0]
    times = None if keys.times is None else like_earlier(keys.times, first.times, name)
    if times is not None and all(labels.step == first.step for labels in _each_grid(before)):
        seen = [labels.times for labels in _each_grid(before)]
        offsets = dict(zip(map(id, seen), np.cumsum([0, *map(len, seen)]).tolist(), strict=False))
        ends = np.array([offsets[id(labels.times)] + labels.span[1] - 1 for labels in before])
        earlier = seen[0].append(seen[1:])
        if (early := times[ticks[edges[:-1]]] <= earlier[ends]).any():
            k = int(early.argmax())
            raise too_early(_called(keys, k, name), times[ticks[edges[k]]], earlier[ends[k]])
        known = earlier.append(times).unique().sort_values()
        try:
            shared = on_grid(known, first.step)
        except ValueError:
            pass  # The series are out of phase, or one of them is found to be at fault below.
        else:
            where = np.arange(len(known)) if shared.places is None else shared.places
            places = where[known.get_indexer(times)][ticks]
            starts = where[known.get_indexer(earlier)][ends] + 1
            return Grids([shared], zeros, starts, places[edges[1:] - 1] + 1, places)

    axes = Axes()
    for k, labels in enumerate(before):
        index = None if times is None else times[ticks[edges[k] : edges[k + 1]]]
        who = _called(keys, k, name)
        try:
            placed = axes.follow(index, int(counts[k]), labels, who)
        except ValueError as error:
            raise ValueError(str(error) if who in str(error) else f"in {who}, {error}") from None
        _assign(result, k, placed, edges)
    return result


def _each_grid(labels: list[Labels]) -> list[Labels]:
    return list({id(own.times): own for own in labels}.values())


def _assign(result: Grids, k: int, placed: Placed, edges: Array) -> None:
    """Give series `k` a grid of its own."""
    places = np.arange(edges[k + 1] - edges[k]) if placed.places is None else placed.places
    result.places[edges[k] : edges[k + 1]] = places + placed.first
    result.choices[k], result.starts[k] = len(result.grids), placed.first
    result.stops[k] = len(placed.times)
    result.grids.append(placed)


def _called(keys: Keys, k: int, name: str) -> str:
    return name if keys.ids is None else f"series {keys.ids[k]!r} of {name}"


def spans(grids: Grids, *, following: bool) -> list[tuple[Any, Any, tuple[int, int]]]:
    """Return the times, step and span of each series. New rows keep some labels before them."""
    starts = np.maximum(grids.starts - KEPT_LABELS, 0) if following else grids.starts
    chosen = (grids.grids[choice] for choice in grids.choices.tolist())
    return [
        (grid.times, grid.step, (0, 0) if grid.times is None else span)
        for grid, span in zip(
            chosen, zip(starts.tolist(), grids.stops.tolist(), strict=True), strict=True
        )
    ]
