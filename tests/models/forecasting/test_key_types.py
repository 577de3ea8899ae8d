"""Ids and times come back in the types that they were given in, from a saved model too."""

import datetime as dt
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

import echolift as el

pa = pytest.importorskip("pyarrow")
pl = pytest.importorskip("polars")

TEXT, NUMBERS = ["a", "b"], [7, 9]
IDS = {
    "string": pa.array(TEXT),
    "large_string": pa.array(TEXT, pa.large_string()),
    "dictionary": pa.array(TEXT, pa.dictionary(pa.int8(), pa.string())),
    "large dictionary": pa.array(TEXT, pa.large_string()).dictionary_encode(),
    "dictionary of numbers": pa.array(NUMBERS).dictionary_encode(),
    "uint8": pa.array(NUMBERS, pa.uint8()),
    "float32": pa.array(NUMBERS, pa.float32()),
    "decimal": pa.array(map(Decimal, NUMBERS), pa.decimal128(9, 2)),
    "date": pa.array([dt.date(2020, 1, 1), dt.date(2021, 1, 1)]),
}
DAYS = pa.array(np.arange("2024-01-01", "2024-01-31", dtype="M8[D]").astype("M8[s]"))
ZONES = [None, "UTC", "Etc/UTC", "+01:00", "Europe/Berlin"]
TIMES = {str(zone): DAYS.cast(pa.timestamp("ms", zone)) for zone in ZONES}
TIMES |= {"seconds": DAYS, "date32": DAYS.cast(pa.date32()), "date64": DAYS.cast(pa.date64())}
TIMES |= {"int16": pa.array(range(30), pa.int16())}
CASES = [(name, "None") for name in IDS] + [("string", name) for name in TIMES]
LIBRARIES = {
    "arrow": lambda table: table,
    "polars": pl.from_arrow,
    "pandas": lambda table: table.to_pandas(),
    "pandas on arrow": lambda table: table.to_pandas(types_mapper=pd.ArrowDtype),
}


def long_table(ids="string", times="None"):
    rows = np.arange(60)
    y = 10 + np.random.default_rng(0).normal(size=60)
    keys = {"unique_id": IDS[ids].take(rows // 30), "ds": TIMES[times].take(rows % 30)}
    return pa.table(keys | {"y": y})


def key_types(table):
    if isinstance(table, pa.Table):
        return table.schema.types[:2]
    return [table[name].dtype for name in ("unique_id", "ds")]


def assert_types_come_back(table, tmp_path):
    model = el.AutoForecaster(2).fit(table)
    el.save(model, tmp_path / "model")
    for own in model, el.load(tmp_path / "model"):
        for result in own.forecast(2), own.explain(2), own.forecast_quantiles(2, [0.5]):
            assert key_types(result) == key_types(table)
        fitted = own.fitted_values()
        for name in "unique_id", "ds":
            assert list(fitted[name]) == list(table[name])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(("ids", "times"), CASES)
def test_types_of_every_library(library, ids, times, tmp_path):
    try:
        table = LIBRARIES[library](long_table(ids, times))
        if library == "pandas on arrow":
            pa.array(IDS[ids].to_pylist(), IDS[ids].type)
    except (pa.ArrowNotImplementedError, pl.exceptions.ComputeError):
        pytest.skip("this version of the library cannot build such a column")
    assert_types_come_back(table, tmp_path)


def test_the_categories_of_polars(tmp_path):
    kinds = [pl.Categorical, pl.Enum(["a", "b", "c"])]
    if hasattr(pl, "Categories"):
        kinds.append(pl.Categorical(pl.Categories("shops", "sales", pl.UInt8)))
    for kind in kinds:
        assert_types_come_back(pl.from_arrow(long_table()).cast({"unique_id": kind}), tmp_path)


@pytest.mark.parametrize("first", [7, 2**100])
def test_ids_of_128_bits(first, tmp_path):
    if not hasattr(pl, "Int128"):
        pytest.skip("this version of polars has no such type")
    ids = pl.Series([first] * 30 + [first + 1] * 30, dtype=pl.Int128)
    assert_types_come_back(pl.from_arrow(long_table()).with_columns(unique_id=ids), tmp_path)


def with_ids(ids):
    return long_table().set_column(0, "unique_id", ids)


def test_string_views_in_pandas(tmp_path):
    ids = pa.array(["a"] * 30 + ["b"] * 30, pa.string_view())
    table = LIBRARIES["pandas on arrow"](with_ids(ids).append_column("region", ids))
    el.save(el.AutoForecaster(1).fit(table).update(table), tmp_path / "model")
    assert list(el.load(tmp_path / "model").forecast(1).unique_id) == TEXT


@pytest.mark.skipif(not hasattr(pa, "uuid"), reason="this version of Arrow has no such type")
def test_uuids(tmp_path):
    table = with_ids(pa.array([b"a" * 16] * 30 + [b"b" * 16] * 30, pa.uuid()))
    assert_types_come_back(table, tmp_path)
    with pytest.raises(ValueError, match="column 'unique_id'.*uuid.*text or integers"):
        el.AutoForecaster(1).fit(LIBRARIES["pandas on arrow"](table))


@pytest.mark.parametrize("library", LIBRARIES)
def test_ids_that_are_lists_are_refused_by_name(library):
    table = LIBRARIES[library](with_ids(pa.array([[1]] * 30 + [[2]] * 30)))
    with pytest.raises(ValueError, match="column 'unique_id'.*text or integers"):
        el.AutoForecaster(1).fit(table)


def test_categories_read_from_parquet_on_arrow(tmp_path):
    table = long_table().to_pandas().astype({"unique_id": "category"})
    table.assign(region=table.unique_id).to_parquet(tmp_path / "table")
    assert_types_come_back(pd.read_parquet(tmp_path / "table", dtype_backend="pyarrow"), tmp_path)


def test_a_narrow_dictionary_makes_room_for_new_ids():
    model = el.AutoForecaster(1).fit(long_table("dictionary"))
    new = {
        "unique_id": [f"n{i}" for i in range(300)],
        "ds": DAYS.take([29] * 300),
        "y": [9.0] * 300,
    }
    assert len(model.update(pa.table(new)).forecast(1)) == 302
