"""Whatever a call does with NaN, it does with a masked value."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import echolift as el

STEPS = np.arange(120.0)
SIGNAL = np.sin(0.3 * STEPS) + 2
X = np.c_[SIGNAL, np.cos(0.3 * STEPS)]
Y, LABELS = X @ [2, 1], np.arange(120) // 20 % 2


def esn(**options):
    return el.ESNRegressor(el.Reservoir(10), washout=5, random_state=0, **options)


def online():
    return esn(readout=el.RLS()).fit(X, Y)


def steps_of(stream, rows, targets):
    return [(stream.step(x), stream.teach(y))[0] for x, y in zip(rows, targets, strict=True)]


def pooled():
    return el.ESNClassifier(el.ReservoirBank(32), random_state=0)


# Each takes a function that spoils an array, and returns numbers.
CALLS = {
    "Ridge X": lambda bad: el.Ridge().fit(bad(X), Y).coef_,
    "Ridge rows in a list": lambda bad: el.Ridge().fit(list(bad(X)), Y).coef_,
    "Ridge y": lambda bad: el.Ridge().fit(X, bad(Y)).coef_,
    "Ridge weights": lambda bad: el.Ridge().fit(X, Y, bad(SIGNAL)).coef_,
    "Ridge predict": lambda bad: el.Ridge().fit(X, Y).predict(bad(X)),
    "Ridge score": lambda bad: el.Ridge().fit(X, Y).score(X, bad(Y)),
    "Ridge score weights": lambda bad: el.Ridge().fit(X, Y).score(X, Y, bad(SIGNAL)),
    "RLS row": lambda bad: el.RLS().fit(X, Y).partial_fit(bad(X)[50:51], Y[50:51]).coef_,
    "RLS target": lambda bad: el.RLS().fit(X, Y).learn(X[50:51], bad(Y)[50:51]),
    "RLS row target": lambda bad: el.RLS().fit(X, Y).partial_fit(X[50:51], bad(Y)[50:51]).coef_,
    "RLS predict": lambda bad: el.RLS().fit(X, Y).predict(bad(X)[50:51]),
    "ELM": lambda bad: el.ELMRegressor(5, random_state=0).fit(X, bad(Y)).predict(X),
    "KMeans": lambda bad: el.KMeans(2, random_state=0).fit(bad(X)).cluster_centers_,
    "ConvNet": lambda bad: el.ConvNetClassifier().fit(bad(X).reshape(2, 12, 10), [0, 1]).loss_,
    "Reservoir": lambda bad: el.Reservoir(5, random_state=0).fit_transform(bad(X)),
    "ESN X": lambda bad: esn().fit(bad(X), Y).predict(X),
    "ESN y": lambda bad: esn().fit(X, bad(Y)).predict(X),
    "ESN list": lambda bad: esn().fit([X, X], [Y, bad(Y)]).predict(X),
    "ESN 3-D X": lambda bad: esn().fit(bad(X)[None], Y[None]).predict(X),
    "ESN 3-D y": lambda bad: esn().fit(X[None], bad(Y)[None]).predict(X),
    "ESN weights": lambda bad: esn().fit([X, X], [Y, Y], [SIGNAL, bad(SIGNAL)]).predict(X),
    "ESN score": lambda bad: esn().fit(X, Y).score(X, bad(Y)),
    "generate": lambda bad: esn().fit(X[:-1], X[1:]).generate(3, history=bad(X)),
    "BPDC": lambda bad: el.BPDC(random_state=0).fit(X, bad(Y)).predict(X),
    "LocalESN": lambda bad: (
        el.LocalESN(n_groups=1, overlap=0, washout=5).fit(bad(X).reshape(30, 2, 4)).scale_
    ),
    "stream rows": lambda bad: steps_of(online().stream(), bad(X), Y),
    "stream targets": lambda bad: steps_of(online().stream(), X, bad(Y)),
    "stream learn": lambda bad: [(s := online().stream()).learn(X, bad(Y)), s.run(X)],
    "stream row targets": lambda bad: steps_of(online().stream(), X, bad(Y[:, None])),
    "stream bridged": lambda bad: steps_of(online().stream(bridge=True), bad(X), Y),
    "fleet rows": lambda bad: online().fleet(120).step(bad(X)),
    "fleet bridged": lambda bad: online().fleet(120, bridge=True).step(bad(X)),
    "fleet targets": lambda bad: [(f := online().fleet(120)).learn(X, bad(Y)), f.step(X)],
    "sequences": lambda bad: pooled().fit([X, bad(X)], [0, 1]).decision_function([bad(X)]),
    "sequences 1-D": lambda bad: pooled().fit([SIGNAL, bad(Y)], [0, 1]).input_scale_,
    "segmenter": lambda bad: el.ESNSegmenter(random_state=0).fit(bad(Y), LABELS).predict_proba(Y),
    "AutoForecaster": lambda bad: el.AutoForecaster().fit(bad(Y)).forecast(3),
    "many series": lambda bad: el.AutoForecaster().fit([SIGNAL, bad(Y)]).forecast(3),
    "a dict of series": lambda bad: el.AutoForecaster().fit({"a": bad(Y)}).forecast(3)["a"],
    "history": lambda bad: el.AutoForecaster().fit(Y).forecast(3, history=bad(Y)[:51]),
    "update": lambda bad: el.AutoForecaster().fit(Y).update(bad(Y)[50]).forecast(3),
    "exog": lambda bad: el.AutoForecaster().fit(Y, exog=bad(X)).forecast(3, exog=X[:3]),
    "future exog": lambda bad: el.AutoForecaster().fit(Y, exog=X).forecast(3, exog=bad(X)[49:52]),
    "ESNForecaster": lambda bad: el.ESNForecaster(random_state=0).fit(bad(Y)).forecast(3),
    "tune": lambda bad: el.tune(esn(), X, bad(Y), n_trials=2, random_state=0).best_error,
    "valid time": lambda bad: el.valid_time(X, bad(X)),
}


def spoil(values, *, mask):
    hidden = np.zeros(values.shape, bool)
    hidden[(50, 0)[: values.ndim]] = True
    if mask:
        return np.ma.array(np.where(hidden, -9999, values), mask=hidden)
    return np.where(hidden, np.nan, values)


def outcome(call, **options):
    try:
        return np.asarray(call(lambda values: spoil(values, **options)), float)
    except ValueError as error:
        assert any(word in str(error) for word in ("NaN", "finite", "missing", "no value"))
        return str(error)


@pytest.mark.parametrize("name", CALLS)
def test_a_masked_value_counts_as_nan(name):
    assert_array_equal(outcome(CALLS[name], mask=True), outcome(CALLS[name], mask=False))


def test_a_mask_that_hides_nothing_changes_nothing():
    counts = (100 * X).astype(int)
    assert_array_equal(*(el.Ridge().fit(rows, Y).coef_ for rows in (np.ma.array(counts), counts)))


def test_a_variable_on_disk_that_reads_as_masked():
    class Variable:  # as in netCDF4
        shape, dtype, set_auto_mask = X.shape, np.dtype("int16"), None

        def __getitem__(self, rows):
            return spoil(X, mask=True).astype("int16")[rows]

    with pytest.raises(ValueError, match="NaN at row 50, column 0"):
        el.Ridge().fit(Variable(), Y)
