import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.metrics import log_loss
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from echolift import LMS, RLS, ESNClassifier, Reservoir, ReservoirBank, Ridge, load, save
from echolift._utils import runtime
from echolift.models.esn.pooled import model as pooled_model
from reference.pooling import pooled
from reference.reservoir import states
from signals import tones


def small(readout=None, **settings):
    return ESNClassifier(Reservoir(40), readout, random_state=0, **settings)


@parametrize_with_checks([small(), small(n_estimators=2, pooling="combined")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@pytest.mark.parametrize("pooling", ["mean", "last", "combined"])
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 2e-3)])
def test_matches_numpy_and_scikit_learn(pooling, dtype, tolerance):
    X, y = tones(45, lengths=(1, 300))
    reservoir = Reservoir(37, leak_rate=0.4, dtype=dtype, random_state=1)
    model = ESNClassifier(reservoir, Ridge(1.0), pooling=pooling).fit(X, y)
    rows = np.concatenate(X)
    scaled = [(x - rows.mean(axis=0)) / rows.std(axis=0) for x in X]
    features = np.array([pooled(states(model.reservoir_, x), pooling) for x in scaled])
    features = (features - features.mean(axis=0)) / model.feature_scales_[0]
    assert np.median(features.std(axis=0)) == pytest.approx(1, abs=1e-4)
    expected = SklearnRidge(1.0).fit(features, np.eye(3)[y]).predict(features)
    np.testing.assert_allclose(model.decision_function(X), expected, atol=tolerance)


@pytest.mark.kernel
def test_a_sequence_scores_the_same_alone_or_in_company():
    X, y = tones(90, lengths=(1, 400))
    model = small(pooling="combined").fit(X, y)
    together = model.decision_function(X)
    alone = np.vstack([model.decision_function([x]) for x in X])
    np.testing.assert_allclose(together, alone, atol=1e-9)
    with threadpool_limits(1):
        np.testing.assert_allclose(model.decision_function(X), together, atol=1e-9)


@pytest.mark.kernel
def test_a_long_float32_mean_keeps_its_digits():
    X = [np.full(400_000, 0.7), np.full(400_000, -0.3)]
    reservoir = Reservoir(4, spectral_radius=0, dtype="float32", random_state=0)
    model = ESNClassifier(reservoir, pooling="mean").fit(X, [0, 1])
    expected = states(model.reservoir_, np.array([[1.0], [-1.0]])).mean(axis=0)
    np.testing.assert_allclose(model.feature_offsets_[0], expected, atol=3e-6)


def test_blocks_do_not_change_the_scores(monkeypatch):
    X, y = tones(1100, lengths=(3, 9))
    reservoir = Reservoir(10, noise=0.01, random_state=0)
    whole = ESNClassifier(reservoir, Ridge(1.0)).fit(X, y).decision_function(X)
    monkeypatch.setattr(runtime, "BLOCK_BYTES", 80_000)
    cut = ESNClassifier(reservoir, Ridge(1.0)).fit(X, y).decision_function(X)
    np.testing.assert_allclose(cut, whole, atol=1e-9)


def test_states_are_never_stored(rng):
    X = rng.normal(size=(40, 5000))
    tracemalloc.start()
    ESNClassifier(Reservoir(200), random_state=0).fit(X, np.arange(40) % 2).predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.size * 200 * 8 / 20


@pytest.mark.parametrize("readout", [None, RLS(1.0), LMS()])
def test_every_readout_learns_from_sorted_classes(readout):
    assert small(readout).fit(*tones(300)).score(*tones(90, seed=1)) > 0.93


def test_every_form_of_univariate_input_agrees():
    X, y = tones(30, channels=1, lengths=(12, 13))
    table = np.array(X)[:, :, 0]
    forms = [X, np.array(X), table, np.asfortranarray(table), table.tolist(), list(table)]
    forms += [pd.DataFrame(table).add_prefix("t"), pd.Series(list(table)), tuple(X)]
    expected = small().fit(X, y).decision_function(X)
    for form in forms:
        model = small().fit(form, y)
        np.testing.assert_allclose(model.decision_function(form), expected, atol=1e-9)
        np.testing.assert_allclose(model.decision_function(X), expected, atol=1e-9)
        assert model.predict([np.zeros(5), np.zeros(40)]).shape == (2,)
    assert small().fit(X, y).predict(table[:, :7]).shape == (30,)


def test_units_and_offsets_of_channels_do_not_matter():
    X, y = tones(60)
    raw = [x * [1e-6, 1e200] + [5, -1e203] for x in X]
    expected = small().fit(X, y).decision_function(X)
    np.testing.assert_allclose(small().fit(raw, y).decision_function(raw), expected, atol=1e-5)


def test_spike_trains_are_not_standardised(rng):
    columns = [
        rng.random((20, 50)) < 0.02,
        rng.random((20, 50)) < 0.7,
        rng.poisson(0.3, (20, 50)),
        rng.poisson(0.3, (20, 50)) * 100,
        rng.integers(1, 6, (20, 50)),
        rng.normal(size=(20, 50)),
    ]
    X, y = np.stack(columns, axis=2), np.arange(20) % 2
    model = small().fit(X, y)
    assert (model.input_offset_ == 0).tolist() == [True] * 3 + [False] * 3
    assert (model.input_scale_ == 1).tolist() == [True] * 3 + [False] * 3
    assert (small(standardize=False).fit(X, y).input_scale_ == 1).all()


def test_the_defaults_find_the_time_scale_and_the_pooling(rng):
    t, y = np.linspace(0, 1, 300), np.arange(120) % 2
    bumps = np.exp(-(((t - 0.3 - 0.15 * y[:, None]) / 0.05) ** 2))
    X = bumps + 0.2 * rng.normal(size=bumps.shape)
    slow = ESNClassifier(random_state=0).fit(X[:60], y[:60])
    assert slow.reservoir_.leak_rate < 0.1
    assert slow.score(X[60:], y[60:]) > 0.95
    assert ESNClassifier(random_state=0).fit(*tones(60)).pooling_ == "shares"
    single = ESNClassifier(pooling="mean", random_state=0).fit(X[:60], y[:60])
    assert isinstance(single.reservoir_, Reservoir) and single.reservoir_.leak_rate < 0.1
    noise = rng.normal(size=(120, 60))
    assert small().fit(noise, noise[:, -1] > 0).pooling_ != "mean"
    ending = ESNClassifier(random_state=0).fit(noise[:80], noise[:80, -1] > 0)
    assert ending.pooling_ != "shares" and ending.score(noise[80:], noise[80:, -1] > 0) > 0.8


def test_an_ensemble_averages_distinct_members_and_beats_one():
    train, test = tones(90, noise=0.8), tones(300, seed=1, noise=0.8)
    model = ESNClassifier(Reservoir(5), pooling="mean", n_estimators=12, random_state=0)
    model.fit(*train)
    members = [ESNClassifier(r, pooling="mean").fit(*train) for r in model.reservoirs_]
    assert len({r.bias_[0] for r in model.reservoirs_}) == 12
    expected = np.mean([member.decision_function(test[0]) for member in members], axis=0)
    np.testing.assert_allclose(model.decision_function(test[0]), expected, atol=1e-9)
    assert model.score(*test) > np.mean([member.score(*test) for member in members]) + 0.03


def test_confidence_matches_accuracy_on_new_sequences():
    model = ESNClassifier(Reservoir(200), Ridge(1e-3), pooling="mean", random_state=0)
    model.fit(*tones(150, noise=1.2))
    X, y = tones(600, seed=1, noise=1.2)
    accuracy, confidence = model.score(X, y), model.predict_proba(X).max(axis=1).mean()
    assert accuracy < 0.8 < model.score(*tones(150, noise=1.2))
    assert confidence < accuracy + 0.05
    # Nor may it be timid: it must gain most of what the best factor gains over guessing.
    logs = np.log(model.predict_proba(X))
    losses = [log_loss(y, softmax(factor * logs, axis=1)) for factor in 2.0 ** np.arange(-6, 7)]
    assert log_loss(y, model.predict_proba(X)) < (min(losses) + np.log(3)) / 2
    model = ESNClassifier(random_state=0).fit(*tones(150, noise=1.6))
    X, y = tones(600, seed=1, noise=1.6)
    assert model.score(X, y) < 0.9
    assert model.predict_proba(X).max(axis=1).mean() == pytest.approx(model.score(X, y), abs=0.1)


def test_seeds_saving_and_grid_search(tmp_path):
    X, codes = tones(45)
    y = np.array(["low", "middle", "high"])[codes]
    model = small(n_estimators=2).fit(X, y)
    save(model, tmp_path / "model")
    again = small(n_estimators=2).fit(X, y)
    for other in (again, load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        np.testing.assert_array_equal(other.predict_proba(X), model.predict_proba(X))
        np.testing.assert_array_equal(other.predict(X), y)
    grid = {"reservoir__n_units": [1, 40]}
    search = GridSearchCV(ESNClassifier(random_state=0), grid, cv=3).fit(X, y)
    assert search.best_params_ == {"reservoir__n_units": 40}


@pytest.mark.parametrize(
    ("X", "y"),
    [([[1.5]], [3]), (np.full((6, 4), 2.5), [0, 1] * 3), ([[1.0, 2], [3.0]], ["a", "a"])],
)
def test_degenerate_data_gives_finite_probabilities(X, y):
    probabilities = ESNClassifier(random_state=0).fit(X, y).predict_proba(X)
    np.testing.assert_allclose(probabilities, 1 / len(set(y)), atol=0.05)


def test_bad_sequences_are_named_and_change_nothing():
    X, y = tones(12)
    model = small().fit(X, y)
    before = model.decision_function(X)
    holed = [x.copy() for x in X]
    holed[4][10, 1] = np.inf
    cases = {
        r"X\[4\] contains infinity at row 10, column 1": holed,
        r"X\[11\] is an empty sequence": X[:11] + [np.empty((0, 2))],
        "same columns": X[:11] + [np.zeros((5, 3))],
    }
    for message, bad in cases.items():
        with pytest.raises(ValueError, match=message):
            model.fit(bad, y)
        with pytest.raises(ValueError, match=message):
            model.predict(bad)
    with pytest.raises(ValueError, match="12 samples, but y has 11"):
        model.fit(X, y[:11])
    with pytest.raises(ValueError, match=r"single sequence as \[X\]"):
        model.predict(X[0])
    with pytest.raises(ValueError, match="1 features.*expecting 2"):
        model.predict([np.zeros(5)])
    np.testing.assert_array_equal(model.decision_function(X), before)
    with pytest.raises(ValueError, match="2 channels"):
        small().fit(np.eye(4), [0, 1, 0, 1]).predict(X)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"pooling": "max"}, "pooling='max'"),
        ({"n_estimators": 0}, "n_estimators=0"),
        ({"n_estimators": 10**9}, "GB of memory"),
        ({"standardize": "yes"}, "standardize='yes'"),
        ({"reservoir": Reservoir(10**6)}, "GB of memory"),
        ({"reservoir": Reservoir(5, activation="identity", spectral_radius=1e30)}, "diverged"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        ESNClassifier(**settings).fit(*tones(12))


def test_overflow_in_prediction_is_an_error():
    X, y = tones(12)
    model = ESNClassifier(Reservoir(10, activation="identity")).fit(X, y)
    with pytest.raises(ValueError, match=r"X\[1\] diverged"):
        model.predict([X[0], np.full((9, 2), 1.7e308)])


def test_the_bar_reaches_its_total(capsys):
    ESNClassifier(n_estimators=2, verbose=True).fit(*tones(12))
    assert "100%" in capsys.readouterr().err.split("\r")[-1]


def test_an_alpha_from_a_sample_is_as_accurate_as_one_from_all(monkeypatch, rng):
    y = rng.integers(4, size=3000)
    X = np.sin((0.3 + 0.05 * y[:, None]) * np.arange(40) + rng.uniform(0, 7, (3000, 1)))
    X += 0.7 * rng.normal(size=X.shape)
    model, scores = ESNClassifier(ReservoirBank(256), pooling="shares", random_state=0), []
    for until in 2, 0:
        monkeypatch.setattr(pooled_model, "_SAMPLE_UNTIL", until)
        scores.append(model.fit(X[:2000], y[:2000]).score(X[2000:], y[2000:]))
        assert model.readout_.statistics_.n_rows == 2000
    assert scores[0] > max(scores[1] - 0.02, 0.5)
