"""Named columns are matched by name or refused, in every argument, from every library."""

import copy
import datetime
import inspect

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

import echolift as el

pl = pytest.importorskip("polars")
pa = pytest.importorskip("pyarrow")
dd = pytest.importorskip("dask.dataframe")

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

LIBRARIES = {
    "pandas": pd.DataFrame,
    "polars": pl.DataFrame,
    "lazy": pl.LazyFrame,
    "arrow": pa.table,
    "batch": pa.record_batch,
    "dask": lambda columns: dd.from_pandas(pd.DataFrame(columns), npartitions=2),
}
_rng = np.random.default_rng(0)
X = _rng.uniform(-1, 1, (90, 2))
Y = np.c_[X[:, 0] + 0.1 * X[:, 1], 5 - 3 * X[:, 1]]
LABELS = np.where(X[:, 0] > 0, "up", "down")
SWAPPED_X = r"\['b', 'a'\].*\['a', 'b'\]"


@pytest.fixture(params=LIBRARIES)
def frame(request):
    """Make a frame whose columns, given in alphabetical order, are in the order of `names`."""

    def make(values, names):
        columns = dict(zip(sorted(names), values.T, strict=True))
        return LIBRARIES[request.param]({name: columns[name] for name in names})

    make.library = request.param
    return make


def small(cls, **given):
    wanted = {"n_units": 6, "n_clusters": 3, "n_centers": 5, "max_units": 6, "n_steps": 100}
    wanted |= {"max_iter": 3, "washout": 2, "random_state": 0, "reservoir": el.Reservoir(8)}
    wanted |= {"hidden_layer_sizes": (3,), "shape": (2, 2), "reservoirs": [el.Reservoir(5)] * 2}
    if cls is el.LocalESN:
        wanted |= {"n_groups": 2, "overlap": 0}
    if cls is el.LiquidStateMachine:
        wanted["shape"] = (2, 2, 3)
    known = inspect.signature(cls).parameters
    return cls(**{name: value for name, value in wanted.items() if name in known} | given)


MODELS = [
    cls
    for cls in (getattr(el, name) for name in el.__all__)
    if isinstance(cls, type) and issubclass(cls, BaseEstimator) and not hasattr(cls, "forecast")
    if not getattr(cls, "__abstractmethods__", None)
    if cls is not el.ESNDetector  # It matches columns by name, and has tests of its own for that.
]
REGRESSORS = [cls for cls in MODELS if is_regressor(small(cls))]


def readers(model):
    names = ["predict", "predict_proba", "decision_function", "transform", "energy"]
    return [name for name in names if hasattr(model, name)]


@pytest.mark.parametrize("cls", MODELS)
def test_every_model_knows_its_inputs(cls, frame):
    values = np.sign(X) if cls is el.Hopfield else X
    y = LABELS if is_classifier(small(cls)) else Y[:, 0]
    given, swapped = frame(values, "ab"), frame(values, "ba")
    model = small(cls).fit(given, y)
    assert list(model.feature_names_in_) == ["a", "b"]
    first = readers(model)[0]
    expected = getattr(small(cls).fit(values, y), first)(values)
    assert_array_equal(getattr(model, first)(given), expected)
    calls = [(name, ()) for name in readers(model)]
    calls += [(name, (y,)) for name in ("score", "partial_fit", "learn") if hasattr(model, name)]
    for name, rest in calls:
        with pytest.raises(ValueError, match=SWAPPED_X):
            getattr(model, name)(swapped, *rest)


@pytest.mark.parametrize("cls", REGRESSORS)
def test_every_regressor_matches_its_targets(cls, frame):
    model = small(cls).fit(X, frame(Y, "pq"))
    assert list(model.target_names_in_) == ["p", "q"]
    assert model.score(X, frame(Y, "qp")) == pytest.approx(model.score(X, Y))
    for name in {"partial_fit", "learn"} & set(dir(model)):
        named, plain = copy.deepcopy(model), copy.deepcopy(model)
        getattr(named, name)(X, frame(Y, "qp"))
        getattr(plain, name)(X, Y)
        assert_allclose(named.predict(X), plain.predict(X))
    for name in {"partial_fit", "learn", "score"} & set(dir(model)):
        with pytest.raises(ValueError, match=r"y has the columns \['p', 'r'\].*\['p', 'q'\]"):
            getattr(model, name)(X, frame(Y, "pr"))
    assert list(model.fit(X, frame(Y, "sr")).target_names_in_) == ["s", "r"]
    assert not hasattr(model.fit(X, Y), "target_names_in_")
    model.score(X, frame(Y, "pq"))
    assert not hasattr(model, "target_names_in_")


@pytest.mark.parametrize("cls", [el.ESNRegressor, el.BPDC, el.ESNClassifier, el.Reservoir])
def test_each_member_of_a_list(cls, frame):
    good, swapped = frame(X, "ab"), frame(X, "ba")
    y = [0, 1, 0] if cls is el.ESNClassifier else [Y, frame(Y, "pq"), frame(Y, "qp")]
    model = small(cls).fit([X, good, good], y)
    plain = small(cls).fit([X] * 3, y if cls is el.ESNClassifier else [Y] * 3)
    read = readers(model)[-1]
    assert_allclose(getattr(model, read)([good, X]), getattr(plain, read)([X, X]))
    for parts in [good, swapped], [X, swapped]:
        with pytest.raises(ValueError, match=SWAPPED_X):
            getattr(model, read)(parts)
    with pytest.raises(ValueError, match=r"X\[2\] has the columns " + SWAPPED_X):
        model.fit([X, good, swapped], y)


def test_labels_from_any_library(frame):
    y = frame(LABELS[:, None], "p")
    with pytest.warns(match="column-vector"):
        model = small(el.ELMClassifier).fit(X, y)
    assert model.score(X, y) == small(el.ELMClassifier).fit(X, LABELS).score(X, LABELS)


def test_streams(frame):
    model = small(el.ESNRegressor, readout=el.RLS()).fit(frame(X, "ab"), frame(Y, "pq"))
    named, plain = model.stream(), model.stream()
    assert_allclose(named.step(frame(X[:1], "ab")), plain.step(X[0]))
    named.teach(frame(Y[:1], "qp"))
    named.teach(pd.Series(Y[1], ["p", "q"])[::-1])
    plain.teach(Y[0])
    plain.teach(Y[1])
    for rows in X[:1], X:
        given, y = frame(rows, "ab"), Y[: len(rows)]
        assert_allclose(named.learn(given, frame(y, "qp")), plain.learn(given, y))
    assert_allclose(named.step(X[0]), plain.step(X[0]))
    for call in named.step, named.run, lambda row: named.learn(row, Y[:1]):
        with pytest.raises(ValueError, match=SWAPPED_X):
            call(frame(X[:1], "ba"))
    with pytest.raises(ValueError, match=r"\['p', 'r'\]"):
        named.teach(frame(Y[:1], "pr"))


def test_generate(frame):
    model = small(el.ESNRegressor).fit(frame(X[:-1], "ab"), frame(X[1:], "ab"))
    expected = small(el.ESNRegressor).fit(X[:-1], X[1:]).generate(3, history=X)
    assert_allclose(model.generate(3, history=frame(X, "ba")), expected)
    with pytest.raises(ValueError, match=r"history has the columns \['a', 'c'\]"):
        model.generate(3, history=frame(X, "ac"))
    with pytest.raises(ValueError, match=SWAPPED_X):
        model.fit(frame(X[:-1], "ab"), frame(X[1:], "ba")).generate(3)


@pytest.mark.parametrize(
    "make",
    [
        lambda points: el.KMeans(4, init=points),
        lambda points: small(el.SOM, init=points),
        lambda points: el.RBFFeatures(centers=points),
        lambda points: el.RBFRegressor(centers=points, random_state=0),
        lambda points: el.RBFRegressor(centers=el.KMeans(4, init=points), random_state=0),
    ],
)
def test_given_centres(make, frame):
    given, plain = make(frame(X[:4], "ab")).fit(frame(X, "ab"), Y), make(X[:4]).fit(X, Y)
    read = readers(plain)[-1]
    assert_allclose(getattr(given, read)(frame(X, "ab")), getattr(plain, read)(X))
    with pytest.raises(ValueError, match="(init|centers) has the columns " + SWAPPED_X):
        make(frame(X[:4], "ba")).fit(frame(X, "ab"), Y)


@pytest.mark.parametrize("labels", [[0, 1], [2020, 2021], [("a", 1), ("a", 2)]])
def test_labels_that_are_not_strings(labels, tmp_path):
    given, y = (pd.DataFrame(values, columns=pd.Index(labels)) for values in (X, Y))
    el.save(small(el.ESNRegressor).fit(given, y), tmp_path / "model")
    model = el.load(tmp_path / "model")
    assert not hasattr(model, "feature_names_in_")
    assert model.score(given, y.iloc[:, ::-1]) == model.score(pd.DataFrame(X), pd.DataFrame(Y))
    with pytest.raises(ValueError, match="same order"):
        model.predict(given.iloc[:, ::-1])
    with pytest.raises(ValueError, match="same order"):
        model.stream().step(given.iloc[0, ::-1])


def test_a_wide_mismatch_is_shown_where_it_is(rng):
    wide = pd.DataFrame(rng.normal(size=(5, 500))).add_prefix("c")
    with pytest.raises(ValueError, match=r"\[\.\.\., 'c499', 'c498'\]"):
        el.Ridge().fit(wide, np.arange(5)).predict(wide.iloc[:, [*range(498), 499, 498]])


@pytest.mark.parametrize("value", ["text", datetime.datetime(2020, 1, 1)])
def test_dates_and_text_are_refused_by_name(frame, value):
    given = LIBRARIES[frame.library]({"a": X[:, 0], "when": [value] * len(X)})
    for call in (
        lambda: el.Ridge().fit(given, Y),
        lambda: el.distributed.fit(el.Ridge(), given, Y),
        lambda: forecaster().fit(given) if value == "text" else forecaster().fit(Y, given),
    ):
        with pytest.raises(ValueError, match="column 'when' of (X|y|exog) must hold only numbers"):
            call()


@pytest.mark.parametrize("make", [pl.DataFrame, pa.table])
def test_nulls_are_missing_values(make):
    given = make({"a": [1, None], "b": [True, None], "c": [None, None]})
    with pytest.raises(ValueError, match="NaN at row 0, column 2"):
        el.Ridge().fit(given, [1, 2])


@pytest.mark.parametrize("cls", [el.Ridge, el.ELMRegressor, el.ESNRegressor])
def test_distributed_fit(cls, frame):
    model = el.distributed.fit(small(cls), frame(X, "ab"), frame(Y, "pq"))
    expected = small(cls).fit(X, Y).score(X, Y)
    assert model.score(frame(X, "ab"), frame(Y, "qp")) == pytest.approx(expected, abs=1e-4)
    with pytest.raises(ValueError, match=SWAPPED_X):
        model.predict(frame(X, "ba"))


def test_distributed_fit_on_lists(frame):
    good, y = frame(X, "ab"), [frame(Y, "pq"), frame(Y, "qp")]
    model = el.distributed.fit(small(el.ESNRegressor), [good, good], y)
    expected = small(el.ESNRegressor).fit([X, X], [Y, Y]).predict(X)
    assert_allclose(model.predict(good), expected, atol=1e-6)
    assert list(model.target_names_in_) == ["p", "q"]
    with pytest.raises(ValueError, match=SWAPPED_X):
        el.distributed.fit(model, [good, frame(X, "ba")], y)


def test_tune(frame):
    pytest.importorskip("optuna")
    model = small(el.ESNRegressor).fit(frame(X, "cd"), frame(Y, "rs"))
    options = {"n_trials": 1, "n_folds": 2, "random_state": 0}
    y = [frame(Y, names) for names in ("pq", "qp", "pq")]
    named = el.tune(model, [frame(X, "ab")] * 3, y, **options)
    plain = el.tune(clone(model), [X] * 3, [Y] * 3, **options)
    assert_allclose(named.trials["error"], plain.trials["error"])
    assert list(model.target_names_in_) == ["r", "s"]


@pytest.mark.parametrize("cls", [el.ELMRegressor, el.ELMClassifier, el.ESNClassifier])
def test_tune_on_a_table(cls, frame):
    pytest.importorskip("optuna")
    y, plain_y = (frame(Y, "pq"), Y) if cls is el.ELMRegressor else (LABELS, LABELS)
    options = {"n_trials": 1, "n_folds": 2, "random_state": 0}
    model = small(cls, readout=el.Ridge())
    named = el.tune(model, frame(X, "ab"), y, **options)
    assert_allclose(named.trials["error"], el.tune(model, X, plain_y, **options).trials["error"])


def forecaster():
    design = {"strategy": "direct", "lags": 2, "trend": "none", "log": False, "channels": "joint"}
    return el.ESNForecaster(el.Reservoir(8), el.Ridge(1.0), horizon=2, random_state=0, **design)


def test_forecasts(frame):
    model = forecaster().fit(frame(Y[:80], "pq"), frame(X[:80], "ab"))
    plain = forecaster().fit(Y[:80], X[:80])
    forecast = model.forecast(2, exog=frame(X[80:82], "ba"))
    kinds = {"lazy": pl.DataFrame, "batch": pa.Table, "dask": pd.DataFrame}
    assert type(forecast) is kinds.get(frame.library, type(frame(Y, "pq")))
    assert_allclose(forecast["q"], plain.forecast(2, exog=X[80:82])[:, 1])
    expected = plain.forecast(2, history=Y[:88], exog=X)
    for history in frame(Y[:88], "qp"), Y[:88], pd.DataFrame(Y[:88], range(5, 93), ["p", "q"]):
        assert_allclose(model.forecast(2, history=history, exog=frame(X, "ba")), expected)
    options = {"horizon": 2, "start": 82}
    scored = el.backtest(model, frame(Y, "qp"), exog=frame(X, "ba"), **options)
    assert scored.mse == pytest.approx(el.backtest(plain, Y, exog=X, **options).mse)
    assert list(scored.by_column.index) == ["p", "q"]
    model.update(frame(Y[80:88], "qp"), frame(X[80:88], "ba"))
    assert_allclose(model.forecast(2, exog=X[88:]), expected)
    with pytest.raises(ValueError, match=r"exog has the columns \['a', 'c'\]"):
        model.forecast(2, history=Y[:88], exog=frame(X, "ac"))
    with pytest.raises(ValueError, match=r"history has the columns \['p', 'r'\]"):
        model.forecast(2, history=frame(Y[:88], "pr"), exog=X)


def test_forecasts_of_many_series(frame):
    y, exog = [Y, frame(Y, "pq"), frame(Y, "qp")], [X, frame(X, "ab"), frame(X, "ba")]
    model, plain = forecaster().fit(y, exog), forecaster().fit([Y] * 3, [X] * 3)
    future = [frame(X[:2], "ba")] * 3
    assert_allclose(
        [*map(np.asarray, model.forecast(2, exog=future))], plain.forecast(2, exog=[X[:2]] * 3)
    )
    first, second = plain.forecast(
        2, history=[frame(Y[:88], "pq"), frame(Y[:88], "qp")], exog=exog[1:]
    )
    assert_allclose(first, second)
    with pytest.raises(ValueError, match=r"y\[1\] has the columns \['p', 'r'\]"):
        model.fit([frame(Y, "pq"), frame(Y, "pr")])


def test_lone_columns_keep_their_own_names():
    y = pd.DataFrame(Y, columns=["p", "q"])
    assert [list(f) for f in forecaster().fit([y[["p"]], y[["q"]]]).forecast(1)] == [["p"], ["q"]]


def test_one_new_value_with_a_named_row():
    model = forecaster().fit(Y[:, 0], pd.DataFrame(X, columns=["a", "b"]))
    expected = copy.deepcopy(model).update(1.0, [2.0, 3.0]).forecast(2, exog=X[:2])
    for row in pd.Series({"b": 3.0, "a": 2.0}), pl.DataFrame({"b": [3.0], "a": [2.0]}):
        assert_allclose(copy.deepcopy(model).update(1.0, row).forecast(2, exog=X[:2]), expected)


@pytest.mark.parametrize("y", [pl.Series("p", Y[:, 0]), pa.chunked_array([Y[:, 0]])])
def test_a_series_gives_a_series_after_saving(y, tmp_path):
    el.save(forecaster().fit([y, y]), tmp_path / "model")
    forecast = el.load(tmp_path / "model").forecast(2)[0]
    assert type(forecast) is type(y)
    assert getattr(forecast, "name", "p") == "p"
    assert_allclose(forecast, forecaster().fit([Y[:, 0]] * 2).forecast(2)[0])


def test_plots(frame):
    figures = pytest.importorskip("matplotlib.figure")
    panels = el.plot.forecast(
        frame(Y[:80], "qp"), frame(Y[80:], "pq"), ax=figures.Figure().subplots(2)
    )
    assert [panel.get_ylabel() for panel in panels] == ["p", "q"]
    assert_array_equal(panels[0].lines[0].get_ydata(), Y[20:80, 0])
    model, ax = small(el.ELMClassifier).fit(frame(X, "ab"), LABELS), figures.Figure().subplots()
    assert el.plot.decision_boundary(model, frame(X, "ab"), resolution=4, ax=ax).get_xlabel() == "a"
