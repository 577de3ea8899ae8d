import numpy as np
import pytest
import sklearn.cluster
from scipy.spatial.distance import cdist, pdist
from sklearn.base import BaseEstimator
from sklearn.metrics.pairwise import rbf_kernel

from echolift import KMeans, RBFFeatures
from echolift.expansions.rbf.features import KERNELS
from reference import layers as reference


@pytest.mark.kernel
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize(
    ("n", "d", "k", "width"),
    [(1, 1, 1, 1), (50, 3, 37, 1), (50, 2, 64, 0.03), (2000, 16, 9, 3), (55, 200, 170, 9)],
)
def test_matches_numpy(rng, kernel, normalize, n, d, k, width):
    X, centers, widths = rng.normal(size=(n, d)), rng.normal(size=(k, d)), rng.uniform(1, 2, k)
    model = RBFFeatures(centers=centers, width=width * widths, kernel=kernel, normalize=normalize)
    expected = reference.radial(X, centers, width * widths, kernel, normalize)
    np.testing.assert_allclose(model.fit_transform(X), expected, rtol=1e-11, atol=1e-300)


def test_matches_scikit_learn(rng):
    X = rng.normal(size=(40, 5))
    found = RBFFeatures(centers=X[:7], width=2).fit_transform(X)
    np.testing.assert_allclose(found, rbf_kernel(X, X[:7], gamma=1 / 8), rtol=1e-13)


@pytest.mark.kernel
@pytest.mark.parametrize("centers", [[[1e9]], [[1e9], [0]]])
def test_large_offsets_do_not_cancel(centers):
    found = RBFFeatures(centers=centers, width=1).fit_transform([[1e9 + 2]])
    assert found[0, 0] == pytest.approx(np.exp(-2), rel=1e-14)


@pytest.mark.kernel
@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("width", [1, 1e-100])
def test_normalised_units_sum_to_one_far_away(kernel, width):
    model = RBFFeatures(centers=[[0], [1], [3]], width=width, kernel=kernel, normalize=True)
    np.testing.assert_allclose(model.fit_transform([[1e6], [-1e140]]).sum(axis=1), 1)


def test_sources_of_centres(rng):
    X = rng.normal(size=(200, 2))
    drawn = RBFFeatures(20, centers="random", random_state=0).fit(X).centers_
    assert len(np.unique(drawn, axis=0)) == 20 and not cdist(drawn, X).min(axis=1).any()
    learnt = RBFFeatures(20, random_state=0).fit(X).centers_
    assert cdist(X, learnt).min(axis=1).mean() < cdist(X, drawn).min(axis=1).mean()
    assert np.array_equal(RBFFeatures(centers="all").fit(np.vstack([X, X])).centers_, X)


@pytest.mark.parametrize("kind", [KMeans, sklearn.cluster.MiniBatchKMeans])
def test_a_learner_is_cloned_and_followed(rng, kind):
    X, learner = rng.normal(size=(200, 2)), kind(6, random_state=0)
    model = RBFFeatures(centers=learner).fit(X).partial_fit(X + 1)
    assert not hasattr(learner, "cluster_centers_")
    assert np.array_equal(model.centers_, learner.fit(X).partial_fit(X + 1).cluster_centers_)


def test_graph_widths_come_from_the_learner():
    class Graph(BaseEstimator):
        def fit(self, X):
            self.cluster_centers_, self.widths_ = X[:3], np.array([1.0, 0.0, 2.0])

    model = RBFFeatures(centers=Graph(), width="graph").fit(np.eye(4))
    assert model.widths_.tolist() == [1, 1.5, 2]


def test_width_rules(rng):
    X = rng.normal(size=(100, 3))
    dmax = RBFFeatures(centers=X[:8], width="dmax").fit(X).widths_
    np.testing.assert_allclose(dmax, pdist(X[:8]).max() / 4)
    nearest = RBFFeatures(centers=[[0, 7], [1, 7], [3, 7]], width="nearest").fit(X[:, :2]).widths_
    np.testing.assert_allclose(nearest**2, [5, 2.5, 6.5])
    small, large = (RBFFeatures(9, random_state=0).fit(X * unit) for unit in (1, 1e6))
    np.testing.assert_allclose(large.widths_, 1e6 * small.widths_)


@pytest.mark.parametrize("width", ["auto", "dmax", "nearest"])
@pytest.mark.parametrize("centers", [[[0, 7], [1, 7], [3, 7]], [[0, 7]], [[1, 1]] * 3, "kmeans"])
def test_widths_are_never_zero(width, centers):
    model = RBFFeatures(centers=centers, width=width).fit(np.ones((5, 2)))
    assert model.widths_.min() > 0 and np.isfinite(model.transform([[0, 7], [1, 1]])).all()


def test_fewer_rows_than_centres(rng):
    with pytest.warns(UserWarning, match="n_centers=50, but X has only 7"):
        assert RBFFeatures(50).fit_transform(rng.normal(size=(7, 2))).shape == (7, 7)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"n_centers": 0}, "n_centers=0"),
        ({"centers": "grid"}, "centers='grid'"),
        ({"centers": 5}, "centers=5"),
        ({"centers": [[1, 2, 3]]}, r"shape \(1, 3\), but X has 2 columns"),
        ({"centers": [[1, np.nan]]}, "centers contains NaN"),
        ({"centers": [[1, 1e300]], "width": 1}, "centers is too large"),
        ({"centers": sklearn.cluster.DBSCAN()}, "no cluster_centers_"),
        ({"width": 0}, "width=0"),
        ({"width": [1, -1]}, r"width=\[1, -1\]"),
        ({"width": [1, 1]}, "2 values"),
        ({"width": "graph"}, "widths_"),
        ({"kernel": "cubic"}, "kernel='cubic'"),
        ({"normalize": "yes"}, "normalize='yes'"),
    ],
)
def test_bad_parameters_are_named(rng, parameters, message):
    with pytest.raises(ValueError, match=message):
        RBFFeatures(**parameters).fit(rng.normal(size=(9, 2)))
