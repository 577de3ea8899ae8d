"""Turn columns of text into numbers, whichever marks they use for decimals and thousands."""

import re
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
import pandas as pd

from ..._core import tables as core

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"]
)
UNCALCULATED = "a formula that was never calculated"  # in place of a worksheet's cell
_MOST_OFFERS = 12  # such as 10%, 20% and none, which are categories
_TRUTH = "(?i)true|false"


def find_decimal(columns: Iterable["pd.Series[Any]"], sep: str) -> str:
    """Return the decimal mark that the cells prove, or refuse if 1,234 could be either."""
    found: list[Any] = [(column, *core.count_marks(column.tolist())) for column in columns]
    points, commas = sum(own[1] for own in found), sum(own[2] for own in found)
    for column, _, _, with_point, with_comma in () if points or commas else found:
        # A point is in doubt only where semicolons suggest a European spreadsheet.
        if (place := with_point if with_comma < 0 and sep == ";" else with_comma) >= 0:
            raise ValueError(
                f"line {column.index[place]}: {column.iloc[place]!r} may have a decimal or a "
                "thousands mark; give decimal='.' or decimal=','"
            )
    return "," if commas > points else "."


def parse_numbers(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    """Return the cells as floats, with NaN for what is not a number."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    return pd.Series(core.parse_numbers(cells.tolist(), decimal), cells.index, name=cells.name)


def to_floats(
    cells: "pd.Series[str]", decimal: str, na: Collection[str], *, required: bool
) -> "pd.Series[float] | None":
    """Return a column as floats, or None if it is text and not `required`.

    The series is named after its column and indexed by line number.
    """
    if cells.dtype.kind in "iuf" + "b" * required:
        values = cells.astype(float)
    elif cells.dtype.kind in "bmM" and not required:
        return None
    else:
        values, words = _numbers_and_words(cells, decimal, na)
        if required and not values.count() and words.str.fullmatch(_TRUTH).all():
            values = words.str.lower().eq("true").astype(float)
        elif len(words):
            # Many copies of one word among varied numbers are a marker for missing values.
            wordy = values.count() < len(words) and values.nunique() <= words.nunique()
            misspelt = values.count() and words.str.fullmatch(r"\W*\d[\d\W]*").all()
            if wordy and not misspelt and not required:
                return None
            word = words.iloc[0]
            fix = "give decimal=" if re.fullmatch(r"[-+\d.,]*\d", word) else "correct it"
            if np.isfinite(core.parse_numbers([word], decimal)[0]):
                fix = "give it the currency or percent sign of the others"
            raise ValueError(
                f"line {words.index[0]}: {word[:40]!r} in column {cells.name!r} is not a number; "
                f"{fix}, list it in na_values=, or choose other columns with columns="
            )
        values = values.reindex(cells.index)
    if na:
        markers = pd.to_numeric(pd.Series([m.replace(",", ".") for m in na]), errors="coerce")
        values = values.mask(values.isin(markers))
    infinite = values[np.isinf(values)]
    if len(infinite):
        raise ValueError(
            f"line {infinite.index[0]}: {infinite.iloc[0]} in column {cells.name!r} is not finite; "
            "correct it or list it in na_values="
        )
    return values


def to_input(cells: "pd.Series[Any]", decimal: str, na: Collection[str]) -> "pd.Series[Any]":
    """Return a column as floats, or as categories if it has as many distinct words as numbers."""
    if not cells.count():
        raise ValueError(f"column {cells.name!r} has no values; change inputs=")
    if cells.dtype.kind not in "biuf":
        codes, distinct = pd.factorize(cells)
        values, words = _numbers_and_words(
            pd.Series(distinct, None, object, cells.name), decimal, na
        )
        texts = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
        offers = len(words) and len(texts) <= _MOST_OFFERS and texts.str.contains("[%$€£]").any()
        if (len(words) >= values.nunique() or offers) and not words.str.fullmatch(_TRUTH).all():
            kinds = pd.Categorical(texts.mask(texts.isin(["", *na])))
            return pd.Series(kinds.take(codes, allow_fill=True), cells.index)
    floats = to_floats(cells, decimal, na, required=True)
    assert floats is not None
    return floats


def _numbers_and_words(
    cells: "pd.Series[Any]", decimal: str, na: Collection[str]
) -> tuple["pd.Series[float]", "pd.Series[str]"]:
    """Return the filled cells as floats, and those that are neither numbers nor markers."""
    values = parse_numbers(filled := cells.dropna(), decimal)
    words = filled[values.isna()].map(str).astype(object).str.strip()
    if (words == UNCALCULATED).any():
        raise ValueError(
            f"column {cells.name!r} has {UNCALCULATED}; open the file in a spreadsheet program "
            "and save it"
        )
    return values, words[~words.isin([*MISSING, *na])]
