import numpy as np
import pandas as pd
import pytest

from echolift import datasets, plot

pytest.importorskip("matplotlib").use("Agg")


def test_the_phase_plot_keeps_names_as_text_and_the_attractor_in_view():
    truth = pd.DataFrame(datasets.lorenz(500), columns=["$x$", "y", "z"])
    run = truth[["z", "y", "$x$"]] * np.where(np.arange(500) < 400, 1, 1e80)[:, None]
    ax = plot.phase(run, truth)
    assert (ax.get_xlabel(), ax.get_ylabel()) == (r"\$x\$", "z") and ax.get_ylim()[1] < 100
    np.testing.assert_array_equal(ax.lines[1].get_xdata()[:400], truth["$x$"][:400])
    x, y = plot.phase(np.arange(9.0), lag=3).lines[0].get_data()
    np.testing.assert_array_equal(y - x, [3] * 6)
    with pytest.raises(ValueError, match="columns must be two of"):
        plot.phase(truth, columns=("y", "w"))


def test_the_space_time_plot_shows_the_error_and_the_valid_time():
    truth = datasets.lorenz96(60)
    axes = plot.space_time(truth + 9 * (np.arange(60) >= 20)[:, None], truth, dt=0.5)
    assert axes[2].lines[0].get_xdata()[0] == 10
    np.testing.assert_allclose(axes[2].images[0].get_array()[:, 20:], 9)
