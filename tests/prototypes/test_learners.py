"""What holds for every prototype learner."""

import copy
import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.utils.estimator_checks import parametrize_with_checks

import echolift as el
from echolift.prototypes.presentation import shuffled

QUICK = {"insert_every": 20, "random_state": 0}
QUANTIZERS = [
    el.SOM((4, 5), random_state=0),
    el.NeuralGas(12, random_state=0),
    el.GrowingNeuralGas(20, **QUICK),
    el.GrowingCellStructures(20, **QUICK),
    el.DynamicCellStructures(20, **QUICK),
]
MODELS = [
    *QUANTIZERS,
    el.SOMClassifier((4, 5), topology="hexagonal", algorithm="batch", random_state=0),
    el.LVQClassifier(3, random_state=0),
    el.GrowingRBFClassifier(20, structure="dynamic", **QUICK),
    el.GrowingRBFRegressor(30, **QUICK),
]


@pytest.fixture(params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param)


@pytest.fixture
def data(rng):
    X = rng.normal(size=(600, 3))
    return X, (X[:, 0] * X[:, 1] > 0).astype(int)


def outputs(model, X):
    if is_classifier(model):
        return model.predict_proba(X)
    return getattr(model, "transform", model.predict)(X)


def assert_same(a, b):
    for name, value in vars(a.network_).items():
        assert_array_equal(value, getattr(b.network_, name))


@parametrize_with_checks(MODELS)
def test_scikit_learn(estimator, check):
    check(estimator)


def test_chunks_and_saving_do_not_change_a_stream(model, data, tmp_path):
    X, y = data
    model.partial_fit(X[:150], y[:150])
    whole = copy.deepcopy(model).partial_fit(X[150:], y[150:])
    for rows in np.split(np.arange(150, 600), [1, 38, 300]):
        el.save(model, tmp_path / "model")
        model = el.load(tmp_path / "model").partial_fit(X[rows], y[rows])
    assert_same(model, whole)
    assert_array_equal(outputs(model, X), outputs(whole, X))
    assert model.n_samples_seen_ == 600


def test_a_fit_repeats_and_resumes(model, data, tmp_path):
    X, y = data
    el.save(model.fit(X, y), tmp_path / "model")
    twins = clone(model).fit(X, y), el.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))
    for twin in twins:
        assert_array_equal(outputs(twin, X), outputs(model, X))
    model.partial_fit(X, y)
    for twin in twins:
        assert_same(twin.partial_fit(X, y), model)


def test_a_stream_of_single_rows_learns(model, rng):
    y = rng.integers(2, size=300)
    X = (rng.normal(size=(300, 2)) + 8 * y[:, None]) * 1000
    extra = {"classes": [0, 1]} if is_classifier(model) else {}
    for t in range(len(X)):
        model.partial_fit(X[[t]], y[[t]], **extra)
    if hasattr(model, "transform"):
        assert model.quantization_error(X) < 3000
    else:
        assert model.score(X, y) > 0.95


@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.parametrize("points", [[[3.0, 7]], [[3.0, 7]] * 40, [[0.0, 7], [1, 7], [5, 7]] * 15])
def test_few_distinct_rows(model, method, points):
    X = np.array(points)
    y = (X[:, 0] > 4).astype(int)
    getattr(model, method)(X, y)
    assert np.isfinite(outputs(model, np.r_[X, X + 1e6])).all()
    assert (np.abs(model.cluster_centers_ - X.mean(axis=0)) <= 4).all()
    if hasattr(model, "widths_"):
        assert (model.widths_ > 0).all()
    if method == "fit" and hasattr(model, "transform"):
        assert model.quantization_error(X) < 0.2
    elif method == "fit":
        assert_allclose(model.predict(X), y, atol=0.05)


@pytest.mark.parametrize(("scale", "offset"), [(1, 1e9), (2.0**200, 0), (2.0**-200, 0)])
def test_offsets_and_scales(model, data, scale, offset):
    X, y = data
    unit = scale if hasattr(model, "transform") else 1
    moved = clone(model).fit(X * scale + offset, y).score(X * scale + offset, y)
    assert moved / unit == pytest.approx(model.fit(X, y).score(X, y), abs=0.03)


def test_layouts_give_the_same_model(model, data):
    X, y = np.round(data[0] * 20), data[1]
    expected = clone(model).fit(X, y).cluster_centers_
    for given in (X.astype(np.int16), np.asfortranarray(X, np.float32), X.repeat(2, 1)[:, ::2]):
        assert_array_equal(model.fit(given, y).cluster_centers_, expected)


class Stored:
    """Rows that can only be sliced, as those on disk."""

    def __init__(self, rows):
        self.rows, self.shape, self.dtype, self.chunks = rows, rows.shape, rows.dtype, (100, 3)

    def __getitem__(self, part):
        assert isinstance(part, slice)
        return self.rows[part]


def test_stored_rows(model, data):
    X, y = data
    stored = clone(model).fit(Stored(X), y)
    assert stored.score(Stored(X), y) == pytest.approx(model.fit(X, y).score(X, y), abs=0.1)


@pytest.mark.parametrize(("value", "cause"), [(np.nan, "row 500, column 1"), (1e300, "too large")])
def test_a_bad_row_changes_nothing(model, data, value, cause):
    X, y = data
    before = copy.deepcopy(model.partial_fit(X, y))
    X[500, 1] = value
    with pytest.raises(ValueError, match=cause):
        model.partial_fit(X, y)
    assert_same(model, before)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (el.SOM(10), "shape=10"),
        (el.SOM((0, 3)), "shape=0"),
        (el.SOM((10**6, 10**6)), "GB of memory"),
        (el.SOM(topology="round"), "topology='round'"),
        (el.SOM(algorithm="batch", learning_rate=5), "learning_rate=5"),
        (el.SOM(radius=(1, 2, 3)), "radius="),
        (el.SOM(learning_rate=(0.5, 0)), "cannot start or end at 0"),
        (el.SOM(init=np.zeros((3, 3))), "init has shape"),
        (el.SOM(init=None), "init=None"),
        (el.NeuralGas(10**12), "GB of memory"),
        (el.NeuralGas(n_steps=10**30), "n_steps="),
        (el.GrowingNeuralGas(1), "max_units=1"),
        (el.GrowingNeuralGas(max_age=0), "max_age=0"),
        (el.GrowingCellStructures(3, dimension=3), "max_units=3"),
        (el.DynamicCellStructures(error_decay=2), "error_decay=2"),
        (el.LVQClassifier(rule="lvq9"), "rule='lvq9'"),
        (el.GrowingRBFRegressor(structure="tree"), "structure='tree'"),
        (el.GrowingRBFClassifier(learning_rate=1000), "learning_rate=1000"),
    ],
)
def test_bad_parameters(model, cause, data):
    with pytest.raises(ValueError, match=cause):
        model.fit(*data)
    assert not hasattr(model, "cluster_centers_")


@pytest.mark.parametrize("field", ["edges", "values", "centers"])
def test_a_damaged_network_is_not_loaded(data, tmp_path, field):
    model = el.GrowingNeuralGas(10).fit(data[0])
    network = model.network_
    damaged = {
        "edges": network.edges + 10,
        "values": network.values[:, :1],
        "centers": network.centers * np.nan,
    }
    setattr(network, field, damaged[field])
    el.save(model, tmp_path / "model")
    with pytest.raises(ValueError, match="edge|values|finite"):
        el.load(tmp_path / "model")


@pytest.mark.parametrize("learner", QUANTIZERS, ids=lambda model: type(model).__name__)
def test_learners_place_rbf_centres(learner, data):
    X, y = data
    features = el.RBFFeatures(centers=learner, width="graph").fit(X)
    assert_array_equal(features.centers_, features.learner_.cluster_centers_)
    assert_array_equal(features.widths_, features.learner_.widths_)
    assert el.RBFClassifier(centers=learner, width="graph").fit(X, y).score(X, y) > 0.8


@pytest.mark.parametrize("algorithm", ["online", "batch"])
def test_memory_does_not_grow_with_the_rows(rng, algorithm):
    peaks = []
    for n in (70_000, 400_000):
        X, model = rng.random((n, 2)), el.SOM((5, 5), algorithm=algorithm, n_steps=n)
        tracemalloc.start()
        model.fit(X).topographic_error(X)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 500_000


@pytest.mark.parametrize(("n", "batch"), [(1, 5), (7, 30), (100, 100), (100, 7), (144, 1)])
def test_each_pass_takes_every_row_once(rng, n, batch):
    parts = list(shuffled(n, 3 * n + n // 2, batch, rng))
    order = np.concatenate(parts)
    assert len(order) == 3 * n + n // 2
    assert max(map(len, parts)) <= batch
    assert (np.sort(order[: 3 * n].reshape(3, n)) == np.arange(n)).all()


def test_values_whose_squares_vanish_are_refused(data):
    X = data[0]
    with pytest.raises(ValueError, match="X is too small"):
        el.NeuralGas().fit(X * 1e-200)
    with pytest.raises(ValueError, match="y is too small"):
        el.GrowingRBFRegressor().fit(X, X * 1e-200)
