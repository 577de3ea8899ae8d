"""The compiled routines, against NumPy, and on arguments that do not fit.

Lloyd's algorithm, the networks' objective, the radial gradient and the iterative ridge solvers are
checked through their models.
"""

from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import log_softmax

from echolift._core import numerics
from echolift._core.prototypes import Schedule
from echolift.prototypes.kmeans.seeding import distinct_points
from echolift.prototypes.lattice import Lattice
from echolift.prototypes.network import UnitNetwork
from reference import numerics as reference

pytestmark = pytest.mark.kernel


def centring(rng, n_features, n_targets):
    return SimpleNamespace(
        feature_means=rng.normal(size=n_features),
        target_means=rng.normal(size=n_targets),
        scale=rng.uniform(0.5, 2, n_features),
        sizes=np.ones(n_features),
        mean_share=0.01,
    )


@pytest.mark.parametrize("size", [1e-4, 0.1, 1, 1e4])
@pytest.mark.parametrize("n_classes", [2, 7])
def test_sharpness(rng, size, n_classes):
    codes, weights = rng.integers(n_classes, size=300), rng.random(300)
    scores = size * (np.eye(n_classes)[codes] + 0.6 * rng.normal(size=(300, n_classes)))
    expected = reference.sharpness(scores, codes, weights)
    assert numerics.fit_sharpness(scores, codes, weights) == pytest.approx(expected, rel=1e-10)


def test_held_out_measures(rng):
    codes = rng.integers(3, size=1200)
    scores = np.eye(3)[codes, None] + rng.normal(size=(1200, 4, 3))
    scores[5, 3, 1] = np.nan
    found = numerics.held_out_measures(scores, codes)
    assert_allclose(found["accuracy"], (scores.argmax(axis=2) == codes[:, None]).mean(axis=0))
    assert found["error"][3] == np.inf
    for setting in range(3):
        factor = reference.sharpness(scores[:1000, setting], codes[:1000], np.ones(1000))
        logs = log_softmax(factor * scores[:, setting], axis=1)[np.arange(1200), codes]
        assert found["error"][setting] == pytest.approx(-logs.mean(), rel=1e-10)


@pytest.mark.parametrize("offset", [0, 1e30], ids=["plain", "one huge column"])
def test_equal_rows_are_merged_whatever_their_order(rng, offset):
    rows, weights = rng.integers(3, size=(200, 3)) + [offset, 0.0, 0.0], rng.random(200)
    points = distinct_points(rows, weights)
    assert len(points.rows) == len(np.unique(rows, axis=0))
    assert_allclose(points.weights, (cdist(points.rows, rows) == 0) @ weights)
    assert_array_equal(distinct_points(rows[::-1], None).rows, points.rows)


def test_running_means_give_an_empty_centre_the_farthest_row():
    rows, centers = np.array([[0.0], [1.0], [5.0]]), np.array([[1.0], [100.0]])
    moved, masses = numerics.running_means(rows, [1, 3, 2], centers, [4, 0], None)
    assert_allclose(moved, [[7 / 8], [5]])
    assert_allclose(masses, [8, 2])


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (5, 1), (3, 2), (4, 5)])
def test_lattices(rng, shape, topology):
    places = Lattice(*shape, topology).places()
    for reach in (1, np.sqrt(2)):
        expected = np.argwhere(np.triu(cdist(places, places) < reach + 1e-9, 1))
        assert_array_equal(numerics.lattice_pairs(places, shape[1], reach), expected)

    X, start = rng.normal(size=(30, 3)), rng.normal(size=(len(places), 3))
    expected = start
    for radius in (2.0, 1.0, 0.5):
        won = np.eye(len(places))[cdist(X, expected).argmin(axis=1)]
        expected = reference.lattice_means(places, won.T @ X, won.sum(axis=0), radius)
    source = len(X), lambda: iter([X[:11], X[11:]])
    found = numerics.learn_map_in_batches(source, start, places, Schedule(2, 0.5, 2), 3, None)
    assert_allclose(found, expected, atol=1e-12)


def test_measures_of_units(rng):
    X, centers = rng.normal(size=(80, 2)), rng.normal(size=(6, 2))
    pairs, codes = np.array([[0, 1], [0, 4], [1, 2], [3, 4]]), np.array([0, 0, 1, 3, 3, 1])
    joined = np.zeros((6, 6), bool)
    joined[pairs[:, 0], pairs[:, 1]] = joined[pairs[:, 1], pairs[:, 0]] = True
    lengths = (joined * cdist(centers, centers)).sum(axis=1) / np.maximum(joined.sum(axis=1), 1)
    assert_allclose(numerics.mean_edge_lengths(centers, pairs), lengths)

    squared, units = cdist(X, centers, "sqeuclidean"), UnitNetwork.start(centers).units()
    first, second = squared.argsort(axis=1).T[:2]
    assert_array_equal(numerics.topographic_errors(units, pairs, X, None), ~joined[first, second])

    scores, least = numerics.relative_distances(X, centers, codes, 4, None), squared.min(axis=1)
    assert_array_equal(scores[:, 2], -1)
    for code in (0, 1, 3):
        own = squared[:, codes == code].min(axis=1)
        assert_allclose(scores[:, code], (least - own) / (least + own), atol=1e-12)


@pytest.mark.parametrize("rule", ["auto", "dmax", "nearest"])
@pytest.mark.parametrize("n_clustered", [1, 30])
def test_radial_widths(rng, rule, n_clustered):
    centers = rng.normal(size=(41, 3))
    centers[:n_clustered] *= 1e-4
    centers = np.vstack([centers, centers[-1]])
    expected = reference.radial_widths(rule, centers, 1.7)
    assert_allclose(numerics.radial_widths(rule, centers, 1.7, None), expected, rtol=1e-12)


@pytest.mark.parametrize("rate", [None, 0.01])
@pytest.mark.parametrize("n", [7, 150])
def test_orthogonalisation(rng, n, rate):
    og = on = W = rng.normal(0.1, 1, (n, n)) / np.sqrt(n)
    for step in range(3):
        og, on = reference.og_step(og, rate), reference.on_step(on, rate, step)
    for normalize, expected in [(False, og), (True, on)]:
        found, steps, stretch = numerics.orthogonalize(W, normalize, 3, rate, None)
        assert steps == 3
        assert_allclose(found, expected, atol=1e-12)
        longest, before = (np.linalg.norm(M, axis=0).max() for M in (expected, W))
        assert stretch == pytest.approx(longest / before)


def test_errors_of_runs(rng):
    run, truth = rng.normal(size=(2, 3, 20, 4))
    truth[..., 1], run[0, 3, 2] = 0.1, np.nan
    units = np.where([1, 0, 1, 1], truth.std(axis=(0, 1)), 1)
    assert_allclose(numerics.column_deviations(truth), units)
    expected = np.sqrt((((run - truth) / units) ** 2).mean(axis=2))
    expected[0, 3] = np.inf
    assert_allclose(numerics.step_errors(run, truth, units), expected)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-12), (np.float32, 1e-4)])
@pytest.mark.parametrize("n_targets", [1, 3, 5])
def test_clipped_sums(rng, n_targets, dtype, tolerance):
    X, Y = rng.normal(size=(5000, 40)).astype(dtype), rng.normal(size=(5000, n_targets))
    weights, centred = np.r_[rng.random(4000), np.ones(1000)], centring(rng, 40, n_targets)
    point, delta = 0.1 * rng.normal(size=(41, n_targets)), rng.uniform(1, 2, n_targets)
    blocks = [(X[:4000], Y[:4000], weights[:4000]), (X[4000:], Y[4000:], None)]
    sums = numerics.clipped_sums(centred, lambda: iter(blocks), point, delta)
    expected = reference.clipped_sums(centred, X, Y, weights, point, delta)
    for found, wanted in zip((sums.pull, sums.squares, sums.inside), expected, strict=True):
        assert_allclose(found, wanted, atol=tolerance * np.abs(wanted).max())
    penalty = 0.3 * np.vstack([np.zeros(n_targets), point[1:]])
    assert_allclose(sums.half_gradient(point, 0.3), penalty - sums.pull)


def test_huber_thresholds(rng):
    residuals, ones = rng.normal([0, 50, 0], [1, 1, 0], (101, 3)), np.ones(101)
    middle = np.median(residuals, axis=0)
    distances = np.abs(residuals - middle)
    spreads = [*(np.median(column[column > 0]) for column in distances.T[:2]), 1]
    assert_allclose(numerics.median_spreads(residuals, ones), spreads)
    delta, correction = numerics.huber_thresholds(residuals, ones, spreads, 2, True)
    assert_allclose(delta, 2 * np.maximum(np.median(distances, axis=0) / 0.67448975, 1e-6))
    assert_allclose(correction, middle * [0, 1, 0])


def test_centred_and_reflected_rows(rng):
    X, Y, centred = rng.normal(size=(9, 4)), rng.normal(size=(9, 2)), centring(rng, 4, 2)
    weights = np.r_[0, rng.random(8)]
    roots = np.sqrt(weights[1:, None])
    features, targets, shares = numerics.centred_rows(centred, X, Y, weights)
    assert_allclose(features, roots * (X[1:] - centred.feature_means) * centred.scale)
    assert_allclose(targets, roots * (Y[1:] - centred.target_means))
    assert_allclose(shares, 0.01 * weights[1:])


ROWS, ONES = np.arange(6.0).reshape(3, 2), np.ones(3)
CENTRED = centring(np.random.default_rng(0), 2, 2)
MISFITS = {
    "no centres": ("lloyd", ROWS, None, ROWS[:0], 5, 0.0, False, None),
    "narrow centres": ("lloyd", ROWS, None, ROWS[:, :1], 5, 0.0, False, None),
    "few weights": ("lloyd", ROWS, ONES[:2], ROWS, 5, 0.0, False, None),
    "too many rows": ("lloyd", (2, lambda: iter([ROWS])), None, ROWS, 5, 0.0, False, None),
    "too few rows": ("lloyd", (4, lambda: iter([ROWS])), None, ROWS, 5, 0.0, False, None),
    "few masses": ("mini_batch_step", ROWS, None, ROWS, ONES[:2], False, None),
    "no such row": ("merge_equal_rows", ROWS, None, ONES, [0, 1, 3]),
    "no columns": ("lattice_pairs", ROWS, 0, 1.0),
    "no winner": ("lattice_means", ROWS, ROWS, 0 * ONES, 1.0, None),
    "no such unit": ("mean_edge_lengths", ROWS, [[0, 3]]),
    "few classes": ("relative_distances", ROWS, ROWS, [0], 2, None),
    "no such class": ("fit_sharpness", ROWS, [0, 1, 2]),
    "few labels": ("held_out_measures", ROWS, [0, 1]),
    "a vector": ("column_deviations", ONES),
    "many units": ("step_errors", ROWS, ROWS, ONES),
    "not square": ("orthogonalize", ROWS, True, 1, None, None),
    "few slopes": ("radial_gradient", ROWS, ONES, "gaussian", False, ROWS, ROWS, ROWS, None),
    "few targets": ("centred_rows", CENTRED, ROWS, ROWS[:2], None),
    "a short point": ("clipped_sums", CENTRED, list, ROWS[:2], ONES[:2]),
    "a short block": ("clipped_sums", CENTRED, lambda: [(ROWS, ROWS, ONES[:2])], ROWS, ONES[:2]),
    "few sums": ("SampledRidge", ROWS, ONES, ONES, ROWS, np.negative, 1e-6),
    "a short answer": ("SampledRidge", np.ones((3, 4)), [1], ONES, [ONES], np.transpose, 1e-6),
}


@pytest.mark.parametrize("case", MISFITS)
def test_arguments_that_do_not_fit_are_refused(case):
    name, *arguments = MISFITS[case]
    with pytest.raises(ValueError, match=r"\w"):
        getattr(numerics, name)(*arguments)
