"""The bank of reservoirs in the models of whole sequences, and what those models share."""

import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge as SklearnRidge
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

import echolift as el
from reference.pooling import bank_states, shares
from signals import tones

BANK = el.ReservoirBank(64, max_dilation=4, dtype="float64")


@parametrize_with_checks(
    [
        el.ESNSequenceRegressor(el.Reservoir(40), random_state=0),
        el.ESNFeatures(el.ReservoirBank(20), random_state=0),
    ]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.kernel
@pytest.mark.parametrize("pooling", ["shares", "all"])
def test_matches_numpy_and_scikit_learn(pooling):
    X, y = tones(24, lengths=(1, 300))
    model = el.ESNClassifier(BANK, el.Ridge(1.0), pooling=pooling, random_state=0).fit(X, y)
    rows = []
    for x in X:
        states = bank_states(model.reservoir_, (x - model.input_offset_) / model.input_scale_)
        first = [states.mean(axis=0), states[-1]] * (pooling == "all")
        rows.append(np.concatenate([*first, shares(states, model.thresholds_[0])]))
    features = (rows - model.feature_offsets_[0]) / model.feature_scales_[0]
    assert_allclose(features.mean(axis=0), 0, atol=1e-4)
    assert np.median(features.std(axis=0)) == pytest.approx(1, abs=1e-4)
    expected = SklearnRidge(1.0).fit(features, np.eye(3)[y]).predict(features)
    assert_allclose(model.decision_function(X), expected, atol=1e-4)
    transformer = el.ESNFeatures(BANK, pooling=pooling, random_state=0)
    assert_allclose(transformer.fit_transform(X), features, atol=1e-4)


@pytest.mark.kernel
def test_company_and_threads_do_not_change_a_row():
    X, _ = tones(40, lengths=(1, 400))
    model = el.ESNFeatures(el.ReservoirBank(200), random_state=0).fit(X)
    together = model.transform(X)
    assert_array_equal(np.vstack([model.transform([x]) for x in X]), together)
    with threadpool_limits(1):
        assert_array_equal(model.transform(X), together)


def test_the_default_finds_a_short_shape_in_one_of_many_channels(rng):
    X, y = rng.normal(size=(200, 120, 6)), np.arange(200) % 2
    for x, at in zip(X[1::2], rng.integers(0, 90, 100), strict=True):
        x[at : at + 30, 2] += 2 * np.sin(np.arange(30) * 0.9)
    assert el.ESNClassifier(random_state=0).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.9


def test_alpha_does_not_flatten_a_small_wide_problem():
    def draw(n, seed):
        rng, y = np.random.default_rng(seed), np.arange(n) % 10
        t = np.arange(100) * (0.1 + 0.1 * y[:, None]) + rng.uniform(0, 7, (n, 1))
        return np.sin(t) * rng.uniform(0.5, 2, (n, 1)) + rng.normal(0, 0.1, (n, 100)), y

    def score(readout):
        models = (
            el.ESNClassifier(el.Reservoir(), readout, pooling="mean", random_state=s)
            for s in range(4)
        )
        return np.mean([m.fit(*draw(50, s)).score(*draw(200, 9)) for s, m in enumerate(models)])

    assert score(None) > score(el.Ridge(1.0)) - 0.03 > score(el.Ridge(3000.0)) + 0.1


@pytest.mark.parametrize("lengths", [(30, 31), (20, 50)])
def test_channels_first_is_the_same_model(lengths):
    X, y = tones(30, lengths=lengths)
    swapped = [x.T for x in X]
    expected = el.ESNClassifier(BANK, random_state=0).fit(X, y).predict_proba(X)
    for form in [swapped] + ([np.array(swapped)] if lengths == (30, 31) else []):
        model = el.ESNClassifier(BANK, layout="channels_first", random_state=0).fit(form, y)
        assert_allclose(model.predict_proba(form), expected, atol=1e-9)


def test_swapped_axes_are_pointed_out(rng):
    X, y = rng.normal(size=(12, 2, 80)), np.arange(12) % 2
    with pytest.warns(UserWarning, match="layout='channels_first'") as caught:
        el.ESNClassifier(BANK).fit(X, y)
    assert caught[0].filename == __file__
    with pytest.warns(UserWarning, match="pass layout='channels_last'"):
        el.ESNClassifier(BANK, layout="channels_first").fit(X.transpose(0, 2, 1), y)
    with pytest.raises(ValueError, match="layout='channels_first'"):
        el.ESNClassifier(BANK).fit([x[:, : 40 + i] for i, x in enumerate(X)], y)
    with pytest.raises(ValueError, match="layout='rows'"):
        el.ESNClassifier(layout="rows").fit(X, y)


def test_awkward_sequences_work(rng):
    y = np.r_[np.arange(60) % 2, 2]  # The last class has one member.
    lengths = rng.choice([5, 50, 500], len(y))
    X = [np.c_[rng.normal(3 * c, 1, n), np.full(n, 7.0)] for c, n in zip(y, lengths, strict=True)]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert el.ESNClassifier(random_state=0).fit(X[20:], y[20:]).score(X[:20], y[:20]) >= 0.95
        ones = [x[:1] for x in X]
        model = el.ESNClassifier(random_state=0).fit(ones[20:], y[20:])
    assert model.score(ones[:20], y[:20]) >= 0.75
    assert np.isfinite(model.predict_proba(X)).all()


def test_weights_move_the_boundary(rng):
    y = (np.arange(300) < 30).astype(int)
    X, new = rng.normal(0.3 * y[:, None], 1, (300, 20)), rng.normal(0.3, 1, (200, 20))

    def recall(sample_weight=None, **settings):
        model = el.ESNClassifier(BANK, el.Ridge(1e4), random_state=0, **settings)
        return model.fit(X, y, sample_weight).predict(new).mean()

    assert recall() < 0.1 < 0.3 < recall(class_weight="balanced")
    assert recall(class_weight={1: 9}) == pytest.approx(recall(1 + 8 * y), abs=0.1)
    for bad, message in ({"b": 2}, "'b'"), ({0: -1}, r"class_weight\[0\]"), ("even", "'even'"):
        with pytest.raises(ValueError, match=message):
            recall(class_weight=bad)


def test_a_sequence_of_no_weight_has_no_effect():
    X, y = tones(30)
    model = el.ESNClassifier(BANK, random_state=0)
    expected = model.fit(X, y).predict_proba(X)
    model.fit([1e6 * X[0], *X], np.r_[2, y], np.r_[0, np.ones(30)])
    assert_allclose(model.predict_proba(X), expected, atol=1e-6)


@pytest.mark.parametrize("batch", [1, 50, 200])
def test_partial_fit_learns_from_sorted_classes(batch, tmp_path):
    X, y = tones(200 + batch, noise=0.6)
    model = el.ESNClassifier(BANK, random_state=0)
    for start in range(0, len(y), batch):
        model.partial_fit(X[start : start + batch], y[start : start + batch], classes=[0, 1, 2])
        if start == 50:
            el.save(model, tmp_path / "model")
            model = el.load(tmp_path / "model")
    assert model.n_samples_seen_ == len(y)
    assert model.score(*tones(90, seed=1, noise=0.6)) > 0.95


def test_mixed_classes_end_the_warm_up(rng):
    X, y = tones(150)
    model = el.ESNClassifier(BANK, random_state=0)
    for rows in np.split(rng.permutation(150), 3):
        assert not hasattr(model, "classes_") or model.kept_ is not None
        model.partial_fit([X[i] for i in rows], y[rows])
    assert model.kept_ is None


def test_partial_fit_adds_to_a_fit_exactly():
    X, y = tones(90)
    X, y = X[::-2] + X[::2], np.r_[y[::-2], y[::2]] * 1.5
    model = el.ESNSequenceRegressor(BANK, el.Ridge(3.0), pooling="shares", random_state=0)
    model.fit(X[:45], y[:45]).partial_fit(X[45:], y[45:])
    features = el.ESNFeatures(BANK, random_state=0).fit(X[:45]).transform(X)
    assert_allclose(model.predict(X), SklearnRidge(3.0).fit(features, y).predict(features), 0, 1e-8)
    before = model.predict(X)
    with pytest.raises(ValueError, match="2 columns"):
        model.partial_fit(X, np.c_[y, y])
    assert_array_equal(model.predict(X), before)
    with pytest.raises(ValueError, match="balanced"):
        el.ESNClassifier(class_weight="balanced").partial_fit(X, y > 0)


def test_the_regressor_reads_pitch_and_loudness(rng):
    y = rng.uniform([0.2, 1], [1, 3], (150, 2))
    X = [a * np.sin(w * np.arange(rng.integers(60, 120)) + rng.uniform(0, 7)) for w, a in y]
    assert (
        el.ESNSequenceRegressor(random_state=0).fit(X[:100], y[:100]).score(X[100:], y[100:]) > 0.99
    )


def test_the_features_serve_a_pipeline():
    pipeline = make_pipeline(el.ESNFeatures(BANK, random_state=0), RidgeClassifierCV())
    assert pipeline.fit(*tones(60)).score(*tones(60, seed=1)) > 0.95


def test_tune_searches_the_default_bank():
    X, y = tones(30)
    for model, targets in (el.ESNClassifier(), y), (el.ESNSequenceRegressor(), 1.0 * y):
        result = el.tune(model, X, targets, n_trials=2, random_state=0)
        again = clone(model).set_params(**result.best_params).fit(X, targets)
        assert isinstance(again.reservoir_, el.ReservoirBank)
        assert_allclose(again.predict(X), result.best_estimator.predict(X))
    space = {"reservoir__density": (0.01, 0.1)}
    result = el.tune(el.ESNClassifier(), X, y, space=space, n_trials=2, random_state=0)
    assert isinstance(result.best_estimator.reservoir_, el.Reservoir)
