"""Inputs as numbers: one indicator column per category of a text or categorical column."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...._utils.estimator import Saveable
from ...._utils.runtime import warn
from ...._utils.typing import Array

MOST_CATEGORIES = 32
Codes = dict[str, int] | None  # the number that stands for each text; None if there is no text


class RawColumn(NamedTuple):
    """An input as it was given, with text as numbers."""

    values: Array
    codes: Codes

    @classmethod
    def of(cls, column: Any, codes: Codes, label: Any, role: str) -> RawColumn:
        """Read a pandas column that goes on from earlier rows, whose `codes` may be {} so far."""
        if codes is None or not (codes or holds_text(column)):
            values = as_floats(column, label, role)
            return cls(values, {} if codes == {} and np.isnan(values).all() else None)
        places, texts = _texts(column)
        if new := [text for text in dict.fromkeys(texts) if text is not None and text not in codes]:
            codes = codes | {text: len(codes) + i for i, text in enumerate(new)}
        table = np.array([np.nan if text is None else codes[text] for text in texts], np.float64)
        return cls(table[places], codes)

    def categories(self) -> tuple[Array, list[str | None]]:
        """Return the place of each row among the distinct values, and those as text."""
        places, texts = _texts(self.values)
        names = list(self.codes or ())
        return places, [text and names[int(text)] for text in texts] if names else texts


@dataclass(frozen=True)
class Coding(Saveable):
    """How a model sees the inputs of one role.

    Categories are kept as text, commonest first. None among them stands for a missing value, which
    in a column such as a promotion type means that there was none. A blank column has only that.
    """

    names: list[Any]
    categories: list[list[str | None] | None]
    shares: list[Array | None]  # of the training rows, for the categories that have a column
    blanks: Array | None = None  # what a missing value counts as, in each encoded column

    @classmethod
    def of_numbers(cls, names: list[Any]) -> Coding:
        return cls(names, [None] * len(names), [None] * len(names))

    @classmethod
    def learn(cls, columns: dict[Any, RawColumn], role: str) -> Coding:
        """Find the categories. A blank is 0 in a flag, and the mean of the others in a constant."""
        coding = cls.of_numbers(list(columns))
        for i, (name, column) in enumerate(columns.items()):
            if (blank := np.isnan(column.values).all()) or column.codes:
                places, texts = column.categories()
                counts = dict(zip(texts, np.bincount(places).tolist(), strict=True))
                ranked = sorted(counts, key=lambda text: (-counts[text], text is None, text))
                shares = np.array([counts[text] for text in ranked[:MOST_CATEGORIES]]) / len(places)
                coding.categories[i], coding.shares[i] = ranked, shares
                if blank:
                    warn(f"input {name!r} has no values, so the model goes without it")
                if len(ranked) > MOST_CATEGORIES:
                    warn(
                        f"column {name!r} of {role} has {len(ranked):,} categories; the "
                        f"{MOST_CATEGORIES} commonest are told apart, and the others count as one"
                    )
        if role == "static":
            return replace(coding, blanks=column_means(coding.encode(list(columns.values()))))
        flags = {c for c, own in columns.items() if own.codes is None and _is_flag(own.values)}
        blanks = np.array([0 if name in flags else np.nan for name in coding.sources()])
        return replace(coding, blanks=blanks) if flags else coding

    def sources(self) -> list[Any]:
        """Return the name of the column that each encoded column comes from."""
        widths = [1 if shares is None else len(shares) for shares in self.shares]
        return [name for name, width in zip(self.names, widths, strict=True) for _ in range(width)]

    def encoded_names(self) -> list[Any]:
        names = []
        for name, own in zip(self.names, self.categories, strict=True):
            names += [name] if own is None else [f"{name}={text}" for text in own[:MOST_CATEGORIES]]
        return names

    def encode(self, columns: Sequence[RawColumn], role: str | None = None) -> Array:
        """Return columns, in the order of `names`, as floats with NaN for what is missing.

        A category that was not learnt counts as the average of those that were. If the columns'
        `role` is given, it is warned of.
        """
        blocks = []
        for name, column, categories, shares in zip(
            self.names, columns, self.categories, self.shares, strict=True
        ):
            if categories is None or shares is None:
                blocks.append(column.values)
                continue
            places, texts = column.categories()
            ranks = {category: rank for rank, category in enumerate(categories)}
            found = np.array([ranks.get(text, -1) for text in texts], dtype=np.intp)
            table = (found[:, None] == np.arange(len(shares))).astype(np.float64)
            table[found < 0] = shares
            if None in texts and None not in ranks:
                table[texts.index(None)] = np.nan
            if role and (unseen := [text for text in texts if text and text not in ranks]):
                warn(
                    f"column {name!r} of {role} has categories that fit did not see: "
                    f"{list_some(unseen)}; each counts as the average of those that it saw"
                )
            blocks.append(table[places])
        rows = np.column_stack(blocks)
        return rows if self.blanks is None else np.where(np.isnan(rows), self.blanks, rows)

    def _check_state(self) -> None:
        for _, categories, shares in zip(self.names, self.categories, self.shares, strict=True):
            shape = None if categories is None else (len(categories[:MOST_CATEGORIES]),)
            if getattr(shares, "shape", None) != shape:
                raise ValueError("the categories of an input and their shares differ in number")


def _is_flag(values: Array) -> bool:
    """Tell whether a column has one value when it is on, and is blank when it is off."""
    if not (n_blank := np.isnan(values).sum()):
        return False
    on = values[np.abs(values) > 0]
    # Beside zeros, a few blanks are values that are missing.
    return len(on) > 0 and on.min() == on.max() and (n_blank > len(on) or not (values == 0).any())


def holds_text(column: Any) -> bool:
    """Tell whether a pandas column is categorical, or has text that does not spell numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biufcmM":
        return False
    try:
        for part in column.take(np.arange(min(len(column), 8))), column:  # Most text shows at once.
            part.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError):
        return bool(pd.api.types.infer_dtype(column) not in ("date", "datetime", "period"))
    return False


def as_floats(column: Any, label: Any, name: str) -> Array:
    try:
        if column.dtype.kind in "mMc":
            raise TypeError(f"it is {column.dtype}")
        return np.asarray(column.to_numpy(dtype=np.float64, na_value=np.nan))
    except (TypeError, ValueError) as error:
        raise ValueError(f"column {label!r} of {name} must hold only numbers: {error}") from None


def column_means(rows: Array) -> Array:
    """Return the mean of each column's values, or 0 if it has none."""
    return np.asarray(np.nansum(rows, axis=0) / np.maximum((~np.isnan(rows)).sum(axis=0), 1))


def list_some(items: Sequence[Any], most: int = 5) -> str:
    more = len(items) - most
    return ", ".join(map(repr, items[:most])) + (f" and {more:,} more" if more > 0 else "")


def _texts(column: Any) -> tuple[Array, list[str | None]]:
    """Return the place of each row among the distinct values, and those as text or None."""
    places, values = pd.Series(column, dtype=column.dtype).factorize()
    # A missing value turns a column of integers into floats.
    texts: list[str | None] = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in values.tolist()
    ]
    if (places < 0).any():
        return np.where(places < 0, len(texts), places), [*texts, None]
    return places, texts
