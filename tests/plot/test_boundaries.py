import numpy as np
import pandas as pd
import pytest

from echolift import KMeans, RBFClassifier, RBFRegressor, datasets, plot

Figure = pytest.importorskip("matplotlib.figure").Figure


def test_regions_and_centres_are_in_the_units_of_the_data():
    X, y = datasets.double_moon(300, random_state=0)
    X, y = pd.DataFrame(X, columns=["$a^$", "b"]), np.array(["_up", r"$\down$"])[y]
    model = RBFClassifier(12, random_state=0).fit(X, y)
    ax = plot.decision_boundary(model, X, y, resolution=60, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert np.array_equal(ax.collections[-1].get_offsets(), model.centers_)
    assert [text.get_text() for text in ax.get_legend().get_texts()][1:] == ["_up", "centres"]
    border = np.vstack([path.vertices for path in ax.collections[0].get_paths()])
    assert np.abs(model.decision_function(pd.DataFrame(border, columns=X.columns))).max() < 0.15


def test_clusters_need_no_labels(rng):
    X = rng.normal(size=(100, 2))
    ax = plot.decision_boundary(KMeans(25).fit(X), X, resolution=40, ax=Figure().subplots())
    assert len(ax.collections[-1].get_offsets()) == 25


def test_bad_input(rng):
    X = rng.normal(size=(20, 3))
    with pytest.raises(ValueError, match="2 columns; it has 3"):
        plot.decision_boundary(KMeans(2).fit(X), X)
    with pytest.raises(ValueError, match="continuous"):
        plot.decision_boundary(RBFRegressor().fit(X[:, :2], X[:, 0]), X[:, :2])
