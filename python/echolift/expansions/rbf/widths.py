"""Rules for the widths of radial units. Every rule gives positive widths, whatever the centres."""

from typing import Any

import numpy as np

from ..._core import numerics
from ..._utils.params import check_choice, check_real
from ..._utils.scaling import ColumnScaler
from ..._utils.typing import Array
from ..._utils.validation import as_block, as_numeric
from ...prototypes.kmeans.seeding import Points

RULES = ("auto", "dmax", "nearest", "graph")
NARROWEST = 1e-150


def check_width(width: Any) -> str | Array:
    """Return the name of a rule, or the widths given: 0-D for one that all centres share."""
    if isinstance(width, str):
        return check_choice("width", width, RULES)
    if np.ndim(width) == 0:
        return np.array(check_real("width", width, at_least=NARROWEST))
    widths = as_block(as_numeric(width, "width", ensure_2d=False))
    if widths.ndim != 1 or not (np.isfinite(widths) & (widths >= NARROWEST)).all():
        raise ValueError(f"width must hold one positive number per centre; got width={width!r}")
    return widths


def choose_widths(
    width: str | Array, centers: Array, points: Points, learner: Any, *, interpolate: bool
) -> Array:
    """Return one width per centre. `points` is a sample of the data."""
    k = len(centers)
    if not isinstance(width, str):
        if width.shape not in ((), (k,)):
            raise ValueError(f"width has {len(width)} values, but there are {k} centres")
        return np.broadcast_to(width, k).copy()
    deviations = ColumnScaler(centers.shape[1]).updated(*points).deviation
    spread = float(np.hypot.reduce(deviations))
    if 0 < spread < 1e10 * NARROWEST:
        raise ValueError("X is too small: its squared distances underflow float64; scale it up")
    if width == "graph":
        if getattr(learner, "widths_", None) is None:
            raise ValueError("width='graph' needs centers to be a learner that has widths_")
        widths = np.array(learner.widths_, dtype=np.float64)
    else:
        rule = "nearest" if interpolate and width == "auto" else width
        widths = numerics.radial_widths(rule, centers, spread, None)
    good = widths >= NARROWEST
    return np.where(good, widths, np.median(widths[good]) if good.any() else spread or 1.0)
