"""Inputs that gave silently wrong results in the models of tables and of whole sequences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import echolift as el
from echolift.models.esn.pooled.pooling import bridge_gaps

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

BANK = el.ReservoirBank(128)
TABLE_CLASSIFIERS = [
    el.RBFClassifier(20),
    el.ELMClassifier(30),
    el.GrowingRBFClassifier(20),
    el.LVQClassifier(),
    el.SOMClassifier((6, 6)),
    el.MLPClassifier((20,), solver="lbfgs"),
    el.Perceptron(),
    el.CommitteeMachine(),
]


def seeded(model):
    return clone(model).set_params(random_state=0)


def surface(X):
    return np.sin(2 * X[:, 0]) + X[:, 1] ** 2


def miss(model, X):
    return np.sqrt(np.mean((model.predict(X) - surface(X)) ** 2))


def tones(rng, y, n_steps=60):
    """Two channels, of which the first has a pitch that tells the class."""
    phases = (0.3 + 0.2 * y[:, None]) * np.arange(n_steps) + rng.uniform(0, 7, (len(y), 1))
    noise = rng.normal(size=(len(y), n_steps, 2))
    return noise * [0.3, 1] + np.sin(phases)[:, :, None] * [1, 0]


@pytest.mark.parametrize("noise", [0, 0.1])
def test_solved_weights_outlast_partial_fit(rng, noise, tmp_path):
    X, new = rng.uniform(-1, 1, (2, 2000, 2))
    y = surface(X) + noise * rng.normal(size=2000)
    model = el.GrowingRBFRegressor(60, random_state=0).fit(X, y)
    before = miss(model, new)
    assert miss(model.partial_fit(X[:1], y[:1]), new) < 1.1 * before
    el.save(model, tmp_path / "model")
    loaded = el.load(tmp_path / "model").partial_fit(X[:700], y[:700] + 1)
    loaded.partial_fit(X[700:], y[700:] + 1)
    model.partial_fit(X, y + 1)
    assert_allclose(loaded.predict(new), model.predict(new), atol=1e-9)
    assert np.abs(model.predict(new) - surface(new) - 1).mean() < 0.05
    assert miss(model.fit(X, y), new) == before


def test_a_growing_classifier_keeps_its_solved_weights():
    X, y = el.datasets.two_spirals()
    model = el.GrowingRBFClassifier(60, random_state=0).fit(X, y)
    before = model.predict_proba(X)
    assert np.abs(model.partial_fit(X[:1], y[:1]).predict_proba(X) - before).mean() < 0.01


@pytest.mark.parametrize("pooling", ["auto", "combined"])
def test_a_glitch_does_not_flatten_a_channel(rng, pooling):
    y = np.arange(160) % 2
    X = tones(rng, y)
    X[3, 20, 0] = -9999
    model = el.ESNClassifier(pooling=pooling, random_state=0).fit(X[:80], y[:80])
    assert model.score(X[80:], y[80:]) == 1


@pytest.mark.parametrize("model", TABLE_CLASSIFIERS, ids=repr)
def test_a_glitch_does_not_flatten_a_column_for_a_classifier(rng, model):
    X = rng.normal(size=(800, 2))
    y = X.sum(axis=1) > 0
    X[7, 0] = -9999
    assert seeded(model).fit(X[:400], y[:400]).score(X[400:], y[400:]) > 0.9


@pytest.mark.parametrize(
    "model",
    [
        el.RBFRegressor(40),
        el.RBFRegressor(40, kernel="multiquadric"),
        el.ELMRegressor(100, activation="relu", include_input=True),
        el.MLPRegressor((20,), "tanh", solver="lbfgs"),
    ],
    ids=repr,
)
def test_a_regressor_sets_a_row_with_a_glitch_aside(rng, model):
    X, new = rng.uniform(-1, 1, (2, 300, 2))
    y = surface(X)
    clean = miss(seeded(model).fit(X, y), new)
    X[7, 1] = -9999
    with pytest.warns(UserWarning, match="-9999 at row 7, column 1"):
        assert miss(seeded(model).fit(X, y), new) < 2 * clean


@pytest.mark.parametrize("model", [el.MLPClassifier(learning_rate_init=0.03), el.Perceptron()])
def test_a_glitch_in_a_stream_of_single_rows(rng, model):
    X = rng.normal(size=(600, 2))
    y, model = X.sum(axis=1) > 0, seeded(model)
    X[250, 0] = 9999 * (-1) ** y[250]
    for i in range(300):
        model.partial_fit(X[i : i + 1], y[i : i + 1], classes=[False, True])
    assert model.score(X[300:], y[300:]) > 0.85 and model.scaler_.scale.max() < 1.2


def test_gaps_are_bridged_within_their_own_sequence():
    nan = np.nan
    rows = np.array([[nan, 1, nan, nan, 4, nan, nan, 7, nan], [1, 2, 3, 4, 5, 6, nan, nan, nan]]).T
    bridge_gaps(rows, np.array([0, 6, 9]))
    assert_array_equal(rows.T, [[1, 1, 2, 3, 4, 4, 7, 7, 7], [1, 2, 3, 4, 5, 6, 0, 0, 0]])


@pytest.mark.parametrize("form", [np.array, list, lambda X: X[:, :, 0]])
def test_sequences_may_have_gaps(rng, form):
    y = np.arange(160) % 2
    X = tones(rng, y) + 100
    X[rng.random(X.shape) < 0.02] = np.nan
    X[5, :, 1] = np.nan
    given, train, test = X.copy(), form(X[:80]), form(X[80:])
    assert el.ESNClassifier(BANK, random_state=0).fit(train, y[:80]).score(test, y[80:]) == 1
    regressor = el.ESNSequenceRegressor(BANK, random_state=0).partial_fit(train, y[:80])
    assert regressor.score(test, y[80:]) > 0.9
    assert np.isfinite(el.ESNFeatures(BANK).fit(train).transform(test)).all()
    assert_array_equal(X, given)


def test_padding_of_nan_is_trimmed(rng):
    y = np.arange(20) % 2
    padded = tones(rng, y)
    ragged = [x[i % 3 : 60 - i].copy() for i, x in enumerate(padded)]
    for i, x in enumerate(padded):
        x[: i % 3] = x[60 - i :] = np.nan
    model = el.ESNClassifier(BANK, random_state=0)
    assert_array_equal(*(model.fit(X, y).decision_function(X) for X in (padded, ragged)))
    padded[4] = np.nan
    with pytest.raises(ValueError, match=r"X\[4\] is all NaN"):
        model.predict(padded)


def test_a_segmenter_bridges_gaps_without_looking_ahead(rng):
    y = np.arange(3000) // 150 % 2
    x = np.sin(np.cumsum(0.3 + 0.6 * y))
    x[rng.random(3000) < 0.02] = x[2490:2500] = np.nan
    model = el.ESNSegmenter(BANK, window=20, lookahead=0, random_state=0).fit(x[:2000], y[:2000])
    assert model.score(x[2000:], y[2000:]) > 0.9
    assert_allclose(model.predict_proba(x[2400:2500]), model.predict_proba(x[2400:2600])[:100])


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA, np.ma.masked], ids=repr)
@pytest.mark.parametrize(
    "model",
    [
        *TABLE_CLASSIFIERS,
        el.ESNClassifier(BANK),
        el.ESNSegmenter(BANK),
        el.RBFFeatures(centers=el.LVQClassifier()),
    ],
    ids=repr,
)
def test_a_missing_label_is_refused(rng, model, missing):
    X, labels = rng.normal(size=(30, 2)), ["a", "b"] * 15
    model, spoilt = seeded(model).fit(X, labels), [*labels[:-1], missing]
    for method in [name for name in ("fit", "partial_fit", "score") if hasattr(model, name)]:
        with pytest.raises(ValueError, match="missing label.* row 29"):
            getattr(model, method)(X, spoilt)


def test_a_missing_label_is_refused_in_any_container(rng):
    X = rng.normal(size=(3, 2))
    for y in (
        pd.Series(["a", "b", None], dtype="category"),
        pd.array([1, 2, None]),
        np.ma.array(["a", "b", "a"], mask=[0, 0, 1]),
        np.ma.array([1, 2, 1], mask=[0, 0, 1]),
    ):
        with pytest.raises(ValueError, match="missing label.* row 2"):
            el.ELMClassifier(5).fit(X, y)
    with pytest.raises(ValueError, match="classes has a missing label"):
        el.ELMClassifier(5).partial_fit(X, ["a", "b", "a"], classes=["a", "b", np.nan])
    with pytest.raises(ValueError, match="missing label"):
        el.ESNSegmenter().fit([X, X], [["a", "b", "a"], ["a", "b", np.nan]])
    assert "nan" in el.ELMClassifier(5).fit(X, ["a", "b", "nan"]).classes_


@pytest.mark.parametrize(
    "model", [el.ELMRegressor(60), el.RBFRegressor(40), el.GrowingRBFRegressor(30)], ids=repr
)
def test_a_column_that_is_constant_but_for_rounding(rng, model):
    X = rng.uniform(-1, 1, (2000, 2))
    errors = []
    for steps in np.diff(0.1 * np.arange(2001)), np.full(2000, 0.1):
        rows = np.c_[X, steps]
        errors.append(miss(seeded(model).fit(rows[:300], surface(X[:300])), rows[300:]))
    assert errors[0] == pytest.approx(errors[1], rel=0.05)


@pytest.mark.parametrize("centers", ["all", "kmeans"])
@pytest.mark.parametrize(
    ("count", "radius"), [(60, 0.01), (60, 0.03), (60, 0.1), (300, 0.01), (60, 1e-5)]
)
def test_clustered_points_do_not_spoil_interpolation(centers, count, radius):
    errors = []
    for rng in map(np.random.default_rng, range(5)):
        X = np.r_[rng.uniform(-1, 1, (40, 2)), 0.3 + rng.uniform(-radius, radius, (count, 2))]
        model = el.RBFRegressor(centers=centers, random_state=0).fit(X, surface(X))
        errors.append(miss(model, rng.uniform(-0.8, 0.8, (500, 2))))
        assert centers != "all" or miss(model, X) < 1e-6
    assert np.median(errors) < 0.003


@pytest.mark.parametrize("batch", [50, 150])
def test_sequences_may_come_one_class_at_a_time(rng, batch):
    y, later = np.arange(450) // 150, np.arange(90) % 3
    X, new = (tones(rng, labels) * 10.0 ** labels[:, None, None] for labels in (y, later))
    model = el.ESNClassifier(BANK, random_state=0)
    for rows in np.split(np.arange(450), 450 // batch):
        model.partial_fit(X[rows], y[rows], classes=[0, 1, 2])
    assert model.input_scale_ == pytest.approx(X.std(axis=(0, 1)), rel=0.2)
    assert model.score(new, later) == 1


@pytest.mark.parametrize("kind", [el.RBFClassifier, el.ELMClassifier])
def test_rows_may_come_one_class_at_a_time(rng, kind):
    X, new = rng.uniform(-1, 1, (2, 9000, 2))
    y, truth = (np.digitize(surface(rows), [0, 0.8]) for rows in (X, new))
    model = kind(50, random_state=0)
    for label in range(3):
        model.partial_fit(X[y == label], y[y == label], classes=[0, 1, 2])
    assert model.score(new, truth) > kind(50, random_state=0).fit(X, y).score(new, truth) - 0.01


@pytest.mark.parametrize("kind", [el.RBFRegressor, el.ELMRegressor])
def test_rows_may_come_sorted_by_a_column(rng, kind):
    X, new = rng.uniform(-2, 2, (2, 12_000, 2))
    X = X[X[:, 0].argsort()]
    model = kind(60, random_state=0)
    for rows in np.split(X, 24):
        model.partial_fit(rows, surface(rows))
    assert miss(model, new) < 0.05 and model.n_samples_seen_ == len(X)


@pytest.mark.parametrize("batch", [100, 700])
@pytest.mark.parametrize("model", [el.ELMClassifier(10), el.ESNClassifier(BANK)], ids=repr)
def test_a_sorted_stream_is_not_kept_for_ever(rng, monkeypatch, model, batch):
    monkeypatch.setattr("echolift.models.incremental.BLOCK_BYTES", 20_000)
    monkeypatch.setattr("echolift.models.tabular.base.WARM_UP_ROWS", 100)
    X = rng.normal(size=(700, 4))
    model = seeded(model).partial_fit(X[:5], [0] * 5, classes=[0, 1])
    with pytest.warns(UserWarning, match="before any sample of class 1"):
        for rows in np.split(X, 700 // batch):
            model.partial_fit(rows, [0] * batch)
    assert model.kept_ is None and model.n_samples_seen_ == 705
