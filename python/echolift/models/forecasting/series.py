"""One series as the models take it. `reading.read_panel` makes these from any form of input."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..._utils.estimator import Saveable
from ..._utils.typing import Array
from ...tables import Step, future_index
from .inputs import Coding
from .table_form import TableForm

# Enough of the latest labels to tell a steady clock from its jitter.
KEPT_LABELS = 64
_NOTHING = np.empty(0)


@dataclass(frozen=True)
class Labels(Saveable):
    """The form of one series: its shape, names and times. Many series may share every field."""

    flat: bool  # one-dimensional
    names: Any = None  # of the columns, for frames and series
    exog_names: Any = None  # after encoding, like the next two
    past_names: Any = None
    static_names: Any = None
    codings: dict[str, Coding] | None = None  # of "exog", "past" and "static", where there is text
    times: Any = None  # a regular index
    span: tuple[int, int] = (0, 0)  # the part of `times` that is this series'
    step: Step | None = None
    library: str | None = None  # of a frame or series that is not pandas'
    table: TableForm | None = None  # if ids, times or inputs were columns
    among: str | None = None  # "list", "dict" or "table" for one of many series
    id: Any = None  # in a dict or a table

    @property
    def index(self) -> Any:
        """The label of each row, or None."""
        if self.times is None or self.span == (0, len(self.times)):
            return self.times
        return self.times[slice(*self.span)]

    @property
    def many(self) -> bool:
        return self.among is not None

    @property
    def has_id(self) -> bool:
        return self.among in ("dict", "table")

    def but(self, **changes: Any) -> Labels:
        """Like `dataclasses.replace`, at a tenth of the cost."""
        other = object.__new__(Labels)
        vars(other).update(vars(self), **changes)
        return other

    def future(self, horizon: int) -> Any:
        if self.times is None:
            return None
        return future_index(self.index[-KEPT_LABELS:], horizon, self.step)

    def coding(self, role: str) -> Coding | None:
        """Return how the inputs of a role are read, or None if they have no names."""
        if self.codings and role in self.codings:
            return self.codings[role]
        names = getattr(self, f"{role}_names")
        return None if names is None else Coding.of_numbers(list(names))

    def called(self, name: str, place: int) -> str:
        """Return what messages call this series, which is at `place` among many."""
        if self.among == "table":
            return f"series {self.id!r} of {name}"
        return f"{name}[{self.id if self.has_id else place!r}]"

    def name_of(self, column: int) -> str:
        if self.names is None or self.names[column] is None:
            return "y" if self.flat else f"column {column}"
        return f"column {self.names[column]!r}"


@dataclass(frozen=True)
class Series:
    """Evenly spaced float64 rows, oldest first, with NaN for what is missing."""

    values: Array
    exog: Array  # inputs known ahead; like `past`, it may have no columns
    labels: Labels
    past: Array = field(default_factory=lambda: _NOTHING)  # inputs known only up to now
    static: Array = field(default_factory=lambda: _NOTHING)  # the constants of the series, 1-D

    def __post_init__(self) -> None:
        if self.past is _NOTHING:
            object.__setattr__(self, "past", self.values[:, :0])

    def __len__(self) -> int:
        return len(self.values)

    def __getitem__(self, rows: slice) -> Series:
        labels = self.labels
        if labels.times is not None:
            kept = range(*labels.span)[rows]
            labels = labels.but(span=(kept.start, kept.start + len(kept)))
        return Series(self.values[rows], self.exog[rows], labels, self.past[rows], self.static)


def require_widths(series: Series, n_columns: int, n_exog: int, name: str, n_past: int = 0) -> None:
    if series.values.shape[1] != n_columns:
        raise ValueError(f"{name} has {series.values.shape[1]} columns, but needs {n_columns}")
    require_input_width(series.exog.shape[1], n_exog)
    require_input_width(series.past.shape[1], n_past, "past")


def require_input_width(given: int, needed: int, role: str = "exog") -> None:
    if given != needed:
        raise ValueError(
            f"the model was fitted with {needed or 'no'} {role} column{'s' * (needed != 1)}, "
            f"but got {given or 'none'}"
        )


def require_values(panel: list[Series], name: str, when: str = "") -> None:
    for i, series in enumerate(panel):
        where = (f" in {series.labels.called(name, i)}" if len(panel) > 1 else "") + when
        if (empty := np.isnan(series.values).all(axis=0)).any():
            raise ValueError(f"{series.labels.name_of(int(empty.argmax()))} has no values{where}")
        require_inputs(series.exog, series.labels.exog_names, "exog", where)


def require_inputs(inputs: Array, names: Any, role: str, where: str = "") -> None:
    if (empty := np.isnan(inputs).all(axis=0)).any():
        place = int(empty.argmax())
        label = place if names is None or names[place] is None else names.tolist()[place]
        raise ValueError(f"column {label!r} of {role} has no values{where}")
