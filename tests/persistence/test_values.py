"""Everything that the format holds comes back equal, and of the same type."""

import datetime as dt
import zipfile
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LinearRegression

from echolift import load, save
from echolift._utils.estimator import SAVEABLE, Saveable
from echolift.tables import Step


@pytest.fixture
def again(toy, path):
    def round_trip(value):
        save(toy(value), path)
        restored = load(path).payload
        assert type(restored) is type(value)
        return restored

    return round_trip


HOLIDAYS = pd.offsets.CustomBusinessDay(weekmask="Sun Mon Tue", holidays=["2024-01-02"])
PLAIN = [
    *(None, True, 2**100, 0.1, -0.0, float("inf"), -float("inf"), float("nan"), "é\n\ud800", b"\0"),
    *(np.float32(0.1), np.float64("nan"), np.uint64(2**64 - 1), np.True_, np.str_("a")),
    *(np.datetime64("2024-01-01"), np.timedelta64(3, "ns"), np.longdouble(1) / 3),
    *(np.dtype("float32"), np.float32, float, range(1, 9, 2), slice(None, 3), {1}),
    [1, (2.0, [()])],
    {1: "a", (2, "b"): None, "type": "array", None: {}},
    *(pd.NA, pd.NaT, dt.date(2024, 2, 29), dt.timedelta(-1, 5), pd.Timedelta("36h")),
    dt.datetime(2024, 10, 27, 2, 30, fold=1, tzinfo=ZoneInfo("Europe/Paris")),
    pd.Timestamp("2024-10-27 01:30:00.000000001", tz="UTC").tz_convert("Europe/Paris"),
    *(pd.Timestamp("1500-01-01"), pd.Timestamp("2024-01-01T00:00+05:30")),
    *(pd.Period("2024Q1", "Q-MAR"), pd.offsets.Minute(15), pd.offsets.Week(2, weekday=3)),
    *(pd.DateOffset(months=2, day=31), pd.offsets.BusinessHour(start="08:00"), HOLIDAYS),
    Step("month", 3, day=31),
]


@pytest.mark.parametrize("value", PLAIN, ids=ascii)
def test_plain_values(again, value):
    assert repr(again(value)) == repr(value)


@pytest.mark.parametrize(
    "values",
    [
        np.asfortranarray(np.arange(6, dtype="float32").reshape(2, 3)),
        np.arange(10)[::-3],
        np.array(1.5),
        np.empty((0, 3)),
        np.array([np.nan, np.inf]),
        np.array(["a", "bc"]),
        np.array([["a", None], [1, 2.5]], dtype=object),
        np.fromiter([(1, 2), (3, 4)], dtype=object),
        np.array([(1, 2.0)], dtype=[("a", "i4"), ("b", "f8")]),
    ],
)
def test_arrays(again, values):
    restored = again(values)
    np.testing.assert_array_equal(restored, values, strict=True)
    assert restored.flags.writeable and restored.flags.aligned
    assert np.isfortran(restored) == np.isfortran(values)


def test_arrays_come_back_in_native_byte_order(again):
    swapped = np.arange(3.0).astype(np.dtype(float).newbyteorder())
    np.testing.assert_array_equal(again(swapped), np.arange(3.0), strict=True)


@pytest.mark.parametrize(
    "kind", ["csr_array", "csr_matrix", "csc_array", "coo_matrix", "lil_array"]
)
@pytest.mark.parametrize("density", [0, 0.4])
def test_sparse(again, rng, kind, density):
    dense = rng.random((4, 7), dtype="float32") * (rng.random((4, 7)) < density)
    np.testing.assert_array_equal(again(getattr(sparse, kind)(dense)).toarray(), dense, strict=True)


@pytest.mark.parametrize("bits", ["PCG64", "PCG64DXSM", "MT19937", "Philox", "SFC64"])
def test_generators_go_on_where_they_were(again, bits):
    stream = np.random.Generator(getattr(np.random, bits)(5))
    stream.random(3, dtype="float32")
    stream.spawn(2)
    restored = again(stream)
    assert restored.random(dtype="float32") == stream.random(dtype="float32")
    assert restored.spawn(1)[0].random() == stream.spawn(1)[0].random()


def test_random_state_keeps_its_spare_gaussian(again):
    stream = np.random.RandomState(1)
    stream.randn()
    np.testing.assert_array_equal(again(stream).randn(3), stream.randn(3))


INDEXES = [
    pd.RangeIndex(2, 11, 3, name="row"),
    pd.Index([1.5, np.nan, 3]),
    pd.Index(["a", None, "c"], name=("x", 1)),
    pd.Index(["a", 1, (2, 3)], dtype=object),
    pd.Index([1, None, 3], dtype="Int32"),
    pd.date_range("2024-10-27 01:00", periods=3, freq="h", tz="Europe/Paris", name="time"),
    pd.date_range("2024-03-30", periods=3, freq="D", tz="Europe/Paris"),
    pd.date_range("2024-01-01", periods=3, freq=HOLIDAYS, unit="s"),
    pd.DatetimeIndex(["2024-01-01", None, "2023-01-01"], tz="UTC"),
    pd.period_range("2024-01", periods=3, freq="2M", name="month"),
    pd.timedelta_range("1s", periods=3, freq="250ms"),
    pd.CategoricalIndex(["b", "a", None], categories=["b", "a"], ordered=True),
    pd.interval_range(0, 3),
    pd.MultiIndex.from_arrays([list("aab"), pd.date_range("2024", periods=3)], names=["id", None]),
]


@pytest.mark.parametrize("index", INDEXES, ids=lambda index: str(index.dtype))
def test_pandas(again, index):
    restored = again(index)
    pd.testing.assert_index_equal(restored, index, exact=True)
    assert getattr(restored, "freq", None) == getattr(index, "freq", None)
    series = pd.Series(index.to_flat_index(), index=index, name=7)
    pd.testing.assert_series_equal(again(series), series)
    frame = pd.DataFrame({"a": [1, 2, 3], "b": series.array, "c": 0.5}).set_axis(index)
    frame.columns = ["a", "a", 3]
    pd.testing.assert_frame_equal(again(frame), frame)


def test_what_was_shared_stays_shared(again, toy, rng):
    values, part = np.ones(3), toy(rng).fit()
    restored = again([values, part, {"x": values}, part, rng])
    assert restored[0] is restored[2]["x"] and restored[1] is restored[3]
    assert restored[4] is restored[1].payload


def test_equal_models_give_equal_files_without_a_scikit_learn_stamp(toy, path):
    save(toy(toy()).fit(), path)
    first = path.read_bytes()
    save(load(path), path)
    assert path.read_bytes() == first and b"sklearn" not in first
    assert zipfile.ZipFile(path).namelist()[:2] == ["model.json", "arrays/0.npy"]


def test_pickling_hooks_are_used(monkeypatch, path):
    class Holder(Saveable):
        def __getstate__(self):
            return {"count": self.handle()}

        def __setstate__(self, state):
            self.handle = lambda: state["count"] + 1

    Holder.__getstate__.__module__ = Holder.__setstate__.__module__ = "echolift.holder"
    monkeypatch.setitem(SAVEABLE, "Holder", Holder)
    holder = Holder()
    holder.handle = lambda: 4
    save(holder, path)
    assert load(path).handle() == 5


def test_what_cannot_be_saved_is_named_and_the_old_file_stays(toy, path):
    class Toy(toy):
        pass

    loop = []
    loop.append(loop)
    path.write_bytes(b"old")
    for value in (np.tanh, len, LinearRegression(), Toy(), np.ma.array([1]), loop):
        with pytest.raises(TypeError, match=r"cannot save Toy\.payload\['f'\]\.payload"):
            save(toy({"f": toy(value)}), path)
    with pytest.raises(TypeError, match=r"save\(model, path\)"):
        save(path, toy())
    assert path.read_bytes() == b"old" and list(path.parent.iterdir()) == [path]
