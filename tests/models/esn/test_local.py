import numpy as np
import pytest
from numpy.testing import assert_allclose

import echolift as el

FIELD = el.datasets.lorenz96(1500, n_sites=20)


def local(n_units=30, **settings):
    settings = {"n_groups": 10, "overlap": 2, "random_state": 0} | settings
    return el.LocalESN(el.Reservoir(n_units, spectral_radius=0.2, input_scaling=0.05), **settings)


@pytest.mark.kernel
@pytest.mark.parametrize(
    ("shape", "settings"),
    [
        ((20,), {"n_groups": 20}),
        ((20,), {"square_states": True}),
        ((20,), {"periodic": False, "n_groups": 4}),
        ((4, 5), {"n_groups": (2, 5), "overlap": 1}),
        ((10, 2), {"n_groups": (5,), "overlap": (1,)}),
    ],
)
def test_the_closed_loop_equals_repeated_predictions(shape, settings):
    field = FIELD[:200].reshape(200, *shape)
    model = local(input_noise=0.05, **settings).fit(field)
    run = model.generate(4)
    assert_allclose(model.generate(4, history=field), run, atol=1e-9)
    for expected in run:
        field = np.concatenate([field, model.predict(field)[-1:]])
        assert_allclose(field[-1], expected, atol=1e-7)


def test_groups_read_their_neighbours():
    assert local().fit(FIELD[:60]).reads_[0].tolist() == [18, 19, 0, 1, 2, 3]
    line = local(periodic=False).fit(FIELD[:60])
    assert line.reads_[-1].tolist() == [16, 17, 18, 19, 19, 19] and len(line.models_) == 10
    grid = local(n_groups=(4, 5), overlap=1).fit(FIELD[:60].reshape(60, 4, 5))
    assert grid.reads_[0].tolist() == [19, 15, 16, 4, 0, 1, 9, 5, 6]
    assert grid.writes_.ravel().tolist() == list(range(20))


def test_a_shared_network_follows_a_ring_in_any_units():
    model = el.LocalESN(n_groups=10, overlap=4, random_state=0).fit(FIELD[:1000])
    run = model.generate(500)
    assert el.valid_time(run, FIELD[1000:]) > 30 and el.attractor_distance(run, FIELD) < 0.3
    scaled = model.fit(1e6 + 1e3 * FIELD[:1000]).generate(20)
    assert_allclose((scaled - 1e6) / 1e3, run[:20], atol=1e-3)


def test_bad_fields_are_named_with_both_sizes():
    with pytest.raises(ValueError, match="20 sites do not divide into n_groups=3"):
        local(n_groups=3).fit(FIELD)
    with pytest.raises(ValueError, match="overlap=21"):
        local(overlap=21).fit(FIELD)
    with pytest.raises(ValueError, match="2 values, but the field has 1"):
        local(n_groups=(2, 2)).fit(FIELD)
    model, holed = local().fit(FIELD[:99]), FIELD.copy()
    holed[7, 3] = np.nan
    with pytest.raises(ValueError, match="row 7, column 3"):
        model.fit(holed)
    with pytest.raises(ValueError, match=r"\(19,\).*\(20,\)"):
        model.generate(5, history=FIELD[:, 1:])
