"""Local reservoirs for fields that extend in space (Pathak, Hunt, Girvan, Lu and Ott, 2018)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..._core import fleet as core
from ..._engine.passes import Pass
from ..._engine.sequences import Sequences
from ..._utils.columns import collect, match_columns
from ..._utils.docstrings import ROWS, USUAL, documented_like
from ..._utils.estimator import all_or_nothing
from ..._utils.params import check_bool, check_int, draw_seed, make_rng
from ..._utils.runtime import progress_bar, require_memory
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array, Seed
from ..._utils.validation import as_block, as_numeric, check_columns, input_names, require_finite
from ...expansions.reservoir import Reservoir
from ..parts import Composite
from .divergence import TargetSummary, report_autonomous
from .regressor import ESNRegressor


@documented_like(USUAL)
class LocalESN(Composite):
    """Predicts a field's next step with one small network per group of neighbouring sites.

    A field is an array of shape (n_steps, n_sites) for a line or a ring, or (n_steps, height,
    width) for a grid. Each network predicts its own group, and reads `overlap` more sites on every
    side.

    Parameters
    ----------
    reservoir : Expansion, default=None
        None is a bundled `Reservoir` with little memory, whose input scale suits the number of
        sites that a group reads. It has 2,000 units if it is shared, and 500 if not.
    readout : Readout or scikit-learn regressor, default=None
        None is `Ridge()`.
    n_groups : int or tuple of int
        The groups along every axis of space, or along each. It must divide the sites. Axes that a
        tuple leaves out stay whole, as suits several variables per site.
    overlap : int or tuple of int
        The sites that a group reads beyond its own on either side, along every axis or each.
    periodic : bool, default=True
        Whether the field wraps round. If not, a site beyond an edge repeats the edge.
    shared : bool or None, default=None
        Whether all groups use one reservoir and one readout, which learns from all of them. That
        suits equations that are the same everywhere. None shares them if `periodic`.
    washout : int, default=50
        The first steps, which only warm the states up.
    input_noise : float, default=1e-4
        The standard deviation of the noise on the standardised training inputs, which keeps long
        runs stable.
    square_states : bool, default=False
        Whether the readouts see the squared states too.
    random_state : int, Generator, RandomState or None, default=None
        Seeds reservoirs that have no seed of their own.

    Attributes
    ----------
    models_ : list of ESNRegressor
        The one shared network, or that of each group. They see `(field - offset_) / scale_`.
    offset_, scale_ : ndarray of shape (n_sites,)
        They are the same along each axis that is cut into groups.
    reads_, writes_ : ndarray of shape (n_groups, n_read) and (n_groups, n_written)
        The sites that each group reads and predicts, as positions in the flattened field.
    field_shape_ : tuple of int
        The shape of one step.

    Examples
    --------
    >>> import echolift as el
    >>> field = el.datasets.lorenz96(1100, n_sites=24)
    >>> model = el.LocalESN(n_groups=12, overlap=4, random_state=0)
    >>> run = model.fit(field[:1000]).generate(100)
    >>> el.valid_time(run, field[1000:]) > 30
    True
    """

    _shapes = {
        "offset_": ("sites",),
        "scale_": ("sites",),
        "last_": ("sites",),
        "range_": (2, "sites"),
        "reads_": ("groups", "read"),
        "writes_": ("groups", "written"),
        "states_": ("groups", "state"),
    }

    def __init__(
        self,
        reservoir: Any = None,
        readout: Any = None,
        *,
        n_groups: int | Sequence[int],
        overlap: int | Sequence[int],
        periodic: bool = True,
        shared: bool | None = None,
        washout: int = 50,
        input_noise: float = 1e-4,
        square_states: bool = False,
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    @all_or_nothing
    @documented_like(ROWS)
    def fit(self, field: Any, y: None = None) -> LocalESN:
        """Learn to predict each step of the field from the one before.

        Parameters
        ----------
        field : array-like of shape (n_steps, *sites)
            Rows are time.
        """
        rows = self._read(field, "field", reset=True)
        if len(rows) <= check_int("washout", self.washout) + 1:
            raise ValueError(f"washout={self.washout} leaves nothing of {len(rows)} steps to learn")
        periodic = check_bool("periodic", self.periodic)
        shared = periodic if self.shared is None else check_bool("shared", self.shared)
        self.reads_, self.writes_, kinds = _groups(
            self.field_shape_, self.n_groups, self.overlap, periodic=periodic
        )
        require_memory(24 * len(rows) * self.reads_.size, "this field", "use fewer steps or groups")
        by_kind = rows[:, np.argsort(kinds, kind="stable")].reshape(len(rows), kinds.max() + 1, -1)
        n_kinds = by_kind.shape[1]
        scaler = ColumnScaler(n_kinds).updated(by_kind.swapaxes(1, 2).reshape(-1, n_kinds))
        self.offset_, self.scale_ = scaler.mean[kinds], scaler.scale[kinds]
        rows = (rows - self.offset_) / self.scale_
        self.range_ = np.array([rows.min(axis=0), rows.max(axis=0)])

        X, Y = _by_group(rows[:-1], self.reads_), _by_group(rows[1:], self.writes_)
        rng = make_rng(self.random_state)
        self.models_: list[ESNRegressor] = []
        with progress_bar(self.verbose and not shared, len(X), "fit", "group") as progress:
            for data in [(X, Y)] if shared else zip(X, Y, strict=True):
                model = self._network(draw_seed(rng), shared=shared)
                self.models_.append(model.fit(*data).set_params(verbose=False))
                progress.advance(1)
        self.states_, self.last_ = self._states(rows[:-1]), rows[-1].copy()
        return self

    @documented_like(fit)
    def predict(self, field: Any) -> Array:
        """Return the step after each step of the field, starting from rest.

        Returns
        -------
        next_steps : ndarray of shape (n_steps, *sites)
            Row t is the prediction of row t + 1.
        """
        self._require_fitted()
        rows = (self._read(field, "field") - self.offset_) / self.scale_
        X, out = _by_group(rows, self.reads_), np.empty_like(rows)
        for model, groups in self._networks():
            out[:, self.writes_[groups]] = model.predict(X[groups]).swapaxes(0, 1)
        return self._as_field(out)

    @documented_like(ESNRegressor.generate)
    def generate(self, n_steps: int, *, history: Any = None) -> Array:
        """Run freely from the end of training, with each predicted step as the next input.

        Parameters
        ----------
        history : array-like of shape (n_rows, *sites), default=None
            A field to continue, in place of the training data.

        Returns
        -------
        field : ndarray of shape (n_steps, *sites)
            The steps that follow. If they leave the training range or freeze, a warning names the
            step.
        """
        self._require_fitted()
        n_steps, states, last = check_int("n_steps", n_steps, at_least=1), self.states_, self.last_
        rows = last[None]
        require_memory(24 * n_steps * len(last), f"n_steps={n_steps:,}", "ask for fewer steps")
        if history is not None:
            rows = (self._read(history, "history") - self.offset_) / self.scale_
            if len(rows) < 2:
                raise ValueError("history needs at least 2 rows")
            states, last = self._states(rows[:-1]), rows[-1]
        out = np.empty((1 + n_steps, len(last)), states.dtype)
        out[0] = last
        dynamics = [model._dynamics() for model in self.models_]
        projections = [model._projection(out.dtype) for model in self.models_]
        sites = as_block(self.reads_, np.intp), as_block(self.writes_, np.intp)
        with progress_bar(self.verbose, n_steps, "generate") as bar, bar.part(n_steps) as report:
            core.run_field(dynamics, projections, *sites, as_block(states, out.dtype), out, report)
        # The sites are on one scale, and a value that one has taken may come to any other.
        known = np.outer([self.range_.min(), self.range_.max()], np.ones(len(last)))
        no_trend = np.zeros((3, len(last)))
        summary = TargetSummary(known, no_trend, self.last_, self.models_)
        report_autonomous(out[None, 1:], summary, [rows])
        return self._as_field(out[1:])

    def _network(self, seed: int, *, shared: bool) -> ESNRegressor:
        reservoir = self.reservoir
        if reservoir is None:
            scale = float(0.12 / np.sqrt(self.reads_.shape[1]))
            reservoir = Reservoir(
                2000 if shared else 500,
                spectral_radius=0.1,
                input_scaling=scale,
                bias_scaling=1.0,
                topology="bundled",
            )
        return ESNRegressor(
            reservoir,
            self.readout,
            washout=self.washout,
            input_noise=self.input_noise,
            square_states=self.square_states,
            standardize=False,
            initial_state="zero",
            random_state=seed,
            verbose=self.verbose and shared,
        )

    def _networks(self) -> list[tuple[ESNRegressor, slice]]:
        """Return each network with the groups that it serves."""
        size = len(self.reads_) // len(self.models_)
        return [(model, slice(i * size, (i + 1) * size)) for i, model in enumerate(self.models_)]

    def _states(self, rows: Array) -> Array:
        X = _by_group(rows, self.reads_)
        return np.vstack(
            [Pass(m._dynamics()).final_states(Sequences(X[own])) for m, own in self._networks()]
        )

    def _read(self, field: Any, name: str, *, reset: bool = False) -> Array:
        """Return one finite row per step."""
        names = input_names(self)
        field = match_columns(field, names, name) if name == "history" else collect(field)
        shape = np.shape(field)
        if len(shape) < 2:
            raise ValueError(f"{name} must have shape (n_steps, *sites); got shape {shape}")
        if not reset and tuple(shape[1:]) != tuple(self.field_shape_):
            raise ValueError(
                f"{name} has steps of shape {shape[1:]}, but the model has {self.field_shape_}"
            )
        flat = field if len(shape) == 2 else np.reshape(field, (shape[0], -1))
        rows = as_block(as_numeric(flat, name))
        require_finite(rows, name)
        if name == "field":
            check_columns(self, flat, rows, reset=reset)
        if reset:
            self.field_shape_: tuple[int, ...] = tuple(shape[1:])
        return rows

    def _as_field(self, rows: Array) -> Array:
        with np.errstate(over="ignore"):
            return (rows * self.scale_ + self.offset_).reshape(len(rows), *self.field_shape_)

    def _check_state(self) -> None:
        n_sites = len(self.last_)
        if len(self.models_) not in (1, len(self.reads_)) or np.prod(self.field_shape_) != n_sites:
            raise ValueError("the networks do not suit the groups and the field")
        covered = np.array_equal(np.sort(self.writes_, axis=None), np.arange(n_sites))
        if not covered or self.reads_.min() < 0 or self.reads_.max() >= n_sites:
            raise ValueError("the groups do not cover the field")


def _by_group(rows: Array, sites: Array) -> Array:
    return np.ascontiguousarray(rows[:, sites].swapaxes(0, 1))


def _per_axis(name: str, value: Any, n_axes: int, least: int) -> list[int]:
    values = list(value) if isinstance(value, list | tuple) else [value] * n_axes
    if len(values) > n_axes:
        raise ValueError(
            f"{name} has {len(values)} values, but the field has {n_axes} axes of space"
        )
    return [check_int(name, v, at_least=least) for v in values] + [least] * (n_axes - len(values))


def _groups(
    shape: tuple[int, ...], n_groups: Any, overlap: Any, *, periodic: bool
) -> tuple[Array, Array, Array]:
    """Return the sites that each group reads, those that it writes, and each site's kind.

    Sites of one kind differ only along the axes that are cut.
    """
    reads = writes = np.zeros((1, 1), np.intp)
    kinds = np.zeros(1, np.intp)
    counts = _per_axis("n_groups", n_groups, len(shape), 1)
    margins = _per_axis("overlap", overlap, len(shape), 0)
    for size, count, margin in zip(shape, counts, margins, strict=True):
        if size % count:
            raise ValueError(f"the field's {size} sites do not divide into n_groups={count}")
        if margin > size:
            raise ValueError(f"overlap={margin} is more than the field's {size} sites")
        width, margin = size // count, margin if count > 1 else 0
        read = np.arange(0, size, width)[:, None] + np.arange(-margin, width + margin)
        own = read[:, margin : margin + width]
        read = read % size if periodic else read.clip(0, size - 1)
        require_memory(16 * reads.size * read.size, f"overlap={margin}", "lower it")
        reads, writes = (
            (size * sites[:, None, :, None] + new[:, None]).reshape(len(sites) * count, -1)
            for sites, new in ((reads, read), (writes, own))
        )
        kinds = kinds.repeat(size) if count > 1 else np.add.outer(size * kinds, range(size)).ravel()
    return reads, writes, kinds
