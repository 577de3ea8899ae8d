import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.integrate import solve_ivp

from echolift import datasets


def diode(x):
    return -5 / 7 * x - 3 / 14 * (abs(x + 1) - abs(x - 1))


def kuramoto(u):
    k, v = 2 * np.pi / 100 * np.arange(65), np.fft.rfft(u)
    return np.fft.irfft((k**2 - k**4) * v - 0.5j * k * np.fft.rfft(u**2))


SLOPES = {
    "roessler": (0.15, lambda p: [-p[1] - p[2], p[0] + 0.2 * p[1], 0.2 + p[2] * (p[0] - 5.7)]),
    "chen": (
        0.015,
        lambda p: [35 * (p[1] - p[0]), -7 * p[0] - p[0] * p[2] + 28 * p[1], p[0] * p[1] - 3 * p[2]],
    ),
    "chua": (0.04, lambda p: [15.6 * (p[1] - p[0] - diode(p[0])), p[0] - p[1] + p[2], -28 * p[1]]),
    "lorenz96": (0.03, lambda p: (np.roll(p, -1) - np.roll(p, 2)) * np.roll(p, 1) - p + 8),
    "kuramoto_sivashinsky": (0.25, kuramoto),
}


@pytest.mark.parametrize("name", SLOPES)
def test_an_orbit_solves_its_equations_and_stays_lively(name):
    (dt, slope), make = SLOPES[name], getattr(datasets, name)
    orbit, times = make(3000, random_state=1), dt * np.arange(20)
    exact = solve_ivp(
        lambda t, p: slope(p), (0, times[-1]), orbit[0], t_eval=times, rtol=1e-9, atol=1e-9
    )
    assert_allclose(orbit[:20], exact.y.T, atol=2e-3 * orbit.std())
    assert orbit[-1000:].std(axis=0).min() > 0.1 * orbit.std(axis=0).min() > 0.01
    assert not np.allclose(make(5, random_state=2), orbit[:5])
    assert (make(5) == make(5)).all()
    with pytest.raises(ValueError, match="dt=0"):
        make(5, dt=0)
