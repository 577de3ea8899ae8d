"""From format version 2 to 3, in which a forecaster keeps all its rows as one panel."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ..._core.stream import Watch
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array
from ...models.esn.monitoring.trajectory import Trajectory
from ...models.forecasting import AutoForecaster
from ...models.forecasting.alignment import Alignment
from ...models.forecasting.finishing import ValueStats
from ...models.forecasting.holidays import Holidays
from ...models.forecasting.panel import Calendar, Form, Grid, Panel, RowLog, offsets_of
from ...models.forecasting.panel.coding import MOST_CATEGORIES, Coding, RawColumn, column_means
from ...models.forecasting.panel.sheets import as_ids
from ...tables.time.labels import past_index
from .records import LEARN_AGAIN, Record, State

RETIRED = {
    *("Flagged", "Forms", "Framing", "Joined", "Labels", "Marks", "Seen"),
    *("Effects", "ErrorLaw", "Lift", "NetworkMember", "Prior", "SequenceMember", "Share"),
    *("Terms", "WindowModel", "Encoder", "Lines", "Scaling", "SeriesGuard", "Stretch", "Roster"),
}
_FRONT_END = {
    *("flagged_", "forms_", "framing_", "many_", "marks_", "seen_", "training_"),
    "training_forms_",
}
_INTAKE = {"encoder_", "endings_", "exog_ranges_", "guard_", "lines_", "n_exog_"}
_GUARD_NUMBERS = 9  # in the state of a guard, before its last season
_FEWEST_VALUES = 4  # With fewer, a forecast is the last value.
_NO_ROWS = "this model comes from a file of format version 1, which does not hold the training rows"
# Each class has an attribute that tells that it is fitted, and then values for those that it may
# lack. A model that came from version 1 lacks some even if it was saved again.
_LACKING: dict[str, tuple[str, State]] = {
    "ESNClassifier": ("readouts_", {"thresholds_": None, "n_samples_seen_": 0}),
    "ESNRegressor": (
        "position_",
        dict.fromkeys(["input_range_", "target_range_", "predicted_columns_"]),
    ),
    "GrowingRBFClassifier": ("network_", {"base_": None}),
    "GrowingRBFRegressor": ("network_", {"base_": None}),
    "Ridge": ("statistics_", {"delta_": None, "folds_": None}),
}


def migrate(name: str, state: State) -> tuple[str, State]:
    if name == "ESNRegressor":
        state = _regressor(state)
    if name in _LACKING and _LACKING[name][0] in state:
        return name, _LACKING[name][1] | state
    if "kept_rows_" in state:  # An RBF network or an ELM, which may be warming up.
        kept = tuple(state.pop(f"kept_{part}_") for part in ("rows", "targets", "weights"))
        return name, state | {"kept_": None if kept[0] is None else kept}
    if {"feature_scales_", "readouts_"} <= state.keys():
        # Pooled features that never vary are now exactly 0.
        for sums in filter(None, (getattr(r, "statistics_", None) for r in state["readouts_"])):
            sums.shift[np.abs(sums.shift) < 1e-12] = 0
    if name == "ColumnScaler":
        return name, _column_scaler(state)
    if name == "LMS" and "_counters" in state:  # It measures its inputs' energy from now on.
        return name, state | {"_counters": np.pad(state["_counters"], (0, 3))}
    if (
        name == "BPDC" and "state_" in state
    ):  # It is past its first rows, and meets its ranges anew.
        watch = Watch(state["n_features_in_"], len(state["errors_"])).start()
        return name, state | {"watch_": watch, "n_samples_seen_": 2**31}
    if name in ("Stream", "Fleet"):
        return name, _stream(state) if name == "Stream" else _fleet(state)
    if name == "AutoForecaster":
        return name, _auto_forecaster(state)
    if name == "ESNForecaster" and "seen_" in state:
        return name, _esn_forecaster(state)
    return name, state


def _regressor(state: State) -> State:
    """It took its inputs as given, and goes on doing so."""
    state = state | {"lags": 0, "standardize": False}
    if "position_" not in state:
        return state
    fed = 0 if state["feedback_weights_"] is None else len(state["position_"].target)
    return state | {
        "lags_": 0,
        "scaler_": ColumnScaler(state["n_features_in_"] + fed),
        "kept_": None,
        "latest_rows_": None,
    }


def _stream(state: State) -> State:
    if (old := state["_trajectory"]) is not None:
        rows = Trajectory(*(values[None] for values in old.arrays()))
        state = state | {"_trajectory": _trajectory(rows, state, dormant=False).taken(0)}
    return state | {"_first_rows": None}


def _fleet(state: State) -> State:
    old, width = state.pop("_roster").state, state["_model"].readout_.n_features_in_
    history = old["history"].reshape(len(old["ids"]), old["history"].shape[1] // width, width)
    rows = Trajectory(old["states"], old["fed_back"], history, old["clocks"], old["watches"])
    dormant = not old["watches"].shape[1]
    return state | {"_trajectory": _trajectory(rows, state, dormant=dormant), "_ids": old["ids"]}


def _trajectory(old: Trajectory, state: State, *, dormant: bool) -> Trajectory:
    """Every kept step has its full weight, and none is left to settle."""
    model, options = state["_model"], state["_options"]
    watch = np.tile(options.compile(model, dormant=dormant).start(), (len(old.state), 1))
    if options.monitors or options.bridge:
        sizes = model.n_features_in_, len(model.position_.target)
        for new, values in zip(watch, old.watch, strict=True):
            new[:] = _watch(values, *sizes, options.predicted(model), monitors=options.monitors)
    history = np.pad(old.history, [(0, 0), (0, 0), (0, 1)], constant_values=1)
    return replace(old, history=history, clock=np.pad(old.clock, [(0, 0), (0, 1)]), watch=watch)


def _watch(old: Array, d: int, m: int, predicted: list[int], *, monitors: bool) -> Array:
    """Pack the numbers as the structs of cpp/echolift/models/temporal/watch.hpp have them."""
    score, alarm, threshold, _, steps, scored, alarms, replaced_at, distrust = old[:9]
    inputs, outputs = old[9 : 9 + 11 * d].reshape(d, 11), old[9 + 11 * d :].reshape(m, 10)
    unsettled = max(15 + replaced_at - steps, 0) if replaced_at else 0
    counters = [score, alarm, threshold, 0, 0, scored, alarms, unsettled, distrust]
    ranges = np.pad(np.vstack([inputs[:, :5], outputs[:, :5]]), [(0, 0), (0, 7)])
    moments = np.c_[inputs[:, 6:9], np.zeros((d, 2)), inputs[:, 10], np.zeros((d, 18))]
    errors = np.c_[outputs[:, 6:], np.full(m, steps > 0), np.zeros(m)]
    stand_ins = inputs[:, 9].copy()
    stand_ins[predicted] = outputs[: len(predicted), 9]
    parts = [ranges, moments, errors] if monitors else [ranges]
    return np.concatenate([counters, *map(np.ravel, parts), stand_ins])


def notice_for(model: object, version: int) -> str | None:
    """Return what a user must be told about a file that has been opened, if anything."""
    if version <= 2 and isinstance(model, AutoForecaster) and model.__sklearn_is_fitted__():
        return (
            f"holds an AutoForecaster of format version {version}, which has learnt its weights "
            "again from its rows, so its forecasts differ; save it again to keep them"
        )
    return None


def _column_scaler(state: State) -> State:
    """The divisors stay as they were. The extremes were not kept, so usual ones stand in."""
    mean, deviation = state["mean"], state["deviation"]
    noise = np.maximum(np.finfo(float).eps * np.abs(mean), np.finfo(float).tiny)
    scale, count = np.where(deviation > noise, deviation, 1.0), np.full(len(mean), state["count"])
    extremes = mean - 3 * deviation, mean + 3 * deviation
    return {"table": np.array([mean, deviation, scale, *extremes, count, count, 0 * count])}


def _auto_forecaster(state: State) -> State:
    settings = {key: item for key, item in state.items() if not key.endswith("_")}
    if isinstance(settings.get("prior"), Record):
        settings["prior"] = True
    if "seen_" not in state:
        return settings
    panel = _panel(state)
    _put_in_updates(panel, state)
    return settings | _front_end(state, panel, panel.lengths, reads_ends=True) | {LEARN_AGAIN: True}


def _esn_forecaster(state: State) -> State:
    """Such a file has only the count of the rows of updates, and what the network made of them."""
    panel, seen = _panel(state), state["seen_"].state
    n_learnt = _put_in_marks(panel, state["marks_"].state)
    _put_in_summary(panel, seen)
    front_end = _front_end(state, panel, n_learnt, reads_ends=False)
    is_whole = (front_end["rows_"].n_fitted() == panel.lengths) & (state["training_"] is not None)
    noisy = [own.state.get("noisy_states") for own in state["endings_"]]
    parts = {
        "intake_": _intake(state),
        "state_": _series_state(state, np.where(is_whole, panel.lengths, 0)),
        "noisy_states_": None if noisy[0] is None else np.vstack(noisy),
        "set_aside_": Record("Outliers", state["flagged_"].state),
    }
    kept = {key: item for key, item in state.items() if key not in _FRONT_END | _INTAKE}
    return kept | front_end | parts


def _intake(state: State) -> Record:
    """Such a model keeps no bounds, and takes any input for plausible."""
    encoder, framing = state["encoder_"].state, state["framing_"].state
    n_inputs = state["n_exog_"] - framing["static"].shape[1]
    delay = 1 if framing["tails"] is None else framing["tails"].shape[1]
    inputs = {
        "limits": np.tile([[-np.inf], [np.inf]], n_inputs),
        "lead_in": np.tile(framing["usual_past"], (delay, 1)),
        "scaler": encoder["exog_scaler"],
        "ranges": state["exog_ranges_"],
    }
    free_level = encoder["design"].trend == "none" and state["trend"] != "none"
    intake = {
        "design": encoder["design"],
        "inputs": Record("InputScaling", inputs),
        "filter_season": state["guard_"].state["states"].shape[2] - _GUARD_NUMBERS,
        "relative": None if isinstance(state["log"], str) else bool(state["log"]),
        "bounds_season": 0,
        "yielding": "level" if free_level else "slope",
    }
    return Record("Intake", intake)


def _series_state(state: State, n_measured: Array) -> Record:
    """Pack the numbers as the structs of cpp/echolift/models/forecasting/esn have them."""
    guard, waiting = state["guard_"].state, state["framing_"].state["tails"]
    count, width = guard["limits"].shape
    since = np.broadcast_to(guard["since_jump"][:, None], guard["last_inputs"].shape)
    inputs = np.dstack([guard["input_limits"], guard["last_inputs"], since])
    columns = np.dstack([guard["limits"], guard["relative"], guard["states"]])
    parts = {
        "n_measured": n_measured,
        "filters": np.hstack([inputs.reshape(count, -1), columns.reshape(count, -1)]),
        "bounds": np.empty((count, width, 0)),
        "waiting": np.empty((count, 1, 0)) if waiting is None else waiting,
    }
    return Record("SeriesState", parts | _endings(state))


def _endings(state: State) -> State:
    """No trend has ended, no column is bounded, and no gap precedes the last rows."""
    encoder, endings = state["encoder_"].state, [own.state for own in state["endings_"]]
    design, old, lines = encoder["design"], encoder["scaling"].state, state["lines_"].state
    zeros = np.zeros(old["unit"].shape)
    columns = [old[name] for name in ("unit", "knee", "center", "slope", "scale", "extent")]
    columns += [zeros, zeros, zeros - np.inf, zeros + np.inf, lines["followers"]]
    columns += [zeros + lines["n_fitted"][:, None], [own["born"] for own in endings], zeros, zeros]

    def padded(parts: list[Array], n_rows: int) -> Array:
        return np.array([np.pad(own, [(n_rows - len(own), 0), (0, 0)]) for own in parts], float)

    tails = [np.hstack([own["values"], own["exog"]]) for own in endings]
    return {
        "n_seen": np.array([own["clock"] + len(own["known"]) for own in endings]),
        "columns": np.dstack(columns),
        "tails": padded(tails, design.context + design.span),
        "known": padded([own["known"] for own in endings], design.span),
        "states": np.array([own["states"] for own in endings]),
    }


def _front_end(state: State, panel: Panel, n_learnt: Array, *, reads_ends: bool) -> State:
    training, code = state["training_"], state["framing_"].state["holidays"]
    n_fitted = np.diff(training.state["offsets"]) if training else panel.lengths
    (raw, codings), (series, rows) = _decoded(panel), panel.row_places()
    # Without any input, a row was absent if it has no value, or else is lost from an update.
    if (inputs := np.hstack([panel.exog, panel.past])).size:
        lacking = np.isnan(panel.values).all(axis=1) | (rows >= n_fitted[series])
        raw = replace(raw, absent=np.isnan(inputs).all(axis=1) & lacking)
    return {
        "rows_": RowLog(raw, False, codings, np.array([n_fitted, n_learnt])),
        "n_features_in_": state["n_features_in_"],
        "holidays_": code and Holidays(code, reads_ends=reads_ends),
        "rows_lost_": None if training else _NO_ROWS,
    }


def _decoded(panel: Panel) -> tuple[Panel, dict[str, Coding]]:
    """Return the raw panel, with one column per input in every row, and how it was encoded."""
    columns: dict[str, dict[Any, Any]] = {"exog": {}, "past": {}}
    codings, labels = {}, {}
    for role in ("exog", "past", "static"):
        if not (width := (rows := getattr(panel, role)).shape[1]):
            continue
        coding = codings[role] = panel.form.codings.get(role) or Coding.of_numbers([*range(width)])
        for name, categories in zip(coding.names, coding.categories, strict=True):
            own = _raw_column(rows[:, [source == name for source in coding.sources()]], categories)
            if role == "static":
                texts = np.array(list(own.codes or ()) + [None], object)
                numbers = np.nan_to_num(own.values, nan=-1).astype(np.intp)
                labels[name] = own.values if categories is None else texts[numbers]
                own = own._replace(values=own.values.repeat(panel.lengths))
            columns["past" if role == "past" else "exog"][name] = own
    if "static" in codings:
        codings["static"] = replace(codings["static"], blanks=column_means(panel.static))
    exog, past = (
        np.column_stack([panel.values[:, :0], *(column.values for column in own.values())])
        for own in columns.values()
    )
    codes = {
        role: {name: x.codes for name, x in own.items()} for role, own in columns.items() if own
    }
    form = replace(
        panel.form, codings={}, columns=codes, labels=pd.DataFrame(labels) if labels else None
    )
    return replace(panel, exog=exog, past=past, static=panel.static[:, :0], form=form), codings


def _raw_column(rows: Array, categories: list[str | None] | None) -> RawColumn:
    """Undo indicators. Such a file does not tell one rare or unseen category from another."""
    if categories is None:
        return RawColumn(rows[:, 0], None)
    texts = [*categories, "unseen", None]
    ranks = np.where(rows.max(axis=1) == 1, rows.argmax(axis=1), len(categories))
    ranks[rows.max(axis=1) == 0] = min(MOST_CATEGORIES, len(categories))
    ranks[np.isnan(rows[:, 0])] = len(texts) - 1
    column = pd.Categorical(np.array(texts, object)[ranks])
    return RawColumn.of(column, {}, None, "exog")


def _panel(state: State) -> Panel:
    """Return a panel with room for every row seen, which has only the training rows filled in."""
    framing, lengths = state["framing_"].state, state["seen_"].state["n_rows"]
    widths = state["n_features_in_"], framing["n_exog"], len(framing["usual_past"])
    values, exog, past = (np.full((lengths.sum(), width), np.nan) for width in widths)
    offsets, forms = offsets_of(lengths), state["training_forms_"].state
    keys = None if forms["ids"] is None else as_ids(forms["ids"])
    calendar = _calendar(state, lengths)
    panel = Panel(values, exog, past, framing["static"], offsets, keys, calendar, _form(forms))
    if state["training_"] is not None:
        training, (series, rows) = state["training_"].state, panel.row_places()
        given = rows < np.diff(training["offsets"])[series]
        for name in ("values", "exog", "past"):
            getattr(panel, name)[given] = training[name]
    return panel


def _form(forms: State) -> Form:
    labels = [record.state for record in forms["distinct"]]
    own = [Form(each["flat"], each["names"], each.get("library")) for each in labels]
    first, codings = labels[forms["choices"][0]], {}
    for role in ("exog", "past", "static"):
        if (names := first.get(f"{role}_names")) is not None:
            codings[role] = (first.get("codings") or {}).get(role) or Coding.of_numbers(list(names))
    table = first.get("table")
    each = np.array(own)[forms["choices"]] if len(own) > 1 and table is None else None
    form = own[forms["choices"][0]]
    return replace(form, among=first.get("among"), codings=codings, table=table, each=each)


def _calendar(state: State, lengths: Array) -> Calendar:
    """Join the times of the training rows to the latest ones, and fill in any between."""
    forms, latest = state["training_forms_"].state, state["forms_"].state
    which, (firsts, stops) = forms["choices"].astype(np.intp), forms["spans"].T.copy()
    grids = []
    for number, record in enumerate(forms["distinct"]):
        grid, members = Grid(record.state["times"], record.state["step"]), which == number
        if grid.step is not None and state["training_"] is None:  # Only the latest are known.
            if lacking := max(int((lengths - stops)[members].max()), 0):
                earlier = past_index(grid.times, lacking, grid.step)
                grid = Grid(earlier.append(grid.times), grid.step)
            firsts[members] = (stops + lacking - lengths)[members]
        if grid.times is not None:
            k = int(np.where(members, firsts + lengths, 0).argmax())
            times = latest["distinct"][latest["choices"][k]].state["times"]
            grid = _ending_in(grid, int(firsts[k] + lengths[k]), times[slice(*latest["spans"][k])])
        grids.append(grid)
    return Calendar(grids, which, firsts)


def _ending_in(grid: Grid, size: int, latest: Any) -> Grid:
    """Extend a grid to `size` times, of which the last are known."""
    if (count := min(size - len(grid.times), len(latest))) <= 0:
        return grid
    return Grid(grid.until(size - count).times.append(latest[-count:]), grid.step)


def _put_in_updates(panel: Panel, state: State) -> None:
    """Fill in the rows of updates, which such a file holds as the model took them.

    So it lacks the second value of an hour that the clocks repeat, which stays missing.
    """
    pieces = [record.state for record in state["later_"]]
    if not pieces:
        return
    everyone, (series, rows) = np.arange(len(panel)), panel.row_places()
    owners = np.concatenate([everyone.repeat(np.diff(piece["offsets"])) for piece in pieces])
    order = np.argsort(owners, kind="stable")
    later = rows >= np.diff(state["training_"].state["offsets"])[series]
    # Both the model's rows and those of the updates end where their series does.
    alignment = Alignment(panel, None)
    ends = alignment.panel().offsets[1:]
    places = np.arange(ends[-1])[alignment.model_rows()]
    repeated = np.append(False, places[1:] <= np.maximum.accumulate(places)[:-1])[later]
    counts = np.bincount(owners, minlength=len(panel))
    sources = (places + (counts.cumsum() - ends)[series])[later]
    for name in ("values", "exog", "past"):
        array = getattr(panel, name)
        taken = np.concatenate([piece[name][:, : array.shape[1]] for piece in pieces])[order]
        taken = np.vstack([taken, np.full(array.shape[1], np.nan)])
        array[later] = taken[np.where(repeated, -1, sources)]


def _put_in_marks(panel: Panel, marks: State) -> Array:
    """Fill in the short runs of rows that such a file has, and count the rows that were learnt."""
    inside = np.arange(marks["runs"].shape[1]) < marks["lengths"][:, None]
    starts = panel.offsets[marks["owners"]] + marks["places"]
    panel.values[(starts[:, None] + np.arange(inside.shape[1]))[inside]] = marks["runs"][inside]
    return (marks["places"] + marks["lengths"])[len(panel) : 2 * len(panel)]


def _put_in_summary(panel: Panel, seen: State) -> None:
    """Make the rows that are lost agree with what the file says of them, which forecasts use."""
    found = ValueStats.of(panel)
    for k, j in np.argwhere(found.counts < seen["n_values"]).tolist():
        column = panel.values[panel.offsets[k] : panel.offsets[k + 1], j]
        lost = np.flatnonzero(np.isnan(column))
        if found.counts[k, j] < _FEWEST_VALUES:
            column[lost[found.counts[k, j] - min(seen["n_values"][k, j], _FEWEST_VALUES) :]] = seen[
                "last"
            ][k, j]
        if seen["negative"][k, j] and not found.negative[k, j]:
            column[lost[0]] = -np.finfo(np.float32).tiny
