"""The generator and the training in tools/prior. Those of the training need PyTorch."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from echolift._core import gate as core
from echolift.models.forecasting.auto.gate import (
    NO_WEIGHTS,
    SCORES,
    Gate,
    Requests,
    shipped_gate,
)


@pytest.fixture(scope="module")
def tool():
    """Imports a module of tools/prior, which is not installed with the package."""
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(Path(__file__).resolve().parents[1])
        yield lambda name: importlib.import_module(f"tools.prior.{name}")


@pytest.fixture(scope="module")
def examples(tool):
    return tool("examples").make_examples(600, 0)


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    yield torch
    torch.set_flush_denormal(False)  # which training turns on for the whole thread


@pytest.fixture(scope="module")
def network(torch, tool, examples):
    return tool("training").train(examples, 10, 0)


def test_examples_depend_on_the_seed_alone(tool):
    def make(seed, order):
        """Make every ninth batch, first to last or last to first."""

        def mapper(function, jobs):
            return [function(job) for job in list(jobs)[::9][::order]][::order]

        return tool("examples").make_examples(600, seed, mapper)

    first, again, other = make(0, 1), make(0, -1), make(1, 1)
    for own, same in zip(first, again, strict=True):
        assert_array_equal(own, same)
    assert not np.array_equal(first.knot_facts[:20], other.knot_facts[:20])


def test_every_family_gives_finite_examples(tool, examples):
    assert len(np.unique(examples.families)) == len(tool("families").FAMILIES)
    assert all(np.isfinite(part).all() for part in examples[:4])
    assert np.isfinite(examples.targets).mean() > 0.9


def test_training_is_seeded_and_lowers_the_loss(torch, tool, examples, network):
    *inputs, targets, _ = (torch.from_numpy(part).float() for part in examples)
    start, again = (tool("training").train(examples, n_steps, 0) for n_steps in (0, 10))
    before, after = (tool("network").loss(own(*inputs), targets) for own in (start, network))
    assert after < before
    for own, same, shipped in zip(
        network.arrays(), again.arrays(), shipped_gate().layers, strict=True
    ):
        assert_array_equal(own, same)
        assert own.shape == shipped.shape


@pytest.mark.parametrize("step", [1, 5, 100])
def test_pytorch_mixes_as_the_library_does(torch, tool, examples, step, rng):
    t = np.arange(150)
    wave = (
        20 + t / 9 + 4 * np.sin(t * np.pi / 2) + rng.normal(size=30)[t % 30] + rng.normal(size=150)
    )
    spiked = wave + 99 * np.isin(t, [124, 130, 149])
    series = [wave, wave - 30, spiked, (wave - 28).clip(0, 6), rng.poisson(0.4, 150), wave[:3]]
    lengths, n = np.array([len(x) for x in series]), len(series)
    undated = np.empty((3, 0), np.intp), np.zeros(n, np.intp)
    table = np.concatenate(series)[:, None], np.r_[0, lengths.cumsum()], [4, 30, 10], *undated
    origins = np.arange(n), lengths, np.array([[step]])
    widths = 2 * core.n_knot_facts, core.n_candidates, core.n_step_facts, core.n_step_candidates
    knots, candidates, facts, of_step = arrays = [np.zeros((n, w), np.float32) for w in widths]
    core.describe(table, origins, *arrays, frames := np.zeros((n, 2)), None)

    torch.manual_seed(0)
    network = tool("network").GateNetwork(*map(torch.from_numpy, examples[:2]))
    with torch.no_grad():
        network.layers[-1].weight.normal_(std=0.5)  # so that every output matters
        mixture = network(*map(torch.from_numpy, (knots, facts, candidates, of_step)))
        pairs = map(network.folded, range(6))
        gate = Gate([torch.vstack([weights.T, bias]).numpy() for weights, bias in pairs])
    outlook = gate.forecast(table, Requests(*origins, np.empty((n, 0))), True, 1, NO_WEIGHTS)
    found = np.c_[outlook.quantiles[:, 0, 0], outlook.mean[:, 0]]
    expected = torch.cat([mixture.median + mixture.offsets, mixture.mean[None]])[:, 0].T
    assert_allclose((found - frames[:, :1]) / frames[:, 1:], expected.numpy(), 1e-4, 1e-4)
    assert_allclose(torch.special.ndtri(torch.tensor(tool("network").QUANTILES)), SCORES, 1e-5)
