import copy
import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import parametrize_with_checks

from comparisons import assert_same_shape_and_close
from echolift import LMS, RLS, ELMRegressor, ESNRegressor, RBFRegressor, Ridge, load, save
from echolift._engine.blocks import expanded_blocks


@parametrize_with_checks([RLS(), LMS()])
def test_scikit_learn(estimator, check):
    check(estimator)


@pytest.fixture
def data(rng):
    return rng.normal(size=(60, 4)), rng.normal(size=60)


@pytest.fixture(params=[RLS(forgetting=0.95), LMS(3.0, rate_offset=10.0)], ids=["RLS", "LMS"])
def model(request, data):
    return clone(request.param).fit(*data)


def test_predictions_come_before_the_label(model, data):
    X, y = data
    for t in range(12):
        expected = model.predict(X[[t]])
        assert_same_shape_and_close(model.learn(X[[t]], y[[t]]), expected)


@pytest.mark.parametrize("method", ["learn", "partial_fit", "fit"])
@pytest.mark.parametrize("rows", [1, 40])
@pytest.mark.parametrize("in_target", [False, True])
@pytest.mark.parametrize(
    ("value", "message"), [(np.nan, "NaN"), (-np.inf, "infinity"), (1e300, "too large")]
)
def test_a_bad_sample_changes_nothing(model, data, method, rows, in_target, value, message):
    X, y = data[0][:rows].copy(), data[1][:rows].copy()
    (y if in_target else X[:, 2])[-1] = value
    before = pickle.dumps(model)
    with pytest.raises(ValueError, match=message) as error:
        getattr(model, method)(X, y)
    assert f"row {rows - 1}" in str(error.value)
    assert pickle.dumps(model) == before


@pytest.mark.parametrize("rows", [1, 5])
def test_wrong_shapes_are_named(model, rows):
    with pytest.raises(ValueError, match="3 features.*4"):
        model.learn(np.ones((rows, 3)), np.ones(rows))
    with pytest.raises(ValueError, match="2 columns.*1"):
        model.learn(np.ones((rows, 4)), np.ones((rows, 2)))


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        (RLS, "alpha", 0),
        (RLS, "alpha", 1e-320),
        (RLS, "alpha", "auto"),
        (RLS, "forgetting", 1.5),
        (RLS, "forgetting", 0),
        (RLS, "fit_intercept", "yes"),
        (LMS, "learning_rate", -1),
        (LMS, "rate_offset", 0),
        (LMS, "normalized", None),
    ],
)
def test_bad_parameters_are_named(data, kind, name, value):
    X, y = data
    for model in (kind(), kind().fit(X, y)):
        with pytest.raises(ValueError, match=f"{name}={value!r}"):
            model.set_params(**{name: value}).learn(X[:1], y[:1])


@pytest.mark.parametrize("rows", [1, 20])
@pytest.mark.parametrize(
    "convert",
    [
        np.int32,
        np.float32,
        np.asfortranarray,
        np.ndarray.tolist,
        pd.DataFrame,
        lambda a: a.repeat(2, -1)[..., ::2],
    ],
)
def test_any_array_gives_the_same(model, data, rows, convert):
    X, y = (np.round(5 * part[:rows]) for part in data)
    expected = copy.deepcopy(model).learn(X, y)
    np.testing.assert_array_equal(model.learn(convert(X), convert(y)), expected, strict=True)


def test_kept_weights_do_not_change(model, data):
    kept, values = model.coef_, model.coef_.copy()
    model.partial_fit(data[0][:1], data[1][:1])
    np.testing.assert_array_equal(kept, values)
    assert (model.coef_ != kept).all()


def test_a_model_can_resume_on_a_shallow_copy(model, data):
    before = pickle.dumps(model)
    copy.copy(model).fit_blocks(expanded_blocks(*data, None, 4, np.float32), resume=True)
    assert pickle.dumps(model) == before


def test_goes_on_from_a_read_only_file(model, data, tmp_path):
    joblib.dump(model, tmp_path / "model")
    loaded = joblib.load(tmp_path / "model", mmap_mode="r")
    for x, target in zip(*data, strict=True):
        assert loaded.learn(x[None], [target]) == model.learn(x[None], [target])


def test_verbose_shows_a_bar(model, data, capsys):
    model.set_params(verbose=True).fit(*data)
    assert "60/60" in capsys.readouterr().err


def test_goes_on_after_save_and_load(model, data, tmp_path):
    save(model, tmp_path / "model")
    np.testing.assert_array_equal(load(tmp_path / "model").learn(*data), model.learn(*data))


@pytest.mark.parametrize(
    ("name", "damage"),
    [
        ("_tiles", lambda a: a[:, :8]),
        ("_pending", np.float32),
        ("_means", lambda a: a * np.nan),
        ("_diagonal", np.negative),
        ("_counters", lambda a: a + 40),
    ],
)
def test_a_damaged_file_is_refused(data, tmp_path, name, damage):
    model = RLS().fit(*data)
    setattr(model, name, damage(getattr(model, name)))
    save(model, tmp_path / "model")
    with pytest.raises(ValueError, match=name):
        load(tmp_path / "model")


@pytest.mark.parametrize("kind", [ESNRegressor, RBFRegressor, ELMRegressor])
def test_rls_replaces_ridge_in_any_model(data, kind):
    with_rls, with_ridge = (
        kind(readout=readout, random_state=0).fit(*data).predict(data[0])
        for readout in (RLS(0.1), Ridge(0.1))
    )
    np.testing.assert_allclose(with_rls, with_ridge, atol=1e-8)
