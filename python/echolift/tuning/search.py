"""The search itself, on Optuna."""

import time
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone

from .._engine.contracts import ContractError
from .._engine.folds import Folds, ModelForm
from .._utils.columns import pairs_rows
from .._utils.extras import import_extra
from .._utils.params import check_bool, check_choice, check_int, check_real, draw_seed, make_rng
from .._utils.runtime import progress_bar, warn
from .._utils.typing import Array, Seed
from ..readouts.ridge import DEFAULT_ALPHAS, Ridge, check_alphas
from .space import Space, default_space

_ALPHA = "readout__alpha"
_MOST_REFITS = 12


@dataclass(frozen=True, eq=False)
class TuneResult:
    """What `tune` found.

    Attributes
    ----------
    best_params : dict
        `clone(estimator).set_params(**best_params)` is the best model, seed and alpha included.
    best_error : float
        Its error on the folds, which is optimistic, being the least of many.
    metric : str
        What the errors measure.
    best_estimator : estimator
        The best model, fitted on all the data.
    trials : DataFrame
        One row per trial: its parameters, `error`, `seconds`, and the `failure` if it had one.
    """

    best_params: dict[str, Any]
    best_error: float
    metric: str
    best_estimator: Any = field(repr=False)
    trials: pd.DataFrame = field(repr=False)


@pairs_rows
def tune(
    estimator: Any,
    X: Any = None,
    y: Any = None,
    *,
    objective: str = "auto",
    n_trials: int = 50,
    space: Mapping[str, Any] | None = None,
    alphas: Sequence[float] | Array | None = None,
    n_folds: int = 3,
    horizon: int | None = None,
    exog: Any = None,
    timeout: float | None = None,
    sampler: Any = None,
    random_state: Seed = None,
    verbose: bool = False,
) -> TuneResult:
    """Search for the settings with the least error on held-out folds, and refit the best.

    Parameters
    ----------
    estimator : estimator
        An `ESNRegressor`, `ESNClassifier`, `ESNSequenceRegressor` or `ESNForecaster`, or an RBF or
        ELM model. It is left as it is. The first trial takes its own settings.
    X : array-like, default=None
        The inputs, as the estimator's `fit` takes them.
    y : array-like, default=None
        The targets or labels. A forecaster's series may be given as either `X` or `y`.
    objective : {"auto", "free_run"}, default="auto"
        "auto" scores what `predict` or `forecast` gives. "free_run" scores an `ESNRegressor` by
        `generate`, from 32 origins in the last 30% of the rows, and prefers settings whose long
        runs stay on the attractor. Each row of `y` must then be the next row of `X`.
    n_trials : int, default=50
        The most settings to try.
    space : dict, default=None
        From names that `set_params` takes to `(low, high)`, `(low, high, "log")`, a list of choices
        or an Optuna distribution. None searches a reservoir's radius, leak and two scalings, or
        the number and shape of the units of an RBF or ELM model. For an `ESNRegressor` it also
        tries feedback and lags, given six trials or more.
    alphas : sequence of float, default=None
        Every trial tries them all, if the readout is a `Ridge`. None is the readout's own list, or
        else two per decade from 1e-9 to 1e4; for free runs, 16 from 1e-20 to 10.
    n_folds : int, default=3
        The number of held-out folds. Free runs have one.
    horizon : int, default=None
        The steps ahead to score. None is a forecaster's own horizon or, for free runs, half the
        held-out rows up to 1,000.
    exog : array-like, default=None
        For a forecaster, the inputs that are known ahead.
    timeout : float, default=None
        The seconds after which no further trial starts. None sets no limit.
    sampler : optuna.samplers.BaseSampler, default=None
        None is a `TPESampler` seeded from `random_state`.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the search, and an estimator that has no seed. All trials share their random weights.
    verbose : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    result : TuneResult
        The best settings, the refitted model and a table of the trials.
    """
    optuna = import_extra("optuna", "tune")
    n_trials = check_int("n_trials", n_trials, at_least=1)
    limit = np.inf if timeout is None else check_real("timeout", timeout, above=0)
    verbose = check_bool("verbose", verbose)
    if sampler is not None and not isinstance(sampler, optuna.samplers.BaseSampler):
        raise ValueError(f"sampler must be an Optuna sampler or None; got sampler={sampler!r}")
    deadline = time.monotonic() + limit
    rng = make_rng(random_state)
    model_seed, search_seed = draw_seed(rng), draw_seed(rng)
    if check_choice("objective", objective, ["auto", "free_run"]) == "auto":
        folds = _folds_for(estimator, X, y, n_folds, horizon, exog)
    elif hasattr(estimator, "__echolift_free_runs__") and exog is None:
        folds = estimator.__echolift_free_runs__(X, y, horizon)
    else:
        raise ValueError("objective='free_run' is for an ESNRegressor, and takes no exog")

    pinned = {"random_state": model_seed} if estimator.random_state is None else {}
    searched = list(space) if isinstance(space, Mapping) else []
    pinned |= folds.defaults(_variant(estimator, pinned | {"verbose": False}), searched)
    base = _variant(estimator, pinned | {"verbose": False})
    if space is None:
        forms = folds.forms(base, default_space(base.get_params()) | folds.choices(estimator))
    elif isinstance(space, Mapping):
        forms = [ModelForm(dict(space), [], {})]
    else:
        raise ValueError(f"space must be a dict from parameters to ranges; got space={space!r}")
    space = forms[0].space
    if base.readout is None and any(str(name).startswith("readout__") for name in space):
        base.set_params(readout=Ridge())
    # These two list their own trials, and take no others.
    listed = isinstance(sampler, optuna.samplers.GridSampler | optuna.samplers.BruteForceSampler)
    forms = forms[:1] if listed or n_trials < 2 * len(forms) else forms
    spaces = [Space(form.space, base, optuna, sampler) for form in forms]
    grid = _alphas_for(base, alphas, space, folds)
    n_trials = n_trials if space else 1

    records: list[tuple[dict[str, Any], dict[str, Any]]] = []
    with _quiet(optuna), progress_bar(verbose, n_trials, "tune", "trial") as progress:
        studies, least = [], [np.inf] * len(forms)
        # A sweep that a timeout cut short would be worse than the sampler's own choices.
        may_sweep = sampler is None and timeout is None and len(forms) == 1
        first = spaces[0].first_trials(n_trials if may_sweep else 0)
        for i, form in enumerate(forms):
            own = sampler or optuna.samplers.TPESampler(seed=search_seed + i)
            studies.append(optuna.create_study(sampler=own))
            for guess in [] if listed else form.guesses if i else [*first, *form.guesses]:
                studies[i].enqueue_trial(guess)

        def run(i: int, trial: Any) -> float:
            records.append(_try(folds, base, forms[i].fixed | spaces[i].suggest(trial), grid))
            progress.advance(1)
            if time.monotonic() >= deadline:
                studies[i].stop()
            # Infinity, unlike a failed state, tells the sampler to stay away.
            least[i] = min(least[i], error := records[-1][1]["error"])
            return error

        # After each round, the form with the largest error drops out. The first is the simplest,
        # so another must halve its error to be preferred.
        running = list(range(len(forms)))
        while running:
            count = max((n_trials - len(records)) // len(running) ** 2, 1)
            for i in running[: n_trials - len(records)]:
                if not records or time.monotonic() < deadline:
                    studies[i].optimize(partial(run, i), count)
            running = sorted(running, key=lambda i: least[i] * (2 if i else 1))[:-1]

    ranked = sorted(records, key=lambda record: record[1]["error"])
    if cause := ranked[0][1]["failure"]:
        kind = ContractError if isinstance(cause, ContractError) else ValueError
        raise kind(f"all {len(records)} trials failed; the first: {cause}")
    # A part that the search chose was tried as given, without the default part's settings.
    pinned = {name: value for name, value in pinned.items() if name.split("__")[0] not in space}
    finalists = [(pinned | tried, found) for tried, found in ranked if not found["failure"]]
    params, best, model = _refit(folds, estimator, finalists[:_MOST_REFITS])
    tried, found = (pd.DataFrame(list(part)) for part in zip(*records, strict=True))
    found["failure"] = [str(failure or "") for failure in found["failure"]]
    trials = pd.concat([tried, found], axis=1).rename_axis("trial")
    return TuneResult(params, best["error"], folds.metric, model, trials)


def _refit(folds: Folds, estimator: Any, finalists: list[Any]) -> tuple[Any, Any, Any]:
    """Return the first parameters and trial whose model is still sound on all the data, and it."""
    first = None
    for params, record in finalists:
        model = folds.refit(_variant(estimator, params))
        if (fault := folds.fault(model, record["error"])) is None:
            return params, record, model
        first = first or (params, record, model)
    assert first is not None
    warn(str(fault))
    return first


def _folds_for(
    estimator: Any, X: Any, y: Any, n_folds: int, horizon: int | None, exog: Any
) -> Folds:
    if not hasattr(estimator, "__echolift_folds__") or isinstance(estimator, type):
        raise ValueError(
            "estimator must be an ESNRegressor, ESNClassifier, ESNSequenceRegressor or "
            "ESNForecaster, or an RBF or ELM "
            f"model; got estimator={estimator!r}"
        )
    return estimator.__echolift_folds__(X, y, n_folds, horizon, exog)


def _variant(model: Any, params: Mapping[str, Any]) -> Any:
    # A value may be a part, which a nested parameter would otherwise change in the user's hands.
    return clone(model).set_params(**{k: clone(v, safe=False) for k, v in params.items()})


def _alphas_for(model: Any, alphas: Any, space: Mapping[str, Any], folds: Folds) -> Array | None:
    """Return the alphas that each trial tries, or None if the readout is to be left alone."""
    readout = Ridge() if model.readout is None else model.readout
    has_path = folds.has_path and getattr(readout, "has_path", False)
    if not has_path or _ALPHA in space or "readout" in space:
        if alphas is not None:
            raise ValueError(
                "alphas needs a regressor or classifier with a Ridge readout, and a space "
                f"without {_ALPHA!r} or 'readout'"
            )
        return None
    if alphas is not None:
        return check_alphas(alphas, "alphas")
    own = readout.candidate_alphas()
    if own is not None and len(own) > 1:
        return own
    return DEFAULT_ALPHAS if folds.default_alphas is None else folds.default_alphas


@contextmanager
def _quiet(optuna: Any) -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


def _try(
    folds: Folds, base: Any, params: dict[str, Any], alphas: Array | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Run one trial, and return its parameters, with the best alpha, and what it measured."""
    start = time.perf_counter()
    failure: Exception | None = None
    found: dict[str, Any] = {"error": np.inf}
    try:
        # Trials explore saturated and unstable reservoirs on purpose. The refit may still warn.
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            measures = folds.errors(_variant(base, params), alphas)
    except (ValueError, ArithmeticError) as error:
        failure = error.with_traceback(None)  # Its frames would keep the trial's arrays.
    else:
        errors = np.where(np.isnan(measures["error"]), np.inf, measures["error"])
        if np.isfinite(errors[best := errors.argmin()]):
            params = params if alphas is None else params | {_ALPHA: float(alphas[best])}
            found = {name: float(values[best]) for name, values in measures.items()}
        else:
            failure = ValueError("the predictions diverged")
    return params, found | {"seconds": time.perf_counter() - start, "failure": failure}
