import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import echolift as el

Figure = pytest.importorskip("matplotlib.figure").Figure


def test_the_graph_lies_over_the_rows(rng):
    X = pd.DataFrame(rng.random((200, 3)), columns=["a", r"$\bad$", "c"])
    model = el.GrowingNeuralGas(10).fit(X)
    ax = el.plot.graph(model, X, columns=("c", 1), ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    rows, edges, units = ax.collections
    assert_allclose(rows.get_offsets(), X.to_numpy()[:, [2, 1]])
    assert_allclose(units.get_offsets(), model.cluster_centers_[:, [2, 1]])
    assert_allclose(edges.get_segments(), model.cluster_centers_[:, [2, 1]][model.edges_])
    with pytest.raises(ValueError, match="columns="):
        el.plot.graph(model, columns=(0, 3))


@pytest.mark.parametrize("d", [1, 2, 5])
def test_prototypes_have_the_colour_of_their_class(rng, d):
    X, y = rng.random((60, d)), np.array(["x", "y"] * 30)
    ax = el.plot.graph(el.LVQClassifier(1).fit(X, y), X, y, ax=Figure().subplots())
    rows, _, units = ax.collections
    assert_allclose(rows.get_facecolors()[:2, :3], units.get_facecolors()[:, :3])


@pytest.mark.parametrize("topology", ["rectangular", "hexagonal"])
def test_u_matrix(rng, topology):
    model = el.SOMClassifier((3, 4), topology=topology).fit(
        rng.random((60, 3)), [r"$\x$", "y"] * 30
    )
    ax = el.plot.u_matrix(model, ax=Figure().subplots())
    ax.figure.draw_without_rendering()
    assert_allclose(ax.collections[0].get_array(), model.u_matrix_.ravel())
    assert len(ax.texts) == 12
    with pytest.raises(ValueError, match="must be a SOM"):
        el.plot.u_matrix(el.NeuralGas())
