"""The same echo state network in echolift, reservoirpy, rclib and esnfed, behind one interface."""

from dataclasses import dataclass
from typing import Any

import esnfed
import numpy as np
import rclib
from reservoirpy import nodes

import echolift
from echolift._utils.typing import Array

ALPHA = 1e-4


@dataclass(frozen=True)
class Design:
    """Ten links per unit, a bias, a dense input column, and a ridge readout on the states."""

    units: int
    radius: float = 0.9
    input_scaling: float = 1.0
    dtype: str = "float64"
    topology: str = "random"  # for echolift alone


class Echolift:
    def __init__(
        self, design: Design, X: Array, y: Array, solver: str = "cholesky", alpha: Any = ALPHA
    ) -> None:
        reservoir = echolift.Reservoir(
            design.units,
            spectral_radius=design.radius,
            input_scaling=design.input_scaling,
            bias_scaling=0.1,
            topology=design.topology,
            dtype=design.dtype,
        )
        readout = echolift.Ridge(alpha, solver=solver)
        self.model = echolift.ESNRegressor(reservoir, readout, include_input=False, random_state=0)
        self.model.fit(X, y)

    def predict(self, X: Array) -> Any:
        return self.model.predict(X)

    def generate(self, n_steps: int) -> Any:
        return self.model.generate(n_steps)


class Reservoirpy:
    def __init__(self, design: Design, X: Array, y: Array) -> None:
        reservoir = nodes.Reservoir(
            design.units,
            sr=design.radius,
            input_scaling=design.input_scaling,
            input_connectivity=1.0,
            rc_connectivity=10 / design.units,
            bias=np.random.default_rng(0).uniform(-0.1, 0.1, design.units).astype(design.dtype),
            dtype=np.dtype(design.dtype).type,
            seed=0,
        )
        self.model = (reservoir >> nodes.Ridge(ALPHA)).fit(X, y)
        self.last = y[-1]

    def predict(self, X: Array) -> Any:
        return self.model.run(X)

    def generate(self, n_steps: int) -> Any:
        out, value = np.empty((n_steps, len(self.last))), self.last
        for t in range(n_steps):
            out[t] = value = self.model(value)
        return out


class Rclib:
    """Always float64."""

    def __init__(self, design: Design, X: Array, y: Array) -> None:
        self.model = rclib.ESN()
        self.model.add_reservoir(
            rclib.reservoirs.RandomSparse(
                design.units,
                design.radius,
                sparsity=10 / design.units,
                input_scaling=design.input_scaling,
                include_bias=True,
            )
        )
        solver = "cholesky" if len(X) > design.units else "dual_cholesky"
        self.model.set_readout(rclib.readouts.Ridge(ALPHA, include_bias=True, solver=solver))
        self.model.fit(X, y)
        self.last = y[-1:]

    def predict(self, X: Array) -> Any:
        return self.model.predict(X)

    def generate(self, n_steps: int) -> Any:
        return self.model.predict_generative(self.last, n_steps)


class Esnfed:
    """Its readout sees the inputs too, and it has no free run."""

    def __init__(self, design: Design, X: Array, y: Array) -> None:
        self.model = esnfed.EchoStateNetwork(
            X.shape[1],
            y.shape[1],
            esnfed.topologies.random_reservoir(design.units, 10 / design.units, rng=0),
            spectral_radius=design.radius,
            input_scaling=design.input_scaling,
            ridge=ALPHA,
            washout=0,
            bias=0.1,
            seed=0,
            dtype=design.dtype,
            sparse=True,
        )
        self.model.fit(X, y)

    def predict(self, X: Array) -> Any:
        return self.model.predict(X)


LIBRARIES = {"echolift": Echolift, "reservoirpy": Reservoirpy, "rclib": Rclib, "esnfed": Esnfed}


def one_step_task(n_steps: int, dtype: str = "float64") -> tuple[Array, Array]:
    """Mackey-Glass with a little noise, and its next value."""
    series = np.tanh(echolift.datasets.mackey_glass(n_steps + 1) - 1)
    series += 0.01 * np.random.default_rng(0).normal(size=series.shape)
    return series[:-1].astype(dtype), series[1:].astype(dtype)
