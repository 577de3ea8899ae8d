"""Inputs as numbers: one indicator column per category of a text or categorical column."""

from __future__ import annotations

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from ...._utils.estimator import Saveable
from ...._utils.typing import Array

MOST_CATEGORIES = 32


@dataclass(frozen=True)
class Coding(Saveable):
    """The columns of one kind of input, and the categories of those that are not numbers.

    Categories are kept as text, commonest first. None among them stands for a missing value, which
    in a column such as a promotion type means that there was none.
    """

    names: list[Any]
    categories: list[list[str | None] | None]
    shares: list[Array | None]  # of the training rows, for the categories that have a column

    @classmethod
    def of_numbers(cls, names: list[Any]) -> Coding:
        return cls(names, [None] * len(names), [None] * len(names))

    @classmethod
    def learn(cls, columns: dict[Any, Any], role: str) -> Coding:
        """Find the categories in pandas columns."""
        coding = cls.of_numbers(list(columns))
        for i, (name, column) in enumerate(columns.items()):
            if not holds_text(column):
                continue
            codes, keys = _keys(column)
            totals: dict[str | None, int] = {}
            for key, count in zip(keys, np.bincount(codes).tolist(), strict=True):
                totals[key] = totals.get(key, 0) + count
            ranked = sorted(totals, key=lambda key: (-totals[key], key is None, key))
            coding.categories[i] = ranked
            coding.shares[i] = np.array([totals[k] for k in ranked[:MOST_CATEGORIES]]) / len(codes)
            if len(ranked) > MOST_CATEGORIES:
                warnings.warn(
                    f"column {name!r} of {role} has {len(ranked):,} categories; the "
                    f"{MOST_CATEGORIES} commonest are told apart, and the others count as one",
                    stacklevel=2,
                )
        return coding

    @property
    def has_text(self) -> bool:
        return any(categories is not None for categories in self.categories)

    def sources(self) -> list[Any]:
        """Return the name of the column that each encoded column comes from."""
        widths = [1 if shares is None else len(shares) for shares in self.shares]
        return [name for name, width in zip(self.names, widths, strict=True) for _ in range(width)]

    def encoded_names(self) -> list[Any]:
        names = []
        for name, categories in zip(self.names, self.categories, strict=True):
            if categories is None:
                names.append(name)
            else:
                names += [f"{name}={category}" for category in categories[:MOST_CATEGORIES]]
        return names

    def encode(self, columns: Sequence[Any], n_rows: int, role: str) -> Array:
        """Return pandas columns, in the order of `names`, as floats with NaN for what is missing.

        A category that was not learnt counts as the average of those that were.
        """
        blocks = [np.empty((n_rows, 0))]
        for i, (name, column) in enumerate(zip(self.names, columns, strict=True)):
            categories, shares = self.categories[i], self.shares[i]
            if categories is None or shares is None:
                blocks.append(as_floats(column, name, role)[:, None])
                continue
            codes, keys = _keys(column)
            ranks = {category: rank for rank, category in enumerate(categories)}
            found = np.array([ranks.get(key, -1) for key in keys], dtype=np.intp)
            table = (found[:, None] == np.arange(len(shares))).astype(np.float64)
            table[found < 0] = shares
            if None in keys and None not in ranks:
                table[keys.index(None)] = np.nan
            if unseen := [key for key in keys if key is not None and key not in ranks]:
                warnings.warn(
                    f"column {name!r} of {role} has categories that fit did not see: "
                    f"{list_some(unseen)}; each counts as the average of those that it saw",
                    stacklevel=2,
                )
            blocks.append(table[codes])
        return np.hstack(blocks)

    def _check_state(self) -> None:
        for _, categories, shares in zip(self.names, self.categories, self.shares, strict=True):
            shape = None if categories is None else (len(categories[:MOST_CATEGORIES]),)
            if getattr(shares, "shape", None) != shape:
                raise ValueError("the categories of an input and their shares differ in number")


def holds_text(column: Any) -> bool:
    """Tell whether a pandas column is categorical, or has text that does not spell numbers."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return True
    if column.dtype.kind in "biufcmM":
        return False
    try:
        column.to_numpy(dtype=np.float64, na_value=np.nan)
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


def _keys(column: Any) -> tuple[Array, list[str | None]]:
    """Return the distinct values as text, and the place of each row among them."""
    codes, values = pd.factorize(column)
    # A missing value turns a column of integers into floats.
    keys: list[str | None] = [
        str(int(value) if isinstance(value, float) and value.is_integer() else value)
        for value in values.tolist()
    ]
    if (codes < 0).any():
        return np.where(codes < 0, len(keys), codes), [*keys, None]
    return codes, keys
