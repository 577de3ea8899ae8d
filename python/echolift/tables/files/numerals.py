"""Turn columns of text into numbers, whichever marks they use for decimals and thousands."""

import decimal as exact
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

MISSING = frozenset(
    ["", "NA", "na", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NAN", "NULL", "null", "None"]
)
_TRUTH = "(?i)true|false"
_GAPS = " \u00a0\u202f\u2009'’"
UNIT = (
    r"[%€£¥₹₩₽₺]|[A-Z]{0,2}\$|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK|DKK|PLN|CZK|kr\.?|zł|Kč"
)
_AROUND = rf"(?<![^\s\d(+−-])(?:{UNIT})(?![^\s\d.,()+−-])"


def find_decimal(columns: Iterable["pd.Series[str]"], sep: str) -> str:
    """Return the decimal mark that the cells prove, or refuse if 1,234 could be either."""
    columns = [column[column.map(type).isin([str])].astype(object) for column in columns]
    if any(re.search(r"[$£]\d+,\d{3}", "\n".join(column.iloc[:1000])) for column in columns):
        return "."
    columns = [_without_unit(column) for column in columns]
    text = "\n".join("\n".join(column.to_numpy()) for column in columns)
    proofs = {}
    for mark, other in (".,", ",."):
        # Anything but one to three digits, the mark and exactly three more is no thousand.
        pattern = (
            rf"(?m)^[-+−]?(?:[\d{other}{_GAPS}]*[{mark}](?:\d\d?|\d{{4,}}|\d+[eE][-+]?\d+)"
            rf"|(?:0?|\d{{4,}}|\d+[{other}{_GAPS}][\d{other}{_GAPS}]+)[{mark}]\d{{3}}"
            rf"|\d{{1,3}}(?:[{other}]\d{{3}}){{2,}}) *$"
        )
        if mark in text or other in text:
            proofs[mark] = len(re.findall(pattern, text[:100_000])) or (
                mark in text and bool(re.search(pattern, text))
            )
    if any(proofs.values()):
        return max(proofs, key=lambda mark: proofs[mark])
    # A point is in doubt only where semicolons suggest a European spreadsheet.
    doubtful = rf"[-+−]?\d{{1,3}}[{'.,' if sep == ';' or ',' in text else ','}]\d{{3}} *"
    if re.search(rf"(?m)^{doubtful}$", text):
        found = next(hits for c in columns if len(hits := c[c.str.fullmatch(doubtful)]))
        raise ValueError(
            f"line {found.index[0]}: {found.iloc[0]!r} may have a decimal or a thousands mark; "
            "give decimal='.' or decimal=','"
        )
    return "."


def _without_unit(cells: "pd.Series[str]") -> "pd.Series[str]":
    """Take the currency or the percent sign off amounts. A cell with another one stays text."""
    text = "\n".join(cells.to_numpy())
    if not re.search(r"[^-+\d.,\n]", text) or not (found := re.search(_AROUND, text)):
        return cells
    bare = cells.str.replace(rf"\s*{re.escape(found[0])}\s*", "", n=1, regex=True).str.strip()
    bare = bare.str.replace(r"^\((.*)\)$", r"-\1", regex=True)  # an accountant's negative
    if found[0] == "%":  # Beside 5%, 0.05 may be the same or a hundred times less.
        return bare.where(cells.str.contains(r"%|^[\s0.,]*$"), "nan")
    return bare


def parse_numbers(cells: "pd.Series[Any]", decimal: str) -> "pd.Series[float]":
    """Return the cells, none of them missing, as floats, with NaN for what is not a number."""
    if cells.dtype.kind in "iuf":
        return cells.astype(float)
    cells = cells.astype(object)
    if pd.api.types.infer_dtype(cells) not in (
        "string",
        "empty",
    ):  # Typed numbers stay as they are.
        kinds = cells.map(type)
        values = cells.where(kinds.isin([int, float, exact.Decimal])).astype(float)
        values[kinds.isin([str])] = parse_numbers(cells[kinds.isin([str])], decimal).to_numpy()
        return values
    cells = _without_unit(cells)
    text = "".join(cells.to_numpy())
    if not re.search(r"\d|inf", text, re.I):
        return pd.Series(np.nan, cells.index, name=cells.name)
    if not text.isascii():
        cells = cells.str.normalize("NFKC").str.replace("−", "-")
    marks = ("." if decimal == "," else ",") + _GAPS
    if any(mark in text for mark in marks):
        cells = cells.str.strip()
        groups = rf"[-+]?[1-9]\d{{0,2}}(?:[{marks}]\d{{2,3}})*[{marks}]\d{{3}}(?:[{decimal}]\d*)?"
        grouped = cells.str.fullmatch(groups)
        stray = cells.str.contains(f"[{marks}]") & ~grouped
        cells = cells.mask(grouped, cells[grouped].str.replace(f"[{marks}]", "", regex=True))
        cells = cells.mask(stray, "nan")
    if decimal == ",":
        cells = cells.str.replace(",", ".")
    if "_" not in text:  # Python reads 1_2 as 12.
        with suppress(ValueError):
            return cells.astype(float)
    # to_numeric can be wrong in the last digit, so it only says which cells are numbers.
    return cells.where(pd.to_numeric(cells, errors="coerce").notna(), "nan").astype(float)


def to_floats(
    cells: "pd.Series[str]", decimal: str, na: Collection[str], *, required: bool
) -> "pd.Series[float] | None":
    """Return a column as floats, or None if it is text and not `required`.

    The series is named after its column and indexed by line number.
    """
    if cells.dtype.kind in "iuf" + "b" * required:
        values = cells.astype(float)
    elif isinstance(cells.dtype, pd.CategoricalDtype):
        distinct = cells.drop_duplicates()
        found = to_floats(distinct.astype(object), decimal, na, required=required)
        if found is None:
            return None
        table = np.full(len(cells.cat.categories) + 1, np.nan)
        table[distinct.cat.codes] = found
        values = pd.Series(table[cells.cat.codes], cells.index)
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
        values, words = _numbers_and_words(pd.Series(distinct, dtype=object), decimal, na)
        texts = pd.Series([str(cell).strip() for cell in distinct], dtype=object)
        if len(words) >= values.nunique() and not words.str.fullmatch(_TRUTH).all():
            kinds = pd.Categorical(texts.mask(texts.isin(["", *na])))
            return pd.Series(kinds.take(codes, allow_fill=True), cells.index)
    floats = to_floats(cells, decimal, na, required=True)
    assert floats is not None
    return floats


def _numbers_and_words(
    cells: "pd.Series[Any]", decimal: str, na: Collection[str]
) -> tuple["pd.Series[float]", "pd.Series[str]"]:
    """Return the filled cells as floats, and those that are neither numbers nor markers."""
    filled = cells.dropna().astype(object)
    values = parse_numbers(filled, decimal)
    words = filled[values.isna()].map(str).astype(object).str.strip()
    return values, words[~words.isin([*MISSING, *na])]
