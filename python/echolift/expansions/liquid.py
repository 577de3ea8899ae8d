"""The liquid state machine."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from .._core import dynamics as core
from .._core import expansions as compiled
from .._engine.passes import check_initial_state, overflow_error
from .._utils.params import check_bool, check_choice, check_int, check_real
from .._utils.runtime import block_rows, progress_bar, require_memory, row_slices
from .._utils.typing import Array, Seed
from .._utils.validation import as_block
from ..base import Expansion
from ..base.expansion import Traits
from . import circuit

MAX_NEURONS = 2**31  # so that a pair of them can be numbered in 64 bits
MAX_TICKS = 10_000  # in a row, and in a delay
# The milliseconds that a row lasts by default. A rate needs time to show a real value.
_ROW_DURATIONS = {"spikes": 1.0, "current": 10.0}


class Spikes(NamedTuple):
    """Every spike of a run, in order of time."""

    times: Array  # in ms from its start
    neurons: Array


class LiquidStateMachine(Expansion):
    """Integrate-and-fire neurons on a grid. The features are their spikes, low-pass filtered.

    The defaults are the microcircuit of Maass, Natschlaeger and Markram (2002). Times are in ms
    and currents in nA. With `tau dV/dt = -V + R (I_background + I)` and R = 1 MOhm, a neuron fires
    at 15 mV and is reset to 13.5 mV.

    Parameters
    ----------
    grid : tuple of up to three ints, default=(15, 3, 3)
        There is a neuron at each point.
    encoding : {"spikes", "current"}, default="spikes"
        Whether X counts the input spikes in each row, or holds real values of about unit size,
        which are injected as currents through weights of both signs.
    row_duration : float, default=None
        The time that one row lasts. None is 1 for spikes and 10 for currents.
    dt : float, default=0.1
        The time step of the simulation, shortened if need be to divide a row.
    input_scaling : float, default=1.0
        A factor on the published input weights.
    weight_scaling : float, default=1.0
        A factor on the published recurrent weights.
    delay_scaling : float, default=1.0
        A factor on the published synaptic delays.
    input_density : float in (0, 1], default=0.3
        The share of the neurons that each input reaches.
    reach : float, default=2.0
        The chance of a synapse falls as `exp(-(distance / reach)^2)`.
    inhibitory_fraction : float in [0, 1], default=0.2
        The share of the neurons that are inhibitory.
    dynamic_synapses : bool, default=True
        Whether synapses depress and facilitate. If not, every spike acts like the first.
    variability : float in [0, 2], default=0.5
        The relative standard deviation of the weights and of the synapses' U, D and F.
    background_current : float, default=13.5
        The constant current into each neuron. Above 15, neurons fire without input.
    membrane_tau : float, default=30.0
        The time constant of the potential.
    filter_tau : float, default=30.0
        The time constant of the features.
    refractory : (float, float), default=(3.0, 2.0)
        How long an excitatory and an inhibitory neuron stay at reset.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the random draws. An integer gives the same result at every call.
    verbose : bool, default=False
        Whether `transform` and `spikes` show a progress bar.

    Attributes
    ----------
    inhibitory_ : ndarray of bool, of shape (n_neurons,)
        Which neurons are inhibitory, in the grid's C order.
    input_weights_ : ndarray of shape (n_neurons, n_inputs)
        The weights from the inputs.
    sources_, targets_ : ndarray of shape (n_synapses,)
        The neurons that each synapse joins.
    weights_, delays_ : ndarray of shape (n_synapses,)
        Each synapse's weight and delay.
    use_, depression_, facilitation_ : ndarray of shape (n_synapses,)
        Each synapse's U, D and F.
    row_duration_ : float
        The time that one row lasts.

    References
    ----------
    Maass, Natschlaeger and Markram (2002).

    Examples
    --------
    >>> import echolift as el
    >>> X, _ = el.datasets.jittered_spikes(1, duration=100, random_state=0)
    >>> el.LiquidStateMachine(random_state=0).fit_transform(X[0]).shape
    (100, 135)
    """

    _shapes = {
        "inhibitory_": ("neurons",),
        "input_weights_": ("neurons", "inputs"),
        "n_features_in_": "inputs",
        "n_features_out_": "neurons",
        "sources_": ("synapses",),
        "targets_": ("synapses",),
        "weights_": ("synapses",),
        "delays_": ("synapses",),
        "use_": ("synapses",),
        "depression_": ("synapses",),
        "facilitation_": ("synapses",),
    }

    def __init__(
        self,
        grid: tuple[int, ...] = (15, 3, 3),
        *,
        encoding: str = "spikes",
        row_duration: float | None = None,
        dt: float = 0.1,
        input_scaling: float = 1.0,
        weight_scaling: float = 1.0,
        delay_scaling: float = 1.0,
        input_density: float = 0.3,
        reach: float = 2.0,
        inhibitory_fraction: float = 0.2,
        dynamic_synapses: bool = True,
        variability: float = 0.5,
        background_current: float = 13.5,
        membrane_tau: float = 30.0,
        filter_tau: float = 30.0,
        refractory: tuple[float, float] = (3.0, 2.0),
        random_state: Seed = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def spikes(self, X: Any, initial_state: Any = None) -> Spikes:
        """Return the spikes that one sequence causes, in order of time.

        Parameters
        ----------
        X : array-like of shape (n_steps, n_inputs)
            The input sequence.
        initial_state : array-like of shape (state_size,), default=None
            Where the liquid starts. None is rest.

        Returns
        -------
        times : ndarray of shape (n_spikes,)
            The time of each spike, in ms from the start.
        neurons : ndarray of shape (n_spikes,)
            The neuron that fired. The two arrays form a named tuple.
        """
        inputs = self._checked_rows(X)
        dynamics = self.compile()
        initial = check_initial_state(initial_state, 1, dynamics.state_size, dynamics.dtype)
        state = np.zeros(dynamics.state_size) if initial is None else as_block(initial[0]).copy()
        n_rows, ticks = inputs.shape[0], self.ticks_per_row_
        found, count = [], 0
        with progress_bar(self.verbose, n_rows, "spikes") as progress:
            for rows in row_slices(n_rows, block_rows(max(ticks * dynamics.n_features, 1))):
                with progress.part(rows.stop - rows.start) as report:
                    part = compiled.spikes(dynamics, as_block(inputs[rows]), state, report)
                if not np.isfinite(state).all():
                    raise overflow_error("currents", rows.stop - 1)
                part[:, 0] += rows.start * ticks
                found.append(part)
                count += len(part)
                require_memory(48 * count, f"keeping {count:,} spikes", "give fewer rows")
        at, neurons = np.concatenate(found).T
        return Spikes(at * self.row_duration_ / ticks, neurons.copy())

    def _grid(self) -> tuple[int, ...]:
        if not isinstance(self.grid, tuple | list) or not 1 <= len(self.grid) <= 3:
            raise ValueError(
                f"grid must be up to three sizes, such as (15, 3, 3); got grid={self.grid!r}"
            )
        return tuple(check_int("grid", size, at_least=1) for size in self.grid)

    def count_features(self, n_inputs: int) -> int:
        n = math.prod(self._grid())
        if n > MAX_NEURONS:
            raise ValueError(f"a liquid may have {MAX_NEURONS:,} neurons; got grid={self.grid!r}")
        return n

    def build(self, n_inputs: int, rng: np.random.Generator) -> None:
        self._set_clock()
        self._neuron_settings()
        n = self.count_features(n_inputs)
        scaling = check_real("delay_scaling", self.delay_scaling, at_least=0)
        longest = scaling * float(circuit.DELAYS.max()) / self._tick()
        if longest > MAX_TICKS:
            raise ValueError(
                f"a delay may last {MAX_TICKS:,} ticks; got delay_scaling={scaling}, dt={self.dt}"
            )
        require_memory(
            n * (1000 + 32 * n_inputs + 100 * longest),
            f"a liquid of {n:,} neurons",
            "use a smaller grid or shorter delays",
        )
        # A stream for each part, so that changing one leaves the others alone.
        for_kinds, for_links, for_synapses, for_inputs = rng.spawn(4)
        share = check_real("inhibitory_fraction", self.inhibitory_fraction, at_least=0, at_most=1)
        self.inhibitory_ = for_kinds.permutation(n) < round(share * n)
        kinds = self.inhibitory_.astype(np.intp)
        reach = check_real("reach", self.reach, above=0)
        self.sources_, self.targets_ = circuit.draw_links(self._grid(), kinds, reach, for_links)
        pairs = kinds[self.sources_], kinds[self.targets_]
        self.delays_ = circuit.DELAYS[pairs] * scaling
        variability = check_real("variability", self.variability, at_least=0, at_most=2)
        self._draw_synapses(pairs, variability, for_synapses)
        self._draw_inputs(circuit.INPUT_WEIGHTS[kinds], n_inputs, variability, for_inputs)

    def _set_clock(self) -> None:
        self.encoding_ = check_choice("encoding", self.encoding, _ROW_DURATIONS)
        given = _ROW_DURATIONS[self.encoding_] if self.row_duration is None else self.row_duration
        self.row_duration_ = check_real("row_duration", given, at_least=1e-6, at_most=1e6)
        ticks = self.row_duration_ / check_real("dt", self.dt, above=0)
        if ticks > MAX_TICKS:
            raise ValueError(
                f"a row may last {MAX_TICKS:,} ticks; got row_duration={given}, dt={self.dt}"
            )
        self.ticks_per_row_ = max(1, math.ceil(round(ticks, 9)))

    def _tick(self) -> float:
        return self.row_duration_ / self.ticks_per_row_

    def _draw_synapses(
        self, pairs: tuple[Array, Array], variability: float, rng: np.random.Generator
    ) -> None:
        scaling = check_real("weight_scaling", self.weight_scaling, at_least=0, at_most=1e100)
        dynamic = check_bool("dynamic_synapses", self.dynamic_synapses)
        weights, use, depression, facilitation = (
            circuit.vary(table[pairs], variability, rng)
            for table in (circuit.WEIGHTS, circuit.USE, circuit.DEPRESSION, circuit.FACILITATION)
        )
        self.weights_ = weights * scaling
        self.use_ = np.minimum(use, 1)
        self.depression_, self.facilitation_ = depression * dynamic, facilitation * dynamic

    def _draw_inputs(
        self, means: Array, n_inputs: int, variability: float, rng: np.random.Generator
    ) -> None:
        scaling = check_real("input_scaling", self.input_scaling, at_least=0, at_most=1e100)
        density = check_real("input_density", self.input_density, above=0, at_most=1)
        n = len(means)
        reached = rng.permuted(np.tile(np.arange(n) < density * n, (n_inputs, 1)), axis=1)
        weights = circuit.vary(means * reached, variability, rng) * scaling
        if self.encoding_ == "current":
            weights *= rng.choice([-1, 1], weights.shape)
        self.input_weights_ = as_block(weights.T)

    def _neuron_settings(self) -> tuple[float, float, float, list[float], list[float]]:
        """Return the background above reset, and the time constants and periods in ticks."""
        if np.shape(self.refractory) != (2,):
            raise ValueError(
                "refractory must be two periods, excitatory and inhibitory; "
                f"got refractory={self.refractory!r}"
            )
        periods = [check_real("refractory", t, at_least=0, at_most=1e6) for t in self.refractory]
        tick = self._tick()
        return (
            check_real("background_current", self.background_current) - circuit.RESET,
            check_real("membrane_tau", self.membrane_tau, at_least=1e-6) / tick,
            check_real("filter_tau", self.filter_tau, at_least=1e-6) / tick,
            [tau / tick for tau in circuit.CURRENT_TAUS],
            [round(period / tick) for period in periods],
        )

    def compile(self, feedback_weights: Array | None = None) -> core.Dynamics:
        tick, inputs = self._tick(), self.input_weights_
        if feedback_weights is not None:
            inputs = np.hstack([inputs, feedback_weights * circuit.INPUT_WEIGHTS[0]])
        links = (self.sources_, self.targets_, np.maximum(np.rint(self.delays_ / tick), 1))
        values = (self.weights_, self.use_, self.depression_ / tick, self.facilitation_ / tick)
        return compiled.liquid(
            as_block(self.inhibitory_, np.intp),
            as_block(inputs),
            (*(as_block(part, np.intp) for part in links), *map(as_block, values)),
            self.ticks_per_row_,
            self.encoding_ == "spikes",
            circuit.THRESHOLD - circuit.RESET,
            *self._neuron_settings(),
        )

    def feedback_units(self) -> int:
        return self.n_features_out_

    def traits(self) -> Traits:
        return Traits(takes_spikes=self.encoding == "spikes")

    def for_perturbations(self, *, open_loop: bool) -> Expansion:
        raise ValueError(
            "a LiquidStateMachine fires on a grid of ticks, so small perturbations do not grow "
            "smoothly and it has no Lyapunov exponent; use echo_state_report"
        )

    def _check_state(self) -> None:
        check_choice("encoding_", self.encoding_, _ROW_DURATIONS)
        check_real("row_duration_", self.row_duration_, above=0)
        check_int("ticks_per_row_", self.ticks_per_row_, at_least=1)
        self.compile()
