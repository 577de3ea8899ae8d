import multiprocessing
import pickle

import numpy as np
import pytest
import sklearn.cluster
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import check_estimator
from threadpoolctl import threadpool_limits

from echolift import KMeans
from echolift._core import kmeans as core
from echolift._utils import runtime
from echolift.prototypes.kmeans.distances import nearest_centers, squared_distances
from reference import kmeans as reference


@pytest.mark.kernel
@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 1, 1), (70, 2, 3), (1300, 5, 37), (300, 16, 64), (200, 41, 11), (150, 300, 15)],
)
def test_distances_match_numpy(rng, n, d, k, dtype):
    X, centers = rng.normal(size=(n, d)).astype(dtype), rng.normal(size=(k, d))
    expected = reference.squared_distances(X, centers)
    labels, squared = nearest_centers(X, centers)
    assert np.array_equal(labels, expected.argmin(axis=1))
    np.testing.assert_allclose(squared, expected.min(axis=1), rtol=1e-13)
    np.testing.assert_allclose(squared_distances(X, centers), expected, rtol=1e-13)


@pytest.mark.kernel
@pytest.mark.parametrize("seed", range(20))
def test_nearest_is_exact_at_mixed_scales(seed):
    rng = np.random.default_rng(seed)
    d = rng.integers(1, 20) + 130 * (seed % 4 == 0)
    anchors = rng.normal(size=(4, d)) * 10.0 ** rng.integers(0, 10, (4, 1))
    points = anchors[rng.integers(4, size=540)] + rng.normal(size=(540, d))
    points *= 10.0 ** rng.integers(-100, 100)
    X, centers = points[40:], points[:40]
    X[0] *= 1e40
    expected = reference.squared_distances(X, centers)
    labels = nearest_centers(X, centers)[0]
    np.testing.assert_allclose(expected[np.arange(500), labels], expected.min(axis=1), rtol=1e-14)


@pytest.mark.kernel
def test_ties_go_to_the_first_centre(rng):
    X, centers = rng.integers(0, 4, (500, 3)), rng.integers(0, 4, (50, 3))
    expected = reference.squared_distances(X, centers).argmin(axis=1)
    assert np.array_equal(nearest_centers(X, centers)[0], expected)


@pytest.mark.kernel
@pytest.mark.parametrize(("n", "d"), [(2500, 2), (2500, 8), (1500, 19), (600, 131)])
def test_bounds_do_not_change_lloyds_steps(rng, n, d):
    X, weights = make_blobs(n, d, centers=3, random_state=d)[0], rng.uniform(0, 2, n)
    model = KMeans(20, init=X[:20], max_iter=25, tol=0).fit(X, sample_weight=weights)
    centers, labels = reference.lloyd(X, X[:20], 25, weights)
    assert np.array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers, atol=1e-11)
    assert model.inertia_ == pytest.approx(weights @ ((X - centers[labels]) ** 2).sum(axis=1))
    assert model.score(X, sample_weight=weights) == pytest.approx(-model.inertia_)


@pytest.mark.kernel
def test_plus_plus_matches_numpy(rng):
    points, weights, uniforms = rng.normal(size=(333, 5)), rng.random(333), rng.random((30, 5))
    chosen = np.full(30, 17)
    core.plus_plus(points, weights, uniforms, chosen, None)
    assert chosen.tolist() == reference.plus_plus(points, weights, uniforms, 17)


@pytest.mark.parametrize("tol", [0, 1e-4, 1e-2])
@pytest.mark.parametrize("empty", [False, True])
def test_agrees_with_scikit_learn(rng, tol, empty):
    X = rng.normal(size=(3000, 6))
    start = X[:15].copy()
    start[3] += 100 * empty
    ours = KMeans(15, init=start, tol=tol).fit(X)
    theirs = sklearn.cluster.KMeans(15, init=start, tol=tol).fit(X)
    assert ours.n_iter_ == theirs.n_iter_
    assert np.array_equal(ours.labels_, theirs.labels_)
    assert ours.inertia_ == pytest.approx(theirs.inertia_, rel=1e-12)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("init", ["k-means++", "random"])
def test_threads_change_no_bit(rng, dtype, init):
    X = rng.normal(size=(12_000, 7)).astype(dtype)
    fits = []
    for threads in (1, 2):
        with threadpool_limits(threads):
            fits.append(KMeans(30, init=init, max_iter=15, random_state=0).fit(X))
    assert fits[0].cluster_centers_.dtype == dtype
    assert pickle.dumps(fits[0]) == pickle.dumps(fits[1])
    assert np.array_equal(fits[0].predict(X), fits[0].labels_)


def test_more_starts_are_no_worse_and_find_the_blobs():
    X, y = make_blobs(900, 2, centers=9, cluster_std=0.05, random_state=1)
    one, many = (KMeans(9, init="random", n_init=n, random_state=0).fit(X) for n in (1, 20))
    assert many.inertia_ < one.inertia_
    assert len(set(zip(KMeans(9, random_state=0).fit_predict(X), y, strict=True))) == 9


def test_large_offsets(rng):
    X = rng.normal(size=(500, 3))
    near, far = (KMeans(6, random_state=0).fit(X + offset) for offset in (0, 1e9))
    assert np.array_equal(near.labels_, far.labels_)
    assert KMeans(1).fit([[1e9]]).transform([[1e9 + 2]]) == 2


@pytest.mark.parametrize("repeats", [1, 10])
@pytest.mark.parametrize("init", ["k-means++", "random", np.arange(10.0).reshape(5, 2) / 7])
def test_too_few_distinct_points_end_with_a_warning(init, repeats):
    X = np.array([[0.1, 0.7], [1.3, 0.7], [3.3, 0.7]]).repeat(repeats, axis=0)
    with pytest.warns(ConvergenceWarning, match="only 3 of n_clusters=5"):
        model = KMeans(5, init=init, random_state=0).fit(X)
    assert model.inertia_ < 1e-25 and model.n_iter_ < 20


def test_partial_fit_keeps_running_means(rng):
    X, y = make_blobs(600, 3, centers=4, cluster_std=0.1, random_state=0)
    means = np.array([X[y == label].mean(axis=0) for label in range(4)])
    model = KMeans(4, init=means + 0.5)
    for batch in np.split(X, 6):
        model.partial_fit(batch)
    np.testing.assert_allclose(model.cluster_centers_, means, atol=1e-12)
    assert model.counts_.tolist() == [150] * 4


def test_partial_fit_from_single_rows_uses_every_centre(rng):
    model = KMeans(4, random_state=0)
    for row in rng.normal(size=(20, 1, 2)):
        model.partial_fit(row)
    assert model.counts_.all() and model.counts_.sum() == 20


def test_stored_rows_are_read_in_slices(rng, monkeypatch):
    X = rng.normal(size=(2000, 4))

    class Stored:
        shape, dtype, chunks = X.shape, X.dtype, (100, 4)

        def __getitem__(self, rows):
            assert isinstance(rows, slice)
            return X[rows]

    monkeypatch.setattr(runtime, "BLOCK_BYTES", 9600)
    stored, plain = (KMeans(5, random_state=0).fit(data) for data in (Stored(), X))
    assert np.array_equal(stored.cluster_centers_, plain.cluster_centers_)
    assert np.array_equal(
        stored.predict(Stored()), reference.lloyd(X, plain.cluster_centers_, 0)[1]
    )


@pytest.mark.parametrize(
    ("parameters", "scale", "message"),
    [
        ({"n_clusters": 0}, 1, "n_clusters=0"),
        ({"n_clusters": 10**12}, 1, "GB"),
        ({"init": "best"}, 1, "init='best'"),
        ({"init": np.zeros((3, 2))}, 1, r"shape \(3, 2\)"),
        ({"tol": -1}, 1, "tol=-1"),
        ({}, 1e300, "too large"),
        ({}, 1e-300, "too small"),
        ({}, np.nan, "NaN at row 0"),
    ],
)
def test_bad_input_leaves_the_model_as_it_was(rng, parameters, scale, message):
    X = rng.normal(size=(50, 2))
    model = KMeans(4).fit(X)
    before = model.cluster_centers_
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(X * scale)
    assert model.cluster_centers_ is before


@pytest.mark.filterwarnings("ignore")
def test_scikit_learn_contract():
    check_estimator(KMeans(3))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_the_same_centres(rng):
    X = rng.normal(size=(12_000, 7))
    model = KMeans(30, max_iter=5, random_state=0).fit(X)
    with multiprocessing.get_context("fork").Pool(1) as pool:
        child = pool.apply_async(model.fit, [X]).get(timeout=60)
    assert np.array_equal(child.cluster_centers_, model.cluster_centers_)


@pytest.mark.parametrize("seed", range(10))
def test_corrected_sums_end_at_the_true_means(seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_cauchy((2000, 2)), 10.0 ** rng.uniform(-8, 8, 2000)
    model = KMeans(12, init="random", tol=0, random_state=seed).fit(X, sample_weight=weights)
    centers, labels = reference.lloyd(X, model.cluster_centers_, 1, weights)
    assert np.array_equal(model.labels_, labels)
    np.testing.assert_allclose(model.cluster_centers_, centers, rtol=1e-10, atol=1e-12)


@pytest.mark.parametrize("init", [None, 3, [1.0, 2.0], np.mean])
def test_a_start_that_is_no_array_of_centres_is_named(rng, init):
    with pytest.raises(ValueError, match=r"init must be .* got init="):
        KMeans(2, init=init).fit(rng.normal(size=(9, 2)))
