"""Other models that join the window model on long series, as far as held-out rows show they pay."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...._utils.estimator import Saveable
from ...._utils.typing import Array
from ..cleaning import clean
from ..esn import ESNForecaster
from ..gaps import filled
from ..panel import Form, Panel
from .learning import Tested
from .model import FlatSeries, Outlook
from .readouts import HeldRows
from .sequence import fit_sequence_member, unit_of
from .validation import HeldOut
from .windows import Origins

_FEWEST_ROWS, _FEWEST_HORIZONS, _MOST_COLUMNS = 200, 8, 64
# A whole search for a network is worth its time if a reservoir, or the other columns, remove this
# share of the one-step error.
_WORTH_A_SEARCH = 0.3
_MOST_JOINT_COLUMNS, _JOINT_LAGS = 16, 6


@dataclass(frozen=True)
class NetworkMember(Saveable):
    """An `ESNForecaster`, which chooses its own design and can feed its forecasts back."""

    forecaster: ESNForecaster

    name = "network"
    is_robust = True

    @classmethod
    def fit(cls, source: FlatSeries, lengths: Array, horizon: int, seed: int) -> NetworkMember:
        """Learn the first rows of each series."""
        rows = np.split((cut := _panel(source).cut(lengths)).values, cut.offsets[1:-1])
        model = ESNForecaster(horizon=horizon, nonnegative=False, random_state=seed)
        return cls(model.fit(rows[0] if len(rows) == 1 else rows))

    @property
    def least_rows(self) -> int:
        """The rows after which its reservoir has forgotten where it started."""
        return self.forecaster.lags_ + 1000

    def forecast(self, source: FlatSeries, origins: Origins, n_steps: int) -> Array:
        """Return forecasts in the units of the series, or NaN where it has none."""
        columns, starts = np.divmod(origins.begins, source.offsets[-1])
        times = origins.ends - origins.begins
        out, enough = np.full((len(times), n_steps), np.nan), times > max(self.forecaster.lags_, 30)
        rows, places = np.unique((starts + times)[enough], return_inverse=True)
        if len(rows):
            series = source.offsets.searchsorted(rows, "left") - 1
            own, numbers = np.unique(series, return_inverse=True)
            panel = _panel(source).pick(own).appended(np.arange(len(own)))
            given = panel, numbers, rows - source.offsets[series]
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("error", RuntimeWarning)
                    point = self.forecaster._from_origins(*given, n_steps, own=False).point
            except (
                ValueError,
                RuntimeWarning,
            ):  # It has diverged, so the window model stands alone.
                return out
            out[enough] = point[places, :, columns[enough]]
        return out


def _panel(source: FlatSeries) -> Panel:
    values = np.ascontiguousarray(source.values.reshape(-1, source.offsets[-1]).T)
    return Panel.of(values, source.offsets, Form(False, None, None))


@dataclass(frozen=True)
class Share(Saveable):
    """A member, and how far it moves the forecast of each step towards its own."""

    member: Any
    weights: Array

    _shapes = {"weights": ("steps",)}

    def applied(self, outlook: Outlook, own: Array) -> Outlook:
        """Return the outlook with the member's `own` forecasts blended in."""
        steps = np.minimum(np.arange(own.shape[1]), len(self.weights) - 1)
        usable = np.isfinite(own) & (self.member.is_robust | ~outlook.disturbed)
        moves = self.weights[steps] * np.where(usable, own - outlook.point, 0)
        return outlook._replace(point=outlook.point + moves)


def choose_members(
    source: FlatSeries, held: HeldOut, tested: Tested, periods: list[int], seed: int
) -> tuple[list[Share], Outlook]:
    """Return the members with their shares, and the held-out forecasts of the whole."""
    shares: list[Share] = []
    outlook, tests, lengths = tested.outlook, tested.tests, held.stops - held.begins
    if len(lengths) > _MOST_COLUMNS or np.median(lengths) < max(
        _FEWEST_ROWS, _FEWEST_HORIZONS * held.horizon
    ):
        return shares, outlook
    columns = source.values.reshape(-1, source.offsets[-1])
    cleaned = source._replace(values=clean(columns.T, periods, source.offsets).T.ravel())
    units = np.array(
        [unit_of(cleaned.values[a:b]) for a, b in zip(held.begins, held.stops, strict=True)]
    )
    rows = tests.origins.ends[:, None] + np.arange(held.horizon)
    truth = np.where(
        np.isnan(tested.truth), np.nan, cleaned.values[np.minimum(rows, len(cleaned.values) - 1)]
    )

    def share_of(member: Any, given: FlatSeries) -> Share:
        """Blend the member in, if it helps."""
        nonlocal outlook
        own = member.forecast(given, tests.origins, held.horizon)
        errors, others = (
            (values - truth) / units[tests.columns, None] for values in (outlook.point, own)
        )
        share = Share(member, _weights(errors, others, tests.n_stretches))
        outlook = share.applied(outlook, own)
        return share

    found = fit_sequence_member(cleaned, held, tests, periods, seed)
    if found is None:
        return shares, outlook
    early, final, nonlinearity = found
    shares.append(Share(final, share_of(early, cleaned).weights))
    if max(nonlinearity, _coupling(cleaned)) > _WORTH_A_SEARCH:
        n_rows, cuts = np.diff(source.offsets), (held.cuts - held.begins)[: len(source.offsets) - 1]
        try:
            with warnings.catch_warnings():
                warnings.simplefilter(
                    "ignore"
                )  # The front end has said all that concerns the user.
                weights = share_of(
                    NetworkMember.fit(source, cuts, held.horizon, seed), source
                ).weights
                if weights.any():
                    shares.append(
                        Share(NetworkMember.fit(source, n_rows, held.horizon, seed), weights)
                    )
        except ValueError:  # The rows have too many gaps for a network.
            pass
    return [share for share in shares if share.weights.any()], outlook


def _weights(errors: Array, others: Array, n_stretches: float) -> Array:
    """Return the share of `others` by step, pooled over steps 1, 2-3, 4-7 and so on.

    The least-squares share is noisy, so it is averaged with the one for unrelated errors. After a
    test on only a few stretches, that one favours the forecast as it stands.
    """
    known = np.isfinite(errors + others)
    a, b = (np.where(known, values, 0).clip(-1e50, 1e50) for values in (errors, others))
    bands = np.log2(np.arange(1, a.shape[1] + 1)).astype(np.intp)
    aa, ab, bb = (np.bincount(bands, (x * y).sum(axis=0)) for x, y in ((a, a), (a, b), (b, b)))
    best = np.clip((aa - ab) / (aa - 2 * ab + bb + 1e-300), 0, 1)
    belief = n_stretches / (n_stretches + 60)
    doubt = 1 + (10 / max(n_stretches, 1)) ** 2
    weights = belief * best + (1 - belief) * aa**2 / (aa**2 + doubt * bb**2 + 1e-300)
    return np.where(weights < 0.02, 0, weights)[bands]


def _coupling(source: FlatSeries) -> float:
    """Return the most of a column's one-step error that the other columns' latest rows remove."""
    values = source.values.reshape(-1, source.offsets[-1]).T[: source.offsets[1]][-4000:]
    width = values.shape[1]
    if not 1 < width <= _MOST_JOINT_COLUMNS or len(values) < 10 * width * _JOINT_LAGS:
        return 0.0
    values = filled(values, 1, 0)[1:]
    values = (values - values[0]) / [unit_of(column) for column in values.T]
    windows = sliding_window_view(values - values.mean(axis=0), _JOINT_LAGS + 1, axis=0)
    rows = HeldRows(windows[..., :-1].reshape(len(windows), -1), windows[..., -1])
    cut = len(windows) * 7 // 10
    solver, test = rows.pick(slice(cut)).path().by_column(), rows.pick(slice(cut, None))
    owners, errors = np.arange(width).repeat(_JOINT_LAGS), []
    for used in (owners >= 0, *(owners == column for column in range(width))):
        solution = solver.solve(np.where(used, 1e-6 * cut, np.inf))
        if solution is None:
            return 0.0
        errors.append(np.square(test.features @ solution[0] - test.targets).sum(axis=0))
    return float((1 - (errors[0] + 1e-9) / (np.diagonal(errors[1:]) + 1e-9)).max())
