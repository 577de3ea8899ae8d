import pickle
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.model_selection import TimeSeriesSplit

from echolift import LMS, NVAR, RLS, ESNClassifier, ESNRegressor, Reservoir, Ridge, tune
from echolift._engine.blocks import expanded_blocks
from echolift._utils.validation import as_block

optuna = pytest.importorskip("optuna")

ALPHAS = [1e-5, 1e-2, 10.0]


def task(n=600, seed=0):
    """A slow average of the input and a product of its past, with a little noise."""
    rng = np.random.default_rng(seed)
    u = rng.uniform(-1, 1, n)
    y = np.convolve(u, 0.9 ** np.arange(40))[:n] / 8 + 0.2 * u * np.r_[0, u[:-1]]
    return u[:, None], y + 0.01 * rng.normal(size=n)


def esn(readout=None, n_units=40, reservoir=(), **settings):
    return ESNRegressor(Reservoir(n_units, **dict(reservoir)), readout, random_state=0, **settings)


def tones(n, seed=0):
    rng = np.random.default_rng(seed)
    y = np.sort(np.arange(n) % 3)
    times = [np.arange(rng.integers(20, 40)) for _ in y]
    waves = [np.sin(t * (0.3 + 0.3 * c) + rng.uniform(0, 7)) for t, c in zip(times, y, strict=True)]
    return [wave + 0.4 * rng.normal(size=len(wave)) for wave in waves], y


def error_by_hand(model, X, y):
    """The mean squared error of a fresh fit on each fold, predicting from where it ended."""
    misses = []
    for train, test in TimeSeriesSplit(3).split(X):
        fitted = clone(model).fit(X[train], y[train])
        misses.append(fitted.predict(X[test], initial_state="last") - y[test])
    return np.nanmean(np.square(misses))


@pytest.mark.parametrize("n_rows", [20, 300])
@pytest.mark.parametrize("n_features", [3, 60])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_path_matches_scikit_learn(rng, n_rows, n_features, fit_intercept):
    X, Y = rng.normal(size=(n_rows, n_features)) + 3, rng.normal(size=(n_rows, 2))
    path = Ridge(fit_intercept=fit_intercept).new_path(n_features, 2)
    path = path.extended(expanded_blocks(X, Y, None, n_features, as_block))
    weights, intercepts = path.solve_each(np.array(ALPHAS))
    for i, alpha in enumerate(ALPHAS):
        peer = SklearnRidge(alpha, fit_intercept=fit_intercept, solver="svd").fit(X, Y)
        np.testing.assert_allclose(weights[:, i], peer.coef_.T, atol=1e-9)
        np.testing.assert_allclose(intercepts[i], peer.intercept_, atol=1e-8)


@pytest.mark.parametrize(
    "model",
    [
        esn(),
        esn(n_units=200),
        esn(washout=30, square_states=True, include_input=False),
        esn(Ridge(solver="qr", fit_intercept=False), output_activation="tanh"),
        esn(feedback_scaling=0.3, washout=10),
        esn(reservoir={"noise": 0.01}),
    ],
)
def test_every_trial_equals_warm_refits(model):
    X, y = task(603)
    y[[5, 200, 500]] = np.nan
    result = tune(model, X, y, n_trials=2, alphas=ALPHAS, random_state=0)
    for _, trial in result.trials.iterrows():
        tried = clone(model).set_params(**trial.filter(like="reservoir__"))
        errors = [error_by_hand(tried.set_params(readout__alpha=a), X, y) for a in ALPHAS]
        assert trial["error"] == pytest.approx(min(errors), rel=1e-5)
        assert trial["readout__alpha"] == ALPHAS[np.argmin(errors)]


@pytest.mark.parametrize(
    ("readout", "space"),
    [
        (RLS(), {"readout__alpha": (1e-3, 1, "log")}),
        (LMS(), {"readout__learning_rate": (0.1, 1)}),
        (None, {"readout__alpha": [1e-3, 1e3]}),
    ],
)
def test_a_readout_can_be_searched(readout, space):
    X, y = task()
    result = tune(esn(readout), X, y, n_trials=3, space=space, random_state=0)
    assert result.best_error == pytest.approx(error_by_hand(result.best_estimator, X, y), rel=1e-5)


@pytest.mark.parametrize("feedback", [0, 0.1])
def test_many_sequences_are_held_out_whole(feedback):
    X, y = map(list, zip(*(task(60 + i, seed=i) for i in range(9)), strict=True))
    y = [np.c_[part, -2 * part] for part in y]
    result = tune(esn(washout=7, feedback_scaling=feedback), X, y, space={}, alphas=[0.01])
    misses = []
    for train, test in TimeSeriesSplit(3).split(X):
        fitted = clone(result.best_estimator).fit(X[: len(train)], y[: len(train)])
        misses += [(fitted.predict(X[i]) - y[i])[7:] for i in test]
    assert result.best_error == pytest.approx(np.mean(np.concatenate(misses) ** 2), rel=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_a_space_no_larger_than_the_trials_is_tried_in_full(seed):
    space = {"washout": (1, 3), "square_states": [True, False], "readout": [Ridge(1), Ridge(2)]}
    model = esn(n_units=10, washout=2)
    trials = tune(model, *task(100), n_trials=12, space=space, random_state=seed).trials
    tried = [(row.washout, row.square_states, row.readout.alpha) for row in trials.itertuples()]
    assert len(set(tried)) == 12 and tried[0][:2] == (2, False)


def test_a_trial_runs_the_reservoir_once():
    steps = []
    model = esn().set_params(
        reservoir__activation=lambda drives: steps.append(1) or np.tanh(drives)
    )
    tune(model, *task(), n_trials=3, n_folds=5)
    assert len(steps) == (3 + 1) * 600


def test_the_search_helps_on_new_data_and_is_reproducible(capfd):
    (X, y), new = task(), task(seed=1)
    model = ESNRegressor(Reservoir(20, spectral_radius=0.2, input_scaling=2.0))
    result = tune(model, X, y, n_trials=25, random_state=3)
    assert capfd.readouterr() == ("", "")
    assert not hasattr(model, "reservoir_") and model.random_state is None
    assert result.trials.loc[0, "reservoir__spectral_radius"] == 0.2
    assert result.best_error == result.trials["error"].min() < result.trials.loc[0, "error"] / 3
    untuned = clone(model).set_params(random_state=0).fit(X, y)
    assert 1 - result.best_estimator.score(*new) < (1 - untuned.score(*new)) / 3

    rebuilt = clone(model).set_params(**result.best_params).fit(X, y)
    np.testing.assert_array_equal(rebuilt.predict(X), result.best_estimator.predict(X))
    again = pickle.loads(pickle.dumps(tune(model, X, y, n_trials=25, random_state=3)))
    pd.testing.assert_frame_equal(*(r.trials.drop(columns="seconds") for r in (result, again)))


def test_every_form_of_range():
    parts = [Reservoir(5), Reservoir(6)]
    space = {
        "reservoir": parts,
        "reservoir__n_units": (10, 30),
        "reservoir__spectral_radius": (0, 2),
        "reservoir__leak_rate": optuna.distributions.FloatDistribution(0.5, 1, step=0.25),
        "reservoir__input_scaling": (0.001, 0.01, "log"),
        "reservoir__density": [None, 0.5],
    }
    sampler = optuna.samplers.RandomSampler(0)
    trials = tune(ESNRegressor(), *task(), n_trials=8, space=space, sampler=sampler).trials
    assert (trials["failure"] == "").all()
    assert trials["reservoir__n_units"].isin(range(10, 31)).all()
    assert trials["reservoir__spectral_radius"].nunique() == 8
    assert trials["reservoir__leak_rate"].isin([0.5, 0.75, 1]).all()
    assert trials["reservoir__input_scaling"].between(0.001, 0.01).all()
    assert [part.n_units for part in parts] == [5, 6]


def test_the_default_space_leaves_given_weights_alone():
    model = esn(reservoir={"weights": 0.5 * np.eye(40), "input_scaling": [0.1]})
    columns = tune(model, *task(), n_trials=1).trials.filter(like="reservoir__").columns
    assert set(columns) == {"reservoir__leak_rate", "reservoir__bias_scaling"}


@pytest.mark.filterwarnings("error")
def test_diverging_trials_do_not_end_the_search():
    model = esn(reservoir={"activation": "identity", "spectral_radius": 50})
    space = {"reservoir__spectral_radius": (0.1, 50, "log")}
    result = tune(model, *task(), n_trials=12, space=space, random_state=0)
    assert len(result.trials) == 12
    assert result.trials.loc[0, "error"] == np.inf and "overflow" in result.trials.loc[0, "failure"]
    assert result.best_params["reservoir__spectral_radius"] < 1.1
    with pytest.raises(ValueError, match="all 2 trials failed.*leak_rate=5"):
        tune(esn(), *task(), n_trials=2, space={"reservoir__leak_rate": [5]})


def test_timeout_and_bar(capsys):
    assert len(tune(esn(), *task(), n_trials=10**6, timeout=1e-9).trials) == 1
    tune(esn(), *task(), n_trials=2, verbose=True)
    assert "2/2" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_trials": 0}, "n_trials=0"),
        ({"n_folds": 600}, "601 rows; X has 600"),
        ({"alphas": [-1]}, "alphas=-1"),
        ({"space": ["washout"]}, "space must be a dict"),
        ({"space": {"leak_rate": (0.1, 1)}}, "did you mean 'reservoir__leak_rate'"),
        ({"space": {"washout": 5}}, r"must be \(low, high\)"),
        ({"space": {"reservoir__leak_rate": (0, 1, "log")}}, "above 0"),
        ({"space": {"washout": [400]}, "n_trials": 1}, "washout=400 leaves nothing"),
        ({"estimator": esn(RLS()), "alphas": [1]}, "Ridge readout"),
        ({"estimator": Ridge()}, "estimator must be"),
        ({"y": None}, "requires y"),
        ({"X": np.r_[np.ones((599, 1)), [[np.nan]]]}, "NaN at row 599"),
    ],
)
def test_mistakes_are_named(settings, message):
    X, y = task()
    with pytest.raises(ValueError, match=message):
        tune(**{"estimator": esn(), "X": X, "y": y, **settings})


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "optuna", None)
    with pytest.raises(ImportError, match=r"echolift\[tune\]"):
        tune(esn(), *task())


def test_a_classifier_improves_and_its_folds_are_held_out():
    train, new = tones(90), tones(300, seed=1)
    model = ESNClassifier(Reservoir(15, leak_rate=0.02), n_estimators=2, random_state=0)
    result = tune(model, *train, n_trials=15, random_state=0)
    best = result.trials.loc[result.trials["error"].idxmin()]
    assert result.best_estimator.pooling_ == best["pooling"]
    assert result.best_estimator.score(*new) > clone(model).fit(*train).score(*new) + 0.1
    assert best["accuracy"] == pytest.approx(result.best_estimator.score(*new), abs=0.08)

    shuffled = np.random.default_rng(0).permutation(train[1])
    wide = ESNClassifier(Reservoir(200), random_state=0)
    assert tune(wide, train[0], shuffled, n_trials=1).best_error > 0.9 * np.log(3)


@pytest.mark.parametrize("readout", [None, RLS()])
def test_a_default_classifier_starts_from_its_own_choices(readout):
    X, y = tones(30)
    model = ESNClassifier(readout=readout, random_state=0)
    tuned = tune(model, X, y, n_trials=1).best_estimator
    assert tuned.reservoir_.get_params() == model.fit(X, y).reservoir_.get_params()
    assert tuned.pooling_ == model.pooling_
    with pytest.raises(ValueError, match="2 sequences of every class"):
        tune(model, X, np.r_[y[:-1], 7])


@pytest.mark.parametrize("choice", [Reservoir(10, leak_rate=0.77), NVAR()])
@pytest.mark.parametrize(
    ("model", "data"), [(ESNRegressor(), task()), (ESNClassifier(), tones(30))]
)
def test_a_chosen_reservoir_is_refitted_as_it_was_tried(model, data, choice):
    result = tune(model, *data, space={"reservoir": [choice]}, n_trials=1, random_state=0)
    assert result.best_estimator.reservoir.get_params() == choice.get_params()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"sampler": "tpe"}, "sampler='tpe'"),
        ({"space": {"reservoir__activation": ("tanh", "relu")}}, "a list of choices"),
        ({"space": {"reservoir__n_units": (10.2, 10.8)}}, "n_units.*no whole number"),
    ],
)
def test_mistakes_are_named_before_optuna_meets_them(arguments, message):
    with pytest.raises(ValueError, match=message):
        tune(esn(), *task(), **arguments)


@pytest.mark.parametrize(
    ("name", "value"), [("leak_rate", 5), ("leak_rate", 0), ("spectral_radius", -1)]
)
def test_a_bad_setting_is_not_searched_away(name, value):
    with pytest.raises(ValueError, match=f"{name}={value}"):
        tune(esn(reservoir={name: value}), *task(), n_trials=3)


@pytest.mark.parametrize("own", [{"alpha": 0.0}, {"criterion": "loo"}])
def test_an_alpha_that_the_search_replaces_need_not_suit_the_solver(own):
    result = tune(esn(Ridge(solver="cg", **own)), *task(), n_trials=2, alphas=ALPHAS)
    assert result.best_params["readout__alpha"] in ALPHAS
