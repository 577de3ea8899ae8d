import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import echolift as el

BANK = el.ReservoirBank(128, max_dilation=6)


def regimes(n, seed):
    """Noise that is white, smooth or ringing, for a few hundred steps at a time."""
    rng = np.random.default_rng(seed)
    y = np.repeat(rng.permutation(np.arange(n // 100) % 3), rng.integers(100, 300, n // 100))[:n]
    x, poles = rng.normal(size=n), np.array([[0, 0], [0.8, 0], [0.9, -0.8]])
    for t in range(2, n):
        x[t] += poles[y[t]] @ [x[t - 1], x[t - 2]]
    return x, np.array(["white", "smooth", "ringing"])[y]


def test_the_default_finds_regimes_and_their_edges():
    model = el.ESNSegmenter(random_state=0).fit(*regimes(10_000, 0))
    x, y = regimes(5000, 1)
    assert model.score(x, y) > 0.93
    probabilities = model.predict_proba(x)
    assert_allclose(probabilities.sum(axis=1), 1)
    assert_array_equal(model.classes_[probabilities.argmax(axis=1)], model.predict(x))


def test_labels_that_change_at_every_step_follow_from_the_past(rng):
    x = rng.normal(size=3000)
    y = x + np.roll(x, 1) > 0
    model = el.ESNSegmenter(random_state=0).fit(x[:2000], y[:2000])
    assert model.lookahead_ == 0 and model.score(x[2000:], y[2000:]) > 0.93


@pytest.mark.parametrize("lookahead", [0, 3])
def test_nothing_beyond_the_lookahead_is_seen(lookahead):
    x, y = regimes(2000, 0)
    model = el.ESNSegmenter(BANK, window=40, lookahead=lookahead, random_state=0).fit(x, y)
    for n in (4, 500):
        known = slice(n - lookahead)
        assert_allclose(model.predict_proba(x[:n])[known], model.predict_proba(x)[known], atol=1e-9)


def test_signals_in_a_list_stay_apart():
    xs, ys = zip(*(regimes(n, n) for n in (1500, 900, 1200)), strict=True)
    model = el.ESNSegmenter(BANK, random_state=0).fit(list(xs), list(ys))
    signals = [xs[0][:1], xs[1], xs[2][:7]]
    for x, found in zip(signals, model.predict_proba(signals), strict=True):
        assert_allclose(found, model.predict_proba(x), atol=1e-9)
    with pytest.raises(ValueError, match=r"X\[1\] has 900 steps, but y\[1\] has shape \(899,\)"):
        model.fit(list(xs), [ys[0], ys[1][1:], ys[2]])
    with pytest.raises(ValueError, match="lookahead must be at most 9"):
        el.ESNSegmenter(window=10, lookahead=10).fit(xs[0], ys[0])


def test_steps_of_no_weight_teach_nothing():
    x, y = regimes(6000, 0)
    unknown = np.arange(6000) >= 4000
    model = el.ESNSegmenter(BANK, window=80, random_state=0)
    model.fit(x, np.where(unknown, "?", y), ~unknown)
    assert "?" not in model.classes_ and model.score(x[unknown], y[unknown]) > 0.85
