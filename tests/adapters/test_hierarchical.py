"""The manual's recipe for hierarchicalforecast."""

import re
from pathlib import Path

import numpy as np
import pytest

from echolift import AutoForecaster


def test_the_recipe_gives_levels_that_agree():
    pytest.importorskip("hierarchicalforecast")
    page = (Path(__file__).parents[2] / "docs" / "planning.md").read_text(encoding="utf-8")
    names = {"AutoForecaster": AutoForecaster}
    for language in "python", "py":
        exec(re.search(rf"^```{language}\n(.*?)^```", page, re.M | re.S)[1], names)
    table = names["reconciled"]
    depths = table["unique_id"].str.count("/")
    total, shops, items = (
        own.groupby("ds")[table.columns[-1]].sum() for _, own in table.groupby(depths)
    )
    np.testing.assert_allclose([shops, items], [total, total])
    np.testing.assert_allclose(total, table.loc[depths == 0, "echolift"], rtol=0.05)
