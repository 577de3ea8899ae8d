"""Measures over a grid of reservoir settings."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from .._utils.params import check_int, draw_seed, make_rng
from .._utils.runtime import progress_bar, warn
from .._utils.typing import Seed
from ..base import Expansion
from ..expansions.outside import unseeded
from ..expansions.reservoir.estimator import OVERRIDDEN_BY
from ..expansions.reservoir.radius import NoLoopError
from .lyapunov import lyapunov_exponent
from .memory import memory_capacity
from .subjects import fitted, require_expansion

if TYPE_CHECKING:
    import pandas as pd

Measure = Callable[[Any], float]


def sweep(
    reservoir: Expansion,
    grid: Mapping[str, Any],
    *,
    measures: Mapping[str, Measure] | None = None,
    n_repeats: int = 3,
    random_state: Seed = None,
    verbose: bool = False,
) -> pd.DataFrame:
    """Measure a reservoir at every combination of some of its parameters.

    A measure that raises ValueError, or a draw too sparse to have a loop, gives NaN and a warning.

    Parameters
    ----------
    reservoir : Expansion
        A `Reservoir` or another temporal expansion, which supplies the other parameters.
    grid : dict
        The values of each parameter, such as `{"spectral_radius": [0.8, 0.9], "n_units": [50]}`.
    measures : dict, default=None
        For each column, a function of a fitted reservoir. None is `memory_capacity` and
        `lyapunov_exponent`, both under input that is uniform on (-1, 1).
    n_repeats : int, default=3
        The reservoirs drawn per combination. All combinations use the same seeds, so that
        differences between them are not those between draws.
    random_state : int, Generator, RandomState or None, default=None
        Gives those seeds. None takes the reservoir's own.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    table : DataFrame
        One row per combination and repeat, with columns for the parameters, the `seed` and the
        measures.
    """
    import pandas as pd

    parameters = require_expansion(reservoir).get_params()
    values = _check_grid(grid, parameters)
    if measures is not None:
        _check_measures(measures, values)
    rng = make_rng(parameters.get("random_state") if random_state is None else random_state)
    seeds = [draw_seed(rng) for _ in range(check_int("n_repeats", n_repeats, at_least=1))]
    settings = [dict(zip(values, at, strict=True)) for at in itertools.product(*values.values())]
    X = np.zeros((1, reservoir.n_features_in_)) if reservoir.__sklearn_is_fitted__() else None

    def measured(setting: dict[str, Any], seed: int) -> dict[str, float]:
        chosen = measures or _default_measures(seed)
        results = dict.fromkeys(chosen, np.nan)
        try:
            drawn = fitted(unseeded(reservoir).set_params(**setting), seed, X)
        except NoLoopError as error:
            warn(f"every measure is NaN at {setting}: {error}")
            return results
        for name, measure in chosen.items():
            try:
                results[name] = measure(drawn)
            except ValueError as error:
                warn(f"{name} is NaN at {setting}: {error}")
        return results

    rows = []
    with progress_bar(verbose, len(settings) * len(seeds), "sweep", "reservoir") as progress:
        # Seeds go outermost, so that a bad setting shows in the first round.
        for seed, setting in itertools.product(seeds, settings):
            rows.append({**setting, "seed": seed, **measured(setting, seed)})
            progress.advance(1)
    return pd.DataFrame([row for i in range(len(settings)) for row in rows[i :: len(settings)]])


def _check_grid(grid: Any, parameters: dict[str, Any]) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise ValueError(f"grid must map parameter names to lists of values; got grid={grid!r}")
    values = {}
    for name, given in grid.items():
        if str(name).partition("__")[0] not in parameters:
            raise ValueError(f"grid names {name!r}, which is not one of {', '.join(parameters)}")
        values[name] = list(given) if np.iterable(given) and not isinstance(given, str) else []
        if not values[name]:
            raise ValueError(f"grid[{name!r}] must be a list of values; got {given!r}")
        matrix = "weights" if name == "n_units" else OVERRIDDEN_BY.get(name)
        if matrix and parameters.get(matrix) is not None:
            raise ValueError(f"{name} has no effect on a reservoir that is given its {matrix}")
    return values


def _check_measures(measures: Any, grid: Mapping[str, Any]) -> None:
    if not (isinstance(measures, Mapping) and measures and all(map(callable, measures.values()))):
        raise ValueError(f"measures must map column names to functions; got measures={measures!r}")
    if taken := set(measures) & {*grid, "seed"}:
        raise ValueError(f"the measure {taken.pop()!r} has the name of another column")


def _default_measures(seed: int) -> dict[str, Measure]:
    def stability(reservoir: Expansion) -> float:
        X = np.random.default_rng(seed).uniform(-1, 1, (2000, reservoir.n_features_in_))
        return lyapunov_exponent(reservoir, X)

    return {
        "memory_capacity": lambda reservoir: memory_capacity(reservoir, random_state=seed).total,
        "lyapunov_exponent": stability,
    }
